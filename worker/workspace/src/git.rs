//! Lets read-only git commands work in a repo job's workspace: one made-up commit of the base, and
//! no history.

use std::fs;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use agentloop_disk as disk;
use agentloop_files::snapshot::ObjectId;
use agentloop_project::{Content, Edits};
use agentloop_proto::{Context, Result};
use agentloop_spec::RelPath;
use git2::{Index, Repository, Signature, Time};

pub struct GitView {
    /// Beside the workspace, so that the sandbox can keep it read-only.
    pub git_dir: PathBuf,
    /// The worker's copy of the frozen files.
    pub objects: PathBuf,
}

impl GitView {
    /// The `.git` file that points there.
    pub(crate) fn pointer() -> Edits {
        let path = RelPath::try_from(".git".to_owned()).expect("it is a plain name");
        Edits::from([(path, Some(Content::file("gitdir: ../.scratch/git\n")))])
    }

    pub(crate) fn create(&self, tree: ObjectId) -> Result<()> {
        let unix = cfg!(unix);
        let config = format!(
            "[core]\nrepositoryformatversion = 0\nfilemode = {unix}\nsymlinks = {unix}\n\
             autocrlf = false\nlongpaths = true\n"
        );
        let alternates = format!("{}\n", self.objects.display()).replace(MAIN_SEPARATOR, "/");
        disk::remove(&self.git_dir)?;
        disk::create_folder(&self.git_dir.join("refs/heads"))?;
        disk::replace(&self.git_dir.join("HEAD"), "ref: refs/heads/main\n")?;
        disk::replace(&self.git_dir.join("config"), config)?;
        disk::replace(&self.git_dir.join("objects/info/alternates"), alternates)?;

        let repo = Repository::open_bare(&self.git_dir).cannot("open", &self.git_dir)?;
        let top = commit(&repo, tree).cannot("commit in", &self.git_dir)?;
        self.write_index(&top, &self.git_dir.join("index"))
    }

    /// The index of the latest tree is kept, since the next job usually starts from the same one.
    fn write_index(&self, top: &git2::Tree, file: &Path) -> Result<()> {
        let indexes = self.objects.join("indexes");
        let kept = indexes.join(top.id().to_string());
        if fs::copy(&kept, file).is_ok() {
            return Ok(());
        }
        let mut index = Index::open(file).cannot("open", file)?;
        index.read_tree(top).cannot("fill", file)?;
        index.write().cannot("write", file)?;

        let written = fs::read(file).cannot("read", file)?;
        if let Err(error) =
            disk::remove(&indexes).and_then(|()| disk::replace_durably(&kept, written))
        {
            // Another job may be doing the same, and either copy will do.
            tracing::debug!(%error, "cannot keep the index for the next job");
        }
        Ok(())
    }
}

fn commit(repo: &Repository, tree: ObjectId) -> Result<git2::Tree<'_>, git2::Error> {
    let top = repo.find_tree(tree.to_git())?;
    let author = Signature::new("AgentLoop", "agentloop@localhost", &Time::new(0, 0))?;
    repo.commit(
        Some("HEAD"),
        &author,
        &author,
        "The job's base\n",
        &top,
        &[],
    )?;
    Ok(top)
}
