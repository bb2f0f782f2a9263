use agentloop_proto::Result;
use agentloop_proto::link::Link;
use agentloop_proto::v1::CreateSignInLinkRequest;

use crate::render;

pub async fn run(link: &Link, print_only: bool) -> Result<()> {
    let url = link
        .admin()
        .create_sign_in_link(CreateSignInLinkRequest {})
        .await?
        .into_inner()
        .url;
    render::line(&url);
    // The address comes from the coordinator, so nothing but a web address is handed to the system.
    let is_plain = url.starts_with("http://")
        && url
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || ".-_:/[]".contains(c));
    if print_only || !is_plain || open::that_detached(&url).is_err() {
        render::note("open this link within 5 minutes; it signs one browser in");
    }
    Ok(())
}
