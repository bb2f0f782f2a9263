//! Benchmark runs, and lessons: the evidence that has been gathered.

use agentloop_proto::Result;
use agentloop_proto::link::Link;
use agentloop_proto::v1::{Lesson, ListLessonsRequest, ListRunsRequest, Run};
use agentloop_report::benchmark::{Comparison, Score, Tally};

use crate::lab::bench;
use crate::render;

async fn runs(link: &Link, run_id: u32) -> Result<Vec<Run>> {
    Ok(link
        .lab()
        .list_runs(ListRunsRequest { run_id })
        .await?
        .into_inner()
        .runs)
}

pub async fn list(link: &Link, json: bool) -> Result<()> {
    let runs = runs(link, 0).await?;
    let row = |run: &Run| {
        let score = Score::of(&run.trials);
        let (passed, ended) = (
            format!("{} of {}", score.passed, score.total),
            format!("{} of {}", score.total + score.unsolvable_total, run.size),
        );
        [
            run.run_id.to_string(),
            render::local_time(&run.started_at),
            run.strategy.to_string(),
            passed,
            ended,
            run.label.clone(),
        ]
    };
    match json {
        true => render::json(&runs.iter().map(bench::as_json).collect()),
        false => render::table(
            Some(["RUN", "STARTED", "STRATEGY", "PASSED", "ENDED", "WHAT"]),
            runs.iter().map(row),
        ),
    }
    Ok(())
}

pub async fn compare(link: &Link, first: u32, second: u32, json: bool) -> Result<()> {
    let trials = async |run_id| {
        runs(link, run_id)
            .await
            .map(|mut runs| runs.pop().unwrap_or_default().trials)
    };
    let comparison = Comparison::of(&trials(first).await?, &trials(second).await?);
    if json {
        render::json(&serde_json::json!(comparison));
        return Ok(());
    }
    let (right, decimals) = (
        |side: &Tally| format!("{} of {}", side.right, side.jobs),
        if comparison.cost_unit == agentloop_report::benchmark::CostUnit::Dollars {
            4
        } else {
            0
        },
    );
    let row = |(goal, [a, b]): (&String, &[Tally; 2])| {
        [
            goal.clone(),
            right(a),
            right(b),
            format!("{:.decimals$} -> {:.decimals$}", a.cost, b.cost),
        ]
    };
    let header = [
        "GOAL",
        &format!("RUN {first}"),
        &format!("RUN {second}"),
        &format!("{} A JOB", comparison.cost_unit.to_string().to_uppercase()),
    ];
    render::table(Some(header), comparison.goals.iter().map(row));
    render::line(comparison.to_string());
    Ok(())
}

pub async fn lessons(link: &Link, json: bool) -> Result<()> {
    let lessons = link
        .lab()
        .list_lessons(ListLessonsRequest {})
        .await?
        .into_inner()
        .lessons;
    let row = |it: Lesson| {
        [
            it.file,
            it.standing,
            it.shown.to_string(),
            it.passed.to_string(),
            render::cell(&it.text, 80),
        ]
    };
    match json {
        true => render::json(&serde_json::json!(lessons)),
        false => render::table(
            Some(["FILE", "STANDING", "SHOWN", "PASSED", "LESSON"]),
            lessons.into_iter().map(row),
        ),
    }
    Ok(())
}
