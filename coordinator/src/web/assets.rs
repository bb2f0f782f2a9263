//! The style sheet and the script. Each is its files, one after the other.

use std::sync::LazyLock;

use agentloop_proto::digest;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::IntoResponse;

const STYLE: &str = concat!(
    include_str!("../../assets/base.css"),
    include_str!("../../assets/lists.css"),
    include_str!("../../assets/review.css"),
);
const SCRIPT: &str = concat!(
    include_str!("../../assets/morph.js"),
    include_str!("../../assets/live.js"),
    include_str!("../../assets/forms.js"),
    include_str!("../../assets/comments.js"),
    include_str!("../../assets/parts.js"),
    include_str!("../../assets/session.js"),
);
const KEEP_FOR_GOOD: &str = "private, max-age=31536000, immutable";

/// It is in their addresses, so a browser may keep them.
pub static VERSION: LazyLock<String> =
    LazyLock::new(|| digest([STYLE, SCRIPT].concat())[..12].into());

pub async fn style() -> impl IntoResponse {
    serve("text/css; charset=utf-8", STYLE)
}

pub async fn script() -> impl IntoResponse {
    serve("text/javascript; charset=utf-8", SCRIPT)
}

fn serve(content_type: &'static str, content: &'static str) -> impl IntoResponse {
    let headers = [(CONTENT_TYPE, content_type), (CACHE_CONTROL, KEEP_FOR_GOOD)];
    (headers, content)
}
