//! `agentloop bench`.

use agentloop_lab::{benchmark, read_suite};
use agentloop_proto::Result;
use agentloop_proto::v1::Run;
use agentloop_report::benchmark::Score;
use clap::{Args, value_parser};

use crate::commands::lab_session::{LabArgs, LabSession};
use crate::render;
use crate::settings::Settings;

#[derive(Args)]
pub struct BenchArgs {
    /// How often to run each spec
    #[arg(long, value_name = "N", default_value_t = 1)]
    #[arg(value_parser = value_parser!(u32).range(1..=1000))]
    repeat: u32,
    /// The strategy to run under [default: the one in use]
    #[arg(long, value_name = "VERSION")]
    strategy: Option<u32>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    lab: LabArgs,
}

pub async fn run(args: BenchArgs, settings: &Settings) -> Result<()> {
    let goals = read_suite(&args.lab.dir)?;
    let session = LabSession::start(args.lab, settings).await?;
    let root = session.lab.root.path().display().to_string();
    let show = |run: &Run| show_score(run, &root, args.json);
    let ran = benchmark(&session.lab, &goals, args.repeat, args.strategy, show).await;
    session.close().await;
    ran
}

fn show_score(run: &Run, root: &str, as_json: bool) {
    if as_json {
        render::json(&render::run_as_json(run));
    } else {
        render::line(Score::of(&run.trials).to_string());
    }
    render::note(format!(
        "this is run {0}, under strategy {1}. \
         To compare: agentloop ctl --root \"{root}\" compare OTHER {0}",
        run.run_id, run.strategy
    ));
}
