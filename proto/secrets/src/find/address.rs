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
    if password == user || user.contains(['?', '{']) && !user.contains('}') {
        return None;
    }
    let password_start = start + user.len() + 1;
    is_real_login(password).then(|| password_start..password_start + password.len())
}
