//! Native calls that change files, when several follow one another.

use agentloop_proto::Result;

use crate::editing::change::Change;
use crate::keeping::{Start, reasons};
use crate::tools::desk::{Desk, ToolError};
use crate::tools::edit;

/// A change, and its place among the reply's calls.
pub struct ChangeCall {
    pub place: usize,
    pub change: Change,
}

/// Carries out and answers the calls. Says whether any failed.
pub fn take(desk: &mut Desk, calls: &[ChangeCall]) -> Result<bool> {
    if calls.is_empty() {
        return Ok(false);
    }
    let changes: Vec<&Change> = calls.iter().map(|call| &call.change).collect();
    let start = Start::of(desk);
    let mut results = Vec::new();
    for change in &changes {
        desk.log(&format!("change {}", change.path()));
        results.push(edit::apply(desk, &[change]));
    }
    // A step may break a rule that the whole keeps.
    if results.len() > 1 && results.iter().any(Result::is_err) {
        let one_by_one = Start::of(desk);
        start.go_back(desk, &[]);
        match edit::apply(desk, &changes) {
            Ok(done) => results.fill_with(|| Ok(done.clone())),
            Err(ToolError::Fatal(error)) => return Err(error),
            Err(ToolError::ForModel(_)) => one_by_one.go_back(desk, &[]),
        }
    }

    let lost = start.lost_by_changes(desk, &changes, &desk.work.project)?;
    if !lost.is_empty() {
        start.go_back(desk, &lost);
        let mut why = Some(reasons(&lost));
        for result in results.iter_mut().filter(|result| result.is_ok()) {
            let why = why
                .take()
                .unwrap_or("It goes with the changes before it.".into());
            *result = Err(format!("Not applied. {why}").into());
        }
    }
    let has_failed = results.iter().any(Result::is_err);
    for (call, result) in calls.iter().zip(results) {
        desk.answer(Some(call.place), result)?;
    }
    Ok(has_failed)
}
