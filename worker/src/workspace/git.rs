//! Lets read-only git commands work in a repo job's workspace: one made-up commit of the base, and no history.

use std::fs;
use std::path::{Path, PathBuf};

use agentloop_disk as disk;
use agentloop_files::snapshot::{Mode, ObjectId};
use agentloop_proto::{Context, Result};
use agentloop_spec::RelPath;
use git2::{Index, Repository, Signature, Time};

use agentloop_project::{Content, Edits};

pub struct GitView {
    /// Beside the workspace, so that the sandbox can keep it read-only.
    pub git_dir: PathBuf,
    /// The worker's copy of the frozen files.
    pub objects: PathBuf,
}

impl GitView {
    /// The `.git` file that points there.
    pub fn pointer() -> Edits {
        let content = Content {
            bytes: b"gitdir: ../.scratch/git\n"[..].into(),
            mode: Mode::File,
        };
        RelPath::try_from(".git".to_owned())
            .into_iter()
            .map(|path| (path, Some(content.clone())))
            .collect()
    }

    pub fn create(&self, tree: ObjectId) -> Result<()> {
        let unix = cfg!(unix);
        let files = [
            ("HEAD", "ref: refs/heads/main\n".into()),
            (
                "config",
                format!(
                    "[core]\nrepositoryformatversion = 0\nfilemode = {unix}\nsymlinks = {unix}\nautocrlf = false\nlongpaths = true\n"
                ),
            ),
            (
                "objects/info/alternates",
                format!("{}\n", self.objects.display()).replace(std::path::MAIN_SEPARATOR, "/"),
            ),
        ];
        disk::remove(&self.git_dir)?;
        disk::create_folder(&self.git_dir.join("refs/heads"))?;
        files
            .iter()
            .try_for_each(|(name, content)| disk::replace(&self.git_dir.join(name), content))?;
        let blame = |error| disk::blame_if_nearly_full(error, &self.git_dir);
        let repo = Repository::open_bare(&self.git_dir).cannot("open", &self.git_dir)?;
        let top = repo
            .find_tree(tree.to_git())
            .cannot("read", &self.objects)?;
        let author = Signature::new("AgentLoop", "agentloop@localhost", &Time::new(0, 0))
            .context("cannot name the base's author")?;
        let message = "The job's base\n";
        repo.commit(Some("HEAD"), &author, &author, message, &top, &[])
            .cannot("write in", &self.git_dir)
            .map_err(blame)?;
        self.write_index(&top, &self.git_dir.join("index"))
            .map_err(blame)
    }

    /// The index of the latest tree is kept, since the next job usually starts from the same one.
    fn write_index(&self, top: &git2::Tree, file: &Path) -> Result<()> {
        let kept = self.objects.join("indexes").join(top.id().to_string());
        if fs::copy(&kept, file).is_ok() {
            return Ok(());
        }
        let mut index = Index::open(file).cannot("open", file)?;
        index.read_tree(top).cannot("read", &self.objects)?;
        index.write().cannot("write", file)?;
        let _ = disk::remove(&self.objects.join("indexes"));
        // Another job may be doing the same, and either copy will do.
        let _ = disk::replace_durably(&kept, fs::read(file).cannot("read", file)?);
        Ok(())
    }
}
