//! Both ends of HTTP on loopback: a server that keeps what it is sent, and a client for one
//! request.

use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::serve::ListenerExt;
use tokio::runtime::{Builder, Runtime};

/// Stops when it is dropped.
pub struct Server {
    pub url: String,
    runtime: Option<Runtime>,
}

impl Server {
    pub fn start(host: &str, routes: Router) -> Self {
        let runtime = Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let _on_runtime = runtime.enter();
        let listener = std::net::TcpListener::bind((host, 0)).unwrap();
        listener.set_nonblocking(true).unwrap();
        let listener = tokio::net::TcpListener::from_std(listener).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let listener = listener.tap_io(|stream| {
            // Only for speed, and it fails if the client has already been killed.
            let _ = stream.set_nodelay(true);
        });
        runtime.spawn(axum::serve(listener, routes).into_future());
        Self {
            url,
            runtime: Some(runtime),
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.runtime.take().unwrap().shutdown_background();
    }
}

#[derive(Clone)]
pub struct Received {
    pub path: String,
    pub headers: HeaderMap,
    pub body: Bytes,
}

pub struct Receiver {
    pub url: String,
    requests: Arc<Mutex<Vec<Received>>>,
    _server: Server,
}

impl Receiver {
    /// `answer` gives the status and the body for a path.
    pub fn start(answer: impl Fn(&str) -> (u16, String) + Clone + Send + Sync + 'static) -> Self {
        let requests = Arc::new(Mutex::new(Vec::new()));
        let kept = Arc::clone(&requests);
        let keep = move |uri: Uri, headers: HeaderMap, body: Bytes| {
            let path = uri.path().to_owned();
            kept.lock().unwrap().push(Received {
                path,
                headers,
                body,
            });
            let (status, text) = answer(uri.path());
            std::future::ready((StatusCode::from_u16(status).unwrap(), text))
        };
        let server = Server::start("127.0.0.1", Router::new().fallback(keep));
        Self {
            url: server.url.clone(),
            requests,
            _server: server,
        }
    }

    pub fn requests(&self) -> Vec<Received> {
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
    request_with_body(method, url, headers, String::new())
}

pub fn request_with_body(
    method: &str,
    url: &str,
    headers: &[(&str, &str)],
    body: String,
) -> Response {
    let client = reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .redirect(reqwest::redirect::Policy::none())
        .build()
        .unwrap();
    let mut request = client.request(method.parse().unwrap(), url).body(body);
    for (name, value) in headers {
        request = request.header(*name, *value);
    }
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        let response = request.send().await.unwrap();
        Response {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            body: response.text().await.unwrap(),
        }
    })
}
