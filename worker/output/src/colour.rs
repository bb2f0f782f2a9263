//! Taking the colour out of output.

use std::collections::HashSet;

/// Where colour is all that tells a diff's `-` line from its `+` line, it is what the test is
/// about. There it is spelled out instead.
pub fn without_colour(output: &str) -> String {
    if !output.contains('\x1b') {
        return output.to_owned();
    }
    let lines: Vec<&str> = output.split('\n').collect();
    let plain: Vec<_> = lines
        .iter()
        .map(|line| console::strip_ansi_codes(line))
        .collect();
    let all: HashSet<&str> = plain.iter().map(AsRef::as_ref).collect();

    let mut shown = Vec::new();
    for (line, plain) in lines.iter().zip(&plain) {
        if with_other_sign(plain).is_some_and(|twin| all.contains(twin.as_str())) {
            shown.push(line.replace('\x1b', "\\x1b"));
        } else {
            shown.push(plain.to_string());
        }
    }
    shown.join("\n")
}

/// For a line of a diff, the same line on the other side. pytest puts an `E` before the sign.
fn with_other_sign(line: &str) -> Option<String> {
    let signed = line.trim_start_matches(['E', ' ']);
    let margin = &line[..line.len() - signed.len()];
    match signed.split_at_checked(1)? {
        ("-", rest) => Some(format!("{margin}+{rest}")),
        ("+", rest) => Some(format!("{margin}-{rest}")),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colour_goes_unless_it_is_the_difference() {
        let output = "\x1b[31mFAILED\x1b[0m\nE   - \x1b[1mhello\x1b[0m\nE   + hello\n\x1b[32m+ new";
        let expected = "FAILED\nE   - \\x1b[1mhello\\x1b[0m\nE   + hello\n+ new";
        assert_eq!(without_colour(output), expected);
    }
}
