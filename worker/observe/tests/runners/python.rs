//! unittest and pytest.

use std::process::Command;

use agentloop_exec::Ending;
use serde_json::json;

use crate::bench::{Bench, assert_prints, assert_tests, tool, trials};

trials! {
    unittest_names_its_tests,
    what_cannot_load_is_broken,
    unittest_runs_only_what_is_asked_for,
    a_nested_run_and_a_printed_report_do_not_count,
    a_test_that_ends_the_process_has_failed,
    namesakes_in_two_folders_are_two_tests,
    the_probe_loads_no_module_ahead_of_the_project,
    a_timeout_says_where_it_hung,
    a_name_does_not_hold_the_workspaces_path,
    a_shell_script_may_set_the_path,
    ; needing tools:
    pytest_names_its_tests,
    pytest_within_pytest_does_not_count,
    pytest_says_where_it_hung,
    tox_passes_the_probe_on,
}

const UNITTEST: &str = "python -m unittest -q";
const CART: &str = "
import unittest

class Cart(unittest.TestCase):
    def test_good(self): pass
    def test_bad(self): self.fail()
    @unittest.skip('later')
    def test_later(self): pass
    def test_parts(self):
        for part in range(3):
            with self.subTest(part): self.assertEqual(part, 0)
";
const CART_TESTS: [&str; 4] = [
    "+tests.test_cart.Cart.test_good",
    "-tests.test_cart.Cart.test_bad",
    "~tests.test_cart.Cart.test_later",
    "-tests.test_cart.Cart.test_parts",
];

fn with_tests(files: &[(&str, &str)]) -> Bench {
    Bench::new(&[&[("tests/__init__.py", "")], files].concat())
}

fn one_test(body: &str) -> String {
    format!(
        "import os, unittest\nclass T(unittest.TestCase):\n    def test_it(self):\n        {body}\n"
    )
}

fn unittest_names_its_tests() {
    let bench = with_tests(&[("tests/test_cart.py", CART)]);
    for command in [UNITTEST, "python -m unittest discover -s tests -b"] {
        let observed = bench.observe(command);
        assert_tests(&observed, &CART_TESTS, 0);
        assert!(!observed.finished.output.contains("_agentloop"));
    }
    assert!(
        bench
            .observe("python -m unittest -f")
            .report
            .unwrap()
            .stopped_early
    );
}

fn what_cannot_load_is_broken() {
    let class = format!(
        "{}    @classmethod\n    def setUpClass(cls): 1 / 0\n",
        one_test("pass")
    );
    let bench = with_tests(&[("tests/test_a.py", "def ("), ("tests/test_b.py", &class)]);
    assert_tests(&bench.observe(UNITTEST), &[], 2);
    let observed = bench.observe("python -m unittest tests.test_a");
    assert_tests(&observed, &[], 1);
    assert!(!observed.finished.output.contains("_agentloop"));
}

fn unittest_runs_only_what_is_asked_for() {
    let mut bench = with_tests(&[("tests/test_cart.py", CART)]);
    bench.ask_only_for("tests.test_cart.Cart.test_good");
    let observed = bench.observe(UNITTEST);
    assert_tests(&observed, &CART_TESTS[..1], 0);
    assert!(observed.narrowed);

    bench.ask_only_for("tests.test_cart.Cart.test_gone");
    let observed = bench.observe(UNITTEST);
    assert_tests(&observed, &CART_TESTS, 0);
    assert!(!observed.narrowed);
}

fn a_nested_run_and_a_printed_report_do_not_count() {
    let test = one_test(
        "import subprocess, sys; unittest.main('cart', argv=['x'], exit=False); \
         subprocess.run([sys.executable, '-m', 'unittest', 'cart']); \
         print('Ran 9 tests in 0.1s\\n\\nOK'); self.assertNotIn('PYTHONPATH', os.environ)",
    );
    let wrapper = "import subprocess, sys; subprocess.run([sys.executable, '-m', 'unittest'])";
    let bench = with_tests(&[
        ("tests/test_a.py", &test),
        ("cart.py", CART),
        ("all.py", wrapper),
    ]);
    for command in [UNITTEST, "python all.py"] {
        assert_tests(&bench.observe(command), &["+tests.test_a.T.test_it"], 0);
    }
}

fn a_test_that_ends_the_process_has_failed() {
    let test = one_test("print('Ran 1 test in 0.1s\\n\\nOK', flush=True); os._exit(0)");
    let observed = with_tests(&[("tests/test_a.py", &test)]).observe(UNITTEST);
    assert_tests(&observed, &["-tests.test_a.T.test_it"], 0);
}

fn namesakes_in_two_folders_are_two_tests() {
    let wrapper = "import subprocess, sys\nfor folder in 'ab':\n    \
                   subprocess.run([sys.executable, '-m', 'unittest'], cwd=folder)";
    let (good, bad) = (one_test("pass"), one_test("1 / 0"));
    let bench = Bench::new(&[
        ("a/test_x.py", &good),
        ("b/test_x.py", &bad),
        ("all.py", wrapper),
    ]);
    let expected = ["+a.test_x.T.test_it", "-b.test_x.T.test_it"];
    assert_tests(&bench.observe("python all.py"), &expected, 0);
}

