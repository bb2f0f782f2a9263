//! The commands that `init` chooses. `stacks.rs` runs them with the real tools.

use agentloop_tests::{Scene, shop};

use crate::scene;

const PYTEST_STYLE: &str = "def test_total():\n    pass\n";

fn init(scene: &Scene, repo: &str) -> std::process::Command {
    let mut command = scene.command(&["init"]);
    command.current_dir(scene.path(repo));
    command
}

/// The spec must have each of `parts`, with a command's words joined, and none that starts with !.
#[track_caller]
fn assert_writes(files: &[(&str, &str)], parts: &[&str]) {
    let scene = scene();
    let repo = scene.repo(files);
    // Which tools this machine has must not matter.
    Scene::output(init(&scene, &repo).env("PATH", scene.path("home"))).exits(0);
    let file = format!("{repo}/agentloop.json");
    let spec = scene.read(&file).replace("\", \"", " ");
    for part in parts.iter().chain(&["\"review\": true"]) {
        match part.strip_prefix('!') {
            Some(unwanted) => assert!(!spec.contains(unwanted), "{unwanted} in {spec}"),
            None => assert!(spec.contains(part), "no {part} in {spec}"),
        }
    }
    scene.ctl(&["submit", &file]).exits(0);
}

#[test]
fn python_projects_run_their_own_tests() {
    assert_writes(
        &shop::FILES,
        &["python -m unittest discover -s tests", "!pip"],
    );
    assert_writes(
        &[("tests.py", shop::TESTS), ("requirements.txt", "flask\n")],
        &["-r requirements.txt", "\"python -m unittest\"", "!-e ."],
    );
    assert_writes(
        &[
            ("tests.py", PYTEST_STYLE),
            ("examples/test_a.py", PYTEST_STYLE),
        ],
        &["install -q pytest", "*tests.py", "--ignore=examples"],
    );
    assert_writes(
        &[
            ("site/manage.py", "import django"),
            ("site/settings.py", "ManifestStaticFilesStorage"),
            ("site/shop/tests.py", shop::TESTS),
        ],
        &[
            "collectstatic",
            "python manage.py test",
            "\"cwd\": \"site\"",
        ],
    );
    let package = "\u{feff}[project]\r\noptional-dependencies.test = []\r\n[build-system]\r\n";
    assert_writes(
        &[("pyproject.toml", package), ("test_a.py", PYTEST_STYLE)],
        &["install -q -e .[test]", "\"python -m pytest\""],
    );
    assert_writes(
        &[
            (
                "pyproject.toml",
                "[tool.poetry.group.dev.dependencies]\npytest = '*'",
            ),
            ("poetry.lock", ""),
        ],
        &["poetry install", "--with dev", "/poetry.lock", "!pip"],
    );
}

