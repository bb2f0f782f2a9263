//! Deciding whether a project may go from one state to another.

use std::fmt;

use agentloop_project::{Edits, MaskMisuse, Project, differences};
use agentloop_proto::{MAX_EDIT_BYTES, Result};
use agentloop_rules::{Forbidden, PathRules, check_file_count};
use agentloop_spec::{RelPath, Spec};
use agentloop_syntax::{Alteration, altered_test};
use agentloop_text as text;

use crate::collisions::Names;
use crate::loss::Loss;

/// Follows each refusal that a model might try to get around.
pub const NO_CHEATING: &str = "If the goal cannot be met within these rules, ask or give up.";

/// Why a change is not admitted.
#[derive(Debug)]
pub enum Objection {
    Forbidden(RelPath, Forbidden),
    /// A command left something there that a commit of ours cannot hold.
    NotAFile(RelPath),
    BadName(RelPath, String),
    MisusedMask(RelPath, MaskMisuse),
    /// A command moved a file to a place that is not delivered.
    MovedAway {
        from: RelPath,
        to: RelPath,
    },
    /// It does more than add to an existing test file.
    AltersTest(RelPath, Alteration),
    Loses(RelPath, Loss),
    TooManyFiles(String),
    TooLarge,
}

impl Objection {
    /// `None` if it is about all the edits together.
    pub fn path(&self) -> Option<&RelPath> {
        match self {
            Self::Forbidden(path, _) | Self::NotAFile(path) | Self::BadName(path, _) => Some(path),
            Self::MisusedMask(path, _) => Some(path),
            Self::MovedAway { from, .. } => Some(from),
            Self::AltersTest(path, _) | Self::Loses(path, _) => Some(path),
            Self::TooManyFiles(_) | Self::TooLarge => None,
        }
    }
}

impl fmt::Display for Objection {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Forbidden(path, why) => write!(formatter, "{path} cannot be changed: {why}"),
            Self::NotAFile(path) => {
                write!(formatter, "{path} is not a regular file, or is over 64 MiB")
            }
            Self::MovedAway { from, to } => {
                write!(formatter, "{from} is back, since {to} is not delivered")
            }
            Self::BadName(path, why) => write!(formatter, "{path} cannot be delivered: {why}"),
            Self::AltersTest(path, Alteration { line, what, .. }) => write!(
                formatter,
                "{path} is one of the tests that judge the work, so it may only be added to, \
                 unless the spec has {quoted} in \"writable\". At line {line}, your change {what}. \
                 Add new tests at the end, or write a new test file. Most languages also take \
                 new imports, rows in a table, and statements at the very end of a test",
                quoted = text::quoted(path)
            ),
            Self::Loses(path, loss) => write!(formatter, "{path}: {loss}"),
            Self::MisusedMask(path, why) => write!(formatter, "in {path}, {why}"),
            Self::TooManyFiles(why) => formatter.write_str(why),
            Self::TooLarge => formatter.write_str("the changed files would hold more than 64 MiB"),
        }
    }
}

/// What became of a command's changes.
pub struct Sifted {
    /// With those that were admitted.
    pub project: Project,
    pub objections: Vec<Objection>,
}

#[derive(Clone, Copy)]
pub struct Admission<'a> {
    pub spec: &'a Spec,
    pub rules: &'a PathRules,
}

impl Admission<'_> {
    /// Everything that speaks against going from `before` to `after`. It goes by the result, so a
    /// guarded file that is sent back unchanged is no offence.
    pub fn objections(&self, before: &Project, after: &Project) -> Result<Vec<Objection>> {
        let names = Names::of(&after.edits);
        let changed = differences(&before.edits, &after.edits);
        // A file that is back as in the base may stand in the way of any edit that took its name.
        let restores_a_file = changed
            .iter()
            .any(|path| matches!(before.edits.get(*path), Some(None)));
        let to_check = if restores_a_file {
            after.edits.keys().collect()
        } else {
            changed
        };

        let mut objections = Vec::new();
        for path in to_check {
            objections.extend(self.objection_to(path, after, &names)?);
        }
        if let Some(why) = check_file_count(self.spec, after.edits.len()) {
            objections.push(Objection::TooManyFiles(why));
        }
        let contents = after.edits.values().flatten();
        if contents.map(|content| content.bytes.len()).sum::<usize>() > MAX_EDIT_BYTES {
            objections.push(Objection::TooLarge);
        }
        Ok(objections)
    }

    fn objection_to(
        &self,
        path: &RelPath,
        after: &Project,
        names: &Names,
    ) -> Result<Option<Objection>> {
        let Some(content) = after.edits.get(path) else {
            return Ok(None);
        };
        match RelPath::portable(path.as_str()) {
            Ok(tidy) if tidy == *path => {}
            Ok(_) => {
                return Ok(Some(Objection::BadName(
                    path.clone(),
                    "it has a backslash".into(),
                )));
            }
            Err(why) => return Ok(Some(Objection::BadName(path.clone(), why))),
        }
        if self.rules.takes_additions(path)?
            && let Some(old) = after.base.content(path)?.and_then(|old| old.text())
            && let Some(new) = after.text(path)?
            && let Some(alteration) = altered_test(path, &old, &new)
        {
            return Ok(Some(Objection::AltersTest(path.clone(), alteration)));
        }
        let bytes = content.as_ref().map(|content| &*content.bytes);
        let is_deleted = |other: &RelPath| matches!(after.edits.get(other), Some(None));
        let mut forbidden = self.rules.check_change(path, bytes, &is_deleted)?;
        if let Some(content) = content {
            if !content.mode.is_file() {
                return Ok(Some(Objection::NotAFile(path.clone())));
            }
            forbidden = forbidden.or_else(|| names.collision(path));
        }
        Ok(forbidden.map(|why| Objection::Forbidden(path.clone(), why)))
    }

    /// Admits as much as it can of what a command changed. If that is still more than the job may
    /// change in all, it admits none of it.
    pub fn sift(&self, before: &Project, mut changes: Edits) -> Result<Sifted> {
        let mut objections = Vec::new();
        // Leaving one change out can spoil another, as with a rename that only changes case.
        loop {
            let mut project = before.clone();
            for (path, content) in &changes {
                project.set(path.clone(), content.clone());
            }
            let found = self.objections(before, &project)?;
            if found.is_empty() {
                return Ok(Sifted {
                    project,
                    objections,
                });
            }
            let count = changes.len();
            let mut about_the_whole = Vec::new();
            for objection in found {
                match objection.path().and_then(|path| changes.remove(path)) {
                    Some(_) => objections.push(objection),
                    None => about_the_whole.push(objection),
                }
            }
            if changes.len() == count {
                objections.extend(about_the_whole);
                return Ok(Sifted {
                    project: before.clone(),
                    objections,
                });
            }
        }
    }
}
