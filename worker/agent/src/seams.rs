//! All that an agent needs of the world, beside its model.

use std::time::Duration;

use agentloop_exec::Finished;
use agentloop_journal::Log;
use agentloop_judge::{Appeal, Verdict};
use agentloop_output::Printout;
use agentloop_project::Project;
use agentloop_proto::Result;
use agentloop_proto::v1::{Question, Usage};
use agentloop_spec::RelPath;
use agentloop_workspace::Draft;

use crate::halt::Halt;
use crate::work::Work;

/// Leave to make one call.
pub struct Grant {
    pub key: String,
    /// Within the job, from 1.
    pub number: u32,
    /// The job's questions, with their latest answers.
    pub questions: Vec<Question>,
}

/// The coordinator.
#[async_trait::async_trait(?Send)]
pub trait Ledger: Log {
    /// Counts a call before it is made. This is where limits, caps and holds reach a job.
    async fn reserve(&self, model: &str, reports_cost: bool) -> Result<Grant, Halt>;
    /// Records what a call used. `None` takes the call back.
    async fn settle(&self, grant: &Grant, usage: Option<Usage>) -> Result<()>;
    async fn record_question(&self, question: Question) -> Result<Question>;
    async fn checkpoint(&self, work: &Work) -> Result<()>;
    /// Waits for the provider, at no cost to the job's time. A hold or a stop ends the wait.
    async fn wait(&self, time: Duration) -> Result<(), Halt>;
    /// Gives the job back time that the provider has wasted.
    fn leave_out(&self, time: Duration);
}

/// What came of one of the model's commands.
pub struct Commanded {
    /// With those of its changes that were admitted.
    pub draft: Draft,
    pub finished: Finished,
    /// Why the others were undone.
    pub undone: Vec<String>,
    /// New files that are not delivered.
    pub left_out: Vec<RelPath>,
    /// Set if the dependencies could not be installed before it.
    pub install_failure: Option<Printout>,
}

/// What came of a round.
pub struct Judged {
    /// What was judged: the draft, with what `fix` and `refresh` made of it.
    pub draft: Draft,
    pub verdict: Verdict,
    /// What went wrong in `fix`.
    pub remarks: Vec<Printout>,
}

/// The workspace and the judge. Each method is given a draft and returns a new one, so that work
/// which is cut short changes nothing.
#[async_trait::async_trait(?Send)]
pub trait Workshop {
    async fn run(&mut self, draft: Draft, command: &str, timeout: Duration) -> Result<Commanded>;
    async fn judge(&mut self, draft: Draft) -> Result<Judged>;
    /// Whether files that have just failed deserve to be judged again.
    async fn reconsiders(&mut self, _: &Project, _: Appeal) -> Result<bool> {
        Ok(false)
    }
    /// Runs the checks once, and gives the output of all of them.
    async fn probe(&mut self, draft: Draft) -> Result<Vec<Printout>>;
    /// The text of a file that setup or a command made.
    fn read_generated(&self, path: &RelPath) -> Option<String>;
}
