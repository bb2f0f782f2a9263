//! `ctl logs`.

use agentloop_proto::Result;
use agentloop_proto::v1::Event;
use clap::Args;

use crate::connection::Target;
use crate::ending::Ending;
use crate::follow::Follower;
use crate::render;

#[derive(Args)]
pub struct LogsArgs {
    job: String,
    /// Go on until the job ends
    #[arg(long, short)]
    follow: bool,
}

pub async fn run(target: &Target, args: LogsArgs) -> Result<Ending> {
    let mut follower = Follower::new(&args.job, print);
    if args.follow {
        follower.until_ended(target).await?;
    } else {
        target
            .with(async |link| follower.watch(link, true).await)
            .await?;
    }
    Ok(Ending::Success)
}

fn print(event: &Event) {
    let indented = event.to_string().replace('\n', "\n    ");
    render::line(format!("{}  {indented}", render::local_time(&event.at)));
}
