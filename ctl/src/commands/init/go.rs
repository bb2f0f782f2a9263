//! Go modules and workspaces.

use crate::commands::init::project::Project;
use crate::commands::init::stack::{Check, Refresh, Stack, Words, words, words_and};

pub fn detect(project: &Project) -> Option<Stack> {
    let is_workspace = project.has("go.work");
    if !is_workspace && !project.has("go.mod") {
        return None;
    }
    let packages = if is_workspace {
        workspace_packages(project)
    } else {
        words("./...")
    };
    let mut stack = Stack {
        name: "Go",
        has_tests: project
            .files()
            .any(|path| path.as_str().ends_with("_test.go")),
        checks: vec![Check::new("Go tests", words_and("go test", &packages))],
        ..Stack::default()
    };
    if !project.has("vendor/modules.txt") {
        stack.setup.push(words("go mod download"));
        // `tidy` knows only one module at a time.
        let argv = if is_workspace {
            words_and("go list -deps -test", &packages)
        } else {
            words("go mod tidy")
        };
        stack.refresh = Some(Refresh {
            when: words("go.mod"),
            argv,
            deliver: words("go.mod go.sum go.work.sum"),
        });
    }
    // Every Go project is meant to be in this format, so none has settings for it.
    let unformatted = project.try_out(&words("gofmt -l ."));
    if unformatted.is_some_and(|listed| listed.status.success() && listed.stdout.is_empty()) {
        stack.fix = Some(words("gofmt -w ."));
    } else {
        stack.leave_out_formatter("gofmt");
    }
    Some(stack)
}

/// In a workspace, `./...` reaches only the module that it is run in.
fn workspace_packages(project: &Project) -> Words {
    let work = project.text("go.work");
    let mut packages = Words::new();
    for line in work.lines() {
        let line = line.split("//").next().unwrap_or_default().trim();
        let folder = line.strip_prefix("use ").unwrap_or(line);
        let folder = folder
            .trim_matches(['"', ' ', '/'])
            .trim_start_matches("./");
        if folder == "." {
            packages.push("./...".into());
        } else if project.has(&format!("{folder}/go.mod")) {
            packages.push(format!("./{folder}/..."));
        }
    }
    packages
}
