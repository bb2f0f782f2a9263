//! What the tools do. Each call connects anew, so the root is never held between calls.

use std::path::PathBuf;

use agentloop_proto::link::Link;
use agentloop_proto::v1::{DiffJobRequest, ListJobsRequest};
use agentloop_proto::{Result, random_secret};
use agentloop_report::summary;
use agentloop_secrets::masked;
use agentloop_text as text;
use serde_json::{Value, json};

use crate::connection::Target;
use crate::place::Place;
use crate::settings::Settings;
use crate::verbs::sequel;
use crate::{goals, run_index};

/// Claude Code takes 25,000 tokens as a tool's result.
const MAX_PATCH_BYTES: usize = 60_000;
const MAX_FILES: usize = 100;

pub struct Queue {
    pub place: Place,
    pub settings: Settings,
    pub spec: Option<PathBuf>,
}

impl Queue {
    pub async fn submit(&self, goal: &str, uncommitted: bool) -> Result<Value> {
        let target = self.place.target(&self.settings, true)?;
        let mut submission = goals::read(self.spec.as_deref(), Some(goal), uncommitted)?;
        if let Some(root) = target.root() {
            submission = submission.skipping(root.path())?;
        }
        let submit = async |link: &Link| submission.submit(link, &random_secret()).await;
        let submitted = target.with(submit).await?;
        Ok(queued(&target, submitted.job.as_str(), submitted.notes))
    }

    pub async fn revise(&self, job: String, text: String) -> Result<Value> {
        let target = self.place.target_with(&job, &self.settings).await?;
        let revise = async |link: &Link| sequel::revise(link, job, text).await;
        let revision = target.with(revise).await?;
        if let Some(root) = target.root().filter(|root| root.is_folder_of_run()) {
            run_index::remember(&revision.job_id.parse()?, root);
        }
        Ok(queued(&target, &revision.job_id, revision.notes))
    }

    pub async fn list(&self) -> Result<Value> {
        let target = self.place.target(&self.settings, true)?;
        let list =
            async |link: &Link| Ok(link.jobs().list_jobs(ListJobsRequest::default()).await?);
        let mut rows = Vec::new();
        for job in target.with(list).await?.into_inner().jobs {
            let details = summary::details(&job);
            let mut row = json!({"goal": text::one_line(&masked(&job.goal), 200)});
            for key in ["job_id", "status", "outcome", "reason", "branch"] {
                row[key] = details[key].clone();
            }
            rows.push(row);
        }
        Ok(rows.into())
    }

    pub async fn show(&self, job: &str) -> Result<Value> {
        let target = self.place.target_with(job, &self.settings).await?;
        let job = target.with(async |link| link.job(job).await).await?;
        Ok(summary::details(&job))
    }

    pub async fn diff(&self, job: &str) -> Result<String> {
        let target = self.place.target_with(job, &self.settings).await?;
        let request = DiffJobRequest {
            job_id: job.into(),
            full: true,
        };
        let compare = async |link: &Link| Ok(link.jobs().diff_job(request).await?);
        let diff = target.with(compare).await?.into_inner();
        let job = diff.job.unwrap_or_default();
        let files = diff.files.iter().map(|file| {
            format!(
                "{} (+{} -{})",
                file.path, file.lines_added, file.lines_removed
            )
        });
        // Masked before it is cut, as half a secret would not be known.
        let patch = masked(&String::from_utf8_lossy(&diff.patch));
        let mut answer = format!(
            "{} is {}. {} changed: {}\n\n{}",
            job.job_id,
            job.status().name(),
            text::count(diff.files.len(), "file"),
            text::list(files, MAX_FILES),
            text::shorten(&patch, MAX_PATCH_BYTES)
        );
        if patch.len() > MAX_PATCH_BYTES {
            answer += &format!(
                "\n\nThe patch goes on: agentloop ctl diff {} --full",
                job.job_id
            );
        }
        Ok(answer)
    }
}

fn queued(target: &Target, job_id: &str, mut notes: Vec<String>) -> Value {
    if let Some(root) = target.root()
        && !root.address_file().exists()
    {
        notes.push(format!(
            "no worker is running, so the job waits until a person starts: \
             agentloop worker --root \"{}\"",
            root.path().display()
        ));
    }
    json!({"job_id": job_id, "notes": notes})
}
