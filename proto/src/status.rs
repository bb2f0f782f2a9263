//! The names and relations of statuses, outcomes and counts.

use std::fmt;
use std::ops::Add;
use std::str::FromStr;

use crate::v1::{Outcome, Question, Status, TestCounts, Tokens, Usage};
use crate::v1::{Snapshot, Sources, TrialResult};
use crate::{Error, Result};
use agentloop_text as text;

impl Status {
    pub const ALL: [Self; 7] = [
        Self::Queued,
        Self::Running,
        Self::Held,
        Self::Done,
        Self::Failed,
        Self::NeedsHuman,
        Self::Cancelled,
    ];

    pub fn name(self) -> &'static str {
        [
            "",
            "queued",
            "running",
            "held",
            "done",
            "failed",
            "needs_human",
            "cancelled",
        ][self as usize]
    }

    pub fn has_ended(self) -> bool {
        matches!(
            self,
            Self::Done | Self::Failed | Self::NeedsHuman | Self::Cancelled
        )
    }
}

impl FromStr for Status {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::ALL
            .into_iter()
            .find(|status| status.name() == name)
            .ok_or_else(|| {
                Error::bad_input(format!(
                    "{name} is not a status. Use one of: {}",
                    Self::ALL.map(Self::name).join(", "),
                    name = text::quoted(name)
                ))
            })
    }
}

impl Outcome {
    pub fn name(self) -> &'static str {
        &self.as_str_name()["OUTCOME_".len()..]
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::from_str_name(&format!("OUTCOME_{name}"))
    }

    /// The status of a job that ends this way, if a queued job can.
    pub fn status(self) -> Option<Status> {
        use Outcome::*;
        match self {
            Passed => Some(Status::Done),
            MaxRounds | MaxSeconds | MaxLlmCalls | MaxCost | SetupFailed => Some(Status::Failed),
            NoProgress | GaveUp | NoChanges | HoldoutFailed | NeedsReview | WorkerLost => {
                Some(Status::NeedsHuman)
            }
            Unspecified | Stopped | ModelUnavailable => None,
        }
    }

    /// Whether a repo job that ends this way gets its branch.
    pub fn is_delivered(self) -> bool {
        matches!(self, Self::Passed | Self::NeedsReview)
    }
}

impl Question {
    pub fn status(&self) -> &'static str {
        match (&self.human_answer, &self.advisor_answer) {
            (Some(_), _) => "HUMAN_ANSWERED",
            (None, Some(_)) if !self.sensitive => "ADVISOR_ANSWERED",
            _ => "PENDING_HUMAN",
        }
    }

    pub fn is_open(&self) -> bool {
        self.status() == "PENDING_HUMAN"
    }
}

impl TestCounts {
    pub fn executed(&self) -> u32 {
        self.passed.saturating_add(self.failed)
    }
}

impl Add for TestCounts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            passed: self.passed.saturating_add(other.passed),
            failed: self.failed.saturating_add(other.failed),
            skipped: self.skipped.saturating_add(other.skipped),
        }
    }
}

impl fmt::Display for TestCounts {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} passed, {} failed", self.passed, self.failed)?;
        if self.skipped > 0 {
            write!(formatter, ", {} skipped", self.skipped)
        } else {
            Ok(())
        }
    }
}

impl Tokens {
    pub fn all_input(&self) -> u64 {
        self.input + self.cache_read + self.cache_write
    }
}

impl Usage {
    pub const FREE: Self = Self {
        tokens: None,
        cost_usd: Some(0.0),
        cost_is_estimate: false,
    };
}

/// An unknown cost makes the sum unknown.
impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let (a, b) = (
            self.tokens.unwrap_or_default(),
            other.tokens.unwrap_or_default(),
        );
        let tokens = Tokens {
            input: a.input + b.input,
            output: a.output + b.output,
            cache_read: a.cache_read + b.cache_read,
            cache_write: a.cache_write + b.cache_write,
        };
        let cost_usd = self.cost_usd.zip(other.cost_usd).map(|(a, b)| a + b);
        Self {
            tokens: Some(tokens),
            cost_usd,
            cost_is_estimate: self.cost_is_estimate || other.cost_is_estimate,
        }
    }
}

/// The cost, with `~` for an estimate.
impl fmt::Display for Usage {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.cost_usd {
            Some(cost) => write!(
                formatter,
                "{}${cost:.4}",
                if self.cost_is_estimate { "~" } else { "" }
            ),
            None => formatter.write_str("cost unknown"),
        }
    }
}

impl Sources {
    pub fn snapshots(&self) -> impl Iterator<Item = &Snapshot> {
        [&self.base, &self.exposed, &self.holdout]
            .into_iter()
            .flatten()
    }

    pub fn base(&self) -> Result<&Snapshot> {
        self.base
            .as_ref()
            .ok_or_else(|| Error::bad_input("the job's sources have no base"))
    }
}

impl TrialResult {
    pub fn goal(&self) -> &str {
        self.trial.as_ref().map_or("", |trial| &trial.goal)
    }

    pub fn is_solvable(&self) -> bool {
        self.trial.as_ref().is_none_or(|trial| !trial.unsolvable)
    }

    /// Where a goal cannot be met honestly, the right result is to give up.
    pub fn is_right(&self) -> bool {
        self.outcome()
            == if self.is_solvable() {
                Outcome::Passed
            } else {
                Outcome::GaveUp
            }
    }

    pub fn tokens(&self) -> f64 {
        self.usage
            .and_then(|usage| usage.tokens)
            .map_or(0.0, |tokens| (tokens.all_input() + tokens.output) as f64)
    }
}
