//! A workspace's part in sharing setup: giving what that made to a shelf, or taking it from one.
//!
//! The copying goes on beside the base's checks or the model's first calls. So
//! [`Workspace::settle`] must come before anything else that uses the folder.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use agentloop_disk as disk;
use agentloop_proto::{EventKind, Result};
use agentloop_spec::RelPath;
use serde::{Deserialize, Serialize};

use crate::changes::Changes;
use crate::folder::Folder;
use crate::footprint::{self, Footprint};
use crate::reuse::{Claim, Entry, Errand, Original, Parcel, SHELF_BYTES, tidy_shelves};
use crate::scan::{Scan, Seen};
use crate::workspace::{Copying, Workspace};

/// What we put beside a workspace ourselves, and no later job needs.
const OUR_OWN: [&str; 3] = ["copies", "once", "reading"];

/// All that an entry says of its files.
#[derive(Serialize, Deserialize)]
struct Contents {
    parcel: Parcel,
    footprint: Footprint,
}

impl Workspace<'_> {
    /// As [`Self::set_up`], and starts to fill the entry.
    pub async fn set_up_for_all(&mut self, claim: Claim) -> Result<()> {
        if self.setting.spec.setup().is_empty() {
            return claim.make_ready(None::<&Contents>);
        }
        let job = self.setting.folder;
        let scratch_before = Scan::of(&job.scratch());
        let changes = self.run_first_setup().await?;
        let originals = self.originals(&changes, &scratch_before);
        if let Some(why) = self.why_not_kept(&changes, &originals) {
            let note = format!("each job runs this setup itself, since {why}");
            self.setting.log.log(EventKind::Note, note);
            return claim.make_ready(None::<&Contents>);
        }

        let shelf = self.setting.materials.shelf.as_ref();
        let is_named_by_id = shelf.is_some_and(|shelf| shelf.is_named_by_id);
        let shelves = shelf.and_then(|shelf| Some(shelf.folder.parent()?.to_owned()));
        let (job, footprint) = (job.path().to_owned(), self.footprint.clone());
        let errand = Errand::start(move |is_called_off| {
            let files = claim.entry.files();
            let packed = Parcel::pack(&job, is_named_by_id, originals, &files, is_called_off);
            if is_called_off.load(Ordering::Relaxed) {
                return Ok(());
            }
            let contents = packed.map(|parcel| Contents { parcel, footprint });
            claim.make_ready(contents.as_ref().ok())?;
            if let Some(shelves) = shelves {
                tidy_shelves(&shelves, SHELF_BYTES);
            }
            contents.map(drop)
        });
        self.copying = Some(Copying::Out(errand));
        // A model's code could swap a file for something else just as that is opened.
        if self.setting.materials.has_models_work {
            self.settle().await?;
        }
        Ok(())
    }

    fn originals(&self, changes: &Changes, scratch_before: &Scan) -> Vec<Original> {
        let job = self.setting.folder;
        let within = |folder: PathBuf| PathBuf::from(folder.file_name().unwrap_or_default());
        let (top, scratch) = (within(job.workspace()), within(job.scratch()));
        let mut originals = self.checkout.originals(changes);
        for original in &mut originals {
            original.path = top.join(&original.path);
        }
        let scratch_now = Scan::of(&job.scratch());
        for key in scratch_now.changes_since(scratch_before) {
            if !OUR_OWN.iter().any(|own| Path::new(&key).starts_with(own)) {
                originals.push(Original {
                    path: scratch.join(&key),
                    seen: scratch_now.entries.get(&key).copied(),
                    copy: None,
                });
            }
        }
        originals
    }

    fn why_not_kept(&self, changes: &Changes, originals: &[Original]) -> Option<String> {
        // Whatever it made may then hold the secret, in any form.
        let was_used = |path: &&RelPath| {
            let read = self.footprint.read.as_ref();
            let was_changed = changes.altered.contains(path) || changes.touched.contains(path);
            was_changed || read.is_none_or(|read| read.contains(*path))
        };
        let mut exposed = self.setting.materials.exposed.keys();
        if !originals.is_empty()
            && let Some(secret) = exposed.find(was_used)
        {
            return Some(format!("it may have read {secret}"));
        }
        let sizes = originals.iter().filter_map(|original| match original.seen {
            Some(Seen::Leaf(stamp)) => Some(stamp.size),
            _ => None,
        });
        let bytes: u64 = sizes.sum();
        let shelf = &self.setting.materials.shelf.as_ref()?.folder;
        let lacks_room = disk::is_short_of_space(shelf) || !disk::has_room_for(shelf, 2 * bytes);
        (bytes > SHELF_BYTES / 2 || (bytes > 0 && lacks_room))
            .then(|| "there is no room for a copy of what it made".into())
    }

    /// In place of [`Self::set_up`]: starts to copy what an earlier job's setup made.
    pub fn take_from(&mut self, entry: &Entry) -> Result<()> {
        let note = format!("setup: as it ran for {}", entry.maker());
        self.setting.log.log(EventKind::Setup, note);
        self.trust_for_setup()?;
        let job = self.setting.folder.clone();
        let base = self.setting.materials.base.clone();
        let from = entry.clone();
        let errand = Errand::start(move |is_called_off| {
            let contents: Contents = from.contents()?;
            // Otherwise make, for one, would take all that setup built for out of date.
            if let Some(began) = contents.footprint.began {
                footprint::date(&job.workspace(), &base, began)?;
            }
            let parcel = &contents.parcel;
            parcel.unpack(&from.files(), job.path(), is_called_off)?;
            let folder = Folder {
                top: job.path().into(),
            };
            for path in parcel.rewritten() {
                let source = RelPath::resolve("", &path.to_string_lossy().replace('\\', "/"));
                for bytecode in source.iter().flat_map(|it| folder.bytecode_of(it)) {
                    folder.remove(&bytecode)?;
                }
            }
            Ok(contents.footprint)
        });
        self.copying = Some(Copying::In(errand, entry.clone()));
        Ok(())
    }

    /// Waits for the copying. If no copy could be had after all, it runs setup.
    pub async fn settle(&mut self) -> Result<()> {
        match self.copying.take() {
            None => {}
            Some(Copying::Out(errand)) => {
                if let Err(error) = errand.wait() {
                    let note = format!("each job runs this setup itself: {error}");
                    self.setting.log.log(EventKind::Note, note);
                }
            }
            Some(Copying::In(errand, entry)) => match errand.wait() {
                Ok(footprint) => {
                    self.footprint = footprint.clone();
                    self.adopt_setup()?;
                }
                Err(error) => {
                    let note = format!("setup runs after all: {error}");
                    self.setting.log.log(EventKind::Note, note);
                    entry.remove();
                    self.set_up_again().await?;
                }
            },
        }
        Ok(())
    }
}
