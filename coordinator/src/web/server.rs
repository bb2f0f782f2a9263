//! The routes, and listening for them.

use std::net::SocketAddr;
use std::sync::Arc;

use agentloop_proto::{Context, Error, ErrorKind, Result};
use axum::http::{HeaderValue, header};
use axum::response::Response;
use axum::routing::{MethodRouter, get, post};
use axum::serve::ListenerExt;
use axum::{Router, middleware};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use crate::address::as_others_reach;
use crate::config::Config;
use crate::parts::Parts;
use crate::problems::Problems;
use crate::web::{actions, job_page, metrics, queue_page, runs_page, sign_in};

const STYLE: &str = include_str!("../../templates/page.css");
const SCRIPT: &str = include_str!("../../templates/page.js");
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    connect-src 'self'; img-src data:; form-action 'self'; base-uri 'self'; \
    frame-ancestors 'none'";

/// Bound, and not yet served. Sign-in links need the address before the parts are made.
pub struct Listeners {
    site: Listener,
    /// For metrics without a token.
    metrics: Option<Listener>,
}

struct Listener {
    socket: TcpListener,
    address: SocketAddr,
}

impl Listeners {
    pub async fn bind(config: &Config) -> Result<Self> {
        let site = Listener::bind(config.web).await?;
        let metrics = match config.metrics {
            Some(address) => Some(Listener::bind(address).await?),
            None => None,
        };
        Ok(Self { site, metrics })
    }

    pub fn public_address(&self) -> String {
        as_others_reach(self.site.address)
    }

    pub fn serve(self, parts: &Arc<Parts>, problems: &Problems, tasks: &mut JoinSet<()>) {
        tasks.spawn(self.site.serve(site(parts), problems.clone()));
        if let Some(listener) = self.metrics {
            let routes = Router::new()
                .route("/metrics", get(metrics::for_anyone))
                .with_state(parts.clone());
            tasks.spawn(listener.serve(routes, problems.clone()));
        }
    }
}

impl Listener {
    async fn bind(address: SocketAddr) -> Result<Self> {
        let socket = TcpListener::bind(address).await.map_err(|cause| {
            let message = format!("cannot listen on {address}: {cause}. Choose another address");
            Error::new(ErrorKind::NeedsPerson, message).with_source(cause)
        })?;
        Ok(Self {
            address: socket.local_addr().context("cannot listen")?,
            socket,
        })
    }

    async fn serve(self, routes: Router, problems: Problems) {
        tracing::debug!(address = %self.address, "serving HTTP");
        let served = axum::serve(self.socket.tap_io(send_at_once), routes).await;
        if let Err(error) = served.context("the web server stopped") {
            problems.report(&error);
        }
    }
}

fn send_at_once(stream: &mut TcpStream) {
    if let Err(error) = stream.set_nodelay(true) {
        tracing::debug!(%error, "cannot set TCP_NODELAY");
    }
}

fn site(parts: &Arc<Parts>) -> Router {
    let require_session = middleware::from_fn_with_state(parts.clone(), sign_in::require_session);
    let signed_in = Router::new()
        .route("/{session}/", get(queue_page::show))
        .route("/{session}/runs", get(runs_page::show))
        .route("/{session}/job/{job}", get(job_page::show))
        .route("/{session}/job/{job}/{verb}", post(actions::act))
        .route_layer(require_session);
    signed_in
        .route("/login/{code}", get(sign_in::sign_in))
        .route("/metrics", get(metrics::for_operators))
        .route("/page.css", asset("text/css", STYLE))
        .route("/page.js", asset("text/javascript", SCRIPT))
        .fallback(async || sign_in::not_signed_in())
        .layer(middleware::map_response(harden))
        .with_state(parts.clone())
}

fn asset(content_type: &'static str, content: &'static str) -> MethodRouter<Arc<Parts>> {
    get(async move || ([(header::CONTENT_TYPE, content_type)], content))
}

/// Even if text were to get through unescaped, it could run nothing and load nothing.
async fn harden(mut response: Response) -> Response {
    let headers = response.headers_mut();
    let mut set = |name, value| headers.insert(name, HeaderValue::from_static(value));
    set(header::CONTENT_SECURITY_POLICY, CONTENT_POLICY);
    set(header::X_CONTENT_TYPE_OPTIONS, "nosniff");
    set(header::REFERRER_POLICY, "same-origin");
    set(header::CACHE_CONTROL, "no-store");
    response
}
