//! Putting the secrets back into files that were changed with masks in them.
//!
//! Each secret of a file can be taken once: by that file, or by the file that it was moved to. So
//! no mask is delivered, and none makes a second copy of its secret.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::fmt;
use std::ops::Range;

use agentloop_proto::Result;
use agentloop_secrets::{OUTPUT_MASK, Replacement, Secrets, masks_in, splice_file};
use agentloop_spec::RelPath;
use agentloop_text as text;

use crate::content::Content;
use crate::edits::Edits;
use crate::project::Project;

/// A secret goes to another file only with this much of its line before it.
const LEAD_BYTES: usize = 30;

/// It reads as the end of a sentence about a file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum MaskMisuse {
    NotItsOwn(String),
    /// It would no longer be recognised, and so be shown.
    LaidBare(String),
    OutputMask,
}

impl fmt::Display for MaskMisuse {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NotItsOwn(mask) => write!(
                formatter,
                "{mask} stands for a secret, and cannot be altered or copied. Leave it where it \
                 is, or move its whole file"
            ),
            Self::LaidBare(mask) => write!(
                formatter,
                "{mask} stands for a secret, so the name or address around it must stay"
            ),
            Self::OutputMask => write!(
                formatter,
                "{OUTPUT_MASK} would take a secret's place. Read the file, and keep what is there"
            ),
        }
    }
}

#[derive(Default)]
pub struct Unmasked {
    /// Without the misused files. If there are any, nothing is deleted: it may be half of a move.
    pub changes: Edits,
    pub misuses: BTreeMap<RelPath, MaskMisuse>,
}

/// Takes changes that were made to `project.masked()`, and gives them for `project`.
pub fn unmask(project: &Project, changes: &Edits) -> Result<Unmasked> {
    let secrets = project.base.secrets();
    let mut unmasked = Unmasked::default();
    let mut loose = None;
    for (path, content) in changes {
        let mut real = content.clone();
        if let Some(content) = &mut real
            && content.mode.is_file()
            && has_any_mask(content)
        {
            let loose = match &mut loose {
                Some(loose) => loose,
                None => loose.insert(of_removed_files(project, changes)?),
            };
            match restore(content, project.file(path)?, loose, secrets) {
                Ok(bytes) => content.bytes = bytes.into(),
                Err(misuse) => {
                    unmasked.misuses.insert(path.clone(), misuse);
                    continue;
                }
            }
        }
        unmasked.changes.insert(path.clone(), real);
    }
    if !unmasked.misuses.is_empty() {
        unmasked.changes.retain(|_, content| content.is_some());
    }
    Ok(unmasked)
}

/// A change may have made a text file binary, and left its masks in it.
fn readable(content: &Content) -> Cow<'_, str> {
    match text::decode(&content.bytes) {
        Some(decoded) => decoded.text,
        None => String::from_utf8_lossy(&content.bytes),
    }
}

fn has_any_mask(content: &Content) -> bool {
    let text = readable(content);
    text.contains(OUTPUT_MASK) || !masks_in(&text).is_empty()
}

/// Secrets that have yet to be taken, by their masks.
#[derive(Default)]
struct Stock(HashMap<String, VecDeque<Stocked>>);

struct Stocked {
    secret: String,
    lead: String,
}

impl Stock {
    fn add_file(&mut self, content: &Content, secrets: &Secrets) {
        let Some(decoded) = text::decode(&content.bytes) else {
            return;
        };
        let real = &decoded.text;
        let mut last_end = 0;
        for hidden in secrets.hidden_in(real) {
            let lead = lead(&real[last_end..hidden.place.start]);
            last_end = hidden.place.end;
            self.add(hidden.mask, &real[hidden.place], lead);
        }
    }

    fn add(&mut self, mask: String, secret: &str, lead: &str) {
        self.0.entry(mask).or_default().push_back(Stocked {
            secret: secret.into(),
            lead: lead.into(),
        });
    }

    fn take(&mut self, mask: &str) -> Option<Stocked> {
        self.0.get_mut(mask)?.pop_front()
    }

    fn is_empty(&self) -> bool {
        self.0.values().all(VecDeque::is_empty)
    }
}

/// The end of the text before a secret.
fn lead(before: &str) -> &str {
    let end = &before[before.floor_char_boundary(before.len().saturating_sub(LEAD_BYTES))..];
    end.rsplit('\n').next().unwrap_or_default().trim()
}

/// The files that these changes remove, and those of the base that were removed earlier.
fn of_removed_files(project: &Project, changes: &Edits) -> Result<Stock> {
    let secrets = project.base.secrets();
    let mut stock = Stock::default();
    for path in project.base.masked_files().keys() {
        if project.edits.get(path) == Some(&None)
            && let Some(removed) = project.base.content(path)?
        {
            stock.add_file(&removed, secrets);
        }
    }
    // Those that were moved then have their new place already.
    if !stock.is_empty() {
        for text in project.edits.values().flatten().filter_map(Content::text) {
            for hidden in secrets.hidden_in(&text) {
                stock.take(&hidden.mask);
            }
        }
    }
    for (path, content) in changes {
        if content.is_none()
            && let Some(removed) = project.file(path)?
        {
            stock.add_file(&removed, secrets);
        }
    }
    Ok(stock)
}

