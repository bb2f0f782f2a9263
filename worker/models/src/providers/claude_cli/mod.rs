//! The user's Claude Code CLI as a model: one process for a conversation, with only our tools.

mod access;
pub mod checkup;
mod locate;
mod mcp;
mod plan;
mod program;
mod protocol;
mod session;
mod trouble;

use std::sync::Arc;

use agentloop_proto::Result;
use plan::ExtraUsage;
use program::Program;
use session::Session;

use crate::call::{Backend, Completion, Connection, Request, Stop};
use crate::failure::{Failure, FailureKind};
use crate::options::ModelOptions;

pub struct ClaudeCli {
    program: Arc<Program>,
    extra_usage: Arc<ExtraUsage>,
}

impl ClaudeCli {
    pub fn new(options: &ModelOptions) -> Result<Self> {
        Ok(Self {
            program: Arc::new(Program::find(options)?),
            extra_usage: Arc::new(ExtraUsage::new(options.allow_extra_usage)),
        })
    }
}

impl Backend for ClaudeCli {
    fn connect(&self) -> Box<dyn Connection> {
        Box::new(CliConnection {
            program: self.program.clone(),
            extra_usage: self.extra_usage.clone(),
            session: None,
        })
    }

    fn vendor(&self) -> &'static str {
        "anthropic"
    }

    fn reports_cost(&self) -> bool {
        true
    }
}

struct CliConnection {
    program: Arc<Program>,
    extra_usage: Arc<ExtraUsage>,
    session: Option<Session>,
}

#[async_trait::async_trait(?Send)]
impl Connection for CliConnection {
    async fn complete(&mut self, request: &Request<'_>) -> Result<Completion, Failure> {
        self.extra_usage.check()?;
        let running = self
            .session
            .take()
            .filter(|session| session.can_go_on_with(request));
        let mut session = match running {
            Some(session) => session,
            None => Session::start(self.program.clone(), request)
                .map_err(|error| FailureKind::Unreachable.saying(error.message))?,
        };
        match session.complete(request).await {
            // It is still writing that, and ends with its session.
            Ok(completion) if completion.stop == Stop::TooLarge => Ok(completion),
            Ok(completion) => {
                self.extra_usage.note(session.rate_limit());
                self.session = Some(session);
                Ok(completion)
            }
            Err(failure) => {
                // A new process would have to be told all again, with no thinking and no cache.
                if session.is_idle_with_history() {
                    self.session = Some(session);
                }
                Err(failure)
            }
        }
    }
}
