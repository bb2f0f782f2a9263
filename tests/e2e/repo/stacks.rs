//! The spec that `init` writes passes unchanged with the real tools, a new dependency included.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use agentloop_tests::model::{Reply, computed, edit, text, write};
use agentloop_tests::shop::{BUGGY, FIXED, TESTS};
use agentloop_tests::{Scene, shop};
use serde_json::{Value, json};

use crate::scene;

const NODE_TEST: &str = "const wait = require('./wait.js');\n\
    require('node:test')('hours', () => require('node:assert').equal(wait('2h'), 7200000));\n";

/// `lock` writes the lock file, and fills the user's cache as earlier work would have.
fn project(scene: &Scene, files: &[(&str, &str)], lock: &str) -> String {
    let repo = scene.folder(files);
    let ignored = "node_modules\n.venv\n*.egg-info\n.yarn\n.pnp.*\n";
    scene.write(&format!("{repo}/.gitignore"), ignored);
    if let Some((program, arguments)) = lock.split_once(' ') {
        let mut command = scene.tool(program);
        command
            .args(arguments.split(' '))
            .current_dir(scene.path(&repo));
        Scene::output(&mut command).exits(0);
    }
    scene.git(&repo, "init -q");
    scene.git(&repo, "add -A");
    scene.git(&repo, "commit -q -m start");
    Scene::output(scene.command(&["init"]).current_dir(scene.path(&repo))).exits(0);
    repo
}

/// Returns the files that changed.
#[track_caller]
fn passes(scene: &Scene, repo: &str, reply: Reply) -> Value {
    scene.model.script([reply, text("<no_objection/>")]);
    let summary = scene.run(&format!("{repo}/agentloop.json"));
    assert_eq!(summary["outcome"], "PASSED", "{summary:#}");
    assert_eq!(summary["rounds"], 1);
    summary["files_changed"].clone()
}

/// Through a hard link, a check could write to the user's cache. What setup made is there only
/// while the job runs, so `find` is given the workspace at the first call.
#[track_caller]
fn passes_on_a_copy(
    scene: &Scene,
    repo: &str,
    reply: Reply,
    find: impl Fn(&Path) -> PathBuf + Send + Sync + 'static,
) {
    let workspace = scene.path("box/workspace");
    let (sender, links) = mpsc::channel();
    let looking = computed(move |_| {
        let found = fs::metadata(find(&workspace));
        sender.send(found.map(|file| file.nlink())).unwrap();
        reply.clone()
    });
    passes(scene, repo, looking);
    assert_eq!(links.recv().unwrap().unwrap(), 1);
}

/// Returns the files that changed.
fn add_to_python_package(scene: &Scene, backend: &str, lock: &str) -> Value {
    let manifest = format!(
        "[project]\nname = 'shop'\nversion = '1'\ndescription = ''\n\
             requires-python = '>=3.10'\n\
             dependencies = []\n[dependency-groups]\ndev = ['pytest']\n{backend}"
    );
    let files = [
        ("pyproject.toml", &*manifest),
        ("src/shop/__init__.py", ""),
        ("src/shop/price.py", BUGGY),
        (shop::TEST_FILE, TESTS),
    ];
    let repo = project(scene, &files, lock);
    let fix = || edit("src/shop/price.py", "price + count", "price * count");
    passes_on_a_copy(scene, &repo, fix(), |workspace| {
        let mut libraries = fs::read_dir(workspace.join(".venv/lib")).unwrap();
        let python = libraries.next().unwrap().unwrap().path();
        python.join("site-packages/pytest/__init__.py")
    });
    let reply = fix()
        + edit("src/shop/price.py", "def total", "import six\ndef total")
        + edit(
            "pyproject.toml",
            "dependencies = []",
            "dependencies = ['six']",
        );
    passes(scene, &repo, reply)
}

#[test]
#[ignore = "needs uv and PyPI"]
fn uv() {
    let backend = "[build-system]\nrequires = ['flit_core']\nbuild-backend = 'flit_core.buildapi'";
    assert_eq!(
        add_to_python_package(&scene(), backend, "uv sync"),
        json!(["pyproject.toml", "src/shop/price.py", "uv.lock"])
    );
}

#[test]
#[ignore = "needs Poetry and PyPI"]
fn poetry() {
    let mut scene = scene();
    // Poetry trusts only these certificates.
    if let Some(bundle) = std::env::var_os("REQUESTS_CA_BUNDLE") {
        scene.env.insert("REQUESTS_CA_BUNDLE".into(), bundle);
    }
    let backend = "[tool.poetry]\npackages = [{include = 'shop', from = 'src'}]";
    assert_eq!(
        add_to_python_package(&scene, backend, "poetry lock"),
        json!(["poetry.lock", "pyproject.toml", "src/shop/price.py"])
    );
}

