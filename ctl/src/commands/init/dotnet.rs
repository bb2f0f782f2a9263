//! .NET solutions and projects.

use agentloop_spec::RelPath;

use crate::commands::init::project::Project;
use crate::commands::init::stack::{Check, Refresh, Stack, words, words_and};

const TEST_MARKS: [&str; 5] = ["test.sdk", "mstest", "xunit", "nunit", "tunit"];

pub fn detect(project: &Project) -> Option<Stack> {
    let with_ending = |endings: &[&str]| -> Vec<&RelPath> {
        let files = project.files();
        files
            .filter(|path| endings.contains(&path.extension()))
            .collect()
    };
    let projects = with_ending(&["csproj", "fsproj", "vbproj"]);
    let mut test_projects = projects.clone();
    test_projects.retain(|path| is_test_project(project, path));
    let targets = match best_solution(project, &with_ending(&["sln", "slnx"]), &test_projects) {
        Some(solution) => vec![solution],
        None if test_projects.is_empty() => vec![*projects.first()?],
        None => test_projects.clone(),
    };

    let is_locked = project
        .files()
        .any(|path| path.file_name() == "packages.lock.json");
    let (restore, deliver) = if is_locked {
        ("dotnet restore --locked-mode", "packages.lock.json")
    } else {
        ("dotnet restore", "")
    };
    let mut stack = Stack {
        name: ".NET",
        has_tests: !test_projects.is_empty(),
        ..Stack::default()
    };
    // A file that a check names is guarded, so one that dotnet finds by itself is not named.
    let mut at_top = with_ending(&["csproj", "fsproj", "vbproj", "sln", "slnx"]);
    at_top.retain(|path| path.folder().is_empty());
    let is_found = at_top.len() == 1 && at_top == targets;
    for target in &targets {
        stack.setup.push(words_and(restore, [target]));
        let test = if is_found {
            words("dotnet test --no-restore")
        } else {
            words_and(test_command(project, target), [target])
        };
        stack
            .checks
            .push(Check::new(format!("Tests of {}", target.file_name()), test));
    }
    if let [target] = targets[..] {
        stack.refresh = Some(Refresh {
            when: words("*.csproj *.fsproj *.vbproj *.props *.sln *.slnx"),
            argv: words_and("dotnet restore --force-evaluate", [target]),
            deliver: words(deliver),
        });
        // Trying it out would restore and build in the user's checkout.
        if project.enforces("dotnet format") && project.enforces("verify-no-changes") {
            stack.fix = Some(words_and("dotnet format whitespace --no-restore", [target]));
        }
    }
    Some(stack)
}

fn is_test_project(project: &Project, path: &RelPath) -> bool {
    let content = project.text(path.as_str()).to_lowercase();
    let name = path.file_name().to_lowercase();
    // The packages may be named in a Directory.Build.props instead.
    name.contains("tests.") || TEST_MARKS.iter().any(|mark| content.contains(mark))
}

/// The one with the most test projects, and of those the nearest to the top.
fn best_solution<'a>(
    project: &Project,
    solutions: &[&'a RelPath],
    test_projects: &[&RelPath],
) -> Option<&'a RelPath> {
    solutions.iter().copied().min_by_key(|solution| {
        let listing = project.text(solution.as_str());
        let left_out = test_projects
            .iter()
            .filter(|test| !listing.contains(test.file_name()));
        (left_out.count(), solution.names().count())
    })
}

fn test_command(project: &Project, target: &RelPath) -> &'static str {
    let has_new_runner = project
        .text("global.json")
        .contains("Microsoft.Testing.Platform");
    if !has_new_runner {
        "dotnet test --no-restore"
    } else if target.extension().starts_with("sln") {
        "dotnet test --no-restore --solution"
    } else {
        "dotnet test --no-restore --project"
    }
}