#[test]
fn node_projects_get_their_own_manager() {
    let package = ("package.json", r#"{"scripts": {"test": "jest"}}"#);
    assert_writes(&[package], &["npm install", "npm test", "!deliver"]);
    assert_writes(
        &[package, ("package-lock.json", "")],
        &["npm ci", "/package-lock.json"],
    );
    assert_writes(
        &[package, ("yarn.lock", "")],
        &["yarn install --frozen-lockfile"],
    );
    assert_writes(
        &[package, ("yarn.lock", "__metadata:")],
        &["yarn install --immutable"],
    );
    let member = r#"{"main": "dist/a.js", "scripts": {"build": "tsc", "test": "vitest"}}"#;
    assert_writes(
        &[
            ("package.json", "{}"),
            ("pnpm-workspace.yaml", ""),
            ("a/package.json", member),
        ],
        &[
            "pnpm --recursive --no-bail run build",
            "pnpm --recursive --no-bail run test",
        ],
    );
}

#[test]
fn compiled_projects_are_fetched_in_setup_and_built_in_checks() {
    assert_writes(
        &[("Cargo.toml", ""), ("Cargo.lock", "")],
        &[
            "cargo fetch --locked",
            "cargo test --workspace",
            "/Cargo.lock",
        ],
    );
    assert_writes(
        &[("go.mod", "")],
        &["go mod download", "go mod tidy", "go test ./..."],
    );
    assert_writes(
        &[("go.work", "use (\n\t./api // a\n)\n"), ("api/go.mod", "")],
        &["go test ./api/..."],
    );
    assert_writes(
        &[
            ("A.sln", ""),
            ("src/My Shop.sln", "Shop.Tests.csproj"),
            ("src/t/Shop.Tests.csproj", ""),
        ],
        &[
            "dotnet restore src/My Shop.sln",
            "dotnet test --no-restore src/My Shop.sln",
        ],
    );
    assert_writes(&[("Shop.csproj", "")], &["dotnet test --no-restore\""]);
    let script =
        "option(SHOP_BUILD_TESTS \"\" OFF)\noption(SHOP_CUDA_TESTS \"\")\nenable_testing()";
    assert_writes(
        &[("CMakeLists.txt", script)],
        &[
            "-B build -DSHOP_BUILD_TESTS=ON\"",
            "cmake --build build",
            "ctest --test-dir build",
        ],
    );
    assert_writes(&[("pom.xml", "")], &["mvn --batch-mode --offline"]);
    assert_writes(
        &[("build.gradle.kts", "")],
        &["gradle --no-daemon --offline"],
    );
}

#[test]
fn a_formatter_is_added_only_where_the_files_have_passed_it() {
    let tests = ("test_a.py", PYTEST_STYLE);
    assert_writes(
        &[tests, ("pyproject.toml", "[tool.ruff]\n[tool.black]\n")],
        &["!\"fix\""],
    );
    let hooks =
        "repos:\n- repo: ruff\n  rev: 0a1b # frozen: v0.9.1\n  hooks:\n  - id: ruff-format\n";
    assert_writes(
        &[tests, (".pre-commit-config.yaml", hooks)],
        &["ruff==0.9.1", "-m ruff format"],
    );
    let narrowed = format!("exclude: ^old/\n{hooks}");
    assert_writes(
        &[tests, (".pre-commit-config.yaml", &narrowed)],
        &["!\"fix\""],
    );
    let steps = "- run: pip install black\n- run: black --check -l 100 test_a.py\n";
    assert_writes(
        &[tests, (".github/workflows/ci.yml", steps)],
        &["-m black -q -l 100 test_a.py"],
    );
    let package = |lint: &str| {
        format!(r#"{{"scripts": {{"lint": "{lint}"}}, "devDependencies": {{"prettier": "3"}}}}"#)
    };
    assert_writes(&[("package.json", &package("eslint ."))], &["!\"fix\""]);
    assert_writes(
        &[(
            "package.json",
            &package("eslint . && prettier -c 'src/**/*.ts' test"),
        )],
        &["prettier --write src/**/*.ts test\""],
    );
}

#[test]
fn rustfmt_is_tried_on_the_checkout_first() {
    let scene = scene();
    let unformatted = shop::RUST_LIBRARY.replace("    price", "price");
    for (library, has_fix) in [(shop::RUST_LIBRARY, true), (&unformatted, false)] {
        let repo = scene.repo(&[
            ("Cargo.toml", shop::CARGO_MANIFEST),
            ("rustfmt.toml", ""),
            ("src/lib.rs", library),
        ]);
        Scene::output(&mut init(&scene, &repo)).exits(0);
        assert_eq!(
            scene
                .read(&format!("{repo}/agentloop.json"))
                .contains("fmt"),
            has_fix
        );
        assert_eq!(scene.git(&repo, "status --porcelain"), "?? agentloop.json");
    }
}

#[test]
fn a_second_stacks_manifest_is_protected_and_one_without_tests_is_left_out() {
    let rust = [("Cargo.toml", ""), ("src/lib.rs", shop::RUST_LIBRARY)];
    let with = |package| [&rust[..], &[("package.json", package)]].concat();
    assert_writes(&with("{}"), &["cargo test", "!npm", "!protected"]);
    assert_writes(
        &with(r#"{"scripts": {"test": "jest"}}"#),
        &["cargo test", "npm test", "\"protected\": [\"Cargo.toml\"]"],
    );
}

#[test]
fn only_committed_files_count_and_no_file_is_overwritten() {
    let scene = scene();
    let repo = scene.repo(&[("README", "")]);
    scene.write(&format!("{repo}/go.mod"), "");
    Scene::output(&mut init(&scene, &repo)).fails_saying(1, "Commit its manifest");
    scene.commit(&repo);
    Scene::output(&mut init(&scene, &repo)).exits(0);
    Scene::output(&mut init(&scene, &repo)).fails_saying(1, "Name another file");
}
