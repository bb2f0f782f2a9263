//! The shape of an opening's parts.

/// Nothing, for an empty body.
pub fn titled(title: &str, body: &str) -> String {
    if body.trim().is_empty() {
        return String::new();
    }
    format!("# {title}\n{}\n\n", body.strip_suffix('\n').unwrap_or(body))
}

pub fn bullets(items: &[String]) -> String {
    items.iter().map(|item| format!("- {item}\n")).collect()
}
