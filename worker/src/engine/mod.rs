//! The loop. It knows a model, a judge and a ledger, and nothing of gRPC, HTTP or processes.

mod calls;
mod memory;
#[cfg(test)]
mod tests;
mod turn;

use std::convert::Infallible;
use std::time::Duration;

use agentloop_proto::v1::{CheckResult, Limits, Outcome, Question, TestCounts, Usage};
use agentloop_proto::{Error, Result};
use agentloop_spec::RelPath;
pub use memory::Memory;
use tracing::Instrument;
use turn::Turn;

use crate::model::Models;
use crate::prompt::Prompter;
use crate::records::Records;
use agentloop_project::{Content, Edits, Project};

/// Why the loop stopped.
#[derive(Debug)]
pub enum Halt {
    End(Outcome, String),
    /// The job goes back to the queue, to wait for this.
    Release(String),
    /// The same, and the worker takes no other job for a while.
    StepAside(Pause),
    Failed(Error),
}

#[derive(Debug, Clone)]
pub struct Pause {
    pub reason: String,
    /// `None` leaves the length to the worker.
    pub length: Option<Duration>,
    pub needs_person: bool,
    /// Otherwise it is about this machine.
    pub is_about_model: bool,
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// Leave to make one call.
pub struct Grant {
    pub key: String,
    pub number: u32,
    pub questions: Vec<Question>,
}

/// The job's log, for people.
pub trait Log {
    fn log_with_detail(&self, kind: &str, message: String, detail: String);

    fn log(&self, kind: &str, message: String) {
        self.log_with_detail(kind, message, String::new());
    }
}

/// The coordinator, as the loop sees it.
pub trait Ledger: Log {
    async fn reserve(&self, model: &str, reports_cost: bool) -> Result<Grant, Halt>;
    /// `None` takes the call back.
    async fn settle(&self, grant: &Grant, usage: Option<Usage>) -> Result<()>;
    async fn record_question(&self, question: Question) -> Result<Question>;
    async fn checkpoint(&self, project: &Project, memory: &Memory) -> Result<()>;
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Ruling {
    #[default]
    Failed,
    Passed,
    /// The checks pass, but a person must look at these lines.
    Suspect(String),
    HiddenChecksFailed,
}

#[derive(Debug, Clone, Default)]
pub struct Verdict {
    pub ruling: Ruling,
    pub checks: Vec<CheckResult>,
    pub tests: Option<TestCounts>,
    /// For the model: a heading and the output of each thing that went wrong.
    pub failures: Vec<(String, String)>,
    /// Files that `refresh` wrote, which join the edits.
    pub delivered: Edits,
}

/// The workspace and the checks, as the loop sees them.
pub trait Judge {
    async fn judge(&mut self, project: &Project) -> Result<Verdict>;
    /// Runs the checks once, and gives the output of all of them.
    async fn probe(&mut self, project: &Project) -> Result<Vec<(String, String)>>;
    /// A file that setup or a check made.
    fn read_generated(&self, path: &RelPath) -> Option<Content>;
}

pub struct Engine<'a, L, J> {
    pub ledger: &'a L,
    pub judge: &'a mut J,
    pub models: &'a Models,
    pub records: &'a Records,
    pub prompter: Prompter<'a>,
    pub limits: Limits,
    /// These two change only together, between awaits, so the loop can be dropped at any await.
    pub project: &'a mut Project,
    pub memory: &'a mut Memory,
}

impl<L: Ledger, J: Judge> Engine<'_, L, J> {
    pub async fn run(&mut self) -> Result<Infallible, Halt> {
        self.memory.check_limits(&self.limits)?;
        loop {
            let span =
                tracing::info_span!("round", agentloop.round = i64::from(self.memory.rounds + 1));
            self.take_turn().instrument(span).await?;
        }
    }

    async fn take_turn(&mut self) -> Result<(), Halt> {
        self.consult_advisor().await?;
        let (prompt, completion) = self.call_model().await?;
        match self.understand(&prompt, &completion).await? {
            Turn::Look => {}
            Turn::Probe(trial) => self.memory.probe = self.judge.probe(&trial).await?,
            Turn::Refuse(why) => self.refuse(&completion, why),
            Turn::GiveUp(why) => self.give_up(why)?,
            Turn::Change(changed) => {
                let verdict = self.judge.judge(&changed).await?;
                self.conclude_round(changed, verdict)?;
            }
        }
        self.climb_ladder();
        self.memory.check_limits(&self.limits)?;
        Ok(self.ledger.checkpoint(self.project, self.memory).await?)
    }
}
