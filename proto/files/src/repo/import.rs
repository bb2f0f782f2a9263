//! Freezing a commit, with its submodules and LFS content.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use git2::{Config, Odb, Oid, Repository};

use super::{lfs, missing_object, open};
use crate::snapshot::{Entry, Freezer, Frozen, LeftOut, Mode, ObjectId, Origin};
use agentloop_proto::v1::RepoHome;
use agentloop_proto::{Error, Result};
use agentloop_spec::RelPath;
use agentloop_text as text;

pub struct Imported {
    pub frozen: Frozen,
    pub home: RepoHome,
    /// Submodules and LFS files.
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
    let commit = repo
        .revparse_single(base_ref)
        .and_then(|found| found.peel_to_commit())
        .map_err(|_| {
            let fix = if base_ref == "HEAD" {
                "Make a first commit there"
            } else {
                "Check repo.base_ref, or run `git fetch` there"
            };
            Error::bad_input(format!(
                "{base_ref} names no commit in {}. {fix}",
                path.display(),
                base_ref = text::quoted(base_ref)
            ))
        })?;
    let skip = skip
        .iter()
        .filter_map(|folder| Some(folder.strip_prefix(path).ok()?.to_str()?.replace('\\', "/")));
    let mut importer = Importer {
        base: Freezer::default(),
        left_out,
        skip: skip.collect(),
        read_only: Vec::new(),
    };
    importer.commit(&repo, commit.id(), "")?;
    let identity = repo.signature().ok();
    let part = |read: fn(&git2::Signature) -> Vec<u8>| {
        String::from_utf8_lossy(&identity.as_ref().map(read).unwrap_or_default()).into()
    };
    let home = RepoHome {
        path: path.to_string_lossy().into(),
        base_commit: commit.id().to_string(),
        author_name: part(|who| who.name_bytes().into()),
        author_email: part(|who| who.email_bytes().into()),
    };
    Ok(Imported {
        frozen: importer.base.finish(),
        home,
        read_only: importer.read_only,
        git_dir: repo.commondir().into(),
    })
}

struct Importer<'a> {
    base: Freezer,
    left_out: &'a mut LeftOut,
    skip: Vec<String>,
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
    fn commit(&mut self, repo: &Repository, commit: Oid, prefix: &str) -> Result<()> {
        // A database of its own can outlive `repo` and be read from many threads.
        let odb = Odb::new_ext(repo.object_format())?;
        odb.add_disk_alternate(&repo.commondir().join("objects").to_string_lossy())?;
        let top = repo.find_commit(commit)?.tree().map_err(missing_object)?;
        let source = Source {
            repo,
            odb: Arc::new(odb),
            top,
            prefix,
        };
        self.folder(&source, &source.top, prefix, false)
    }

    fn folder(
        &mut self,
        source: &Source,
        tree: &git2::Tree,
        prefix: &str,
        mut uses_lfs: bool,
    ) -> Result<()> {
        if let Some(attributes) = tree
            .get_name(".gitattributes")
            .and_then(|entry| source.odb.read(entry.id()).ok())
        {
            uses_lfs |= String::from_utf8_lossy(attributes.data()).contains("filter=lfs");
        }
        for entry in tree {
            let name = entry.name().map_err(|_| {
                let lossy = String::from_utf8_lossy(entry.name_bytes());
                Error::bad_input(format!(
                    "the name of {prefix}{lossy} is not UTF-8. Rename it with `git mv`, and commit"
                ))
            })?;
            let path = RelPath::try_from([prefix, name].concat()).map_err(Error::bad_input)?;
            match entry.filemode() {
                _ if self.skip.iter().any(|folder| folder == path.as_str()) => {}
                0o040000 => {
                    let inner = source.repo.find_tree(entry.id()).map_err(missing_object)?;
                    self.folder(source, &inner, &format!("{path}/"), uses_lfs)?;
                }
                0o160000 => self.submodule(source, path, entry.id())?,
                0o120000 => self.file(source, path, entry.id(), Mode::Link, false)?,
                mode => self.file(
                    source,
                    path,
                    entry.id(),
                    Mode::of_file(mode == 0o100755),
                    uses_lfs,
                )?,
            }
        }
        Ok(())
    }

    fn file(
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
        if uses_lfs && let Some((id, file)) = lfs::content(source.repo, &source.odb, oid, &path)? {
            self.read_only.push(path.to_string());
            freezer.add(path, Entry { id, mode }, Origin::File(file));
            return Ok(());
        }
        let id = match ObjectId::from_git(oid) {
            Some(same) => same,
            None => ObjectId::of_file(source.odb.read(oid).map_err(missing_object)?.data()),
        };
        freezer.add(
            path,
            Entry { id, mode },
            Origin::Git(source.odb.clone(), oid),
        );
        Ok(())
    }

    fn submodule(&mut self, source: &Source, path: RelPath, commit: Oid) -> Result<()> {
        let inner = &path.as_str()[source.prefix.len()..];
        let name = submodule_name(source, inner).unwrap_or_else(|| inner.into());
        let places = [
            source.repo.workdir().map(|top| top.join(inner)),
            Some(source.repo.path().join("modules").join(&name)),
            Some(source.repo.commondir().join("modules").join(&name)),
        ];
        let mut found = places
            .into_iter()
            .flatten()
            .filter_map(|place| Repository::open(place).ok());
        let repo = found.find(|repo| repo.find_commit(commit).is_ok()).ok_or_else(|| {
            Error::bad_input(format!(
                "the submodule {path} lacks its pinned commit {commit}. Get it with: git submodule update --init --recursive"
            ))
        })?;
        self.commit(&repo, commit, &format!("{path}/"))?;
        self.read_only.push(path.to_string());
        Ok(())
    }
}

/// The name under which `.gitmodules` in the commit knows a path.
fn submodule_name(source: &Source, path: &str) -> Option<String> {
    let listing = source
        .odb
        .read(source.top.get_name(".gitmodules")?.id())
        .ok()?;
    let config = Config::create_from_str(str::from_utf8(listing.data()).ok()?).ok()?;
    let mut entries = config.entries(Some(r"^submodule\..*\.path$")).ok()?;
    while let Some(Ok(entry)) = entries.next() {
        if entry.value_bytes() == path.as_bytes() {
            return Some(
                entry
                    .name()
                    .ok()?
                    .strip_prefix("submodule.")?
                    .strip_suffix(".path")?
                    .into(),
            );
        }
    }
    None
}

/// What `git status` lists. Git itself is asked, because libgit2 cannot read every kind of index; without git, nothing.
pub fn uncommitted_files(path: &Path) -> Vec<String> {
    let mut git = Command::new("git");
    git.args([
        "--no-optional-locks",
        "status",
        "--porcelain",
        "--no-renames",
        "-z",
    ])
    .current_dir(path)
    .stdin(Stdio::null());
    let listing = git.output().map(|done| done.stdout).unwrap_or_default();
    String::from_utf8_lossy(&listing)
        .split('\0')
        .filter_map(|line| line.get(3..))
        .map(String::from)
        .collect()
}
