//! The page of benchmark runs.

use std::sync::Arc;

use agentloop_proto::v1::Run;
use agentloop_report::benchmark::{Comparison, Score};
use askama::Template;
use axum::extract::{Path, Query, State};
use serde::Deserialize;

use super::pages::{Page, render};
use crate::Core;

#[derive(Template)]
#[template(path = "runs.html")]
struct RunsPage {
    session: String,
    runs: Vec<(Score, Run)>,
    pair: [u32; 2],
    comparison: Option<Comparison>,
}

impl RunsPage {
    fn is_chosen(&self, side: &usize, run: &Run) -> bool {
        self.pair[*side] == run.run_id
    }
}

#[derive(Deserialize)]
pub struct Chosen {
    first: Option<u32>,
    second: Option<u32>,
}

pub async fn page(
    State(core): State<Arc<Core>>,
    Path(session): Path<String>,
    Query(chosen): Query<Chosen>,
) -> Page {
    let runs = core.runs(None).await?;
    let latest = |back: usize| runs.get(back).map(|run| run.run_id);
    let pair = chosen.first.or(latest(1)).zip(chosen.second.or(latest(0)));
    let mut comparison = None;
    if let Some((first, second)) = pair {
        comparison = Some(Comparison::of(
            &core.runs(Some(first)).await?[0].trials,
            &core.runs(Some(second)).await?[0].trials,
        ));
    }
    let runs = runs
        .into_iter()
        .map(|run| (Score::of(&run.trials), run))
        .collect();
    render(&RunsPage {
        session,
        runs,
        pair: pair.unwrap_or_default().into(),
        comparison,
    })
}
