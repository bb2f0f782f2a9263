//! The gRPC services. They check the caller, and leave the rest to `queue`.

mod admin;
mod files;
mod jobs;
mod lab;
mod work;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use agentloop_proto::v1::admin_server::AdminServer;
use agentloop_proto::v1::files_server::FilesServer;
use agentloop_proto::v1::jobs_server::JobsServer;
use agentloop_proto::v1::lab_server::LabServer;
use agentloop_proto::v1::work_server::WorkServer;
use agentloop_proto::{
    Context, Error, ErrorKind, MAX_MESSAGE_BYTES, Result, machine_name, trace, v1,
};
use tokio::task::JoinSet;
use tonic::{
    Request, Response, Status,
    service::{Routes, interceptor::InterceptedService},
    transport::{Identity, Server, ServerTlsConfig, server::TcpIncoming},
};
use tracing::{Instrument, Span};

use crate::access::Caller;
use crate::store::TokenKind;
use crate::{Core, Mode, tls};

type Reply<T> = Result<Response<T>, Status>;

#[derive(Clone)]
struct Service(Arc<Core>);

/// The caller that the interceptor found, if it may act in this role.
fn caller_of<T>(request: &Request<T>, role: TokenKind) -> Result<Caller> {
    let caller = request
        .extensions()
        .get::<Caller>()
        .ok_or_else(|| Error::new(ErrorKind::Unauthenticated, "no token"))?;
    caller.may_act_as(role).map(|()| caller.clone())
}

impl Service {
    /// Runs a handler in a task of its own. tonic drops a handler whose caller has left, and a write must not stop
    /// between its commit and what follows it.
    async fn handle<In, Out, Work>(
        &self,
        role: TokenKind,
        request: Request<In>,
        work: impl FnOnce(Arc<Core>, Caller, In) -> Work,
    ) -> Reply<Out>
    where
        Work: Future<Output = Result<Out>> + Send + 'static,
        Out: Send + 'static,
    {
        let caller = caller_of(&request, role)?;
        // Only calls that belong to a job's trace get a span.
        let span = request
            .metadata()
            .get(trace::HEADER)
            .and_then(|value| value.to_str().ok())
            .map_or_else(Span::none, |parent| {
                let method = std::any::type_name::<In>()
                    .rsplit("::")
                    .next()
                    .unwrap_or_default()
                    .split("Request")
                    .next();
                trace::continued(
                    tracing::info_span!(
                        "rpc",
                        otel.name = method,
                        otel.kind = "server",
                        rpc.system = "grpc"
                    ),
                    parent,
                )
            });
        let done =
            tokio::spawn(work(self.0.clone(), caller, request.into_inner()).instrument(span)).await;
        Ok(Response::new(done.map_err(Error::from)??))
    }
}

/// Starts the listeners, and returns the loopback address.
pub async fn serve(core: &Arc<Core>, tasks: &mut JoinSet<()>) -> Result<String> {
    let routes = routes(core).await?;
    let mut listen = |address: SocketAddr, mut server: Server| {
        let incoming = TcpIncoming::bind(address).map_err(|error| {
            Error::new(
                ErrorKind::NeedsPerson,
                format!(
                    "cannot listen on {address}: {error}. Choose another address with --listen"
                ),
            )
        })?;
        let bound = incoming.local_addr().context("cannot listen")?;
        let serving = server
            .add_routes(routes.clone())
            .serve_with_incoming(incoming.with_nodelay(Some(true)));
        let core = core.clone();
        tasks.spawn(async move { core.report(serving.await.context("the gRPC server stopped")) });
        Ok::<_, Error>(bound)
    };
    let server = || {
        Server::builder()
            .http2_keepalive_interval(Some(Duration::from_secs(30)))
            .max_concurrent_streams(4096)
    };
    if let Some(address) = core
        .config
        .listen
        .filter(|_| core.config.mode == Mode::Service)
    {
        let pem = tls::Identity::load_or_create(&core.config.root)?.pem;
        let secure = ServerTlsConfig::new()
            .identity(Identity::from_pem(&pem, &pem))
            .timeout(Duration::from_secs(10));
        let bound = listen(
            address,
            server().tls_config(secure).context("cannot start TLS")?,
        )?;
        let public = if bound.ip().is_unspecified() {
            format!("{}:{}", machine_name(), bound.port())
        } else {
            bound.to_string()
        };
        let mut db = core.store.write().await?;
        db.set_fact("address", &public).await?;
        db.commit().await?;
    }
    Ok(listen(SocketAddr::from(([127, 0, 0, 1], 0)), server())?.to_string())
}

async fn routes(core: &Arc<Core>) -> Result<Routes> {
    let service = Service(core.clone());
    let identify = {
        let core = core.clone();
        // This runs before the body is read, so a stranger cannot make us buffer one.
        move |mut request: Request<()>| {
            let header = request
                .metadata()
                .get("authorization")
                .and_then(|value| value.to_str().ok())
                .unwrap_or_default();
            let caller = core.access.identify(header, core.now())?;
            request.extensions_mut().insert(caller);
            Ok(request)
        }
    };
    macro_rules! guarded {
        ($server:ident) => {
            InterceptedService::new(
                $server::new(service.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES),
                identify.clone(),
            )
        };
    }
    let routes = Routes::new(guarded!(JobsServer))
        .add_service(guarded!(FilesServer))
        .add_service(guarded!(WorkServer))
        .add_service(guarded!(AdminServer))
        .add_service(guarded!(LabServer));
    if core.config.mode != Mode::Service {
        return Ok(routes);
    }
    let (health, health_service) = tonic_health::server::health_reporter();
    health.set_serving::<JobsServer<Service>>().await;
    let reflection = || {
        let builder = tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(v1::DESCRIPTORS);
        builder.register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let (current, older) = (
        reflection().build_v1().context("bad descriptors")?,
        reflection().build_v1alpha().context("bad descriptors")?,
    );
    Ok(routes
        .add_service(health_service)
        .add_service(current)
        .add_service(older))
}
