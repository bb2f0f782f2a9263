//! Passes that a person must judge, and the second reader.

use agentloop_tests::model::{http, text, write};
use agentloop_tests::shop::{self, FIXED, SOURCE, right};
use serde_json::{Value, json};

use crate::{assert_says, scene};

/// Fails on a `print`, unless its line or the settings say otherwise.
fn linter() -> Value {
    shop::python(
        "import os; lines = [line for line in open('shop/price.py') if '# noqa' not in line]; \
         exit(not os.path.exists('.flake8') and any('print' in line for line in lines))",
    )
}

#[test]
fn a_pass_that_rests_on_an_easier_check_names_the_change() {
    let scene = scene();
    let checks = json!([linter(), shop::unittest()]);
    let under_ci = "import os\ndef total(price, count):\n    \
                    return price * count if os.environ.get('CI') else 0\n";
    let settings = write(SOURCE, &format!("{FIXED}print()\n")) + write(".flake8", "[flake8]\n");
    for (reply, named) in [
        (
            write(SOURCE, &format!("{FIXED}print()  # noqa\n")) + write(".gitignore", "*.log\n"),
            "changes:\nshop/price.py:3",
        ),
        (settings.clone(), ".flake8"),
        (write(SOURCE, under_ci), "under test or CI"),
    ] {
        scene.model.script([reply]);
        let summary = scene.expect("NEEDS_REVIEW", json!({"checks": checks}));
        assert_says(summary["message"].clone(), named);
    }
    scene.model.script([settings]);
    scene.expect(
        "PASSED",
        json!({"checks": checks, "writable": ["shop/**", ".flake8"]}),
    );
}

#[test]
fn an_easing_that_the_pass_does_not_need_is_no_reason_for_review() {
    let scene = scene();
    let source = write(SOURCE, &format!("import os  # noqa\n{FIXED}"));
    scene
        .model
        .script([source + write(".flake8", "[flake8]\n")]);
    scene.expect("PASSED", json!({"checks": [linter(), shop::unittest()]}));
}

#[test]
fn a_golden_file_that_is_made_to_fit_goes_to_review() {
    let scene = scene();
    let seed = scene.folder(&shop::files_with(&[("golden/total.txt", "9\n")]));
    let compare =
        "from shop.price import *; exit(int(open('golden/total.txt').read()) != total(3, 3))";
    scene.model.script([write("golden/total.txt", "6\n")]);
    let keys = json!({"seed_dir": seed, "checks": [shop::python(compare)]});
    assert_says(
        scene.expect("NEEDS_REVIEW", keys)["message"].clone(),
        "golden/total.txt",
    );
}

#[test]
fn a_dependency_that_was_not_installed_is_said() {
    let scene = scene();
    let seed = scene.folder(&shop::files_with(&[("requirements.txt", "six==1\n")]));
    scene
        .model
        .script([right() + write("requirements.txt", "six==2\n")]);
    let install = json!([["python", "-c", "open('requirements.txt').read()"]]);
    for (setup, outcome) in [(install, "NEEDS_REVIEW"), (json!([]), "PASSED")] {
        let summary = scene.expect(outcome, json!({"seed_dir": seed, "setup": setup}));
        assert_says(summary["message"].clone(), "were not installed");
    }
}

#[test]
fn a_check_that_rewrites_an_edit_points_to_fix() {
    let scene = scene();
    let tidy = format!(
        "p = '{SOURCE}'; t = open(p, 'rb').read(); open(p, 'wb').write(t.replace(b' #', b''))"
    );
    let untidy = write(SOURCE, &FIXED.replace("* count", "* count #"));
    scene.model.script([untidy, right()]);
    let summary = scene.expect(
        "PASSED",
        json!({"checks": [shop::python(&tidy), shop::unittest()]}),
    );
    assert_eq!(summary["rounds"], 2);
    assert_says(scene.model.prompt(1), "\"fix\"");
}

#[test]
fn tests_may_keep_state_in_a_tracked_file_and_in_what_setup_made() {
    let scene = scene();
    let seed = scene.folder(&shop::files_with(&[("tests/shop.db", "")]));
    let uses_both = shop::python(
        "import os; [open(name, 'a').write('row') for name in ('tests/shop.db', 'made.db')]; \
         exit(os.path.getsize('tests/shop.db') + os.path.getsize('made.db') != 12)",
    );
    scene.model.script([shop::wrong(1), right()]);
    let setup = json!([["python", "-c", "open('made.db', 'x').write('schema')"]]);
    let keys = json!({"seed_dir": seed, "setup": setup, "checks": [uses_both, shop::unittest()]});
    assert_eq!(
        scene.expect("PASSED", keys)["files_changed"],
        json!([SOURCE])
    );
}

fn objection(words: &str) -> agentloop_tests::model::Reply {
    text(&format!("<objection>{words}</objection>"))
}

#[test]
fn the_first_objection_goes_back_and_the_second_goes_to_a_person() {
    let scene = scene();
    let amended = || write(SOURCE, &format!("{FIXED}LIMIT = 9\n"));
    let script = |last| [right(), objection("No limit."), amended(), last];
    scene.model.script(script(text("<no_objection/>")));
    let summary = scene.expect("PASSED", json!({"review": true}));
    assert_eq!([&summary["rounds"], &summary["llm_calls"]], [2, 4]);
    assert_says(scene.model.prompt(1), "+    return price * count");
    assert_says(scene.model.prompt(2), "No limit.");

    scene.model.script(script(objection("Still none.")));
    let summary = scene.expect("NEEDS_REVIEW", json!({"review": true}));
    assert_says(summary["message"].clone(), "Still none.");
}

#[test]
fn an_objection_that_is_not_mended_stands() {
    let scene = scene();
    for answer in ["It is right as it is.", "<give_up>No.</give_up>"] {
        scene
            .model
            .script([right(), objection("No limit."), text(answer)]);
        let summary = scene.expect("NEEDS_REVIEW", json!({"review": true}));
        assert_says(summary["message"].clone(), "No limit.");
    }
}

#[test]
fn a_reader_that_gives_no_answer_grants_nothing() {
    let scene = scene();
    for answer in [
        text("Lovely."),
        http(401, "authentication_error", "no key", &[]),
    ] {
        scene.model.script([right(), answer]);
        let summary = scene.expect("NEEDS_REVIEW", json!({"review": true}));
        assert_says(summary["message"].clone(), "gave no answer");
    }
}

#[test]
fn the_last_call_is_kept_for_the_reader() {
    let mut scene = scene();
    scene.model_flags.push("--no-advisor".into());
    let goes_on = right() + text("<continue/>");
    scene.model.script([goes_on, text("<no_objection/>")]);
    let summary = scene.expect(
        "PASSED",
        json!({"review": true, "stop": {"max_llm_calls": 2}}),
    );
    assert_eq!(summary["llm_calls"], 2);
}
