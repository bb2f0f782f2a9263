//! How a command ended, and the exit code for that.

use std::process::ExitCode;

use agentloop_proto::{ErrorKind, Result};

/// A command that ran to its end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Success,
    /// The job did not pass, or something was found wanting.
    Shortfall,
}

impl Ending {
    pub fn success_if(condition: bool) -> Self {
        if condition {
            Self::Success
        } else {
            Self::Shortfall
        }
    }
}

pub fn exit_code(ended: &Result<Ending>) -> ExitCode {
    let code = match ended {
        Ok(Ending::Success) => 0,
        Ok(Ending::Shortfall) => 1,
        Err(error) => match error.kind {
            ErrorKind::BadInput => 2,
            ErrorKind::NeedsPerson | ErrorKind::Unauthenticated | ErrorKind::Forbidden => 3,
            _ => 1,
        },
    };
    ExitCode::from(code)
}
