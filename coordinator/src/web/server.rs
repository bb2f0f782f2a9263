//! Listening for browsers and for Prometheus.

use std::net::SocketAddr;
use std::sync::Arc;

use agentloop_proto::{Context, Error, ErrorKind, Result};
use axum::Router;
use axum::serve::ListenerExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use crate::config::Config;
use crate::exposure::{Exposure, WebUrl};
use crate::parts::Parts;
use crate::problems::Problems;
use crate::web::routes;
use crate::web::site::Site;

/// Bound, and not yet served. Sign-in links need the address before the parts are made.
pub struct Listeners {
    /// What links to the page start with.
    pub url: WebUrl,
    exposure: Exposure,
    site: Listener,
    /// For metrics without a token.
    metrics: Option<Listener>,
}

struct Listener {
    socket: TcpListener,
    address: SocketAddr,
}

impl Listeners {
    /// `last_port` is tried first if any port will do.
    pub async fn bind(config: &Config, last_port: Option<u16>) -> Result<Self> {
        let mut wanted = config.web.listen;
        if let (0, Some(port)) = (wanted.port(), last_port) {
            wanted.set_port(port);
        }
        let metrics = match config.metrics {
            Some(address) => Some(Listener::bind(address).await?),
            None => None,
        };
        let site = match Listener::bind(wanted).await {
            Ok(site) => site,
            Err(_) => Listener::bind(config.web.listen).await?,
        };
        Ok(Self {
            url: config.web.url_when_bound_to(site.address)?,
            exposure: config.web.clone(),
            site,
            metrics,
        })
    }

    pub fn port(&self) -> u16 {
        self.site.address.port()
    }

    pub fn serve(self, parts: &Arc<Parts>, problems: &Problems, tasks: &mut JoinSet<()>) {
        let site = Arc::new(Site {
            parts: parts.clone(),
            exposure: self.exposure,
            once: Default::default(),
        });
        if let Some(listener) = self.metrics {
            tasks.spawn(listener.serve(routes::of_metrics(site.clone()), problems.clone()));
        }
        tasks.spawn(self.site.serve(routes::of_page(site), problems.clone()));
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
