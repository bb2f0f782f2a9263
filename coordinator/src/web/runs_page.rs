//! The page of benchmark runs.

use std::sync::Arc;

use agentloop_proto::v1::Run;
use agentloop_report::benchmark::{Comparison, Score};
use askama::Template;
use axum::extract::{Path, Query, State};
use serde::Deserialize;

use crate::parts::Parts;
use crate::web::page::{Page, render};

#[derive(Template)]
#[template(path = "runs.html")]
struct RunsPage {
    session: String,
    runs: Vec<ScoredRun>,
    /// The ids of the runs that are compared.
    pair: [u32; 2],
    comparison: Option<Comparison>,
}

impl RunsPage {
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
    State(parts): State<Arc<Parts>>,
    Path(session): Path<String>,
    Query(chosen): Query<Chosen>,
) -> Page {
    let runs = parts.experiments.latest_runs().await?;
    let first = chosen.first.or(runs.get(1).map(|run| run.run_id));
    let second = chosen.second.or(runs.first().map(|run| run.run_id));
    let mut page = RunsPage {
        session,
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
    render(&page)
}
