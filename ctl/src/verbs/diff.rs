//! `ctl diff`.

use std::io::IsTerminal;
use std::path::PathBuf;

use agentloop_disk as disk;
use agentloop_proto::Result;
use agentloop_proto::link::Link;
use agentloop_proto::v1::{DiffJobRequest, Job};
use agentloop_text as text;
use clap::Args;
use console::Style;

use crate::render;
use crate::verbs::show;

#[derive(Args)]
pub struct DiffArgs {
    job: String,
    /// Add the patch, which `git apply` takes
    #[arg(long)]
    full: bool,
    /// Write the patch to a file. In Windows PowerShell, > would change its encoding
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub async fn run(link: &Link, args: DiffArgs) -> Result<()> {
    let request = DiffJobRequest {
        job_id: args.job,
        full: args.full || args.output.is_some(),
    };
    let diff = link.jobs().diff_job(request).await?.into_inner();
    // `git apply` skips these lines, since none of them can look like the start of a patch.
    print_heading(&diff.job.unwrap_or_default(), &diff.base_commit);
    render::line(format!(
        "\n{} changed",
        text::count(diff.files.len(), "file")
    ));
    for file in &diff.files {
        render::line(format!(
            "  {:<8}  {}  +{} -{}",
            file.change, file.path, file.lines_added, file.lines_removed
        ));
    }
    if let Some(file) = args.output {
        disk::replace(&disk::absolute(&file)?, diff.patch)?;
    } else if args.full {
        print_patch(&diff.patch);
    }
    Ok(())
}

fn print_heading(job: &Job, base_commit: &str) {
    render::line(format!("Job     {} ({})", job.job_id, job.status().name()));
    if !base_commit.is_empty() {
        let branch = match job.branch.as_str() {
            "" => "none",
            branch => branch,
        };
        let commit = match job.commit.as_str() {
            "" => "none; the files below are uncommitted",
            commit => commit,
        };
        render::line(format!("Base    {base_commit}"));
        render::line(format!("Branch  {branch}"));
        render::line(format!("Commit  {commit}"));
    }
    for asked in job.questions.iter().filter(|asked| asked.is_open()) {
        render::line(format!("Open question {}", show::question(asked)));
    }
}

/// A pipe gets the very bytes, which `git apply` needs.
fn print_patch(patch: &[u8]) {
    render::raw("\n");
    if !std::io::stdout().is_terminal() {
        render::raw(patch);
        return;
    }
    match text::decode(patch) {
        Some(decoded) => render::raw(coloured(&decoded.text)),
        None => render::note("the patch is not text. Write it to a file with --output"),
    }
}

fn coloured(patch: &str) -> String {
    let mut painted = String::new();
    let mut in_header = false;
    for line in text::printable(patch).lines() {
        if line.starts_with("diff --git") {
            in_header = true;
        } else if line.starts_with("@@") {
            in_header = false;
        }
        let style = if in_header {
            Style::new().bold()
        } else {
            style_in_hunk(line)
        };
        painted += &format!("{}\n", style.apply_to(line));
    }
    painted
}

fn style_in_hunk(line: &str) -> Style {
    match line.chars().next() {
        Some('+') => Style::new().green(),
        Some('-') => Style::new().red(),
        Some('@') => Style::new().cyan(),
        _ => Style::new(),
    }
}
