//! Listening: always on the loopback address, and with `--listen` also over TLS.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use agentloop_proto::v1::admin_server::AdminServer;
use agentloop_proto::v1::files_server::FilesServer;
use agentloop_proto::v1::jobs_server::JobsServer;
use agentloop_proto::v1::lab_server::LabServer;
use agentloop_proto::v1::work_server::WorkServer;
use agentloop_proto::{Context, Error, ErrorKind, MAX_MESSAGE_BYTES, Result, v1};
use tokio::task::JoinSet;
use tonic::Request;
use tonic::service::Routes;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Identity, Server, ServerTlsConfig};

use crate::address::as_others_reach;
use crate::config::Config;
use crate::grpc::handler::{Handlers, header};
use crate::mode::Mode;
use crate::parts::Parts;
use crate::problems::Problems;
use crate::tls::OwnCertificate;

/// Bound, and not yet served. The parts need to know the address before they are made.
pub struct Listeners {
    local: Listener,
    public: Option<Listener>,
}

struct Listener {
    server: Server,
    incoming: TcpIncoming,
    address: SocketAddr,
}

impl Listeners {
    pub fn bind(config: &Config) -> Result<Self> {
        let mut public = None;
        if config.mode == Mode::Service
            && let Some(address) = config.listen
        {
            let pem = OwnCertificate::load_or_create(&config.root)?.pem;
            let tls = ServerTlsConfig::new()
                .identity(Identity::from_pem(&pem, &pem))
                .timeout(Duration::from_secs(10));
            let server = new_server().tls_config(tls).context("cannot start TLS")?;
            public = Some(Listener::bind(server, address)?);
        }
        let local = Listener::bind(new_server(), (Ipv4Addr::LOCALHOST, 0).into())?;
        Ok(Self { local, public })
    }

    pub fn local_address(&self) -> String {
        self.local.address.to_string()
    }

    pub fn public_address(&self) -> Option<String> {
        Some(as_others_reach(self.public.as_ref()?.address))
    }

    pub async fn serve(
        self,
        parts: &Arc<Parts>,
        mode: Mode,
        problems: &Problems,
        tasks: &mut JoinSet<()>,
    ) -> Result<()> {
        let mut routes = own_routes(parts);
        if mode == Mode::Service {
            routes = with_health_and_reflection(routes).await?;
        }
        if let Some(public) = self.public {
            tasks.spawn(public.serve(routes.clone(), problems.clone()));
        }
        tasks.spawn(self.local.serve(routes, problems.clone()));
        Ok(())
    }
}

impl Listener {
    fn bind(server: Server, address: SocketAddr) -> Result<Self> {
        let incoming = TcpIncoming::bind(address).map_err(|cause| {
            let message = format!(
                "cannot listen on {address}: {cause}. Choose another address with --listen"
            );
            Error::new(ErrorKind::NeedsPerson, message).with_source(cause)
        })?;
        Ok(Self {
            server,
            address: incoming.local_addr().context("cannot listen")?,
            incoming: incoming.with_nodelay(Some(true)),
        })
    }

    async fn serve(mut self, routes: Routes, problems: Problems) {
        tracing::debug!(address = %self.address, "serving gRPC");
        let router = self.server.add_routes(routes);
        let served = router.serve_with_incoming(self.incoming).await;
        if let Err(error) = served.context("the gRPC server stopped") {
            problems.report(&error);
        }
    }
}

fn new_server() -> Server {
    Server::builder()
        .http2_keepalive_interval(Some(Duration::from_secs(30)))
        .max_concurrent_streams(4096)
}

fn own_routes(parts: &Arc<Parts>) -> Routes {
    let handlers = Handlers {
        parts: parts.clone(),
    };
    let access = parts.access.clone();
    // This runs before the body is read, so a stranger cannot make us buffer one.
    let identify = move |mut request: Request<()>| {
        let caller = access.identify(header(&request, "authorization").unwrap_or_default())?;
        request.extensions_mut().insert(caller);
        Ok(request)
    };
    macro_rules! guarded {
        ($server:ident) => {
            InterceptedService::new(
                $server::new(handlers.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES),
                identify.clone(),
            )
        };
    }
    Routes::new(guarded!(JobsServer))
        .add_service(guarded!(FilesServer))
        .add_service(guarded!(WorkServer))
        .add_service(guarded!(AdminServer))
        .add_service(guarded!(LabServer))
}

async fn with_health_and_reflection(routes: Routes) -> Result<Routes> {
    let (health, health_service) = tonic_health::server::health_reporter();
    health.set_serving::<JobsServer<Handlers>>().await;
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(v1::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    Ok(routes
        .add_service(health_service)
        .add_service(reflection().build_v1().context("bad descriptors")?)
        .add_service(reflection().build_v1alpha().context("bad descriptors")?))
}
