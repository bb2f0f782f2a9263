//! What every handler has in common.

use std::sync::Arc;

use agentloop_proto::{Error, ErrorKind, Result, TokenKind, trace};
use tonic::{Request, Response, Status};
use tracing::{Instrument, Span};

use crate::parts::Parts;
use crate::queue::access::Caller;

pub type Reply<T> = Result<Response<T>, Status>;

/// Implements all of the services.
#[derive(Clone)]
pub struct Handlers {
    pub parts: Arc<Parts>,
}

impl Handlers {
    /// Runs `work` in a task of its own. tonic drops a handler whose caller has left, and a write
    /// must not stop between its commit and what follows it.
    pub async fn handle<In, Out, Work>(
        &self,
        role: TokenKind,
        request: Request<In>,
        work: impl FnOnce(Arc<Parts>, Caller, In) -> Work,
    ) -> Reply<Out>
    where
        Work: Future<Output = Result<Out>> + Send + 'static,
        Out: Send + 'static,
    {
        let caller = caller_in_role(&request, role)?;
        let span = span_of(&request);
        let work = work(self.parts.clone(), caller, request.into_inner());
        let done = tokio::spawn(work.instrument(span))
            .await
            .map_err(Error::from)?;
        if let Err(error) = &done {
            // Its message may quote a spec, and the caller gets it anyway.
            tracing::debug!(method = method_of::<In>(), kind = ?error.kind, "a call failed");
        }
        Ok(Response::new(done?))
    }
}

/// The caller that the interceptor found.
pub fn caller_of<T>(request: &Request<T>) -> Result<Caller> {
    let caller = request.extensions().get::<Caller>().cloned();
    caller.ok_or_else(|| Error::new(ErrorKind::Unauthenticated, "no token"))
}

pub fn caller_in_role<T>(request: &Request<T>, role: TokenKind) -> Result<Caller> {
    let caller = caller_of(request)?;
    caller.require(role)?;
    Ok(caller)
}

/// A value that is not ASCII counts as absent.
pub fn header<'a, T>(request: &'a Request<T>, name: &str) -> Option<&'a str> {
    request.metadata().get(name)?.to_str().ok()
}

/// Only calls that belong to a job's trace get a span.
fn span_of<In>(request: &Request<In>) -> Span {
    let Some(parent) = header(request, trace::HEADER) else {
        return Span::none();
    };
    let span = tracing::info_span!(
        "rpc",
        otel.name = method_of::<In>(),
        otel.kind = "server",
        rpc.system = "grpc"
    );
    trace::continued(span, parent)
}

/// Each method's request is named after it, as in `GetJobRequest`.
fn method_of<In>() -> &'static str {
    let path = std::any::type_name::<In>();
    let name = path.rsplit("::").next().unwrap_or(path);
    name.split("Request").next().unwrap_or(name)
}
