//! A copy of what setup did in one job's folder, which can be unpacked in another's.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use agentloop_disk::{self as disk, Stamp};
use agentloop_proto::{Context, Error, Result};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::mentions::Mentions;
use crate::copies::{copy_with_time, take_time_and_mode};
use crate::scan::Seen;

const MAX_REWRITTEN_BYTES: u64 = 64 << 20;
const MAX_THREADS: usize = 4;

/// Something that setup made, changed or removed.
pub struct Original {
    /// From the job's folder.
    pub path: PathBuf,
    /// As setup left it. `None` if that removed it.
    pub seen: Option<Seen>,
    /// A copy that no command can reach, if there is one.
    pub copy: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub struct Parcel {
    /// The name of the folder that it came from.
    maker: String,
    /// Folders come before what is in them.
    items: Vec<(PathBuf, Item)>,
}

#[derive(Serialize, Deserialize)]
enum Item {
    Gone,
    Folder,
    File {
        bytes: u64,
        /// It is text that names the maker's folder.
        needs_rewriting: bool,
    },
    Link {
        target: String,
    },
}

impl Parcel {
    /// Copies from the folder `job` into `files`. Commands may run there meanwhile. The error says
    /// why no copy would be right.
    pub fn pack(
        job: &Path,
        is_named_by_id: bool,
        mut originals: Vec<Original>,
        files: &Path,
        is_called_off: &AtomicBool,
    ) -> Result<Self> {
        let maker = name_of(job);
        let packer = Packer {
            job,
            files,
            mentions: Mentions::of(&maker),
            is_named_by_id,
        };
        originals.sort_by(|a, b| a.path.cmp(&b.path));
        let present = originals.iter().filter(|it| it.seen.is_some());
        let folders: BTreeSet<_> = present.filter_map(|it| it.path.parent()).collect();
        for folder in folders {
            disk::create_folder(&files.join(folder))?;
        }
        let items = each(&originals, is_called_off, |original| {
            let item = packer.pack(original).cannot("share", &original.path)?;
            Ok((original.path.clone(), item))
        })?;
        let parcel = Self { maker, items };
        parcel.copy_modes_of_folders(job, files)?;
        Ok(parcel)
    }

    /// `job` must hold what the maker's folder did before setup.
    pub fn unpack(&self, files: &Path, job: &Path, is_called_off: &AtomicBool) -> Result<()> {
        let name = name_of(job);
        let mentions = Mentions::of(&self.maker);
        let is_plain = |it: char| it.is_ascii_alphanumeric() || "-_.".contains(it);
        let renamed = |bytes: &[u8]| match mentions.are_in(bytes) && !name.chars().all(is_plain) {
            true => Err(io::Error::other("this folder's name would need quoting")),
            false => Ok(mentions.replace(bytes, &name)),
        };

        // Backwards, so that nothing is removed through a link that has taken a folder's place.
        for (path, item) in self.items.iter().rev() {
            if matches!(item, Item::Gone) {
                disk::remove(&job.join(path))?;
            }
        }
        for (path, item) in &self.items {
            if matches!(item, Item::Folder) {
                let place = job.join(path);
                in_place_of_anything(&place, || fs::create_dir(&place))?;
            }
        }
        each(&self.items, is_called_off, |(path, item)| {
            let Item::File {
                bytes,
                needs_rewriting,
            } = item
            else {
                return Ok(());
            };
            let (kept, place) = (files.join(path), job.join(path));
            in_place_of_anything(&place, || {
                let found = kept.metadata()?;
                // A crash of the machine can leave a new file empty.
                if found.len() != *bytes {
                    return Err(io::Error::other("its copy is damaged"));
                }
                if !needs_rewriting {
                    return copy_with_time(&kept, &place);
                }
                let mut file = File::create_new(&place)?;
                file.write_all(&renamed(&fs::read(&kept)?)?)?;
                take_time_and_mode(&file, &found)
            })
        })?;
        // Windows must see what a link leads to.
        for (path, item) in &self.items {
            if let Item::Link { target } = item {
                let place = job.join(path);
                in_place_of_anything(&place, || {
                    let target = renamed(target.as_bytes())?;
                    disk::create_real_link(&place, String::from_utf8_lossy(&target).as_ref())
                })?;
            }
        }
        self.copy_modes_of_folders(files, job)
    }

    /// The files that differ from job to job, by their paths from the job's folder.
    pub fn rewritten(&self) -> impl Iterator<Item = &Path> {
        self.items.iter().filter_map(|(path, item)| match item {
            Item::File {
                needs_rewriting: true,
                ..
            } => Some(path.as_path()),
            _ => None,
        })
    }

