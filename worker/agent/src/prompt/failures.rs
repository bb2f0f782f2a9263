//! The checks' output, as the model is shown it.

use agentloop_output::{Printout, condense_beside};

/// Further checks are only named.
const MAX_WITH_OUTPUT: usize = 8;

/// `known` is text that the model has beside this, and that need not be repeated.
pub fn show(printouts: &[Printout], known: &str, budget: usize) -> String {
    let with_output = printouts
        .iter()
        .filter(|printout| !printout.output.trim().is_empty());
    let share = budget / with_output.count().clamp(1, 4);
    let mut shown = String::new();
    for (index, printout) in printouts.iter().enumerate() {
        shown += &format!("{}\n", printout.heading);
        if index < MAX_WITH_OUTPUT {
            shown += &condense_beside(&printout.output, known, share);
        }
    }
    shown
}
