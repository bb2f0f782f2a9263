//! `ctl open`.

use agentloop_proto::Result;
use agentloop_proto::link::Link;
use agentloop_proto::v1::CreateSignInLinkRequest;
use clap::Args;

use crate::render;

#[derive(Args)]
pub struct OpenArgs {
    /// Only print the link
    #[arg(long)]
    print: bool,
}

pub async fn run(link: &Link, args: OpenArgs) -> Result<()> {
    let request = CreateSignInLinkRequest {};
    let reply = link.admin().create_sign_in_link(request).await?;
    let url = reply.into_inner().url;
    render::line(&url);
    if !args.print && is_plain_web_address(&url) {
        match open::that_detached(&url) {
            Ok(()) => return Ok(()),
            // The error's words may hold the link, which is a secret.
            Err(error) => tracing::warn!(kind = %error.kind(), "cannot start a browser"),
        }
    }
    render::note("open this link within 5 minutes; it signs one browser in");
    Ok(())
}

/// The address comes from the coordinator, so nothing but a web address is handed to the system.
fn is_plain_web_address(url: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || ".-_:/[]".contains(c);
    (url.starts_with("http://") || url.starts_with("https://")) && url.chars().all(is_plain)
}
