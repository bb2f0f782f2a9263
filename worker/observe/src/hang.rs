//! Where a command was when its time ran out.

use std::collections::BTreeSet;
use std::path::Path;

use agentloop_text as text;

use crate::lines::read_lines;
use crate::probe::Probe;
use crate::run::Run;

const MOST_TESTS: usize = 10;
const MOST_STACKS: usize = 3;
const MOST_FRAMES: usize = 12;
/// These are shown wherever they are. Of the other frames, only the project's are.
const INNERMOST_FRAMES: usize = 2;

/// Lines for the end of the output. Empty if nothing is known.
pub fn describe(runs: &[Run], probe: &Probe, top: &Path) -> String {
    let mut said = String::new();
    let mut stacks = BTreeSet::new();
    for file in probe.files_ending_in(".stack") {
        stacks.extend(stacks_in(&file, top));
    }
    for stack in stacks.iter().take(MOST_STACKS) {
        said.push_str(&format!(
            "\nWhen the time was up, Python was here (innermost last):\n{stack}"
        ));
    }
    let under_way: BTreeSet<_> = runs.iter().flat_map(|run| &run.under_way).collect();
    if !under_way.is_empty() {
        let tests = text::list(under_way, MOST_TESTS);
        said.push_str(&format!("\nTimed out. Started and not ended: {tests}\n"));
    }
    said
}

/// The stack of each thread that was in the project's code, from what `faulthandler` wrote.
fn stacks_in(file: &Path, top: &Path) -> Vec<String> {
    let mut threads: Vec<Vec<String>> = Vec::new();
    let read = read_lines(file, |line| {
        if line.starts_with("Thread ") && threads.len() < 100 {
            threads.push(Vec::new());
        } else if let Some(frames) = threads.last_mut()
            && line.starts_with("  File ")
            && frames.len() < 100
        {
            frames.push(line.to_owned());
        }
    });
    if let Err(error) = read {
        tracing::warn!(%error, "cannot read where a check hung");
    }
    let top = format!("{}{}", top.display(), std::path::MAIN_SEPARATOR);
    threads
        .iter()
        .filter_map(|frames| shown(frames, &top))
        .collect()
}

fn shown(frames: &[String], top: &str) -> Option<String> {
    let escaped_top = as_faulthandler_writes(top);
    let mut has_own_frame = false;
    let mut kept = Vec::new();
    for (depth, frame) in frames.iter().enumerate() {
        let is_installed = frame.contains("-packages") || frame.contains(".venv");
        // Before 3.9, Python keeps the path of a script as it was given.
        let is_relative = frame.split('"').nth(1).is_some_and(is_relative_file);
        let is_own = (frame.contains(&escaped_top) || is_relative) && !is_installed;
        has_own_frame |= is_own;
        if (is_own || depth < INNERMOST_FRAMES) && kept.len() < MOST_FRAMES {
            // As in a traceback, which is what the rest of the worker knows.
            let frame = frame.replace(&escaped_top, "");
            kept.push(match frame.rsplit_once(" in ") {
                Some((place, function)) => format!("{place}, in {function}\n"),
                None => format!("{frame}\n"),
            });
        }
    }
    kept.reverse();
    has_own_frame.then(|| kept.concat())
}

fn is_relative_file(file: &str) -> bool {
    file.ends_with(".py") && Path::new(file).is_relative()
}

fn as_faulthandler_writes(text: &str) -> String {
    let escaped = |character: char| match u32::from(character) {
        0x20..0x7f => character.to_string(),
        code @ ..0x100 => format!("\\x{code:02x}"),
        code @ ..0x1_0000 => format!("\\u{code:04x}"),
        code => format!("\\U{code:08x}"),
    };
    text.chars().map(escaped).collect()
}
