//! Jobs that are said in a line: the goals, and the project's spec that gives the rest.

use std::path::{Path, PathBuf};

use agentloop_disk as disk;
use agentloop_files::submit::{PROJECT_SPEC, Submission};
use agentloop_proto::{Context, Error, ErrorKind, Result};
use agentloop_text as text;
use clap::Args;

const MAX_GOALS: usize = 1000;
const MAX_FILE_BYTES: usize = 4 << 20;

/// What `run` and `validate` are to do.
#[derive(Args)]
pub struct OneGoal {
    /// The spec file [default: the repository's agentloop.json]
    spec: Option<PathBuf>,
    /// What must be true afterwards, in place of the spec's goal
    #[arg(long, value_name = "TEXT")]
    goal: Option<String>,
    /// Start from the checkout as it stands, with its uncommitted work
    #[arg(long)]
    uncommitted: bool,
}

impl OneGoal {
    pub fn read(&self) -> Result<Submission> {
        read(self.spec.as_deref(), self.goal.as_deref(), self.uncommitted)
    }
}

/// Without a spec, that of the project is read.
pub fn read(spec: Option<&Path>, goal: Option<&str>, uncommitted: bool) -> Result<Submission> {
    let goal = goal.map(str::trim);
    if goal == Some("") {
        return Err(Error::bad_input(
            "the goal is empty. Say what must be true afterwards",
        ));
    }
    let submission = match spec {
        Some(given) if goal.is_some() && is_stray_word(given) => return Err(unquoted(given)),
        Some(given) => Submission::read_with_goal(given, goal)?,
        None => read_project_spec(goal)?,
    };
    if uncommitted {
        submission.with_uncommitted()
    } else {
        Ok(submission)
    }
}

fn read_project_spec(goal: Option<&str>) -> Result<Submission> {
    let file = find_project_spec()?;
    let submission = Submission::read_with_goal(&file, goal)?;
    if submission.spec.repo.is_none() && submission.spec.seed_dir.is_none() {
        return Err(Error::bad_input(format!(
            r#"{} names no files, so a job would start with none. Add "repo": {{"path": "."}}"#,
            file.display()
        )));
    }
    Ok(submission)
}

/// The nearest one, from the current folder up to the top of its repository.
fn find_project_spec() -> Result<PathBuf> {
    let here = disk::absolute(Path::new("."))?;
    let is_top = |folder: &Path| folder.join(".git").exists();
    let levels_up = here.ancestors().position(is_top).unwrap_or_default();
    for folder in here.ancestors().take(levels_up + 1) {
        let file = folder.join(PROJECT_SPEC);
        if file.is_file() {
            return Ok(file);
        }
    }
    Err(Error::bad_input(format!(
        "there is no {PROJECT_SPEC} in {} or at the top of its repository. \
         Run `agentloop init` in the repository, or name a spec",
        here.display()
    )))
}

/// Whether an argument that stands beside `--goal` is meant as a spec.
pub fn is_spec(argument: &Path) -> bool {
    let text = argument.to_string_lossy().to_lowercase();
    argument.is_file() || text.ends_with(".json") && !text.contains(char::is_whitespace)
}

/// Such as `the` in `--goal Fix the price`. Thai has no spaces between words, so it is let through.
pub fn is_stray_word(argument: &Path) -> bool {
    let text = argument.to_string_lossy();
    !is_spec(argument) && text.is_ascii() && !text.contains(char::is_whitespace)
}

pub fn unquoted(word: &Path) -> Error {
    Error::bad_input(format!(
        r#"{} is no spec file. Put a goal of several words in quotes: --goal "Fix the price""#,
        text::quoted(word.display())
    ))
}

/// One goal to a line, however an editor saved the file.
pub fn read_list(file: &Path) -> Result<Vec<String>> {
    let bytes = disk::read_at_most(file, MAX_FILE_BYTES)
        .cannot("read the goals in", file)
        .map_err(|error| error.with_kind(ErrorKind::BadInput))?;
    let goals = match bytes {
        Some(bytes) => goals_in(&bytes),
        None => Err("a list of goals may be at most 4 MiB".into()),
    };
    goals.map_err(|why| Error::bad_input(format!("{}: {why}", file.display())))
}

fn goals_in(bytes: &[u8]) -> Result<Vec<String>, String> {
    let content = text::decode_exactly(bytes)?;
    // A list that was joined from several files has a BOM where each began.
    let is_blank =
        |character: char| character.is_whitespace() || matches!(character, '\u{feff}' | '\u{200b}');
    let goals: Vec<String> = content
        .split(['\r', '\n'])
        .map(|line| line.trim_matches(is_blank).to_owned())
        .filter(|goal| !goal.is_empty())
        .collect();
    match goals.first() {
        None => Err("it has no goal. Write one to a line".into()),
        Some(first) if matches!(first.as_str(), "{" | "[") || first.starts_with("{\"") => {
            Err("it is JSON, not a list with one goal to a line. A spec needs no --goals".into())
        }
        Some(_) if goals.len() > MAX_GOALS => Err(format!(
            "it has {} goals, and the limit is {MAX_GOALS}. Split it",
            goals.len()
        )),
        Some(_) => Ok(goals),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(agentloop_tests::seeded())]

        #[test]
        fn a_list_reads_the_same_however_it_was_saved(
            goals in prop::collection::vec("[a-zก-ฮ#]([a-zก-๙ ]{0,20}[a-zก-ฮ.])?", 1..8),
            line_end in "\n|\r\n|\r| \r\n\t\r\n|\n\u{feff}",
            encoding in 0..4,
        ) {
            let plain = goals.join(&line_end) + &line_end;
            let marked = format!("\u{feff}{plain}");
            let bytes = match encoding {
                0 => plain.into_bytes(),
                1 => marked.into_bytes(),
                2 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
                _ => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            };
            prop_assert_eq!(goals_in(&bytes).unwrap(), goals);
        }
    }

    #[test]
    fn what_is_no_list_of_goals_is_refused() {
        let too_many = "Fix it\n".repeat(MAX_GOALS + 1);
        for (bytes, why) in [
            (&b" \r\n"[..], "no goal"),
            (b"{\n  \"goal\": \"Fix it\"\n}", "JSON"),
            (b"\xe1\xa1\xe9 in the Thai code page", "UTF-8"),
            (too_many.as_bytes(), "limit"),
        ] {
            assert!(goals_in(bytes).unwrap_err().contains(why), "{why}");
        }
    }
}
