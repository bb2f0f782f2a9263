//! The user's Claude Code CLI as a model: one process for a conversation, with only our tools.

mod mcp;
pub mod program;
mod protocol;
mod session;

use std::sync::Arc;

use agentloop_proto::Result;
use program::Program;
use session::Session;

use crate::call::{Backend, Completion, Connection, Request};
use crate::failure::{Failure, FailureKind};
use crate::options::ModelOptions;

pub struct ClaudeCli {
    program: Arc<Program>,
}

impl ClaudeCli {
    pub fn new(options: &ModelOptions) -> Result<Self> {
        Ok(Self {
            program: Arc::new(Program::find(options)?),
        })
    }
}

impl Backend for ClaudeCli {
    fn connect(&self) -> Box<dyn Connection> {
        Box::new(CliConnection {
            program: self.program.clone(),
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
    session: Option<Session>,
}

#[async_trait::async_trait(?Send)]
impl Connection for CliConnection {
    async fn complete(&mut self, request: &Request<'_>) -> Result<Completion, Failure> {
        let running = self
            .session
            .take()
            .filter(|session| session.can_go_on_with(request));
        let mut session = match running {
            Some(session) => session,
            None => Session::start(&self.program, request)
                .map_err(|error| FailureKind::Unreachable.saying(error.message))?,
        };
        match session.complete(request).await {
            Ok(mut completion) => {
                completion.usage.cost_is_estimate = self.program.is_on_subscription;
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
