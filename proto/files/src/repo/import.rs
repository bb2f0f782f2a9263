//! Freezing a commit, with its submodules and LFS content.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use agentloop_proto::v1::RepoHome;
use agentloop_proto::{Error, Result};
use agentloop_spec::RelPath;
use agentloop_text as text;
use git2::{Odb, Oid, Repository};

use crate::libgit2::{GitContext, missing_object};
use crate::repo::local_filters::LocalFilters;
use crate::repo::open::open;
use crate::repo::{lfs, submodule};
use crate::snapshot::frozen::{Freezer, Frozen, MAX_FILES, Origin};
use crate::snapshot::left_out::LeftOut;
use crate::snapshot::object::{Entry, Mode, ObjectId};

const FOLDER: i32 = 0o040000;
const EXECUTABLE: i32 = 0o100755;
const LINK: i32 = 0o120000;
const SUBMODULE: i32 = 0o160000;

pub struct Imported {
    pub frozen: Frozen,
    pub home: RepoHome,
    /// Submodules, LFS files, and files under a filter that only this clone knows of.
    pub read_only: Vec<String>,
    /// Where the repository keeps its data, which for a linked worktree is outside it.
    pub git_dir: PathBuf,
}

/// Freezes the commit of `base_ref`, without secret files and the folders in `skip`.
pub fn import(
    path: &Path,
    base_ref: &str,
    skip: &[PathBuf],
    left_out: &mut LeftOut,
) -> Result<Imported> {
    let repo = open(path)?;
    let commit = resolve(&repo, base_ref, path)?;
    tracing::debug!(?path, %commit, "freezing a commit");
    let mut importer = Importer {
        base: Freezer::default(),
        left_out,
        skip: folders_inside(path, skip),
        local_filters: LocalFilters::of(&repo)?,
        read_only: Vec::new(),
    };
    importer.add_commit(&repo, commit, "")?;
    Ok(Imported {
        frozen: importer.base.finish(),
        home: home_of(&repo, path, commit),
        read_only: importer.read_only,
        git_dir: repo.commondir().into(),
    })
}

fn resolve(repo: &Repository, base_ref: &str, path: &Path) -> Result<Oid> {
    let error = match repo
        .revparse_single(base_ref)
        .and_then(|found| found.peel_to_commit())
    {
        Ok(commit) => return Ok(commit.id()),
        Err(error) => error,
    };
    let fix = if base_ref == "HEAD" {
        "Make a first commit there"
    } else {
        "Check repo.base_ref, or run `git fetch` there"
    };
    let base_ref = text::quoted(base_ref);
    let message = format!("{base_ref} names no commit in {}. {fix}", path.display());
    Err(Error::bad_input(message).with_source(error))
}

/// Those of `folders` that lie under `top`, as git would spell them.
fn folders_inside(top: &Path, folders: &[PathBuf]) -> Vec<String> {
    let mut inside = Vec::new();
    for folder in folders {
        if let Ok(relative) = folder.strip_prefix(top)
            && let Some(relative) = relative.to_str()
        {
            inside.push(relative.replace('\\', "/"));
        }
    }
    inside
}

fn home_of(repo: &Repository, path: &Path, base: Oid) -> RepoHome {
    let mut home = RepoHome {
        path: path.to_string_lossy().into(),
        base_commit: base.to_string(),
        ..RepoHome::default()
    };
    match repo.signature() {
        Ok(user) => {
            home.author_name = String::from_utf8_lossy(user.name_bytes()).into();
            home.author_email = String::from_utf8_lossy(user.email_bytes()).into();
        }
        Err(error) => tracing::debug!(%error, "git knows no author"),
    }
    home
}

struct Importer<'a> {
    base: Freezer,
    left_out: &'a mut LeftOut,
    skip: Vec<String>,
    local_filters: LocalFilters,
    read_only: Vec<String>,
}

/// One repository in the walk: the user's, or a submodule at `prefix`.
struct Source<'a> {
    repo: &'a Repository,
    odb: Arc<Odb<'static>>,
    top: git2::Tree<'a>,
    prefix: &'a str,
}

