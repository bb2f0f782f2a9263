//! `agentloop init`: a starting spec for the repository that the user is in.

use std::fs::File;
use std::io::Write;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use agentloop_disk as disk;
use agentloop_proto::{Context, Error, Result};
use agentloop_text as text;
use clap::Args;
use serde_json::{Value, json};

use crate::commands::toolchains::{self, Toolchain};
use crate::render;

#[derive(Args)]
pub struct InitArgs {
    /// The spec file to write
    #[arg(default_value = "agentloop.json")]
    file: PathBuf,
    /// What must be true afterwards
    #[arg(
        long,
        value_name = "TEXT",
        default_value = "Make the failing tests pass by fixing the code that they test."
    )]
    goal: String,
}

pub fn run(args: &InitArgs) -> Result<()> {
    let here = disk::absolute(Path::new("."))?;
    let file = disk::absolute(&args.file)?;
    let Some(top) = here.ancestors().find(|folder| folder.join(".git").exists()) else {
        return Err(Error::refused(
            "this folder is not in a git repository. Run `git init` and commit first",
        ));
    };
    let found = toolchains::detect(top);
    if found.is_empty() {
        return Err(Error::refused(format!(
            "found no Python, Node, Rust, Go or .NET project in {}. \
             Write the spec by hand; see docs/spec.md",
            top.display()
        )));
    }
    let setup = found.iter().flat_map(|toolchain| &toolchain.setup);
    let spec = json!({
        "id": top.file_name().unwrap_or_default().to_string_lossy(),
        "goal": args.goal,
        "repo": {
            "path": path_to(top, file.parent().unwrap_or(top)),
            "setup": setup.map(|line| as_argv(line)).collect::<Value>(),
        },
        "checks": found.iter().map(check_for).collect::<Value>(),
    });
    let mut created = File::create_new(&file).map_err(|error| {
        let message = format!(
            "cannot create {}: {error}. Name another file",
            file.display()
        );
        Error::refused(message).with_source(error)
    })?;
    writeln!(created, "{}", with_commands_on_one_line(&spec)).cannot("write", &file)?;
    let shown = args.file.display();
    let names = text::list(found.iter().map(|toolchain| toolchain.name), 5);
    render::note(format!("Wrote {shown} for {names}. Look it over, then:"));
    render::note(format!("  agentloop validate {shown}"));
    render::note(format!("  agentloop run {shown}"));
    Ok(())
}

/// Relative for a spec inside the repository, so that it works in every clone.
fn path_to(top: &Path, spec_dir: &Path) -> String {
    let Ok(below) = spec_dir.strip_prefix(top) else {
        return top.to_string_lossy().replace(MAIN_SEPARATOR, "/");
    };
    match below.components().count() {
        0 => ".".into(),
        depth => vec![".."; depth].join("/"),
    }
}

fn as_argv(line: &str) -> Value {
    line.split(' ').collect()
}

fn check_for(toolchain: &Toolchain) -> Value {
    json!({
        "name": format!("{} tests", toolchain.name),
        "type": "command",
        "argv": as_argv(toolchain.test),
        "timeout": 600,
    })
}

/// Pretty JSON would give each word of a command a line of its own.
fn with_commands_on_one_line(spec: &Value) -> String {
    let is_string = |line: &&str| line.trim_start().starts_with('"');
    let pretty = format!("{spec:#}");
    let mut lines = pretty.lines().peekable();
    let mut text = String::new();
    while let Some(line) = lines.next() {
        text += line;
        if line.ends_with('[') && lines.peek().is_some_and(is_string) {
            let mut words = Vec::new();
            while let Some(word) = lines.next_if(is_string) {
                words.push(word.trim());
            }
            let closing_bracket = lines.next().unwrap_or_default();
            text += &words.join(" ");
            text += closing_bracket.trim();
        }
        text.push('\n');
    }
    text.trim_end().into()
}
