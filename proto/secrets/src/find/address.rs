//! The password in an address such as `postgres://user:password@host`.

use std::ops::Range;

use super::shape::is_real_login;

pub fn find(text: &str) -> Vec<Range<usize>> {
    // The search for a fixed text is quick, and most files have no address at all.
    if !text.contains("://") {
        return Vec::new();
    }
    let starts = text.match_indices("://").map(|(at, mark)| at + mark.len());
    starts.filter_map(|start| password(text, start)).collect()
}

/// `start` is where the login would start.
fn password(text: &str, start: usize) -> Option<Range<usize>> {
    let ends_it = |character: char| character.is_whitespace() || "/\"'`<>\\,".contains(character);
    let authority = text[start..].split(ends_it).next()?;
    // People do not always escape an `@` in a password.
    let (login, _host) = authority.rsplit_once('@')?;
    let (user, password) = login.split_once(':')?;
    // The `@` may be in the query of an address that has no login.
    let after_port = password.trim_start_matches(|digit: char| digit.is_ascii_digit());
    let is_in_query = user.contains('?') || after_port.starts_with('?');
    let is_in_gap = user.contains('{') && !user.contains('}');
    if password == user || is_in_query || is_in_gap {
        return None;
    }
    let password_start = start + user.len() + 1;
    is_real_login(password).then(|| password_start..password_start + password.len())
}
