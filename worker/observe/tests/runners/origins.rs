//! A project that Python finds in some other place than the workspace.

use std::path::{Path, PathBuf};
use std::process::Command;

use agentloop_observe::Observed;
use serde_json::json;

use crate::bench::{Bench, assert_tests, tool, trials};

trials! {
    an_editable_install_of_the_checkout_is_named,
    it_is_named_where_the_sandbox_hides_the_checkout,
    there_is_no_alarm_when_the_workspace_wins,
    a_copy_is_named_unless_the_check_makes_it,
    ; needing tools:
    what_uv_really_installs_is_told_apart,
}

const UNITTEST: &str = "python -m unittest -q";
const TEST: &str = "import shop, unittest\nclass T(unittest.TestCase):\n    def test(self): pass\n";
const FINDER: &str = "
import importlib.util, os, sys
class Finder:
    def find_spec(name, path=None, target=None):
        file = os.path.join(MAPPING.get(name, ''), '__init__.py')
        if name in MAPPING and os.path.exists(file):
            return importlib.util.spec_from_file_location(name, file)
sys.meta_path.append(Finder)
";
/// Leaves what `pip install .` does.
const INSTALL: &str = "
import json, pathlib, shutil, sysconfig
site = pathlib.Path(sysconfig.get_path('purelib'))
shutil.copytree('src/shop', site / 'shop', dirs_exist_ok=True)
record = site / 'shop-1.dist-info'
record.mkdir(exist_ok=True)
(record / 'RECORD').write_text('shop/__init__.py,,\\n')
(record / 'direct_url.json').write_text(json.dumps({'url': pathlib.Path.cwd().as_uri()}))
";

/// Also returns the folder of its Python's packages.
fn with_own_python() -> (Bench, PathBuf) {
    let files = [
        ("src/shop/__init__.py", ""),
        ("test_shop.py", TEST),
        ("install.py", INSTALL),
    ];
    let mut bench = Bench::new(&files);
    let venv = bench.path("checkout").join(".venv");
    let mut make = Command::new(agentloop_tests::python());
    assert!(
        make.args(["-m", "venv", "--without-pip"])
            .arg(&venv)
            .status()
            .unwrap()
            .success()
    );
    let python = venv.join(agentloop_exec::VENV_PROGRAMS).join("python");
    let ask = "import sysconfig; print(sysconfig.get_path('purelib'))";
    let site = Command::new(&python)
        .args(["-X", "utf8", "-c", ask])
        .output()
        .unwrap()
        .stdout;
    bench.options.python = Some(python);
    agentloop_disk::create_folder(&bench.path("checkout/src/shop")).unwrap();
    std::fs::write(bench.path("checkout/src/shop/__init__.py"), "").unwrap();
    (bench, String::from_utf8(site).unwrap().trim().into())
}

/// As setuptools does it, with a module that finds the package.
fn install_finder(bench: &Bench, site: &Path) {
    let package = bench.path("checkout").join("src").join("shop");
    let finder = format!("MAPPING = {}{FINDER}", json!({"shop": package}));
    std::fs::write(site.join("__editable___shop_finder.py"), finder).unwrap();
    std::fs::write(site.join("shop.pth"), "import __editable___shop_finder").unwrap();
}

fn each_editable_install(test: impl Fn(Bench)) {
    let (bench, site) = with_own_python();
    install_finder(&bench, &site);
    test(bench);

    let (bench, site) = with_own_python();
    let folder = bench.path("checkout/src");
    std::fs::write(site.join("shop.pth"), folder.to_str().unwrap()).unwrap();
    test(bench);
}

#[track_caller]
fn assert_alarm(observed: Observed, words: &str) {
    let said = observed
        .foreign_code
        .unwrap_or_else(|| panic!("{}", observed.finished.output));
    assert!(
        said.contains(words) && said.contains(r#"{"PYTHONPATH": "src"}"#),
        "{said}"
    );
}

fn an_editable_install_of_the_checkout_is_named() {
    each_editable_install(|bench| assert_alarm(bench.observe(UNITTEST), "your own checkout"));
}

fn it_is_named_where_the_sandbox_hides_the_checkout() {
    each_editable_install(|mut bench| {
        bench.options.isolation = None;
        assert_alarm(bench.observe(UNITTEST), "your own checkout");
    });
}

fn there_is_no_alarm_when_the_workspace_wins() {
    each_editable_install(|mut bench| {
        bench.options.isolation = None;
        bench.check = json!({"env": {"PYTHONPATH": "src"}});
        assert_eq!(bench.observe(UNITTEST).foreign_code, None);
        bench.edit("src/shop/__init__.py", "def (");
        assert_eq!(bench.observe(UNITTEST).foreign_code, None);
    });
}

fn a_copy_is_named_unless_the_check_makes_it() {
    let (mut bench, _) = with_own_python();
    bench.spec = json!({"seed_dir": ".", "setup": [["python", "install.py"]]});
    assert_alarm(bench.observe(UNITTEST), "a copy that was installed");
    let again = "import time; time.sleep(0.1); import install, shop";
    assert_eq!(
        bench.observe_words(&["python", "-c", again]).foreign_code,
        None
    );
}

fn what_uv_really_installs_is_told_apart() {
    let manifest = "[project]\nname = 'shop'\nversion = '1'\n\
                    [build-system]\nrequires = ['setuptools']\n\
                    build-backend = 'setuptools.build_meta'";
    let files = [
        ("src/shop/__init__.py", ""),
        ("test_shop.py", TEST),
        ("pyproject.toml", manifest),
    ];
    let mut bench = Bench::new(&files);
    bench.options.python = Some(tool("TEST_TOOLS_PYTHON"));
    bench.spec = json!({"seed_dir": ".", "setup": [["uv", "sync", "--no-editable"]]});
    assert_alarm(bench.observe(UNITTEST), "a copy that was installed");

    bench.spec = json!({"seed_dir": ".", "setup": [["uv", "sync"]]});
    let observed = bench.observe("uv run python -m unittest -q");
    assert_tests(&observed, &["+test_shop.T.test"], 0);
    assert_eq!(observed.foreign_code, None);
}