    /// PostgreSQL, for one, insists on its own. This comes last, since a mode may forbid writing.
    fn copy_modes_of_folders(&self, from: &Path, to: &Path) -> Result<()> {
        for (path, item) in self.items.iter().rev() {
            if matches!(item, Item::Folder) {
                let (original, copy) = (from.join(path), to.join(path));
                let found = fs::symlink_metadata(&original).cannot("read", &original)?;
                fs::set_permissions(&copy, found.permissions()).cannot("write", &copy)?;
            }
        }
        Ok(())
    }
}

struct Packer<'a> {
    job: &'a Path,
    files: &'a Path,
    mentions: Mentions,
    /// Any other name may stand in a file by chance, so it cannot be replaced.
    is_named_by_id: bool,
}

impl Packer<'_> {
    fn pack(&self, original: &Original) -> io::Result<Item> {
        let Some(name) = original.path.to_str() else {
            return Err(io::Error::other("its name is not Unicode"));
        };
        if self.mentions.are_in(name.as_bytes()) {
            return Err(io::Error::other("it is named after the job's folder"));
        }
        let stamp = match original.seen {
            None => return Ok(Item::Gone),
            Some(Seen::Folder) => {
                fs::create_dir_all(self.files.join(name))?;
                return Ok(Item::Folder);
            }
            Some(Seen::Leaf(stamp)) => stamp,
        };
        if let Some(copy) = &original.copy {
            return self.pack_file(copy, &original.path);
        }
        let source = self.job.join(name);
        let unchanged = || match fs::symlink_metadata(&source)? {
            found if Stamp::of(&found) == stamp => Ok(found),
            _ => Err(io::Error::other("a check has changed it")),
        };
        let item = match unchanged()? {
            found if found.is_file() => self.pack_file(&source, &original.path)?,
            found if found.is_symlink() => self.pack_link(&source)?,
            _ => return Err(io::Error::other("it is no file")),
        };
        unchanged()?;
        Ok(item)
    }

    fn pack_file(&self, source: &Path, path: &Path) -> io::Result<Item> {
        let kept = self.files.join(path);
        copy_with_time(source, &kept)?;
        let bytes = kept.metadata()?.len();
        // Bytecode names its source, and Python puts that right as it loads it.
        let is_bytecode = path.parent().is_some_and(|it| it.ends_with("__pycache__"));
        let needs_rewriting = !is_bytecode && self.mentions.are_in_file(&kept)?;
        if needs_rewriting {
            self.may_rewrite()?;
            if bytes > MAX_REWRITTEN_BYTES || fs::read(&kept)?.contains(&0) {
                return Err(io::Error::other("it is binary, and names the job's folder"));
            }
        }
        Ok(Item::File {
            bytes,
            needs_rewriting,
        })
    }

    fn pack_link(&self, source: &Path) -> io::Result<Item> {
        let Ok(target) = fs::read_link(source)?.into_os_string().into_string() else {
            return Err(io::Error::other("its target is not Unicode"));
        };
        if self.mentions.are_in(target.as_bytes()) {
            self.may_rewrite()?;
        }
        Ok(Item::Link { target })
    }

    fn may_rewrite(&self) -> io::Result<()> {
        match self.is_named_by_id {
            true => Ok(()),
            false => Err(io::Error::other("it may name the job's folder")),
        }
    }
}

fn name_of(job: &Path) -> String {
    job.file_name().unwrap_or_default().to_string_lossy().into()
}

/// Most places are free, so it looks only if `create` finds something there.
fn in_place_of_anything(place: &Path, create: impl Fn() -> io::Result<()>) -> Result<()> {
    match create() {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            disk::remove(place)?;
            create().cannot("write", place)
        }
        created => created.cannot("write", place),
    }
}

/// On threads of its own, since the shared ones would keep every job waiting meanwhile.
fn each<I: Sync, O: Send>(
    items: &[I],
    is_called_off: &AtomicBool,
    work: impl Fn(&I) -> Result<O> + Sync,
) -> Result<Vec<O>> {
    let threads = rayon::current_num_threads().min(MAX_THREADS);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    let unless_called_off = |item| match is_called_off.load(Ordering::Relaxed) {
        true => Err(Error::failed("the job has ended")),
        false => work(item),
    };
    let pool = pool.context("cannot start threads")?;
    pool.install(|| items.par_iter().map(unless_called_off).collect())
}