#[test]
#[ignore = "needs PyPI"]
fn pip_forgets_a_dependency_that_was_dropped() {
    let scene = scene();
    let repo = project(
        &scene,
        &shop::files_with(&[("requirements.txt", "six\n")]),
        "",
    );
    let using = |module: &str| {
        write(shop::SOURCE, &format!("import {module}\n{FIXED}"))
            + write("requirements.txt", "idna\n")
    };
    scene
        .model
        .script([using("six"), using("idna"), text("<no_objection/>")]);
    let summary = scene.run(&format!("{repo}/agentloop.json"));
    assert_eq!(summary["outcome"], "PASSED", "{summary:#}");
    assert!(scene.model.saw("No module named 'six'"));
}

/// The package is in `folder`. Returns the files that changed when `ms` was upgraded.
fn upgrade_in_node_package(
    scene: &Scene,
    more: &[(&str, &str)],
    folder: &str,
    lock: &str,
) -> Value {
    let manifest = |version: &str| {
        let scripts = json!({"test": "node --test"});
        let package = json!({"name": "wait", "scripts": scripts, "dependencies": {"ms": version}});
        format!("{package:#}\n")
    };
    let [package, source, test] =
        ["package.json", "wait.js", "wait.test.js"].map(|name| format!("{folder}{name}"));
    let files = [
        (&*package, &*manifest("2.0.0")),
        (&source, "module.exports = () => 0;\n"),
        (&test, NODE_TEST),
    ];
    let repo = project(scene, &[&files, more].concat(), lock);
    let fixed = "module.exports = require('ms');\n";
    let installed = format!("{folder}node_modules/ms/index.js");
    passes_on_a_copy(scene, &repo, write(&source, fixed), move |workspace| {
        let instead_of_packages = workspace.join(".pnp.cjs");
        if instead_of_packages.exists() {
            instead_of_packages
        } else {
            workspace.join(&installed)
        }
    });
    // The old version knows no weeks.
    let needs_new = format!("{fixed}module.exports('1w').toFixed();\n");
    passes(
        scene,
        &repo,
        write(&source, &needs_new) + write(&package, &manifest("2.1.3")),
    )
}

#[test]
#[ignore = "needs pnpm and npm's registry"]
fn a_pnpm_workspace_in_a_home_with_a_store() {
    let top = [
        ("package.json", "{}"),
        ("pnpm-workspace.yaml", "packages: [wait]\n"),
    ];
    assert_eq!(
        upgrade_in_node_package(&scene(), &top, "wait/", "pnpm install"),
        json!(["pnpm-lock.yaml", "wait/package.json", "wait/wait.js"])
    );
}

#[test]
#[ignore = "needs Yarn and npm's registry"]
fn yarn_1() {
    let settings = [(".yarnrc", "registry \"https://registry.npmjs.org\"\n")];
    assert_eq!(
        upgrade_in_node_package(&scene(), &settings, "", "yarn install"),
        json!(["package.json", "wait.js", "yarn.lock"])
    );
}

#[test]
#[ignore = "needs corepack and npm's registry"]
fn a_later_yarn_through_corepack() {
    let mut scene = scene();
    for name in ["COREPACK_NPM_REGISTRY", "YARN_NPM_REGISTRY_SERVER"] {
        scene
            .env
            .insert(name.into(), "https://registry.npmjs.org".into());
    }
    let top = json!({"packageManager": "yarn@4.9.1", "workspaces": ["wait"]});
    let top = [("package.json", &*format!("{top:#}\n"))];
    assert_eq!(
        upgrade_in_node_package(&scene, &top, "wait/", "corepack yarn install"),
        json!(["wait/package.json", "wait/wait.js", "yarn.lock"])
    );
}

#[test]
#[ignore = "needs Go"]
fn go_is_formatted_by_fix() {
    let scene = scene();
    let source = |body: &str| format!("package shop\n\nfunc Total(a, b int) int {{\n{body}\n}}\n");
    let test = "package shop\n\nimport \"testing\"\n\n\
        func TestTotal(t *testing.T) {\n\tif Total(2, 3) != 6 {\n\t\tt.Fail()\n\t}\n}\n";
    let files = [
        ("go.mod", "module shop\n\ngo 1.21\n"),
        ("price.go", &source("\treturn a + b")),
        ("price_test.go", test),
    ];
    let repo = project(&scene, &files, "");
    passes(&scene, &repo, write("price.go", &source("\treturn a*b")));
    assert_eq!(
        scene.read("box/workspace/price.go"),
        source("\treturn a * b")
    );
}

#[test]
#[ignore = "needs CMake"]
fn cmake_builds_before_it_tests() {
    let scene = scene();
    let script = "cmake_minimum_required(VERSION 3.20)\nproject(shop C)\n\
        option(SHOP_TESTS \"Build the tests\" OFF)\nif(SHOP_TESTS)\n  enable_testing()\n  \
        add_executable(check tests/check.c price.c)\n  \
        add_test(NAME total COMMAND check)\nendif()\n";
    let source = |sign: char| format!("int total(int a, int b) {{ return a {sign} b; }}\n");
    let files = [
        ("CMakeLists.txt", script),
        ("price.c", &source('+')),
        (
            "tests/check.c",
            "int total(int, int);\nint main(void) { return total(2, 3) != 6; }\n",
        ),
    ];
    let repo = project(&scene, &files, "");
    assert_eq!(
        passes(&scene, &repo, write("price.c", &source('*'))),
        json!(["price.c"])
    );
}
