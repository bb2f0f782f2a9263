//! Both ends of HTTP on loopback: a server that keeps what it is sent, and a client for one request.

use std::sync::{Arc, Mutex};

use axum::{
    Router,
    body::Bytes,
    http::{HeaderMap, StatusCode, Uri},
    serve::ListenerExt,
};

/// Stops when it is dropped.
pub struct Server(Option<tokio::runtime::Runtime>);

impl Server {
    /// Also returns its URL.
    pub fn start(host: &str, routes: Router) -> (Self, String) {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let (_on_runtime, listener) = (
            runtime.enter(),
            std::net::TcpListener::bind((host, 0)).unwrap(),
        );
        listener.set_nonblocking(true).unwrap();
        let listener = tokio::net::TcpListener::from_std(listener).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        runtime.spawn(
            axum::serve(
                listener.tap_io(|stream| drop(stream.set_nodelay(true))),
                routes,
            )
            .into_future(),
        );
        (Self(Some(runtime)), url)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.0.take().unwrap().shutdown_background();
    }
}

pub struct Receiver {
    pub url: String,
    requests: Arc<Mutex<Vec<(String, Bytes)>>>,
    _server: Server,
}

impl Receiver {
    /// `answer` gives the status and the body for a path.
    pub fn start(answer: impl Fn(&str) -> (u16, String) + Clone + Send + Sync + 'static) -> Self {
        let requests = Arc::<Mutex<Vec<_>>>::default();
        let kept = requests.clone();
        let keep = move |uri: Uri, body: Bytes| {
            kept.lock().unwrap().push((uri.path().to_owned(), body));
            let (status, text) = answer(uri.path());
            std::future::ready((StatusCode::from_u16(status).unwrap(), text))
        };
        let (_server, url) = Server::start("127.0.0.1", Router::new().fallback(keep));
        Self {
            url,
            requests,
            _server,
        }
    }

    /// Each one's path and body.
    pub fn requests(&self) -> Vec<(String, Bytes)> {
        self.requests.lock().unwrap().clone()
    }
}

pub struct Response {
    pub status: u16,
    headers: HeaderMap,
    pub body: String,
}

impl Response {
    pub fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }
}

/// Follows no redirect.
pub fn request(method: &str, url: &str, headers: &[(&str, &str)]) -> Response {
    let client = reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .redirect(reqwest::redirect::Policy::none())
        .build()
        .unwrap();
    let request = headers.iter().fold(
        client.request(method.parse().unwrap(), url),
        |request, (name, value)| request.header(*name, *value),
    );
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap()
        .block_on(async {
            let response = request.send().await.unwrap();
            Response {
                status: response.status().as_u16(),
                headers: response.headers().clone(),
                body: response.text().await.unwrap(),
            }
        })
}
