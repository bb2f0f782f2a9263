//! Tools behave in a check as they do in the user's terminal, and a broken one costs no call.

use agentloop_tests::shop;
use serde_json::json;

use crate::{assert_says, scene};

#[test]
fn a_test_can_read_what_its_child_python_prints() {
    let mut scene = scene();
    scene.env.insert("PYTHONUTF8".into(), "0".into());
    let test = "import codecs, os, subprocess, sys, unittest
class Child(unittest.TestCase):
    def test_encoding(self):
        print('รวม')
        ask = 'import locale, sys; print(sys.stdout.encoding, locale.getpreferredencoding())'
        not_utf8 = {**os.environ, 'LC_ALL': 'C'}
        said = subprocess.check_output([sys.executable, '-c', ask], env=not_utf8, text=True)
        written, read = (codecs.lookup(name).name for name in said.split())
        self.assertEqual(written, read)
        self.assertEqual(os.environ['PYTHONUTF8'], '0')
";
    let seed = scene.folder(&shop::files_with(&[("test_child.py", test)]));
    let argv = ["python", "-m", "unittest", "test_child"];
    let check = json!({"type": "command", "argv": argv, "expect_output": "รวม"});
    let checks = [check, shop::file_check()];
    scene.expect("PASSED", json!({"seed_dir": seed, "checks": checks}));
}

#[test]
fn a_check_keeps_the_users_settings_and_shares_no_build_server() {
    let mut scene = scene();
    scene.write("go.env", "GOPROXY=off\nGOFLAGS=-tags=shop\n");
    let go_settings = scene.path("go.env").into();
    scene.env.insert("GOENV".into(), go_settings);
    for name in ["GOPRIVATE", "PIP_EXTRA_INDEX_URL", "VCPKG_ROOT"] {
        scene.env.insert(name.into(), "mine".into());
    }
    let code = "from os import environ as e, name
assert e['GOPRIVATE'] == e['PIP_EXTRA_INDEX_URL'] == e['VCPKG_ROOT'] == 'mine'
assert e['GOFLAGS'].endswith(' -tags=shop')
assert (e['MSBUILDDISABLENODEREUSE'], e['UseSharedCompilation']) == ('1', 'false')
assert name != 'nt' or e['_MSPDBSRV_ENDPOINT_']";
    let checks = [shop::python(code), shop::file_check()];
    scene.expect("PASSED", json!({"checks": checks}));
}

#[test]
fn a_locked_script_that_cannot_start_costs_no_call() {
    let scene = scene();
    let seed = scene.folder(&shop::files_with(&[("check.sh", "exit 0\n")]));
    let check = json!({"type": "command", "argv": ["./check.sh"]});
    let summary = scene.expect("SETUP_FAILED", json!({"seed_dir": seed, "checks": [check]}));
    assert_says(summary["message"].clone(), "the program that runs it first");
    assert_eq!(scene.model.call_count(), 0);
}

#[test]
fn setup_stops_when_its_python_environment_is_not_there() {
    let scene = scene();
    // Like the Store's Python under AppData, this ends well and leaves nothing.
    let seed = scene.folder(&shop::files_with(&[("venv.py", "")]));
    let install = ["python", "-c", "raise SystemExit('too late')"];
    let setup = json!([["python", "-m", "venv", ".venv"], install]);
    let summary = scene.expect("SETUP_FAILED", json!({"seed_dir": seed, "setup": setup}));
    assert_says(summary["message"].clone(), "no environment in .venv");
}

#[test]
fn a_check_cannot_hide_an_edit_by_putting_the_time_back() {
    let scene = scene();
    let seed = scene.folder(&shop::files_with(&[("test_kept.py", "A = 1\n")]));
    let code = "import os
before = os.stat('test_kept.py')
with open('test_kept.py', 'r+') as file: file.write('A = 2')
os.utime('test_kept.py', ns=(before.st_atime_ns, before.st_mtime_ns))";
    // A file that is young at the first look would be compared in any case.
    let setup = [[
        "python",
        "-c",
        "import os; os.utime('test_kept.py', (9, 9))",
    ]];
    let keys = json!({"seed_dir": seed, "setup": setup, "checks": [shop::python(code)]});
    let summary = scene.expect("SETUP_FAILED", keys);
    assert_says(summary["message"].clone(), "rewrite test_kept.py");
}