impl Importer<'_> {
    fn add_commit(&mut self, repo: &Repository, commit: Oid, prefix: &str) -> Result<()> {
        let odb = own_database(repo).git_cannot("read", repo.path())?;
        let commit = repo.find_commit(commit).git_cannot("read", repo.path())?;
        let source = Source {
            repo,
            odb: Arc::new(odb),
            top: commit.tree().map_err(missing_object)?,
            prefix,
        };
        self.add_folder(&source, &source.top, prefix, false)
    }

    fn add_folder(
        &mut self,
        source: &Source,
        tree: &git2::Tree,
        prefix: &str,
        lfs_is_used_above: bool,
    ) -> Result<()> {
        if self.base.len() > MAX_FILES {
            return Err(Error::bad_input(format!(
                "the commit has over {MAX_FILES} files, which is more than a job can take"
            )));
        }
        let uses_lfs = lfs_is_used_above || lfs::is_used_in(tree, &source.odb);
        for entry in tree {
            let path = path_of(&entry, prefix)?;
            if self.skip.iter().any(|folder| folder == path.as_str()) {
                continue;
            }
            match entry.filemode() {
                FOLDER => {
                    let inner = source.repo.find_tree(entry.id()).map_err(missing_object)?;
                    self.add_folder(source, &inner, &format!("{path}/"), uses_lfs)?;
                }
                SUBMODULE => self.add_submodule(source, path, entry.id())?,
                LINK => self.add_file(source, path, entry.id(), Mode::Link, false)?,
                filemode => {
                    let mode = Mode::of_file(filemode == EXECUTABLE);
                    self.add_file(source, path, entry.id(), mode, uses_lfs)?;
                }
            }
        }
        Ok(())
    }

    fn add_file(
        &mut self,
        source: &Source,
        path: RelPath,
        oid: Oid,
        mode: Mode,
        uses_lfs: bool,
    ) -> Result<()> {
        let Some(freezer) = self.left_out.route(&path, &mut self.base) else {
            return Ok(());
        };
        if uses_lfs && let Some(large) = lfs::content(source.repo, &source.odb, oid, &path)? {
            self.read_only.push(path.to_string());
            let entry = Entry { id: large.id, mode };
            freezer.add(path, entry, Origin::File(large.stored_at));
            return Ok(());
        }
        if self.local_filters.over(&path).is_some() {
            self.read_only.push(path.to_string());
        }
        // Only in a SHA-256 repository must a file be read to learn its id.
        let id = match ObjectId::from_git(oid) {
            Some(same) => same,
            None => ObjectId::of_file(source.odb.read(oid).map_err(missing_object)?.data()),
        };
        let origin = Origin::Git(source.odb.clone(), oid);
        freezer.add(path, Entry { id, mode }, origin);
        Ok(())
    }

    fn add_submodule(&mut self, source: &Source, path: RelPath, commit: Oid) -> Result<()> {
        let path_in_source = &path.as_str()[source.prefix.len()..];
        let Some(repo) = submodule::find(source.repo, &source.top, path_in_source, commit) else {
            return Err(Error::bad_input(format!(
                "the submodule {path} lacks its pinned commit {commit}. \
                 Get it with: git submodule update --init --recursive"
            )));
        };
        self.add_commit(&repo, commit, &format!("{path}/"))?;
        self.read_only.push(path.to_string());
        Ok(())
    }
}

/// A database of its own can outlive `repo` and be read from many threads.
fn own_database(repo: &Repository) -> Result<Odb<'static>, git2::Error> {
    let odb = Odb::new_ext(repo.object_format())?;
    odb.add_disk_alternate(&repo.commondir().join("objects").to_string_lossy())?;
    Ok(odb)
}

fn path_of(entry: &git2::TreeEntry, prefix: &str) -> Result<RelPath> {
    let Ok(name) = entry.name() else {
        let lossy = String::from_utf8_lossy(entry.name_bytes());
        return Err(Error::bad_input(format!(
            "the name of {prefix}{lossy} is not UTF-8. Rename it with `git mv`, and commit"
        )));
    };
    RelPath::try_from([prefix, name].concat()).map_err(Error::bad_input)
}
