//! A starting spec, from what the repository's top folder holds.

use std::fs;
use std::io::Write;
use std::path::Path;

use agentloop_disk as disk;
use agentloop_proto::{Context, Error, Result};
use agentloop_text as text;
use serde_json::{Value, json};

use crate::args::Init;
use crate::render;

struct Toolchain {
    name: &'static str,
    setup: Vec<String>,
    test: String,
}

fn toolchain(name: &'static str, setup: &[&str], test: &str) -> Toolchain {
    Toolchain {
        name,
        setup: setup.iter().map(|line| (*line).into()).collect(),
        test: test.into(),
    }
}

pub fn run(args: &Init) -> Result<()> {
    let (here, file) = (disk::absolute(Path::new("."))?, disk::absolute(&args.file)?);
    let top = here.ancestors().find(|folder| folder.join(".git").exists());
    let top = top.ok_or_else(|| {
        Error::refused("this folder is not in a git repository. Run `git init` and commit first")
    })?;
    let found = toolchains(top);
    if found.is_empty() {
        return Err(Error::refused(format!(
            "found no Python, Node, Rust, Go or .NET project in {}. Write the spec by hand; see docs/spec.md",
            top.display()
        )));
    }
    let words = |line: &String| json!(line.split(' ').collect::<Vec<_>>());
    let spec_dir = file.parent().unwrap_or(top);
    let path = match spec_dir
        .strip_prefix(top)
        .map(|below| below.components().count())
    {
        Ok(0) => ".".into(),
        Ok(depth) => vec![".."; depth].join("/"),
        Err(_) => top
            .to_string_lossy()
            .replace(std::path::MAIN_SEPARATOR, "/"),
    };
    let check = |it: &Toolchain| json!({"name": format!("{} tests", it.name), "type": "command", "argv": words(&it.test), "timeout": 600});
    let spec = json!({
        "id": top.file_name().unwrap_or_default().to_string_lossy(),
        "goal": args.goal,
        "repo": {"path": path, "setup": found.iter().flat_map(|it| &it.setup).map(words).collect::<Value>()},
        "checks": found.iter().map(check).collect::<Value>(),
    });
    let mut created = fs::File::create_new(&file).map_err(|error| {
        Error::refused(format!(
            "cannot create {}: {error}. Name another file",
            file.display()
        ))
    })?;
    writeln!(created, "{}", with_commands_on_one_line(&spec)).cannot("write", &file)?;
    let shown = args.file.display();
    render::note(format!(
        "Wrote {shown} for {}. Look it over, then:",
        text::list(found.iter().map(|it| it.name), 5)
    ));
    render::note(format!(
        "  agentloop validate {shown}\n  agentloop run {shown}"
    ));
    Ok(())
}

fn toolchains(top: &Path) -> Vec<Toolchain> {
    let names = disk::names_in(top);
    let has = |name: &str| names.iter().any(|found| found == name);
    let node = match () {
        () if has("pnpm-lock.yaml") => {
            toolchain("Node", &["pnpm install --frozen-lockfile"], "pnpm test")
        }
        () if has("yarn.lock") => {
            toolchain("Node", &["yarn install --frozen-lockfile"], "yarn test")
        }
        () if has("package-lock.json") => toolchain("Node", &["npm ci"], "npm test"),
        () => toolchain("Node", &["npm install"], "npm test"),
    };
    let is_python = |name: &String| {
        name.ends_with(".py")
            || ["pyproject.toml", "setup.cfg", "requirements.txt"].contains(&&**name)
    };
    let mut in_tests = ["tests", "test"]
        .into_iter()
        .flat_map(|folder| disk::names_in(&top.join(folder)));
    let is_dotnet = |name: &String| {
        [".sln", ".slnx", ".csproj", ".fsproj"]
            .iter()
            .any(|ending| name.ends_with(ending))
    };
    let mut found: Vec<_> = [
        has("Cargo.toml").then(|| {
            toolchain(
                "Rust",
                &["cargo fetch"],
                "cargo test --workspace --no-fail-fast",
            )
        }),
        has("go.mod").then(|| toolchain("Go", &["go mod download"], "go test ./...")),
        names
            .iter()
            .any(is_dotnet)
            .then(|| toolchain(".NET", &["dotnet restore"], "dotnet test --no-restore")),
        has("package.json").then_some(node),
    ]
    .into_iter()
    .flatten()
    .collect();
    // Projects in other languages often have a Python script or two.
    if in_tests.any(|name| name.starts_with("test") && name.ends_with(".py"))
        || found.is_empty() && names.iter().any(is_python)
    {
        found.push(python(top, &names));
    }
    found
}

fn python(top: &Path, names: &[String]) -> Toolchain {
    if names.iter().any(|name| name == "uv.lock") && which::which("uv").is_ok() {
        return toolchain(
            "Python",
            &["uv sync --all-extras", "uv pip install pytest"],
            "python -m pytest",
        );
    }
    let project: toml::Table = fs::read_to_string(top.join("pyproject.toml"))
        .ok()
        .and_then(|content| content.parse().ok())
        .unwrap_or_default();
    let for_tests = |table: Option<&toml::Value>| {
        ["test", "tests", "testing", "dev"]
            .into_iter()
            .find_map(|name| Some((name, table?.get(name)?.clone())))
    };
    let extra = for_tests(
        project
            .get("project")
            .and_then(|table| table.get("optional-dependencies")),
    )
    .map(|(name, _)| format!("[{name}]"));
    let group = for_tests(project.get("dependency-groups"))
        .and_then(|(_, group)| group.as_array().cloned())
        .unwrap_or_default();
    let mut install = vec!["python -m pip install -q pytest".to_owned()];
    if project.contains_key("project")
        || project.contains_key("build-system")
        || names.iter().any(|name| name == "setup.py")
    {
        install.push(format!("-e .{}", extra.unwrap_or_default()));
    }
    install.extend(
        group
            .iter()
            .filter_map(toml::Value::as_str)
            .filter(|need| !need.contains(';') && *need != "pytest")
            .map(|need| need.replace(' ', "")),
    );
    let lists = [
        "requirements.txt",
        "requirements-dev.txt",
        "requirements-test.txt",
        "test-requirements.txt",
        "requirements/tests.txt",
        "tests/requirements.txt",
    ];
    install.extend(
        lists
            .iter()
            .filter(|list| top.join(list).is_file())
            .map(|list| format!("-r {list}")),
    );
    toolchain(
        "Python",
        &["python -m venv .venv", &install.join(" ")],
        "python -m pytest",
    )
}

/// Pretty JSON would give each word of a command a line of its own.
fn with_commands_on_one_line(spec: &Value) -> String {
    let mut text = String::new();
    let pretty = format!("{spec:#}");
    let mut lines = pretty.lines().peekable();
    while let Some(line) = lines.next() {
        text += line;
        if line.ends_with('[')
            && lines
                .peek()
                .is_some_and(|next| next.trim_start().starts_with('"'))
        {
            let words: Vec<_> =
                std::iter::from_fn(|| lines.next_if(|next| next.trim_start().starts_with('"')))
                    .map(str::trim)
                    .collect();
            text += &(words.join(" ") + lines.next().unwrap_or_default().trim());
        }
        text.push('\n');
    }
    text.trim_end().into()
}
