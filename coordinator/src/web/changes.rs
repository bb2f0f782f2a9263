//! A job's change. Every file is listed at once, and their lines come a screenful at a time.

use std::hash::{DefaultHasher, Hash, Hasher};

use agentloop_files::snapshot::{ChangedFile, Remark};
use agentloop_proto::v1::{FileChange, Relation};
use agentloop_proto::{Error, ErrorKind, Result};
use agentloop_text as text;
use askama::Template;
use axum::Extension;
use axum::extract::{Query, State};
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::IntoResponse;
use serde::Deserialize;
use tokio::task::block_in_place;

use crate::parts::Parts;
use crate::store::job_row::JobRow;
use crate::web::colour::{ColouredLine, colour};
use crate::web::problem::Answer;
use crate::web::shown_job::ShownJob;
use crate::web::site::OnSite;
use crate::web::visit::Visit;

/// No file is added to a batch that has this many lines.
const LINES_IN_BATCH: usize = 250;
/// So that one large file hides no other.
const FIRST_LOOK: Share = Share {
    lines: 300,
    line_bytes: 1000,
};
const ON_REQUEST: Share = Share {
    lines: 2000,
    line_bytes: usize::MAX,
};
/// However few lines they are.
const MAX_BYTES_OF_FILE: usize = 1 << 20;

struct Share {
    lines: usize,
    line_bytes: usize,
}

pub struct Change {
    /// Differs whenever the change does.
    pub version: u64,
    pub files: Vec<FileChange>,
    pub first: Batch,
}

/// How much of a revision's change is wanted. It is the query's `since`.
#[derive(Debug, Default, Clone, Copy, PartialEq, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Since {
    #[default]
    Base,
    /// The job that it revises.
    Earlier,
}

/// The job that this one revises, if their edits are of the same files and so can be compared.
pub async fn revised_by(parts: &Parts, it: &ShownJob) -> Result<Option<JobRow>> {
    let (Some(earlier), Relation::Revision) = (it.row.follows, it.job.relation()) else {
        return Ok(None);
    };
    let earlier = parts.views.row(earlier).await?;
    let its_base = parts.views.inputs(&earlier).await?.sources.base;
    let is_same = its_base.is_some_and(|base| {
        it.inputs
            .sources
            .base()
            .is_ok_and(|own| own.tree == base.tree)
    });
    Ok(is_same.then_some(earlier))
}

async fn changed_files(parts: &Parts, it: &ShownJob, since: Since) -> Result<Vec<ChangedFile>> {
    match (since, revised_by(parts, it).await?) {
        (Since::Earlier, Some(earlier)) => parts.results.revised_files(&it.row, &earlier).await,
        _ => parts.results.changed_files(&it.row).await,
    }
}

impl Change {
    pub async fn of(parts: &Parts, it: &ShownJob, since: Since) -> Result<Self> {
        let files = changed_files(parts, it, since).await?;
        let mut hasher = DefaultHasher::new();
        for file in &files {
            (&file.summary.path, &file.text).hash(&mut hasher);
        }
        Ok(Self {
            version: hasher.finish(),
            first: Batch::from(0, &files),
            files: files.into_iter().map(|file| file.summary).collect(),
        })
    }

    pub fn lines_added(&self) -> u32 {
        self.files.iter().map(|file| file.lines_added).sum()
    }

    pub fn lines_removed(&self) -> u32 {
        self.files.iter().map(|file| file.lines_removed).sum()
    }
}

/// Some files that follow one another.
pub struct Batch {
    pub files: Vec<ShownFile>,
    /// The place of the file after them, and how many there are from there on.
    pub next: usize,
    pub files_left: usize,
}

impl Batch {
    fn from(start: usize, all: &[ChangedFile]) -> Self {
        let mut files = Vec::new();
        let mut lines = 0;
        for (place, file) in all.iter().enumerate().skip(start) {
            if lines >= LINES_IN_BATCH {
                break;
            }
            let shown = ShownFile::of(place, file, 0, FIRST_LOOK);
            // Its heading takes room too.
            lines += shown.lines.len() + 3;
            files.push(shown);
        }
        let next = start.saturating_add(files.len());
        Self {
            files,
            next,
            files_left: all.len().saturating_sub(next),
        }
    }
}

pub struct ShownFile {
    /// Among all the changed files.
    pub place: usize,
    pub summary: FileChange,
    pub remarks: Vec<Remark>,
    /// The places of the first line here and of the one after the last, among all of the file's.
    pub start: usize,
    pub end: usize,
    pub lines: Vec<ColouredLine>,
    pub lines_left: usize,
}

impl ShownFile {
    fn of(place: usize, file: &ChangedFile, start: usize, share: Share) -> Self {
        let start = start.min(file.lines.len());
        let mut end = start;
        let mut bytes = 0;
        while end < file.lines.len() && end - start < share.lines && bytes < MAX_BYTES_OF_FILE {
            bytes += file.lines[end].text.len().min(share.line_bytes);
            end += 1;
        }
        Self {
            place,
            summary: file.summary.clone(),
            remarks: file.remarks.clone(),
            start,
            end,
            lines: block_in_place(|| colour(file, start..end, share.line_bytes)),
            lines_left: file.lines.len() - end,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Start {
    file: usize,
    line: usize,
    pub since: Since,
}

#[derive(Template)]
#[template(path = "files.html")]
struct FilesPage<'a> {
    at: &'a Visit,
    it: ShownJob,
    since: Since,
    batch: Batch,
}

pub async fn files(
    State(site): OnSite,
    Extension(at): Extension<Visit>,
    it: ShownJob,
    Query(start): Query<Start>,
) -> Answer {
    let files = changed_files(&site.parts, &it, start.since).await?;
    let batch = Batch::from(start.file, &files);
    Ok(at.show(&FilesPage {
        at: &at,
        it,
        since: start.since,
        batch,
    })?)
}

#[derive(Template)]
#[template(path = "lines.html")]
struct LinesPage<'a> {
    at: &'a Visit,
    it: ShownJob,
    since: Since,
    file: ShownFile,
}

pub async fn lines(
    State(site): OnSite,
    Extension(at): Extension<Visit>,
    it: ShownJob,
    Query(start): Query<Start>,
) -> Answer {
    let files = changed_files(&site.parts, &it, start.since).await?;
    let Some(file) = files.get(start.file) else {
        return Err(Error::new(ErrorKind::NotFound, "the change has no such file").into());
    };
    let file = ShownFile::of(start.file, file, start.line, ON_REQUEST);
    Ok(at.show(&LinesPage {
        at: &at,
        it,
        since: start.since,
        file,
    })?)
}

/// As `git apply` takes it.
pub async fn patch(State(site): OnSite, it: ShownJob) -> Answer {
    let diff = site.parts.results.diff(&it.row, it.job).await?;
    let name = format!("attachment; filename=\"{}.patch\"", it.row.id);
    let headers = [
        (CONTENT_TYPE, "application/octet-stream".into()),
        (CONTENT_DISPOSITION, name),
    ];
    Ok((headers, diff.patch).into_response())
}
