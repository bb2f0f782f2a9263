//! The tries at one call: reserve it, send it, settle it, and find out whose fault a failure is.

use std::time::Duration;

use agentloop_models::retry::{Failures, Next};
use agentloop_models::{
    Completion, Connection, Entry, Failure, FailureKind, Reply, Request, Transcript, as_text,
    replay_line,
};
use agentloop_proto::EventKind;
use agentloop_proto::v1::{Outcome, Usage};
use agentloop_text as text;
use tokio::time::Instant;

use crate::brief::Brief;
use crate::halt::{Halt, Owner, Pause};
use crate::seams::Grant;

/// How long an outage is sat out where no queue would take the job up again.
const PATIENCE: Duration = Duration::from_secs(600);
/// A server that has never answered more likely has a wrong address.
const PATIENCE_WITH_A_STRANGER: Duration = Duration::from_secs(30);

const LOGGED_WORDS_BYTES: usize = 2000;

const CONTROL_PROMPT: &str = "This only tests the connection. Use no tool, and reply: OK";

/// How one try ended, if the job can go on.
pub enum Attempt {
    Replied(Box<Completion>),
    TryAgain,
    /// With the provider's words, as has the next.
    TooLong(String),
    /// The provider works, but not for this request.
    Rejected(String),
    ToolsRefused,
}

pub struct Tries<'a> {
    brief: Brief<'a>,
    failures: Failures,
    /// The provider has answered another request, in the midst of these failures.
    provider_works: bool,
}

impl<'a> Tries<'a> {
    pub fn new(brief: Brief<'a>) -> Self {
        Self {
            brief,
            failures: Failures::default(),
            provider_works: false,
        }
    }

    pub async fn reserve(&self, model: &str) -> Result<Grant, Halt> {
        let reports_cost = self.brief.models.backend.reports_cost();
        self.brief.ledger.reserve(model, reports_cost).await
    }

    /// Uses a grant.
    pub async fn attempt(
        &mut self,
        connection: &mut dyn Connection,
        grant: &Grant,
        request: &Request<'_>,
    ) -> Result<Attempt, Halt> {
        let records = self.brief.records;
        // The call is counted by now, so it goes ahead even if its records cannot be written.
        let prompt = news(request);
        if let Err(error) = records.prompt(grant.number, &prompt) {
            tracing::warn!(%error, "a prompt is not on record");
        }
        let role = if request.for_advisor {
            ", the advisor"
        } else {
            ""
        };
        self.log_call(grant, request, role, &prompt);
        let started = Instant::now();
        let completion = match self.send(connection, grant, request).await? {
            Ok(completion) => completion,
            Err(failure) => return self.recover(failure, started, grant, request).await,
        };
        let mut said = vec![&*completion.reply.text];
        for call in &completion.reply.calls {
            said.extend(["\n", &call.name, " ", &call.arguments, "\n"]);
        }
        if let Err(error) = records.reply(&said, &replay_line(&completion, request.for_advisor)) {
            tracing::warn!(%error, "a reply is not on record");
        }
        self.log_reply(grant, &completion.reply);
        Ok(Attempt::Replied(completion.into()))
    }

    fn log_call(&self, grant: &Grant, request: &Request, role: &str, prompt: &str) {
        let line = format!("call {} to {}{role}", grant.number, request.model);
        let ledger = self.brief.ledger;
        ledger.log_with_detail(EventKind::Call, line, String::new(), prompt);
    }

    fn log_reply(&self, grant: &Grant, reply: &Reply) {
        let mut line = format!("reply {}", grant.number);
        if !reply.calls.is_empty() {
            let tools = reply
                .calls
                .iter()
                .map(|call| text::one_line(&call.name, 40));
            line += &format!(": {}", text::list(tools, 8));
        }
        // Tags are actions, which the lines after this one tell of.
        let words = reply.text.split("\n<").next().unwrap_or_default();
        let words = if words.starts_with('<') {
            ""
        } else {
            words.trim()
        };
        let words = text::start_of(words, LOGGED_WORDS_BYTES).into();
        let ledger = self.brief.ledger;
        ledger.log_with_detail(EventKind::Said, line, words, &reply.for_people());
    }

