//! What one of the owner's commands did to the files, kept so that it can be taken back.
//!
//! A file that is still as the command left it goes back whole. From one that the model has changed
//! since, only added lines can be taken out. Half of a rewrite, such as a new indentation, cannot
//! be undone safely, and a formatter does not pile its work up anyway.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use agentloop_files::snapshot::ObjectId;
use agentloop_project::{Content, Project, differences};
use agentloop_proto::Result;
use agentloop_spec::RelPath;
use serde::{Deserialize, Serialize};
use similar::{Algorithm, DiffTag};

/// After this, the passages are larger than they need be, but still right.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Made(BTreeMap<RelPath, Trace>);

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Trace {
    /// The id of the file as the command left it, unless it deleted it.
    left: Option<String>,
    before: Before,
    /// Empty unless adding lines is all that the command did.
    additions: Vec<Addition>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
enum Before {
    AsInBase,
    Deleted,
    /// As the command left it, but for these.
    Edited(Vec<Passage>),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Passage {
    /// The lines that the command put there.
    lines: std::ops::Range<usize>,
    was: Vec<Line>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Addition {
    lines: Vec<Line>,
    /// How often the file had these lines, and which of those places this is.
    copies: usize,
    copy: usize,
}

/// Each byte is one character, so that a line in any encoding can be stored as JSON.
type Line = String;

fn lines_of(content: Option<&Content>) -> Vec<Line> {
    let bytes = content.map_or(&[][..], |content| &content.bytes);
    bytes
        .split_inclusive(|&byte| byte == b'\n')
        .map(|line| line.iter().copied().map(char::from).collect())
        .collect()
}

fn bytes_of(lines: &[Line]) -> Vec<u8> {
    let characters = lines.iter().flat_map(|line| line.chars());
    characters.map(|character| character as u8).collect()
}

fn id_of(content: Option<&Content>) -> Option<String> {
    Some(ObjectId::of_file(&content?.bytes).to_string())
}

fn places_of(wanted: &[Line], lines: &[Line]) -> Vec<usize> {
    (0..lines.len())
        .filter(|&start| lines[start..].starts_with(wanted))
        .collect()
}

impl Made {
    pub fn between(before: &Project, after: &Project) -> Result<Self> {
        let mut traces = BTreeMap::new();
        for path in differences(&before.edits, &after.edits) {
            let old = before.file(path)?;
            let new = after.file(path)?;
            let new_lines = lines_of(new.as_ref());
            let passages = passages(&lines_of(old.as_ref()), &new_lines);
            let additions = match old {
                Some(_) => additions(&passages, &new_lines),
                None => Vec::new(),
            };
            let before = match before.edits.get(path) {
                None => Before::AsInBase,
                Some(None) => Before::Deleted,
                Some(Some(_)) => Before::Edited(passages),
            };
            let trace = Trace {
                left: id_of(new.as_ref()),
                before,
                additions,
            };
            traces.insert(path.clone(), trace);
        }
        Ok(Self(traces))
    }

    pub fn take_back(self, project: &mut Project) -> Result<()> {
        for (path, trace) in self.0 {
            let now = project.file(&path)?;
            let mut lines = lines_of(now.as_ref());
            if id_of(now.as_ref()) == trace.left {
                match trace.before {
                    Before::AsInBase => {
                        project.edits.remove(&path);
                        continue;
                    }
                    Before::Deleted => {
                        project.set(path, None);
                        continue;
                    }
                    Before::Edited(passages) => {
                        for passage in passages.into_iter().rev() {
                            lines.splice(passage.lines, passage.was);
                        }
                    }
                }
            } else if !take_out(&trace.additions, &mut lines) {
                continue;
            }
            let mut content = Content::file(bytes_of(&lines));
            if let Some(now) = now {
                content.mode = now.mode;
            }
            project.set(path, Some(content));
        }
        Ok(())
    }
}

fn passages(old: &[Line], new: &[Line]) -> Vec<Passage> {
    let deadline = Some(Instant::now() + PATIENCE);
    let steps = similar::capture_diff_slices_deadline(Algorithm::Myers, old, new, deadline);
    let changes = steps.iter().filter(|step| step.tag() != DiffTag::Equal);
    changes
        .map(|step| Passage {
            lines: step.new_range(),
            was: old[step.old_range()].to_vec(),
        })
        .collect()
}

fn additions(passages: &[Passage], new: &[Line]) -> Vec<Addition> {
    if passages.iter().any(|passage| !passage.was.is_empty()) {
        return Vec::new();
    }
    let mut additions = Vec::new();
    for passage in passages {
        let lines = &new[passage.lines.clone()];
        let places = places_of(lines, new);
        additions.push(Addition {
            lines: lines.to_vec(),
            copies: places.len(),
            copy: places.partition_point(|&place| place < passage.lines.start),
        });
    }
    additions
}

/// Takes out all of the additions or none, since one may open what another closes. Says which.
fn take_out(additions: &[Addition], lines: &mut Vec<Line>) -> bool {
    let mut found = Vec::new();
    let mut end_of_last = 0;
    for addition in additions {
        let places = places_of(&addition.lines, lines);
        if places.len() != addition.copies || places[addition.copy] < end_of_last {
            return false;
        }
        let start = places[addition.copy];
        end_of_last = start + addition.lines.len();
        found.push(start..end_of_last);
    }
    for range in found.iter().rev() {
        lines.drain(range.clone());
    }
    !found.is_empty()
}

#[cfg(test)]
mod tests {
    use agentloop_tests::seeded;
    use proptest::prelude::*;

    use super::*;

    fn with(bytes: impl AsRef<[u8]>) -> Project {
        let mut project = Project::in_memory([("a", "base\n")]).unwrap();
        project.set(RelPath::portable("a").unwrap(), Some(Content::file(bytes)));
        project
    }

    fn taken_back(before: &str, made: &str, now: &str) -> Project {
        let mut project = with(now);
        let made = Made::between(&with(before), &with(made)).unwrap();
        made.take_back(&mut project).unwrap();
        project
    }

    #[test]
    fn added_lines_leave_a_file_that_was_edited_since() {
        let project = taken_back("x\nend\n", "x\nend\nend\n", "new\ny\nend\nend\n");
        assert_eq!(project.edits, with("new\ny\nend\n").edits);
        let project = taken_back("base\n", "base\nmade\n", "mine\nmade\n");
        assert_eq!(project.edits, with("mine\n").edits);
    }

    #[test]
    fn a_rewrite_and_an_addition_that_was_edited_stay() {
        let now = "if a:\n    b\n    c\n";
        let project = taken_back("if a:\n  b\n", "if a:\n    b\n", now);
        assert_eq!(project.edits, with(now).edits);
        let project = taken_back("x\n", "{\nx\n}\n", "{ mine\nx\n}\n");
        assert_eq!(project.edits, with("{ mine\nx\n}\n").edits);
    }

    fn file() -> impl Strategy<Value = Vec<u8>> {
        prop::collection::vec(prop::sample::select(&b"ab\n\n\r\0\xff"[..]), 0..30)
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn a_file_that_was_left_alone_goes_back_whole(before in file(), made in file()) {
            let mut project = with(made);
            let made = Made::between(&with(&before), &project).unwrap();
            let stored = serde_json::to_string(&made).unwrap();
            serde_json::from_str::<Made>(&stored).unwrap().take_back(&mut project).unwrap();
            prop_assert_eq!(project.edits, with(before).edits);
        }
    }
}
