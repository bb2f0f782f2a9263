//! The page of benchmark runs.

use agentloop_proto::v1::Run;
use agentloop_report::benchmark::{Comparison, Score};
use askama::Template;
use axum::Extension;
use axum::extract::{Query, State};
use serde::Deserialize;

use crate::web::problem::Answer;
use crate::web::site::OnSite;
use crate::web::visit::Visit;

#[derive(Template)]
#[template(path = "runs.html")]
struct RunsPage<'a> {
    at: &'a Visit,
    runs: Vec<ScoredRun>,
    /// The ids of the runs that are compared.
    pair: [u32; 2],
    comparison: Option<Comparison>,
}

impl RunsPage<'_> {
    fn is_chosen(&self, side: &usize, run: &Run) -> bool {
        self.pair[*side] == run.run_id
    }
}

struct ScoredRun {
    score: Score,
    run: Run,
}

impl From<Run> for ScoredRun {
    fn from(run: Run) -> Self {
        Self {
            score: Score::of(&run.trials),
            run,
        }
    }
}

/// Default: the latest two.
#[derive(Deserialize)]
pub struct Chosen {
    first: Option<u32>,
    second: Option<u32>,
}

pub async fn show(
    State(site): OnSite,
    Extension(at): Extension<Visit>,
    Query(chosen): Query<Chosen>,
) -> Answer {
    let parts = &site.parts;
    let runs = parts.experiments.latest_runs().await?;
    let first = chosen.first.or(runs.get(1).map(|run| run.run_id));
    let second = chosen.second.or(runs.first().map(|run| run.run_id));
    let mut page = RunsPage {
        at: &at,
        runs: runs.into_iter().map(ScoredRun::from).collect(),
        pair: [0, 0],
        comparison: None,
    };
    if let (Some(first), Some(second)) = (first, second) {
        let before = parts.experiments.run(first).await?;
        let after = parts.experiments.run(second).await?;
        page.pair = [first, second];
        page.comparison = Some(Comparison::of(&before.trials, &after.trials));
    }
    Ok(at.show(&page)?)
}
