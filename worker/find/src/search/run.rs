//! One search, from the model's arguments to the text that it gets back.

use std::time::{Duration, Instant};

use agentloop_project::Project;

use super::error::SearchError;
use super::pattern::Pattern;
use super::report::report;
use super::scan::scan;
use super::scope;
use crate::role::Role;

const TIME_LIMIT: Duration = Duration::from_secs(5);
const MAX_PATTERN_BYTES: usize = 4000;

/// Searches the files as they stand. `within` is a file, a folder or a glob.
pub fn search(
    project: &Project,
    pattern: &str,
    within: Option<&str>,
) -> Result<String, SearchError> {
    search_until(project, pattern, within, Instant::now() + TIME_LIMIT)
}

pub fn search_until(
    project: &Project,
    written: &str,
    within: Option<&str>,
    deadline: Instant,
) -> Result<String, SearchError> {
    if written.is_empty() || written.len() > MAX_PATTERN_BYTES {
        let sentence = format!("The pattern must have from 1 to {MAX_PATTERN_BYTES} bytes.");
        return Err(SearchError::ForModel(sentence));
    }
    let mut paths = scope::files(project, within).map_err(SearchError::ForModel)?;
    // If time runs out, let it be among the files that matter least.
    paths.sort_by_cached_key(|path| Role::of_path(path));

    let as_regex = match Pattern::new(written) {
        Ok(pattern) => Ok(scan(project, &paths, &pattern, deadline)?),
        Err(sentence) => Err(sentence),
    };
    // Models often mean `total(items` or `rows[0]` as it stands. Trying that saves them a call.
    let has_hits = as_regex.as_ref().is_ok_and(|found| !found.files.is_empty());
    if !has_hits
        && written.contains(['(', ')', '[', '{', '*', '+', '?', '$'])
        && let Ok(plain) = Pattern::new(&regex::escape(written))
    {
        let found = scan(project, &paths, &plain, deadline)?;
        if !found.files.is_empty() {
            let text = report(project, &found)?;
            return Ok(format!("The pattern was taken as plain text.\n{text}"));
        }
    }
    let found = as_regex.map_err(SearchError::ForModel)?;
    Ok(report(project, &found)?)
}
