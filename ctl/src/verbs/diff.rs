use std::io::IsTerminal;
use std::path::PathBuf;

use agentloop_disk as disk;
use agentloop_proto::Result;
use agentloop_proto::link::Link;
use agentloop_proto::v1::{DiffJobRequest, DiffJobResponse};
use agentloop_text as text;
use console::Style;

use super::show;
use crate::render;

pub async fn run(link: &Link, job_id: String, full: bool, output: Option<PathBuf>) -> Result<()> {
    let request = DiffJobRequest {
        job_id,
        full: full || output.is_some(),
    };
    let DiffJobResponse {
        job,
        files,
        patch,
        base_commit,
    } = link.jobs().diff_job(request).await?.into_inner();
    let job = job.unwrap_or_default();
    // `git apply` skips these lines, since none of them can look like the start of a patch.
    render::line(format!("Job     {} ({})", job.job_id, job.status().name()));
    if !base_commit.is_empty() {
        render::line(format!("Base    {base_commit}"));
        render::line(format!(
            "Branch  {}",
            if job.branch.is_empty() {
                "none"
            } else {
                &job.branch
            }
        ));
        render::line(format!(
            "Commit  {}",
            if job.commit.is_empty() {
                "none; the files below are uncommitted"
            } else {
                &job.commit
            }
        ));
    }
    for asked in job.questions.iter().filter(|asked| asked.is_open()) {
        render::line(format!("Open question {}", show::question(asked)));
    }
    render::line(format!("\n{} changed", text::count(files.len(), "file")));
    for file in &files {
        render::line(format!(
            "  {:<8}  {}  +{} -{}",
            file.change, file.path, file.lines_added, file.lines_removed
        ));
    }
    match output {
        Some(file) => disk::replace(&disk::absolute(&file)?, patch)?,
        None if !full => {}
        None if std::io::stdout().is_terminal() => {
            render::raw(format!("\n{}", coloured(&String::from_utf8_lossy(&patch))))
        }
        None => render::raw([b"\n", &patch[..]].concat()),
    }
    Ok(())
}

fn coloured(patch: &str) -> String {
    let mut in_header = false;
    let paint = |line: &str| {
        in_header = line.starts_with("diff --git") || in_header && !line.starts_with("@@");
        let style = match line.bytes().next() {
            _ if in_header => Style::new().bold(),
            Some(b'+') => Style::new().green(),
            Some(b'-') => Style::new().red(),
            Some(b'@') => Style::new().cyan(),
            _ => Style::new(),
        };
        format!("{}\n", style.apply_to(line))
    };
    text::printable(patch).lines().map(paint).collect()
}