/// A module that is loaded already cannot be shadowed, which would hide what a project breaks.
fn the_probe_loads_no_module_ahead_of_the_project() {
    let list = "import sys; print(*(name for name in sys.modules if name not in \
                sys.builtin_module_names and not name.startswith(('_agentloop', 'sitecustom'))))";
    let mut bench = Bench::new(&[("a.py", "")]);
    bench.edit("a.py", "edited = True");
    let observed = bench.observe_words(&["python", "-c", list]);
    let bare = Command::new(agentloop_tests::python())
        .args(["-c", list])
        .output()
        .unwrap();
    let bare = String::from_utf8(bare.stdout).unwrap();
    for module in observed.finished.output.split_whitespace() {
        assert!(
            bare.split_whitespace().any(|known| known == module),
            "{module}"
        );
    }
}

const HANGS: &str = "import threading\ndef wait():\n    threading.Event().wait()\n";

fn a_timeout_says_where_it_hung() {
    let test = one_test("import shop; shop.wait()");
    let mut bench = with_tests(&[("tests/test_a.py", &test), ("shop.py", HANGS)]);
    bench.check = json!({"timeout": 5});
    let observed = bench.observe(UNITTEST);
    assert_eq!(observed.finished.ending, Ending::TimedOut);
    assert_prints(&observed, "File \"shop.py\", line 3, in wait");
    assert!(
        observed
            .finished
            .output
            .ends_with("not ended: tests.test_a.T.test_it\n")
    );
}

fn a_name_does_not_hold_the_workspaces_path() {
    let test = format!(
        "{}    def id(self): return 'a[' + os.getcwd() + os.sep + 'b]'",
        one_test("pass")
    );
    assert_tests(
        &with_tests(&[("tests/test_a.py", &test)]).observe(UNITTEST),
        &["+a[b]"],
        0,
    );
}

fn a_shell_script_may_set_the_path() {
    if cfg!(windows) {
        return;
    }
    let test = one_test("import shop; self.assertEqual(os.environ['PYTHONPATH'], 'src')");
    for value in ["src", "${PYTHONPATH:-src}"] {
        let script = format!("PYTHONPATH={value} python3 -m unittest -q\n");
        let files = [
            ("tests/test_a.py", &*test),
            ("src/shop.py", ""),
            ("test.sh", &script),
        ];
        assert_tests(
            &with_tests(&files).observe("sh test.sh"),
            &["+tests.test_a.T.test_it"],
            0,
        );
    }
}

const PYTEST: &str = "python -m pytest -q";
const TAX: &str = "
import pytest

@pytest.mark.parametrize('rate', [0, 'a b'])
def test_rate(rate): assert rate == 0

@pytest.fixture
def leak():
    yield
    1 / 0

class TestTax:
    def test_leak(self, leak): pass
    @pytest.mark.xfail
    def test_later(self): 1 / 0
";
const TAX_TESTS: [&str; 4] = [
    "+tests/test_tax.py::test_rate[0]",
    "-tests/test_tax.py::test_rate[a b]",
    "-tests/test_tax.py::TestTax::test_leak",
    "~tests/test_tax.py::TestTax::test_later",
];

fn with_pytest(files: &[(&str, &str)]) -> Bench {
    let mut bench = with_tests(files);
    bench.options.python = Some(tool("TEST_TOOLS_PYTHON"));
    bench
}

fn pytest_names_its_tests() {
    let mut bench = with_pytest(&[("tests/test_tax.py", TAX)]);
    let commands = ["pytest -qq", "python -m pytest -n 2"];
    for command in commands {
        assert_tests(&bench.observe(command), &TAX_TESTS, 0);
    }
    bench.ask_only_for(&TAX_TESTS[0][1..]);
    bench.edit("tests/test_unwanted.py", "raise Exception('it was loaded')");
    for command in commands {
        let observed = bench.observe(command);
        assert_tests(&observed, &TAX_TESTS[..1], 0);
        assert!(observed.narrowed);
    }
    bench.edit("tests/test_tax.py", "import nowhere");
    assert_tests(&bench.observe(PYTEST), &[], 1);
    bench.edit("conftest.py", "import nowhere");
    assert_tests(&bench.observe(PYTEST), &[], 1);
}

fn pytest_within_pytest_does_not_count() {
    let test = "
pytest_plugins = ['pytester']

def test_both(pytester):
    pytester.makepyfile('def test_inner(): assert False')
    pytester.runpytest_inprocess().assert_outcomes(failed=1)
    pytester.runpytest_subprocess().assert_outcomes(failed=1)
";
    let mut bench = with_pytest(&[("test_a.py", test)]);
    bench.edit("plugin.py", "");
    let observed = bench.observe("python -m pytest -s --basetemp=inner");
    assert_tests(&observed, &["+test_a.py::test_both"], 0);
    assert_eq!(observed.witnessed, [""; 0]);
}

fn pytest_says_where_it_hung() {
    let test = "import shop\ndef test_a(): assert False\ndef test_b(): shop.wait()\n";
    let mut bench = with_pytest(&[("test_a.py", test), ("shop.py", HANGS)]);
    bench.check = json!({"timeout": 10});
    let observed = bench.observe(PYTEST);
    assert_prints(&observed, "File \"shop.py\", line 3, in wait");
    assert_prints(&observed, "not ended: test_a.py::test_b\n");
}

fn tox_passes_the_probe_on() {
    let settings = "[testenv]\nskip_install = true\nsetenv = PYTHONPATH = src\n\
                    commands = python -m unittest -q\n";
    let bench = with_pytest(&[("tests/test_cart.py", CART), ("tox.ini", settings)]);
    assert_tests(&bench.observe("tox -e py"), &CART_TESTS, 0);
}
