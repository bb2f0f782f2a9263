use agentloop_proto::Result;
use agentloop_proto::v1::Event;

use crate::connection::Target;
use crate::follow::Follower;
use crate::render;

pub async fn run(target: &Target, job_id: &str, follow: bool) -> Result<()> {
    let print = |event: &Event| {
        render::line(format!(
            "{}  {}",
            render::local_time(&event.at),
            event.to_string().replace('\n', "\n    ")
        ))
    };
    let mut follower = Follower::new(job_id, print);
    if follow {
        follower.until_ended(target).await
    } else {
        target
            .with(async |link| follower.watch(link, true).await)
            .await
    }
    .map(drop)
}
