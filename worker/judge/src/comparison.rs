//! How one check's tests differ from those of the base, by name.

use std::collections::HashMap;

use agentloop_observe::{Status, TestName};

use crate::checks::Checked;
use crate::demand::Names;

/// How a test is known under a new name, the surest first. Cases are numbered anew when one is
/// added, parameters can be random, and a test moves with its module.
const SAME_TEST_BY: [fn(&TestName) -> String; 3] = [
    |test| {
        let parameters = &test.as_str()[test.family().len()..];
        let unnumbered = parameters.replace(|it: char| it.is_ascii_digit(), "");
        format!("{}{unnumbered}", test.family())
    },
    |test| test.family().into(),
    |test| own_name(test).into(),
];

struct Renamed<'a> {
    old: &'a TestName,
    new: &'a TestName,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Comparison {
    pub fixed: Names,
    /// They ran, and the base has none of their name.
    pub added: Names,
    /// They ran on the base, and are now skipped or gone.
    pub vanished: Names,
    pub proven: Names,
}

impl Comparison {
    /// `is_written` says whether the change's own text holds a test.
    pub fn of(base: &Checked, now: &Checked, is_written: impl Fn(&TestName) -> bool) -> Self {
        let mut comparison = Self::default();
        let ran_before = base.executed();
        let ran_now = now.executed();
        let mut unknown = Vec::new();
        for test in &ran_now {
            let has_passed = now.status(test) == Some(Status::Passed);
            match base.status(test) {
                None => unknown.push(test),
                Some(Status::Failed) if has_passed => {
                    comparison.fixed.insert(test.clone());
                }
                Some(_) => {}
            }
        }

        if now.report().is_some_and(|report| report.names_all) {
            let (skipped, mut gone): (Vec<_>, Vec<_>) = ran_before
                .difference(&ran_now)
                .partition(|test| now.status(test).is_some());
            for key in SAME_TEST_BY {
                for Renamed { old, new } in pair_off(&mut gone, &mut unknown, key) {
                    let had_failed = base.status(old) == Some(Status::Failed);
                    if had_failed && now.status(new) == Some(Status::Passed) {
                        comparison.fixed.insert(new.clone());
                    }
                }
            }
            comparison.vanished = skipped.into_iter().chain(gone).cloned().collect();
        }

        // A run that fails may not have got to all of its tests.
        let was_cut_short = base.report().is_none_or(|report| report.counts.failed > 0);
        let had_names = base.report().is_none_or(|report| report.names_all);
        for test in unknown {
            if is_written(test) || (had_names && !was_cut_short) {
                comparison.added.insert(test.clone());
            } else if was_cut_short && now.status(test) == Some(Status::Passed) {
                comparison.fixed.insert(test.clone());
            }
        }
        comparison
    }

    /// A case that has taken an old one's name is the new one, and not the case that it pushed on.
    pub fn take_as_proven(&mut self, test: TestName) {
        if self.added.insert(test.clone()) {
            let is_pushed_on = |other: &&TestName| {
                **other != test && other.family() == test.family() && !self.proven.contains(*other)
            };
            if let Some(pushed_on) = self.added.iter().rfind(is_pushed_on).cloned() {
                self.added.remove(&pushed_on);
            }
        }
        self.proven.insert(test);
    }
}

/// Takes out each test that is gone together with one new test that has the same key.
fn pair_off<'a>(
    gone: &mut Vec<&'a TestName>,
    new: &mut Vec<&'a TestName>,
    key: fn(&TestName) -> String,
) -> Vec<Renamed<'a>> {
    let mut new_by_key = HashMap::<String, Vec<&TestName>>::new();
    for test in new.drain(..) {
        new_by_key.entry(key(test)).or_default().push(test);
    }
    let mut renamed = Vec::new();
    for old in std::mem::take(gone) {
        match new_by_key.get_mut(&key(old)).and_then(Vec::pop) {
            Some(new) => renamed.push(Renamed { old, new }),
            None => gone.push(old),
        }
    }
    new.extend(new_by_key.into_values().flatten());
    // The next pairing must not depend on the order of a hash table.
    new.sort();
    renamed
}

/// The name as its source has it: without its file, module, class or group.
pub fn own_name(test: &TestName) -> &str {
    let mut name = test.family();
    for separator in ["::", " > ", "."] {
        name = name.rsplit(separator).next().unwrap_or(name);
    }
    name.trim()
}

/// Whether a text has the test's own name as a whole word or phrase.
pub fn mentions(text: &str, test: &TestName) -> bool {
    let name = own_name(test);
    let is_word = |character: char| character.is_ascii_alphanumeric() || character == '_';
    !name.is_empty()
        && text.match_indices(name).any(|(start, _)| {
            !text[..start].ends_with(is_word) && !text[start + name.len()..].starts_with(is_word)
        })
}

#[cfg(test)]
mod tests {
    use agentloop_exec::{Ending, Finished};
    use agentloop_observe::Status::{Failed, Passed};
    use agentloop_observe::{Observed, Report};

    use super::*;

    fn checked(tests: &[(&str, Status)]) -> Checked {
        let mut report = Report {
            names_all: true,
            ..Report::default()
        };
        for (name, status) in tests {
            report.tests.insert(TestName::new(*name), *status);
        }
        let observed = Observed {
            finished: Finished {
                ending: Ending::Exited(0),
                output: String::new(),
            },
            report: Some(report),
            witnessed: Vec::new(),
            foreign_code: None,
            narrowed: false,
            outer_sites: Default::default(),
        };
        Checked {
            index: 0,
            result: Default::default(),
            was_run: true,
            observed: Some(observed),
        }
    }

    #[test]
    fn a_test_is_known_again_when_it_is_numbered_anew_or_moves() {
        let base = [
            ("a::t[x-0]", Failed),
            ("a::moves", Passed),
            ("a::goes", Passed),
        ];
        let now = [
            ("a::t[y-0]", Passed),
            ("a::t[x-1]", Passed),
            ("b::moves", Passed),
        ];
        let only = |name: &str| Names::from([TestName::new(name)]);
        let expected = Comparison {
            fixed: only("a::t[x-1]"),
            added: only("a::t[y-0]"),
            vanished: only("a::goes"),
            proven: Names::new(),
        };
        assert_eq!(
            Comparison::of(&checked(&base), &checked(&now), |_| false),
            expected
        );
    }
}
