//! What a job that follows another starts from. This runs where the repository is: in the
//! coordinator if it is there, and else in `ctl`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use agentloop_proto::link::Link;
use agentloop_proto::v1::{Edit, FetchJobResponse, Snapshot, Sources, Start};
use agentloop_proto::{Error, JobId, Result};
use agentloop_spec::{Globs, RelPath, Spec};
use agentloop_text as text;
use tokio::task::spawn_blocking;

use crate::repo::base_branch::base_branch as branch_of;
use crate::repo::{Carried, Delivered, pin_base, todays_base, unpin_base};
use crate::snapshot::{Entry, Mode, ObjectId, Origin, Tree, upload};
use crate::submit::{Notes, Submission};

#[derive(Clone)]
pub enum Step {
    Revise,
    /// Empty for today's state of the job's own base.
    Rebase {
        onto: String,
    },
}

pub struct Prepared {
    pub start: Start,
    pub notes: Notes,
    /// The job that the base is pinned for.
    job: JobId,
}

impl Prepared {
    /// Reads the repository of the `earlier` job, and sends the new base. `own_folder` is a root
    /// that may lie inside it.
    pub async fn of(
        link: &Link,
        earlier: FetchJobResponse,
        step: Step,
        request_key: &str,
        own_folder: Option<&Path>,
    ) -> Result<Self> {
        let job_id = earlier.job.clone().unwrap_or_default().job_id;
        let before = earlier.sources.clone().unwrap_or_default();
        let spec_dir = PathBuf::from(&before.spec_dir);
        let json = earlier.spec_json.clone();
        let mut submission = Submission::new(json, "the job's spec", &earlier.spec_id, spec_dir)?;
        if let Some(folder) = own_folder {
            submission = submission.skipping(folder)?;
        }
        let spec = submission.spec.clone();
        let job = JobId::derive(spec.id(), request_key);
        let moved = spawn_blocking(move || carry(earlier, &spec, step)).await??;

        let Carried { home, edits } = moved.work;
        let submission = submission.at_commit(&home.base_commit).into_trial();
        let mut sources = submission.upload(link, request_key).await?.sources;
        pin_base(&home, &job)?;
        sources.repo = Some(home);
        sources.has_models_work = before.has_models_work && moved.keeps_old_base;
        Ok(Self {
            start: Start {
                job_id,
                sources: Some(sources),
                edits,
            },
            notes: moved.notes,
            job,
        })
    }

    /// Call it with the job that was queued, if any. A repeat gives an earlier job.
    pub fn unpin_unless_for(&self, queued: Option<&str>) {
        if queued != Some(self.job.as_str())
            && let Some(home) = self.start.sources.as_ref().and_then(|it| it.repo.as_ref())
            && let Err(error) = unpin_base(Path::new(&home.path), &self.job)
        {
            tracing::warn!(%error, "the pin of the base commit stays");
        }
    }
}

struct Moved {
    work: Carried,
    notes: Notes,
    /// Whether anything of the earlier base, beyond its commits in the new one, comes along.
    keeps_old_base: bool,
}

fn carry(earlier: FetchJobResponse, spec: &Spec, step: Step) -> Result<Moved> {
    let job = earlier.job.unwrap_or_default();
    let (Some(home), Some(repo)) = (earlier.sources.unwrap_or_default().repo, &spec.repo) else {
        return Err(Error::refused(format!(
            "{} is not on a repository, so it has no base that could move",
            job.job_id
        )));
    };
    let is_published = job.publication.is_some();
    let delivered = (!job.commit.is_empty()).then_some(Delivered {
        branch: earlier.delivered_branch,
        commit: earlier.delivered_commit,
    });
    let edits = earlier.edits;
    let work = Carried { home, edits }.onto_branch(delivered)?;
    let Step::Rebase { onto } = step else {
        return Ok(Moved {
            work,
            notes: Notes::new(),
            keeps_old_base: true,
        });
    };

    let mut named = onto;
    let mut base_branch = work.home.base_branch.clone();
    if named.is_empty() {
        named = todays_base(&work.home, repo.base_ref.as_deref())?;
    } else {
        base_branch = branch_of(Path::new(&work.home.path), &named)?;
    }
    let mut rebased = work.onto_commit(&named, is_published)?;
    if rebased.work.edits.is_empty() {
        return Err(Error::refused(format!(
            "{named} already has all that {} changed, so there is nothing to rebase",
            job.job_id
        )));
    }
    rebased.work.home.base_branch = base_branch;
    let mut notes = Notes::new();
    if !rebased.conflicts.is_empty() {
        let files = text::list(rebased.conflicts, 8);
        notes.push(format!(
            "the model will resolve conflicts with {named} in {files}"
        ));
    }
    Ok(Moved {
        work: rebased.work,
        notes,
        keeps_old_base: !rebased.is_base_plain,
    })
}

/// Sends a job's result as the base of a later job, which has this spec and was frozen as
/// `sources`. What that job hides or only exposes stays out.
pub async fn send_result_as_base(
    link: &Link,
    base: Tree,
    edits: Vec<Edit>,
    spec: &Spec,
    sources: &Sources,
) -> Result<Snapshot> {
    let exposed = Globs::forbidding(
        spec.expose_to_checks
            .as_ref()
            .map_or(&[], |it| it.patterns()),
    );
    let hidden = hidden_folder(sources);
    let freezing = spawn_blocking(move || {
        // With the folders on the way, since an empty one has an entry of its own.
        let mut touched = HashSet::new();
        for edit in &edits {
            let ends = edit.path.match_indices('/').map(|(end, _)| end);
            touched.extend(
                ends.chain([edit.path.len()])
                    .map(|end| edit.path[..end].to_owned()),
            );
        }
        let is_shown = |path: &RelPath| {
            !exposed.matches(path) && hidden.as_ref().is_none_or(|folder| !path.is_within(folder))
        };
        let manifest = base.manifest()?;
        let mut freezer = base.freezer_with(&manifest, |path| {
            is_shown(path) && !touched.contains(path.as_str())
        });
        for edit in edits {
            let path = RelPath::portable(&edit.path).map_err(Error::failed)?;
            if let Some(content) = edit.content
                && is_shown(&path)
            {
                let entry = Entry {
                    id: ObjectId::of_file(&content),
                    mode: Mode::of_file(edit.executable),
                };
                freezer.add(path, entry, Origin::Bytes(content.into()));
            }
        }
        Ok::<_, Error>(freezer.finish())
    });
    let frozen = freezing.await??;
    let snapshot = Snapshot {
        store: sources.base()?.store.clone(),
        tree: frozen.root.to_string(),
    };
    upload(link, &snapshot.store.parse()?, frozen).await?;
    Ok(snapshot)
}

/// The holdout's folder as a path in the project, if it lies there. The submitter may have had
/// other slashes than this machine.
fn hidden_folder(sources: &Sources) -> Option<String> {
    let ([top, holdout, ..], Some(_)) = (&sources.private_dirs[..], &sources.holdout) else {
        return None;
    };
    let inner = holdout.strip_prefix(top)?.replace('\\', "/");
    Some(inner.strip_prefix('/')?.to_owned())
}
