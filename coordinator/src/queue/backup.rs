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

    fn copy_files(&self, copy: &Root) -> Result<()> {
        for file in self.files_to_keep()? {
            if !file.is_file() {
                continue;
            }
            let relative = file
                .strip_prefix(self.root.path())
                .context("a file is outside the root")?;
            let target = copy.path().join(relative);
            disk::create_folder(target.parent().unwrap_or(copy.path()))?;
            fs::copy(&file, &target).cannot("write", &target)?;
            disk::sync_file(&target)?;
        }
        Ok(())
    }

    /// Some of them may not exist.
    fn files_to_keep(&self) -> Result<Vec<PathBuf>> {
        let root = &self.root;
        let mut files = vec![
            root.settings(),
            root.operator_token(),
            OwnCertificate::file(root),
            root.path().join("lessons.md"),
        ];
        files.extend(paths_in(&root.path().join("lessons")));
        files.extend(paths_in(&root.inbox()));
        for job_folder in paths_in(&root.sandboxes()) {
            files.push(job_folder.join("pending_questions.json"));
        }
        for name in disk::names_in(&root.stores()) {
            // Anything with another kind of name is not a store.
            let Ok(key) = name.parse() else { continue };
            let store = Store::open(&root.stores(), &key)?;
            files.extend(store.pack_files().iter().map(|name| store.pack_file(name)));
        }
        Ok(files)
    }
}

fn paths_in(folder: &Path) -> Vec<PathBuf> {
    let names = disk::names_in(folder);
    names.iter().map(|name| folder.join(name)).collect()
}
