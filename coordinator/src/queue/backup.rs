//! Copying a root while work goes on. The copy works as it is. Workspaces are left out.

use std::fs;
use std::path::{Path, PathBuf};

use agentloop_disk as disk;
use agentloop_files::snapshot::Store;
use agentloop_proto::{Context, Error, Result};
use agentloop_root::Root;
use tokio::task::block_in_place;

use crate::queue::collector::Collector;
use crate::store::database::Database;
use crate::tls::OwnCertificate;

pub struct Backup {
    pub database: Database,
    pub root: Root,
    pub collector: Collector,
}

impl Backup {
    /// The database is copied first, so that the files cover all that it names. It gets its name
    /// last, so that half a backup is not taken for a whole one.
    pub async fn write_to(&self, directory: &Path) -> Result<()> {
        let copy = Root::new(directory)?;
        let is_free = !directory.is_file() && disk::names_in(directory).is_empty();
        if !directory.is_absolute() || !is_free {
            return Err(Error::refused(format!(
                "{} must be an absolute path, and a new or empty folder",
                directory.display()
            )));
        }
        disk::create_private_folder(&copy.state())?;
        let _nothing_freed_meanwhile = self.collector.turn.lock().await;
        let partial = copy.state().join("partial.db");
        self.database.copy_to(&partial).await?;
        block_in_place(|| {
            self.copy_files(&copy)?;
            disk::sync_file(&partial)?;
            disk::rename(&partial, &copy.database()).cannot("write", copy.database())
        })
    }

    /// The copy gets its own of what this root shares with others.
    fn copy_files(&self, copy: &Root) -> Result<()> {
        let root = &self.root;
        copy_file(&root.settings(), &copy.settings())?;
        let mut lessons = paths_in(&root.shared().join("lessons"));
        lessons.push(root.shared().join("lessons.md"));
        for (files, from, to) in [
            (self.own_files(), root.path(), copy.path()),
            (lessons, root.shared(), copy.path()),
            (self.packs()?, &root.stores(), &copy.stores()),
        ] {
            for file in files {
                let relative = file.strip_prefix(from).context("a file is out of place")?;
                copy_file(&file, &to.join(relative))?;
            }
        }
        Ok(())
    }

    fn own_files(&self) -> Vec<PathBuf> {
        let root = &self.root;
        let mut files = vec![root.operator_token(), OwnCertificate::file(root)];
        files.extend(paths_in(&root.inbox()));
        for claim in paths_in(&root.claims()) {
            files.extend(paths_in(&claim));
        }
        for job_folder in paths_in(&root.sandboxes()) {
            files.push(job_folder.join("pending_questions.json"));
        }
        files
    }

    fn packs(&self) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for name in disk::names_in(&self.root.stores()) {
            // Anything with another kind of name is not a store.
            let Ok(key) = name.parse() else { continue };
            let store = Store::open(&self.root.stores(), &key)?;
            files.extend(store.pack_files().iter().map(|name| store.pack_file(name)));
        }
        Ok(files)
    }
}

/// It need not exist.
fn copy_file(file: &Path, target: &Path) -> Result<()> {
    let (Some(folder), true) = (target.parent(), file.is_file()) else {
        return Ok(());
    };
    disk::create_folder(folder)?;
    fs::copy(file, target).cannot("write", target)?;
    disk::sync_file(target)
}

fn paths_in(folder: &Path) -> Vec<PathBuf> {
    let names = disk::names_in(folder);
    names.iter().map(|name| folder.join(name)).collect()
}
