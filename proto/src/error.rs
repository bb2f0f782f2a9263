//! The one error type: a kind, which decides the gRPC code and the exit code, and a message for a
//! person.

use std::fmt::Display;
use std::{fmt, io, sync::Arc};

use tonic::{Code, Status};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// A bad spec, setting or argument.
    BadInput,
    NotFound,
    /// A valid request that the present state does not allow.
    Refused,
    /// No valid token.
    Unauthenticated,
    /// A valid token that may not do this.
    Forbidden,
    /// Nothing will work until a person steps in, as with a locked root.
    NeedsPerson,
    /// The coordinator cannot be reached or cannot write; trying again may help.
    Unavailable,
    LeaseLost,
    Failed,
}

impl ErrorKind {
    fn code(self) -> Code {
        match self {
            Self::BadInput => Code::InvalidArgument,
            Self::NotFound => Code::NotFound,
            Self::Refused => Code::FailedPrecondition,
            Self::Unauthenticated => Code::Unauthenticated,
            Self::Forbidden => Code::PermissionDenied,
            Self::NeedsPerson => Code::Unimplemented,
            Self::Unavailable => Code::Unavailable,
            Self::LeaseLost => Code::Aborted,
            Self::Failed => Code::Internal,
        }
    }

    fn of_code(code: Code) -> Self {
        match code {
            Code::InvalidArgument => Self::BadInput,
            Code::NotFound => Self::NotFound,
            Code::FailedPrecondition => Self::Refused,
            Code::Unauthenticated => Self::Unauthenticated,
            Code::PermissionDenied => Self::Forbidden,
            Code::Unimplemented => Self::NeedsPerson,
            Code::Unavailable | Code::Cancelled | Code::DeadlineExceeded | Code::Unknown => {
                Self::Unavailable
            }
            Code::Aborted => Self::LeaseLost,
            _ => Self::Failed,
        }
    }
}

/// Whatever a library or the system gave as the reason.
type Cause = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, Clone)]
pub struct Error {
    pub kind: ErrorKind,
    /// Complete in itself, with the words of its source, because only the message crosses the wire.
    pub message: String,
    /// A disk of this machine had no room. Another machine's is only `Unavailable`.
    pub is_disk_full: bool,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            is_disk_full: false,
            source: None,
        }
    }

    pub fn bad_input(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::BadInput, message)
    }

    pub fn refused(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Refused, message)
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Failed, message)
    }

    /// Keeps the error that this one was made from. The message stays as it is.
    pub fn with_source(self, source: impl Into<Cause>) -> Self {
        let source = Some(Arc::from(source.into()));
        Self { source, ..self }
    }

    /// The same failure, blamed on a full disk: trying again may help once there is room.
    pub fn blaming_full_disk(self) -> Self {
        Self {
            kind: ErrorKind::Unavailable,
            message: format!("the disk is full. Free some space ({})", self.message),
            is_disk_full: true,
            ..self
        }
    }

    fn is_caused_by_full_disk(&self) -> bool {
        causes(self)
            .filter_map(|cause| cause.downcast_ref::<io::Error>())
            .any(|cause| {
                matches!(
                    cause.kind(),
                    io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded
                )
            })
    }

    pub fn with_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    /// The message of `error` followed by those of its causes.
    pub fn chain(error: &dyn std::error::Error) -> String {
        let mut text = error.to_string();
        for cause in causes(error).map(ToString::to_string) {
            if !text.contains(&cause) {
                text = format!("{text}: {cause}");
            }
        }
        text
    }
}

impl Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        let source = self.source.as_deref()?;
        Some(source)
    }
}

/// The source of an error, the source of that, and so on.
fn causes(
    error: &dyn std::error::Error,
) -> impl Iterator<Item = &(dyn std::error::Error + 'static)> {
    std::iter::successors(error.source(), |cause| cause.source())
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        Status::new(error.kind.code(), error.message)
    }
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        // A status has a source only when it was made on this side, from a broken connection.
        let Some(source) = std::error::Error::source(&status) else {
            return Self::new(ErrorKind::of_code(status.code()), status.message());
        };
        if let Some(own) = causes(&status).find_map(|cause| cause.downcast_ref::<Self>()) {
            return own.clone();
        }
        let message = format!("lost the coordinator: {}", Self::chain(source));
        Self::new(ErrorKind::Unavailable, message).with_source(status)
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::failed(error.to_string()).with_source(error)
    }
}

/// Says what was being done when a foreign error happened.
pub trait Context<T>: Sized {
    fn context(self, doing: impl Display) -> Result<T>;

    /// For an operation on a file: "cannot {verb} {path}".
    fn cannot(self, verb: &str, path: impl AsRef<std::path::Path>) -> Result<T> {
        self.context(format_args!("cannot {verb} {}", path.as_ref().display()))
    }
}

impl<T, E: Into<Cause>> Context<T> for Result<T, E> {
    fn context(self, doing: impl Display) -> Result<T> {
        self.map_err(|cause| {
            let cause = cause.into();
            let error = Error::failed(format!("{doing}: {cause}")).with_source(cause);
            if error.is_caused_by_full_disk() {
                error.blaming_full_disk()
            } else {
                error
            }
        })
    }
}
