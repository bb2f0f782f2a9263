//! One leased job, from its files to its last checkpoint.

use std::convert::Infallible;

use agentloop_proto::link::Link;
use agentloop_proto::v1::{Limits, Outcome};
use agentloop_proto::{Context, Error, ErrorKind, JobId, LeaseToken, Result, v1};
use agentloop_root::JobFolder;
use agentloop_rules::PathRules;
use agentloop_spec::Spec;
use tokio_util::sync::CancellationToken;

use crate::engine::{Engine, Halt, Memory, Pause, Verdict};
use crate::files::JobFiles;
use crate::judge::{Bench, Setting};
use crate::lease::Lease;
use crate::prompt::Prompter;
use crate::records::Records;
use crate::{Models, Worker};
use agentloop_project::{Project, edit_from_wire};

/// With less free space than this, a failure is blamed on the disk and not on the job.
const NEARLY_FULL_BYTES: u64 = 16 << 20;

fn is_disk_full(worker: &Worker) -> bool {
    fs4::available_space(worker.root.path()).is_ok_and(|free| free < NEARLY_FULL_BYTES)
}

/// What `validate` shows.
pub struct Preview {
    pub checks: Vec<v1::CheckResult>,
    pub tests: Option<v1::TestCounts>,
    pub prompt: String,
}

struct Job<'a> {
    worker: &'a Worker,
    lease: &'a Lease<'a>,
    spec: Spec,
    limits: Limits,
    /// With the root's lessons added to its own.
    strategy: v1::Strategy,
    models: Models,
    folder: JobFolder,
    files: JobFiles,
    rules: PathRules,
    records: Records,
}

/// The part of a job that a checkpoint holds.
struct Work {
    project: Project,
    memory: Option<Memory>,
}

/// Runs a job until it ends or is handed back, and says whether the worker should pause.
pub async fn run(
    worker: &Worker,
    granted: v1::Lease,
    token: LeaseToken,
    lost: CancellationToken,
) -> Option<Pause> {
    let active_seconds = granted
        .checkpoint
        .as_ref()
        .and_then(|saved| saved.progress.as_ref())
        .map_or(0.0, |progress| progress.active_seconds);
    let lease = Lease::new(worker, token, active_seconds);
    let halt = match lost
        .run_until_cancelled(Job::open(worker, &lease, granted))
        .await
    {
        Some(Ok((job, work))) => job.run(work, &lost).await?,
        Some(Err(error)) => Halt::Failed(error),
        None => Halt::Release(String::new()),
    };
    let (reason, pause, failed) = match halt {
        Halt::Failed(error) if error.kind == ErrorKind::LeaseLost => return None,
        Halt::Failed(error) => {
            let is_full = is_disk_full(worker);
            let reason = if is_full {
                format!("the worker's disk is full; free some space ({error})")
            } else {
                error.message
            };
            let is_jobs_fault = !is_full && error.kind != ErrorKind::Unavailable;
            (
                reason.clone(),
                Some(Pause {
                    reason,
                    length: None,
                    needs_person: true,
                    is_about_model: false,
                })
                .filter(|_| is_full || worker.root.is_for_one_job()),
                is_jobs_fault,
            )
        }
        Halt::StepAside(pause) => (pause.describe(), Some(pause), false),
        Halt::Release(reason) | Halt::End(_, reason) => (reason, None, false),
    };
    lease.flush_events().await;
    // Should this not get through, the lease runs out by itself.
    let give_up = async { tokio::join!(lost.cancelled(), tokio::time::sleep(Link::BRIEFLY)) };
    tokio::select! {
        _ = lease.release(reason, failed) => {}
        _ = give_up => {}
    }
    pause
}

/// Prepares a job as `run` does, and stops before the first call.
pub async fn preview(worker: &Worker, granted: v1::Lease, token: LeaseToken) -> Result<Preview> {
    let lease = Lease::new(worker, token, 0.0);
    let (job, Work { mut project, .. }) = Job::open(worker, &lease, granted).await?;
    let prepared = Bench::prepare(job.setting()).await;
    lease.flush_events().await;
    let (mut bench, base) = prepared.map_err(|halt| match halt {
        Halt::Failed(error) => error,
        Halt::End(_, why) | Halt::Release(why) | Halt::StepAside(Pause { reason: why, .. }) => {
            Error::refused(why)
        }
    })?;
    let mut memory = Memory::starting_from(&base, project.fingerprint());
    let prompt = job
        .engine(&mut bench, &base, &mut project, &mut memory)
        .prompt(&[])?
        .to_string();
    Ok(Preview {
        checks: base.checks,
        tests: base.tests,
        prompt,
    })
}

