//! One run of a suite.

use agentloop_proto::Result;
use agentloop_proto::v1::Run;

use crate::lab::Lab;
use crate::runner::{Purpose, Runner};
use crate::suite::Goal;

/// Runs each goal `repeat` times, under the strategy in use unless one is given. Until `show` has
/// had the result, the same call finds the same run, even if a fleet has finished it meanwhile.
pub async fn benchmark(
    lab: &Lab,
    goals: &[Goal],
    repeat: u32,
    strategy: Option<u32>,
    show: impl FnOnce(&Run),
) -> Result<()> {
    let version = match strategy {
        Some(given) => given,
        None => lab.current_strategy().await?.version,
    };
    let settings = format!("bench of strategy {version}, {repeat} times");
    let mut runner = Runner::open(lab, goals, &settings, None).await?;
    let run = runner
        .run(Purpose::Benchmark, goals, repeat, strategy)
        .await?;
    show(&run);
    runner.close(None).await
}