fn restore(
    masked: &Content,
    before: Option<Content>,
    loose: &mut Stock,
    secrets: &Secrets,
) -> Result<Vec<u8>, MaskMisuse> {
    let mut own = Stock::default();
    if let Some(before) = &before {
        own.add_file(before, secrets);
    }
    let old = before.as_ref().and_then(Content::text).unwrap_or_default();
    let new = readable(masked);
    if masked.text().is_none() {
        // In such a file, the secret would never be masked again.
        let mask = masks_in(&new).into_iter().next();
        return match mask
            .filter(|place| !own.is_empty() || loose.0.contains_key(&new[place.clone()]))
        {
            Some(place) => Err(MaskMisuse::LaidBare(new[place].into())),
            None => Ok(masked.bytes.to_vec()),
        };
    }

    let mut replacements = Vec::new();
    let mut last_end = 0;
    for place in masks_in(&new) {
        let mask = &new[place.clone()];
        let new_lead = lead(&new[last_end..place.start]);
        last_end = place.end;
        let moved = || loose.take(mask).filter(|it| it.lead == new_lead);
        match own.take(mask).or_else(moved) {
            Some(Stocked { secret, .. }) => replacements.push(Replacement {
                place,
                with: secret,
            }),
            // The project's own text only looks like a mask.
            None if old.contains(mask) => {}
            None => return Err(MaskMisuse::NotItsOwn(mask.into())),
        }
    }
    let gains_output_mask = new.matches(OUTPUT_MASK).count() > old.matches(OUTPUT_MASK).count();
    if gains_output_mask && !own.is_empty() {
        return Err(MaskMisuse::OutputMask);
    }
    let bytes = splice_file(&masked.bytes, &new, &replacements);
    match first_laid_bare(&bytes, &replacements, secrets) {
        Some(place) => Err(MaskMisuse::LaidBare(new[place].into())),
        None => Ok(bytes),
    }
}

/// The place of a mask whose secret, now that it is back in `bytes`, would not be masked again.
fn first_laid_bare(
    bytes: &[u8],
    replacements: &[Replacement],
    secrets: &Secrets,
) -> Option<Range<usize>> {
    let hidden = secrets.hidden_in(&text::decode(bytes)?.text);
    let mut added = 0;
    let mut removed = 0;
    for Replacement { place, with } in replacements {
        let start = place.start + added - removed;
        let first_that_reaches = hidden.partition_point(|it| it.place.end < start + with.len());
        let cover = hidden.get(first_that_reaches);
        if cover.is_none_or(|cover| cover.place.start > start) {
            return Some(place.clone());
        }
        added += with.len();
        removed += place.len();
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    const REAL: &str = concat!(
        "db = 'mysql://shop:horse@db'\npassword = 'Summer",
        "2031'\n"
    );

    fn path(text: &str) -> RelPath {
        RelPath::portable(text).unwrap()
    }

    /// A project, and its file as it is shown.
    fn project() -> (Project, String) {
        let project = Project::in_memory([("a.py", REAL), ("b.py", "b\n")]).unwrap();
        let shown = project.masked().text(&path("a.py")).unwrap().unwrap();
        assert!(!shown.contains("horse") && !shown.contains("Summer"));
        (project, shown)
    }

    fn change(project: &mut Project, files: &[(&str, Option<&str>)]) -> Option<MaskMisuse> {
        let changes = files
            .iter()
            .map(|(name, text)| (path(name), text.map(Content::file)));
        let unmasked = unmask(project, &changes.collect()).unwrap();
        for (path, content) in unmasked.changes {
            project.set(path, content);
        }
        unmasked.misuses.into_values().next()
    }

    fn text(project: &Project, name: &str) -> String {
        project.text(&path(name)).unwrap().unwrap()
    }

    #[test]
    fn each_secret_follows_its_mask() {
        let (mut project, shown) = project();
        let reversed = |text: &str| text.split_inclusive('\n').rev().collect::<String>();
        assert_eq!(
            change(&mut project, &[("a.py", Some(&reversed(&shown)))]),
            None
        );
        assert_eq!(text(&project, "a.py"), reversed(REAL));
        assert_eq!(change(&mut project, &[("a.py", Some(&shown))]), None);
        assert!(project.edits.is_empty());
    }

    #[test]
    fn a_file_is_moved_once_in_one_step_or_two() {
        let (mut project, shown) = project();
        assert_eq!(change(&mut project, &[("a.py", None)]), None);
        assert_eq!(change(&mut project, &[("c.py", Some(&shown))]), None);
        assert!(change(&mut project, &[("d.py", Some(&shown))]).is_some());
        assert_eq!(
            change(&mut project, &[("c.py", None), ("b.py", Some(&shown))]),
            None
        );
        assert_eq!(text(&project, "b.py"), REAL);
    }

    #[test]
    fn a_misused_mask_changes_nothing() {
        let (mut project, shown) = project();
        let mask = &shown[masks_in(&shown)[0].clone()];
        for files in [
            &[("b.py", Some(shown.as_str()))][..],
            &[("a.py", Some(&shown.repeat(2)))],
            &[("a.py", Some(&format!("{shown}\0")))],
            &[("a.py", Some(&shown.to_lowercase()))],
            &[("a.py", Some(&shown.replace(mask, "[secret]")))],
            &[("a.py", Some(&format!("print('{mask}')")))],
            &[("a.py", None), ("b.py", Some(&format!("x://y:{mask}@z")))],
        ] {
            assert!(change(&mut project, files).is_some(), "{files:?}");
            assert!(project.edits.is_empty());
        }
    }

    #[test]
    fn a_secret_can_be_taken_out() {
        let (mut project, _) = project();
        assert_eq!(
            change(&mut project, &[("a.py", Some("db = env()\n"))]),
            None
        );
        assert_eq!(text(&project, "a.py"), "db = env()\n");
    }
}