impl<'a> Job<'a> {
    async fn open(
        worker: &'a Worker,
        lease: &'a Lease<'a>,
        granted: v1::Lease,
    ) -> Result<(Self, Work)> {
        let folder = worker.root.job(&JobId::try_from(granted.job_id)?);
        let (spec, sources) = (
            Spec::parse(&granted.spec_json, "the job's spec")?,
            granted.sources.unwrap_or_default(),
        );
        let files =
            JobFiles::fetch(&worker.link, &lease.token, &sources, &worker.root, &folder).await?;
        let rules = PathRules::new(
            &spec,
            files.base.tree.clone(),
            &files.read_only,
            cfg!(windows),
        )?;
        let mut work = Work {
            project: Project::new(files.base.clone()),
            memory: None,
        };
        if let Some(saved) = granted.checkpoint.filter(|saved| saved.format > 0) {
            if saved.format > Memory::FORMAT {
                return Err(Error::failed(
                    "the job's checkpoint is from a newer release. Upgrade this worker",
                ));
            }
            work.memory = Some(
                serde_json::from_slice(&saved.state).context("the job's checkpoint is damaged")?,
            );
            work.project.edits = saved
                .edits
                .into_iter()
                .map(edit_from_wire)
                .collect::<Result<_>>()?;
            lease.resume_from(&work.project.edits);
        }
        let (records, limits) = (
            Records::open(folder.runs())?,
            granted.limits.unwrap_or_else(|| spec.limits()),
        );
        let (mut strategy, mut models) =
            (granted.strategy.unwrap_or_default(), worker.models.clone());
        strategy.lessons.extend(granted.lessons);
        models.first = models
            .first
            .or(Some(strategy.first_model.clone()))
            .filter(|name| !name.is_empty() && !granted.for_advisor);
        models.main = models
            .advisor
            .clone()
            .filter(|_| granted.for_advisor)
            .unwrap_or(models.main);
        Ok((
            Self {
                worker,
                lease,
                spec,
                limits,
                strategy,
                models,
                folder,
                files,
                rules,
                records,
            },
            work,
        ))
    }

    fn setting(&self) -> Setting<'_> {
        let Self {
            spec,
            rules,
            files,
            folder,
            records,
            ..
        } = self;
        Setting {
            spec,
            rules,
            files,
            folder,
            records,
            host: &self.worker.host,
            log: self.lease,
        }
    }

    fn engine<'b, 'c>(
        &'b self,
        bench: &'b mut Bench<'c>,
        base: &Verdict,
        project: &'b mut Project,
        memory: &'b mut Memory,
    ) -> Engine<'b, Lease<'a>, Bench<'c>> {
        let base_output: String = base
            .failures
            .iter()
            .map(|(heading, output)| format!("{heading}\n{output}\n"))
            .collect();
        let prompter = Prompter::new(&self.spec, &self.rules, &self.strategy, &base_output);
        Engine {
            ledger: self.lease,
            judge: bench,
            models: &self.models,
            records: &self.records,
            prompter,
            limits: self.limits,
            project,
            memory,
        }
    }

    /// `None` when the job has ended and the coordinator knows.
    async fn run(&self, mut work: Work, lost: &CancellationToken) -> Option<Halt> {
        let mut bench = None;
        let looping = async {
            let (prepared, base) = Bench::prepare(self.setting()).await?;
            let bench = bench.insert(prepared);
            bench.restore(&work.project, false)?;
            let memory = work
                .memory
                .get_or_insert_with(|| Memory::starting_from(&base, work.project.fingerprint()));
            self.engine(bench, &base, &mut work.project, memory)
                .run()
                .await
        };
        let max_seconds = self.limits.max_seconds;
        let (Err(halt), was_interrupted): (Result<Infallible, Halt>, _) = tokio::select! {
            halted = looping => (halted, false),
            () = lost.cancelled() => (Err(Halt::Release(String::new())), true),
            () = self.lease.time_runs_out(max_seconds) => (Err(Halt::End(Outcome::MaxSeconds, format!("The limit of {max_seconds} s is reached."))), true),
        };
        let was_interrupted = was_interrupted || matches!(halt, Halt::Failed(_));
        let is_restored = bench
            .as_mut()
            .is_some_and(|bench| bench.restore(&work.project, was_interrupted).is_ok());
        let (outcome, message) = match halt {
            Halt::End(Outcome::SetupFailed, why) if is_disk_full(self.worker) => {
                return Some(Halt::Failed(Error::failed(why)));
            }
            Halt::End(outcome, message) => (outcome, message),
            Halt::Failed(error) if error.kind == ErrorKind::Refused && bench.is_none() => {
                (Outcome::SetupFailed, error.message)
            }
            other => return Some(other),
        };
        tracing::Span::current().record("agentloop.outcome", outcome.name());
        let mut memory = work.memory.unwrap_or_default();
        memory.forgive();
        let explains_itself = matches!(
            outcome,
            Outcome::GaveUp | Outcome::HoldoutFailed | Outcome::SetupFailed
        );
        let hint = bench
            .as_ref()
            .and_then(|bench| bench.hint.clone())
            .filter(|_| !outcome.is_delivered());
        let replay = self
            .worker
            .models
            .is_replay
            .then(|| "This was a replay of recorded replies; no model was called.".into());
        let parts = [
            Some(message),
            memory.what_fails().filter(|_| !explains_itself),
            hint,
            replay,
        ];
        self.lease.flush_events().await;
        let saving = self.lease.save(
            &work.project,
            &memory,
            outcome,
            parts.into_iter().flatten().collect::<Vec<_>>().join("\n"),
        );
        if let Err(error) = self.worker.abort.run_until_cancelled(saving).await? {
            return Some(Halt::Failed(error));
        }
        if let (Some(spares), Some(bench), true) = (
            &self.files.spares,
            &bench,
            is_restored && outcome == Outcome::Passed && self.worker.reuses_workspaces,
        ) {
            // Without the offer the next job is only slower.
            let _ = spares.offer(&bench.workspace);
        }
        None
    }
}

impl Pause {
    /// The reason, with the time at which it ends if that is known.
    pub fn describe(&self) -> String {
        let end = self
            .length
            .and_then(|length| jiff::ZonedDateTime::now().checked_add(length).ok());
        end.map_or(self.reason.clone(), |end| {
            format!(
                "{}; it resets at {}",
                self.reason,
                end.strftime("%Y-%m-%d %H:%M %Z")
            )
        })
    }
}
