//! Lets read-only git commands work in a repo job's workspace: one made-up commit of the base, and
//! no history.

use std::fs;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use agentloop_disk as disk;
use agentloop_files::snapshot::{ObjectId, apply_edits};
use agentloop_project::{Base, Content, Edits, edit_to_wire};
use agentloop_proto::{Context, Result};
use agentloop_spec::RelPath;
use git2::{Index, Repository, Signature, Time};

/// Within the git folder, another whose commit has masks in place of secrets.
const MASKED: &str = "masked";

pub struct GitView {
    /// Beside the workspace, so that the sandbox can keep it read-only.
    pub git_dir: PathBuf,
    /// The worker's copy of the frozen files.
    pub objects: PathBuf,
}

impl GitView {
    /// The `.git` file that points there.
    pub(crate) fn pointer() -> Edits {
        pointer_to("")
    }

    pub(crate) fn create(&self, tree: ObjectId) -> Result<()> {
        let repo = self.empty_repository(&self.git_dir)?;
        let top = repo.find_tree(tree.to_git());
        let top = top.cannot("read", &self.git_dir)?;
        commit(&repo, &top).cannot("commit in", &self.git_dir)?;
        self.write_index(&top, &self.git_dir.join("index"))
    }

    /// The `.git` file for the model's commands. With the real commit, `git show` would print the
    /// secrets, and `git diff` would take each mask for a change.
    pub(crate) fn masked_pointer(&self, base: &Base) -> Result<Edits> {
        let git_dir = self.git_dir.join(MASKED);
        let index = git_dir.join("index");
        if !index.exists() {
            let repo = self.empty_repository(&git_dir)?;
            let top = masked_tree(&repo, base).cannot("write in", &git_dir)?;
            commit(&repo, &top).cannot("commit in", &git_dir)?;
            fill_index(&top, &index)?;
        }
        Ok(pointer_to(&format!("/{MASKED}")))
    }

    fn empty_repository(&self, git_dir: &Path) -> Result<Repository> {
        let unix = cfg!(unix);
        let config = format!(
            "[core]\nrepositoryformatversion = 0\nfilemode = {unix}\nsymlinks = {unix}\n\
             autocrlf = false\nlongpaths = true\n"
        );
        let alternates = format!("{}\n", self.objects.display()).replace(MAIN_SEPARATOR, "/");
        disk::remove(git_dir)?;
        disk::create_folder(&git_dir.join("refs/heads"))?;
        disk::replace(&git_dir.join("HEAD"), "ref: refs/heads/main\n")?;
        disk::replace(&git_dir.join("config"), config)?;
        disk::replace(&git_dir.join("objects/info/alternates"), alternates)?;
        Repository::open_bare(git_dir).cannot("open", git_dir)
    }

    /// The index of the latest tree is kept, since the next job usually starts from the same one.
    fn write_index(&self, top: &git2::Tree, file: &Path) -> Result<()> {
        let indexes = self.objects.join("indexes");
        let kept = indexes.join(top.id().to_string());
        if fs::copy(&kept, file).is_ok() {
            return Ok(());
        }
        fill_index(top, file)?;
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

fn pointer_to(subfolder: &str) -> Edits {
    let path = RelPath::try_from(".git".to_owned()).expect("it is a plain name");
    let pointer = format!("gitdir: ../.scratch/git{subfolder}\n");
    Edits::from([(path, Some(Content::file(pointer)))])
}

fn masked_tree<'a>(repo: &'a Repository, base: &Base) -> Result<git2::Tree<'a>, git2::Error> {
    let mut masked = Vec::new();
    for (path, content) in base.masked_files() {
        masked.push(edit_to_wire(path, content.as_ref()));
    }
    apply_edits(repo, &repo.find_tree(base.tree.id().to_git())?, &masked)
}

fn fill_index(top: &git2::Tree, file: &Path) -> Result<()> {
    let mut index = Index::open(file).cannot("open", file)?;
    index.read_tree(top).cannot("fill", file)?;
    index.write().cannot("write", file)
}

fn commit(repo: &Repository, top: &git2::Tree) -> Result<git2::Oid, git2::Error> {
    let author = Signature::new("AgentLoop", "agentloop@localhost", &Time::new(0, 0))?;
    repo.commit(Some("HEAD"), &author, &author, "The job's base\n", top, &[])
}
