//! A stand-in for GitHub Enterprise Server with the one repository `team/shop`. It has the paths,
//! fields and errors of GitHub's API description, and gives two items to a page.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::Router;
use axum::extract::Query;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{AppendHeaders, IntoResponse, Response};
use serde_json::{Value, json};

use crate::web::Server;

pub const TOKEN: &str = "made-up-token";
const REPOSITORY_ID: u64 = 7;
const PAGE_SIZE: usize = 2;

#[derive(Default)]
pub struct State {
    pub pulls: Vec<Value>,
    pub reviews: Vec<Value>,
    pub line_comments: Vec<Value>,
    pub conversation: Vec<Value>,
    /// The node ids of the first comments of resolved threads.
    pub resolved: Vec<&'static str>,
    pub fault: Option<Fault>,
    /// The `authorization` header of each request.
    pub logins: Vec<String>,
}

#[derive(Clone, PartialEq)]
pub enum Fault {
    Down,
    RateLimited,
    /// The pull request is made, and a gateway answers for it.
    LosesAnswer,
    /// As after a proxy has sent the request twice.
    AnswersTwice,
    RedirectsTo(String),
}

pub struct GitHub {
    pub url: String,
    state: Arc<Mutex<State>>,
    _server: Server,
}

type Parameters = HashMap<String, String>;

impl GitHub {
    pub fn start() -> Self {
        let state = Arc::new(Mutex::new(State::default()));
        let shared = Arc::clone(&state);
        let handle = move |method: Method,
                           uri: Uri,
                           Query(query): Query<Parameters>,
                           headers: HeaderMap,
                           body: String| {
            let mut state = shared.lock().unwrap();
            let body = serde_json::from_str(&body).unwrap_or_default();
            let answer = match state.refuse(&headers) {
                Some(refusal) => refusal,
                None => state.answer(method.as_str(), uri.path(), &query, body),
            };
            std::future::ready(answer)
        };
        let server = Server::start("127.0.0.1", Router::new().fallback(handle));
        Self {
            url: server.url.clone(),
            state,
            _server: server,
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

impl State {
    fn refuse(&mut self, headers: &HeaderMap) -> Option<Response> {
        let login = headers
            .get("authorization")
            .map_or("", |value| value.to_str().unwrap());
        self.logins.push(login.into());
        Some(match &self.fault {
            Some(Fault::Down) => (StatusCode::BAD_GATEWAY, "<html>Unicorn</html>").into_response(),
            Some(Fault::RateLimited) => {
                let limit = [
                    ("x-ratelimit-remaining", "0"),
                    ("x-ratelimit-reset", "1800000000"),
                ];
                (AppendHeaders(limit), error(403, "API rate limit exceeded")).into_response()
            }
            Some(Fault::RedirectsTo(url)) => {
                (StatusCode::MOVED_PERMANENTLY, [("location", url.clone())]).into_response()
            }
            _ if !headers.contains_key("user-agent") => error(403, "Send a User-Agent header"),
            _ if login != format!("Bearer {TOKEN}") => error(401, "Bad credentials"),
            _ => return None,
        })
    }

    fn answer(&mut self, method: &str, path: &str, query: &Parameters, body: Value) -> Response {
        if (method, path) == ("POST", "/api/graphql") {
            return self.threads(&body["variables"]);
        }
        let Some(path) = path.strip_prefix("/api/v3/repos/team/shop") else {
            return error(404, "Not Found");
        };
        let parts: Vec<_> = path.split('/').skip(1).collect();
        let index = |number: &str| number.parse::<usize>().unwrap() - 1;
        match (method, &parts[..]) {
            ("GET", []) => reply(
                200,
                json!({"id": REPOSITORY_ID, "full_name": "team/shop", "default_branch": "main"}),
            ),
            ("GET", ["branches", "main"] | ["branches", "release", "2"]) => reply(200, json!({})),
            ("GET", ["pulls"]) => {
                let mut pulls = self.pulls.clone();
                pulls.retain(|pull| {
                    pull["state"] == query["state"] && pull["head"]["label"] == query["head"]
                });
                page(&pulls, query)
            }
            ("POST", ["pulls"]) => self.create(body),
            ("GET", ["pulls", number]) => reply(200, self.pulls[index(number)].clone()),
            ("PATCH", ["pulls", number]) => {
                let pull = &mut self.pulls[index(number)];
                pull.as_object_mut()
                    .unwrap()
                    .extend(body.as_object().unwrap().clone());
                reply(200, pull.clone())
            }
            ("GET", ["pulls", _, "reviews"]) => page(&self.reviews, query),
            ("GET", ["pulls", _, "comments"]) => page(&self.line_comments, query),
            ("GET", ["issues", _, "comments"]) => page(&self.conversation, query),
            ("GET", ["collaborators", "writer", "permission"]) => {
                reply(200, json!({"permission": "write"}))
            }
            ("GET", ["collaborators", "reader", "permission"]) => {
                reply(200, json!({"permission": "read"}))
            }
            _ => error(404, "Not Found"),
        }
    }

    fn create(&mut self, fields: Value) -> Response {
        let number = self.pulls.len() + 1;
        let branch = fields["head"].as_str().unwrap();
        let pull = json!({
            "id": 9000 + number,
            "number": number,
            "html_url": format!("https://hub.example/team/shop/pull/{number}"),
            "state": "open",
            "merged_at": null,
            "title": fields["title"],
            "body": fields["body"],
            "draft": fields["draft"] == true,
            "base": {"ref": fields["base"]},
            "head": {
                "label": format!("team:{branch}"),
                "ref": branch,
                "sha": "",
                "repo": {"id": REPOSITORY_ID},
            },
        });
        self.pulls.push(pull.clone());
        match self.fault {
            Some(Fault::LosesAnswer) => error(504, "Gateway Timeout"),
            Some(Fault::AnswersTwice) => {
                let why = json!({"code": "custom", "message": "A pull request already exists"});
                reply(
                    422,
                    json!({"message": "Validation Failed", "errors": [why]}),
                )
            }
            _ => reply(201, pull),
        }
    }

    /// One thread to a page.
    fn threads(&self, variables: &Value) -> Response {
        let mut openers = self.line_comments.clone();
        openers.retain(|comment| comment["in_reply_to_id"].is_null());
        let at: usize = variables["after"]
            .as_str()
            .map_or(0, |cursor| cursor.parse().unwrap());
        let id = openers[at]["node_id"].as_str().unwrap();
        let threads = json!({
            "pageInfo": {"hasNextPage": at + 1 < openers.len(), "endCursor": (at + 1).to_string()},
            "nodes": [{"isResolved": self.resolved.contains(&id), "comments": {"nodes": [{"id": id}]}}],
        });
        let repository = json!({"pullRequest": {"reviewThreads": threads}});
        reply(200, json!({"data": {"repository": repository}}))
    }
}

fn page(items: &[Value], query: &Parameters) -> Response {
    let number: usize = query["page"].parse().unwrap();
    reply(
        200,
        json!(items.chunks(PAGE_SIZE).nth(number - 1).unwrap_or_default()),
    )
}

fn reply(status: u16, body: Value) -> Response {
    (StatusCode::from_u16(status).unwrap(), axum::Json(body)).into_response()
}

fn error(status: u16, message: &str) -> Response {
    reply(status, json!({"message": message}))
}