    /// The outer error is the ledger's.
    async fn send(
        &self,
        connection: &mut dyn Connection,
        grant: &Grant,
        request: &Request<'_>,
    ) -> Result<Sent, Halt> {
        let Brief { ledger, models, .. } = self.brief;
        let started = Instant::now();
        let sent = models.complete(connection, request).await;
        let usage = match &sent {
            Ok(completion) => Some(completion.usage),
            Err(failure) => {
                ledger.leave_out(started.elapsed());
                // With no figures, the coordinator makes an estimate.
                failure.kind.is_counted().then(Usage::default)
            }
        };
        ledger.settle(grant, usage).await?;
        Ok(sent)
    }

    async fn recover(
        &mut self,
        failure: Failure,
        started: Instant,
        grant: &Grant,
        request: &Request<'_>,
    ) -> Result<Attempt, Halt> {
        let Failure { kind, message } = failure;
        let patience = self.patience(&kind, grant);
        let mut pause = Pause {
            reason: message,
            length: None,
            needs_person: false,
            owner: Owner::Provider,
        };
        match self.failures.add(&kind, started.elapsed(), patience) {
            Next::TryAgainAfter(wait) => {
                let seconds = wait.as_secs_f64();
                let note = format!("{}; trying again in {seconds:.1} s", pause.reason);
                self.brief.ledger.log(EventKind::Note, note);
                self.brief.ledger.wait(wait).await?;
                return Ok(Attempt::TryAgain);
            }
            Next::ShortenPrompt => return Ok(Attempt::TooLong(pause.reason)),
            Next::UseText => return Ok(Attempt::ToolsRefused),
            Next::StepAside(length) => pause.length = length,
            Next::NoMoreReplies if !request.for_advisor => {
                let message = "The replay file has no more replies, and the job is not done.";
                return Err(Halt::End(Outcome::MaxLlmCalls, message.into()));
            }
            Next::NoMoreReplies => pause.needs_person = true,
            Next::GiveUp { needs_person } => {
                // Without a queue no other job is in the way, so no call is spent on the question.
                let has_queue = self.brief.has_queue;
                if self.provider_works || (!has_queue && kind == FailureKind::Rejected) {
                    return Ok(Attempt::Rejected(pause.reason));
                }
                if has_queue && self.control_call(&kind, request).await? {
                    // The trouble may just have ended, so the request gets one more try.
                    self.provider_works = true;
                    return Ok(Attempt::TryAgain);
                }
                pause.needs_person = needs_person;
            }
        }
        Err(Halt::StepAside(pause))
    }

    fn patience(&self, kind: &FailureKind, grant: &Grant) -> Duration {
        if self.brief.has_queue {
            Duration::ZERO
        } else if *kind == FailureKind::Unreachable && grant.number == 1 {
            PATIENCE_WITH_A_STRANGER
        } else {
            PATIENCE
        }
    }

    /// Whether the provider answers the same request with nothing of the job's in it. No status or
    /// wording tells that: a filter, a proxy or a fault in the server can each hit a single prompt.
    async fn control_call(&self, kind: &FailureKind, failed: &Request<'_>) -> Result<bool, Halt> {
        if let FailureKind::Busy(Some(asked_for)) = kind {
            self.brief.ledger.wait(*asked_for).await?;
        }
        let request = Request {
            transcript: &Transcript::new(vec![Entry::Opening(CONTROL_PROMPT.into())]),
            ..*failed
        };
        let grant = self.reserve(request.model).await?;
        let mut connection = self.brief.models.backend.connect();
        let role = ", to see if it takes another prompt";
        self.log_call(&grant, &request, role, CONTROL_PROMPT);
        let sent = self.send(&mut *connection, &grant, &request).await?;
        Ok(sent.is_ok())
    }
}

type Sent = Result<Completion, Failure>;

/// What a request adds to the one before it. The first also has the instructions and the tools.
pub fn news(request: &Request) -> String {
    let entries = request.transcript.unanswered();
    let mut text = String::new();
    if matches!(entries.first(), Some(Entry::Opening(_))) {
        text += request.system;
        for tool in request.tools {
            text += &format!("{}\n", serde_json::json!(tool));
        }
        text += "\n";
    }
    text + &as_text(entries) + "\n"
}
