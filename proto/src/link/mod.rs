//! A client's connection to a coordinator. It connects on first use, and again after a break.

mod connect_string;
mod pinned;
mod route;

use std::path::Path;
use std::time::Duration;

pub use connect_string::ConnectString;
use tokio::time::Instant;
use tonic::{
    Request, Response, Status,
    metadata::AsciiMetadataValue,
    service::{Interceptor, interceptor::InterceptedService},
    transport::{Channel, Endpoint},
};

use crate::backoff::Backoff;
use crate::error::{Context, Error, ErrorKind, Result};
use crate::limits::MAX_MESSAGE_BYTES;
use crate::link::route::Route;
use crate::trace;
use crate::v1::admin_client::AdminClient;
use crate::v1::files_client::FilesClient;
use crate::v1::jobs_client::JobsClient;
use crate::v1::lab_client::LabClient;
use crate::v1::work_client::WorkClient;
use crate::v1::{GetJobRequest, Job};

const BACKOFF: Backoff = Backoff {
    first: Duration::from_millis(20),
    longest: Duration::from_secs(1),
};

/// Adds the token, and the current trace, to each request.
#[derive(Clone)]
pub struct Bearer(AsciiMetadataValue);

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        request
            .metadata_mut()
            .insert("authorization", self.0.clone());
        if let Some(Ok(traceparent)) = trace::current().map(|text| text.parse()) {
            request.metadata_mut().insert(trace::HEADER, traceparent);
        }
        Ok(request)
    }
}

type Authorized = InterceptedService<Channel, Bearer>;

#[derive(Clone)]
pub struct Link(Authorized);

macro_rules! clients {
    ($($service:ident: $client:ident),*) => {$(
        pub fn $service(&self) -> $client<Authorized> {
            $client::new(self.0.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
        }
    )*};
}

impl Link {
    /// How long a person's command waits for a coordinator that has gone quiet.
    pub const BRIEFLY: Duration = Duration::from_secs(2);

    pub fn loopback(address: &str, token: &str) -> Result<Self> {
        Self::new(Route::Loopback(address.into()), token)
    }

    pub fn by_address_file(file: &Path, token: &str) -> Result<Self> {
        Self::new(Route::AddressFile(file.into()), token)
    }

    pub fn remote(remote: &ConnectString) -> Result<Self> {
        Self::new(Route::Pinned(remote.clone()), &remote.secret)
    }

    fn new(route: Route, token: &str) -> Result<Self> {
        let mut bearer: AsciiMetadataValue = format!("Bearer {}", token.trim())
            .parse()
            .context("the token is damaged")?;
        bearer.set_sensitive(true);
        let channel = Endpoint::from_static("http://agentloop")
            .connect_timeout(Duration::from_secs(10))
            .http2_keep_alive_interval(Duration::from_secs(5))
            .keep_alive_timeout(Duration::from_secs(10))
            .connect_with_connector_lazy(tower::service_fn(move |_| {
                Box::pin(route.clone().connect())
            }));
        Ok(Self(InterceptedService::new(channel, Bearer(bearer))))
    }

    clients! {
        jobs: JobsClient,
        files: FilesClient,
        work: WorkClient,
        admin: AdminClient,
        lab: LabClient
    }

    /// `job` is an id, or any unique start of one.
    pub async fn job(&self, job: &str) -> Result<Job> {
        let request = GetJobRequest { job_id: job.into() };
        let reply = self.jobs().get_job(request).await?;
        Ok(reply.into_inner().job.unwrap_or_default())
    }

    /// Repeats a call that is safe to repeat while the coordinator is unavailable, for up to
    /// `patience`.
    pub async fn persist<T, Call>(
        &self,
        patience: Duration,
        mut call: impl FnMut() -> Call,
    ) -> Result<T>
    where
        Call: Future<Output = Result<Response<T>, Status>>,
    {
        let started = Instant::now();
        let mut failures = 0;
        loop {
            let error = match call().await {
                Ok(response) => return Ok(response.into_inner()),
                Err(status) => Error::from(status),
            };
            if error.kind != ErrorKind::Unavailable || started.elapsed() >= patience {
                return Err(error);
            }
            failures += 1;
            let pause = BACKOFF.after(failures);
            tracing::debug!(%error, ?pause, "the call will be repeated");
            // The jitter keeps a fleet from coming back all at once.
            tokio::time::sleep(pause.mul_f64(0.5 + fastrand::f64())).await;
        }
    }
}
