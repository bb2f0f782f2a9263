//! `agentloop init`: a starting spec for the repository that the user is in.

mod cmake;
mod dotnet;
mod go;
mod jvm;
mod node;
mod project;
mod python;
mod rust;
mod spec;
mod stack;

use std::fs::File;
use std::io::Write;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use agentloop_disk as disk;
use agentloop_files::submit::PROJECT_SPEC;
use agentloop_proto::{Context, Error, Result};
use agentloop_text as text;
use clap::Args;

use self::project::Project;
use self::stack::Stack;
use crate::render;

/// The first that is found gets the spec's one `refresh`. So those come first whose tests would
/// otherwise run on the old packages without a word.
const DETECTORS: [fn(&Project) -> Option<Stack>; 8] = [
    python::detect,
    node::detect,
    rust::detect,
    go::detect,
    dotnet::detect,
    jvm::detect_gradle,
    jvm::detect_maven,
    cmake::detect,
];

#[derive(Args)]
pub struct InitArgs {
    /// The spec file to write
    #[arg(default_value = PROJECT_SPEC)]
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
    let stacks = stacks_of(&Project::open(top)?)?;
    let id = top.file_name().unwrap_or_default().to_string_lossy();
    let path = path_to(top, file.parent().unwrap_or(top));
    let spec = spec::write(&id, &args.goal, &path, &stacks);
    let mut created = File::create_new(&file).map_err(|error| {
        let message = format!(
            "cannot create {}: {error}. Name another file",
            file.display()
        );
        Error::refused(message).with_source(error)
    })?;
    writeln!(created, "{spec}").cannot("write", &file)?;
    let shown = args.file.display();
    let names = text::list(stacks.iter().map(|stack| stack.name), 5);
    render::notes(&notes_on(&stacks));
    render::note(format!("Wrote {shown} for {names}. Look it over, then:"));
    render::note(format!("  agentloop validate {shown}"));
    render::note(format!(
        "  agentloop run {shown} --goal \"What must be true afterwards\""
    ));
    Ok(())
}

fn stacks_of(project: &Project) -> Result<Vec<Stack>> {
    let mut stacks: Vec<Stack> = DETECTORS
        .iter()
        .filter_map(|detect| detect(project))
        .collect();
    // Projects often have a script or a tool's manifest in another language.
    if stacks.iter().any(|stack| stack.has_tests) {
        stacks.retain(|stack| stack.has_tests);
    } else {
        stacks = Vec::from_iter(stacks.pop());
    }
    if stacks.is_empty() {
        return Err(Error::refused(format!(
            "found no Python, Node, Rust, Go, .NET, Gradle, Maven or CMake project among the \
             committed files at the top of {}. Commit its manifest, or write the spec by hand; \
             see docs/spec.md",
            project.top.display()
        )));
    }
    Ok(stacks)
}

fn notes_on(stacks: &[Stack]) -> Vec<String> {
    let mut notes = Vec::new();
    for stack in stacks {
        if !stack.has_tests {
            notes.push(format!(
                "found no {} tests. Commit one, or change the check",
                stack.name
            ));
        }
        for program in stack.missing_programs() {
            notes.push(format!(
                "{program} is not on PATH. Install it where the job will run"
            ));
        }
        notes.extend(stack.notes.clone());
    }
    let protected = spec::without_refresh(stacks);
    if !protected.is_empty() {
        let files = text::list(protected, 5);
        notes.push(format!(
            "a spec has one \"refresh\", so these are protected: {files}"
        ));
    }
    notes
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
