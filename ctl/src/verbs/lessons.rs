//! `ctl lessons`.

use agentloop_proto::Result;
use agentloop_proto::link::Link;
use agentloop_proto::v1::{Lesson, ListLessonsRequest};
use clap::Args;
use serde_json::json;

use crate::render;

#[derive(Args)]
pub struct LessonsArgs {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(link: &Link, args: LessonsArgs) -> Result<()> {
    let reply = link.lab().list_lessons(ListLessonsRequest {}).await?;
    let lessons = reply.into_inner().lessons;
    if args.json {
        render::json(&json!(lessons));
    } else {
        let header = ["FILE", "STANDING", "SHOWN", "PASSED", "LESSON"];
        render::table(Some(header), lessons.into_iter().map(row));
    }
    Ok(())
}

fn row(lesson: Lesson) -> [String; 5] {
    [
        lesson.file,
        lesson.standing,
        lesson.shown.to_string(),
        lesson.passed.to_string(),
        render::cell(&lesson.text, 80),
    ]
}
