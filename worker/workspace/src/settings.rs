//! A tool's settings, less the credentials in them.

use agentloop_exec::holds_credential;
use agentloop_text as text;
use toml::{Table, Value};

/// For TOML. Of a file that does not parse, nothing is known to be safe.
pub fn without_credentials(file: &[u8]) -> String {
    let text = text::decode_exactly(file).unwrap_or_default();
    let mut table: Table = text.parse().unwrap_or_default();
    clean(&mut table);
    table.to_string()
}

fn clean(table: &mut Table) {
    table.retain(|key, value| {
        // Such as `NAME = { value = "...", force = true }`.
        let inner = value.get("value").unwrap_or(value);
        if !inner.is_table() && holds_credential(&format!("{key} = {inner}")) {
            return false;
        }
        if let Value::Table(inner) = value {
            clean(inner);
        }
        true
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_credentials_go() {
        let file = r#"
            # token = "hush in a comment"
            http = { proxy = "http://me:hush@proxy.example.invalid", timeout = 9 }
            env = { API_TOKEN = { value = "hush", force = true }, MODE = "test" }
            [registries.own]
            index = "ssh://git@git.example.invalid/index"
            token = "hush"
        "#;
        let left: Table = without_credentials(file.as_bytes()).parse().unwrap();
        let expected = r#"
            http.timeout = 9
            env.MODE = "test"
            registries.own.index = "ssh://git@git.example.invalid/index"
        "#;
        assert_eq!(left, expected.parse().unwrap());
        assert_eq!(without_credentials(b"token = 'hush"), "");
    }
}
