//! `ctl status`.

use agentloop_proto::Result;
use agentloop_proto::link::Link;
use agentloop_proto::v1::GetStatusRequest;
use serde_json::json;

use crate::render;

pub async fn run(link: &Link) -> Result<()> {
    let reply = link.admin().get_status(GetStatusRequest {}).await?;
    render::json(&json!(reply.into_inner()));
    Ok(())
}
