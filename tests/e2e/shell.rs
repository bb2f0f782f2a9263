//! The model's own commands, and the owner's `fix`. `"shell": true` offers them on any machine.

use agentloop_tests::model::{Reply, calls};
use agentloop_tests::shop::{self, FIXED, SOURCE, TEST_FILE, finish, fix, put};
use serde_json::{Value, json};

use crate::{assert_says, scene};

fn run(command: &str) -> (&'static str, Value) {
    ("run", json!({"command": command}))
}

fn give_up() -> Reply {
    calls([("give_up", json!({}))])
}

#[cfg(unix)]
#[test]
fn a_commands_changes_are_delivered_and_its_litter_is_not() {
    let scene = scene();
    let more = [
        (".gitignore", "*.log\n"),
        ("old.txt", "old\n"),
        ("Notes.txt", "n\n"),
    ];
    let repo = scene.repo(&shop::files_with(&more));
    let command = "sed -i.bak 's/+/*/' shop/price.py; rm shop/price.py.bak old.txt; \
                   mv Notes.txt n; mv n notes.txt; echo x > debug.log; echo : > tool; \
                   chmod +x tool; python -m compileall -q .; python -c 'print(6 * 707)'";
    scene
        .model
        .script([calls([run(command)]), calls([finish()])]);
    let summary = scene.expect("PASSED", json!({"repo": {"path": repo, "shell": true}}));
    assert_says(scene.model.prompt(1), "4242\n[exit code 0]\n[changed: ");
    assert_eq!(
        summary["files_changed"],
        json!(["Notes.txt", "notes.txt", "old.txt", SOURCE, "tool"])
    );
    let branch = summary["branch"].as_str().unwrap();
    assert_says(
        scene.git(&repo, &format!("ls-tree {branch} tool")),
        "100755",
    );
}

#[cfg(unix)]
#[test]
fn what_breaks_a_rule_is_undone_and_stops_the_finish() {
    let scene = scene();
    let command = format!("echo > {TEST_FILE}; echo > conftest.py; ln -s / link; echo > fine.txt");
    scene.model.script([
        calls([fix(), run(&command), finish()]),
        calls([run(&format!("grep -c assert {TEST_FILE}; ls")), finish()]),
    ]);
    let summary = scene.expect("PASSED", json!({"shell": true}));
    assert_eq!(summary["files_changed"], json!(["fine.txt", SOURCE]));
    for told in [
        "conftest.py cannot be changed",
        "link is not a regular file",
        "Not taken",
    ] {
        assert_says(scene.model.prompt(1), told);
    }
    assert_says(
        scene.read("box/runs/002.checks.txt"),
        "\n2\nfine.txt\nshop\ntests\n",
    );
}

#[cfg(unix)]
#[test]
fn a_command_sees_no_exposed_file_and_the_checks_still_do() {
    let scene = scene();
    let seed = scene.folder(&shop::files_with(&[(".env", "KEY=hush-hush\n")]));
    let checks = [shop::python("open('.env')"), shop::unittest()];
    scene
        .model
        .script([calls([run("tr a-z A-Z < .env")]), calls([fix(), finish()])]);
    scene.expect(
        "PASSED",
        json!({"seed_dir": seed, "shell": true, "expose_to_checks": [".env"], "checks": checks}),
    );
    assert_says(scene.model.prompt(1), "No such file");
    assert!(!scene.model.saw("HUSH"));
}

#[cfg(unix)]
#[test]
fn no_pass_rests_on_what_a_command_left_undelivered() {
    let scene = scene();
    let install = format!(
        "import os; os.mkdir('lib'); open('lib/sum.py', 'w').write({:?})",
        shop::BUGGY
    );
    for (source, command) in [
        (
            "from lib.sum import total\n",
            "sed -i.bak 's/+/*/' lib/sum.py",
        ),
        (
            "from lib.new import total\n",
            "sed 's/+/*/' lib/sum.py > lib/new.py",
        ),
    ] {
        let seed = scene.folder(&shop::files_with(&[(".gitignore", "lib/\n")]));
        let proof = run("python -m unittest discover -s tests");
        scene.model.script([
            calls([put(SOURCE, source), run(command), proof, finish()]),
            give_up(),
        ]);
        let setup = [["python", "-c", &install]];
        let summary = scene.expect(
            "GAVE_UP",
            json!({"seed_dir": seed, "shell": true, "setup": setup}),
        );
        // The finish was taken, so the tests did pass in the model's own run.
        assert_eq!(summary["rounds"], 1);
    }
}

#[cfg(unix)]
#[test]
fn a_command_ends_at_its_timeout_and_its_output_is_bounded() {
    let scene = scene();
    let flood = json!({"command": "seq 1000000; sleep 600", "timeout": 3});
    scene
        .model
        .script([calls([("run", flood)]), calls([fix(), finish()])]);
    scene.expect("PASSED", json!({"shell": true}));
    assert_says(
        scene.model.prompt(1),
        "1000000\n[ended after its timeout of 3 s]",
    );
    assert!(scene.model.prompt(1).len() < scene.model.prompt(0).len() + 11_000);
}

#[test]
fn without_a_sandbox_or_the_specs_leave_there_is_no_shell() {
    let mut scene = scene();
    for (keys, flags) in [
        (json!({"shell": false}), vec![]),
        (json!({}), vec!["--isolation", "process"]),
    ] {
        scene
            .model_flags
            .extend(flags.into_iter().map(String::from));
        scene
            .model
            .script([calls([run("echo x > ran.txt")]), calls([fix(), finish()])]);
        assert_eq!(
            scene.expect("PASSED", keys)["files_changed"],
            json!([SOURCE])
        );
        assert!(!scene.model.calls()[0].offered_tools().contains(&"run"));
        assert_says(scene.model.prompt(1), "cannot run commands");
    }
}

#[test]
fn what_fix_made_in_an_earlier_round_is_made_afresh() {
    let scene = scene();
    let tidy = format!(
        "p = '{SOURCE}'; t = open(p, 'rb').read(); open(p, 'wb').write(t.replace(b' #', b''))"
    );
    // Like a generator of migrations, it adds a file to those that it finds.
    let generate = format!(
        "import glob; count = len(glob.glob('m*.txt')); \
         name = 'm%d_%d.txt' % (count, '*' in open('{SOURCE}').read()); \
         open(name, 'w').close()"
    );
    scene.model.script([
        calls([
            put(SOURCE, "def total(price, count):\n    return 0\n"),
            finish(),
        ]),
        calls([
            put(SOURCE, &FIXED.replace("count\n", "count #\n")),
            finish(),
        ]),
    ]);
    let steps = [["python", "-c", &tidy], ["python", "-c", &generate]];
    let summary = scene.expect("PASSED", json!({"fix": steps}));
    assert_eq!(summary["files_changed"], json!(["m0_1.txt", SOURCE]));
    assert_eq!(scene.read(&format!("box/workspace/{SOURCE}")), FIXED);
}

#[test]
fn lines_that_fix_adds_to_an_edited_file_do_not_pile_up() {
    let scene = scene();
    let stamp = format!("open('{SOURCE}', 'ab').write(b'# stamped\\n')");
    let edit = |old: &str, new: &str| ("edit", json!({"path": SOURCE, "old": old, "new": new}));
    scene.model.script([
        calls([edit("price + count", "price - count"), finish()]),
        calls([put("notes.txt", "n\n"), finish()]),
        calls([edit("price - count", "price * count"), finish()]),
    ]);
    let summary = scene.expect("PASSED", json!({"fix": [["python", "-c", stamp]]}));
    assert_eq!(summary["rounds"], 3);
    let delivered = scene.read(&format!("box/workspace/{SOURCE}"));
    assert_eq!(delivered, format!("{FIXED}# stamped\n"));
}

#[test]
fn fix_is_held_to_the_path_rules_and_its_failure_is_told() {
    let scene = scene();
    let spoil = format!("open('{TEST_FILE}', 'w')");
    let steps = [
        ["python", "-c", &spoil],
        ["python", "-c", "raise SystemExit('no format' + 'ter')"],
    ];
    scene.model.script([calls([finish()]), give_up()]);
    let summary = scene.expect("GAVE_UP", json!({"fix": steps}));
    assert_eq!(summary["files_changed"], json!([]));
    for told in ["no formatter", "Undone after `fix`", "34 != 120"] {
        assert_says(scene.model.prompt(1), told);
    }
}

#[test]
fn nothing_of_a_fix_that_fails_is_delivered() {
    let scene = scene();
    let seed = scene.folder(&shop::files_with(&[("client.py", "GENERATED = 1\n")]));
    let steps = [
        ["python", "-c", "open('first.txt', 'w')"],
        [
            "python",
            "-c",
            "open('client.py', 'w'); open('half.py', 'w'); exit('no schema')",
        ],
        ["python", "-c", "open('last.txt', 'w')"],
    ];
    scene.model.script([calls([fix(), finish()])]);
    let summary = scene.expect("PASSED", json!({"seed_dir": seed, "fix": steps}));
    assert_eq!(
        summary["files_changed"],
        json!(["first.txt", "last.txt", SOURCE])
    );
    assert_says(summary["message"].clone(), "exit code 1: no schema");
}

#[test]
fn a_fix_whose_program_is_missing_is_refused_before_any_call() {
    let scene = scene();
    let spec = scene.spec(json!({"fix": [["blackk", "."]]}));
    scene.call(&["validate", &spec]).fails_saying(1, "blackk");
    assert_says(scene.run(&spec)["message"].clone(), "not on the PATH");
    assert_eq!(scene.model.call_count(), 0);
}

#[cfg(unix)]
#[test]
fn a_file_that_is_moved_to_where_nothing_is_delivered_comes_back() {
    let scene = scene();
    let seed = scene.folder(&shop::files_with(&[
        (".gitignore", "*.old\n"),
        ("cli.sh", "one\n"),
        ("data.txt", "two\n"),
        ("tool.py", "three = 3\n"),
        ("lib.py", "four = 4\n"),
        ("renamed.txt", "five\n"),
        ("unwanted.txt", "six\n"),
    ]));
    let command = format!(
        "mkdir bin; mv cli.sh bin; echo more >> bin/cli.sh; mv data.txt data.old; \
         mv tool.py conftest.py; mv lib.py {TEST_FILE}; cp renamed.txt r.bak; \
         mv renamed.txt fine.txt; rm unwanted.txt"
    );
    scene
        .model
        .script([calls([fix(), run(&command), finish()]), calls([finish()])]);
    let summary = scene.expect("PASSED", json!({"seed_dir": seed, "shell": true}));
    assert_eq!(
        summary["files_changed"],
        json!(["fine.txt", "renamed.txt", SOURCE, "unwanted.txt"])
    );
    for told in [
        "cli.sh is back, since bin/cli.sh is not delivered",
        "[new: fine.txt]\n[removed: renamed.txt, unwanted.txt]",
        "before the checks: bin/cli.sh, data.old, r.bak]",
    ] {
        assert_says(scene.model.prompt(1), told);
    }
}

#[cfg(unix)]
#[test]
fn a_command_cannot_put_a_placeholder_where_code_was() {
    let scene = scene();
    let seed = scene.folder(&shop::files_with(&[("big.py", "a = 1\nb = 2\nc = 3\n")]));
    let command = run("printf 'a = 2\\n# ... rest unchanged ...\\n' > big.py");
    scene
        .model
        .script([calls([fix(), command, finish()]), calls([finish()])]);
    let summary = scene.expect("PASSED", json!({"seed_dir": seed, "shell": true}));
    assert_eq!(summary["files_changed"], json!([SOURCE]));
    assert_says(scene.model.prompt(1), "stands in for code");
}

#[cfg(unix)]
#[test]
fn a_file_that_a_command_replaces_keeps_its_mode() {
    use std::os::unix::fs::PermissionsExt;

    let scene = scene();
    let repo = scene.folder(&shop::files_with(&[("go.sh", "echo one\n")]));
    let executable = std::fs::Permissions::from_mode(0o755);
    std::fs::set_permissions(scene.path(&format!("{repo}/go.sh")), executable).unwrap();
    scene.git(&repo, "init -q -b main");
    scene.commit(&repo);
    let command = run("sed s/one/two/ go.sh > new && mv new go.sh");
    scene.model.script([calls([fix(), command, finish()])]);
    let summary = scene.expect("PASSED", json!({"repo": {"path": repo, "shell": true}}));
    assert_eq!(summary["files_changed"], json!(["go.sh", SOURCE]));
    let branch = summary["branch"].as_str().unwrap();
    assert_says(
        scene.git(&repo, &format!("ls-tree {branch} go.sh")),
        "100755",
    );
}

#[cfg(unix)]
#[test]
fn a_command_does_not_find_the_names_of_hidden_files() {
    let scene = scene();
    let hidden = scene.folder(&[("hidden_cases.txt", "x")]);
    scene.model.script([
        calls([fix(), finish()]),
        calls([run("cat ../.scratch/hooks/probe/settings.txt")]),
        give_up(),
    ]);
    let holdout = json!({"dir": hidden, "checks": [shop::python("exit(1)")]});
    scene.expect("GAVE_UP", json!({"holdout": holdout, "shell": true}));
    assert!(scene.model.saw("python_folder"));
    assert!(!scene.model.saw("hidden_cases"));
}

#[test]
fn what_refresh_made_for_an_abandoned_try_is_not_delivered() {
    let scene = scene();
    let migrate = format!(
        "import glob; count = len(glob.glob('m*.txt')); \
         open('m%d_%d.txt' % (count, '*' in open('{SOURCE}').read()), 'w').close()"
    );
    let refresh =
        json!({"when": [SOURCE], "argv": ["python", "-c", migrate], "deliver": ["m*.txt"]});
    scene.model.script([shop::wrong(1), shop::right()]);
    let summary = scene.expect("PASSED", json!({"refresh": refresh}));
    assert_eq!(summary["files_changed"], json!(["m0_1.txt", SOURCE]));
}

#[cfg(unix)]
#[test]
fn setup_never_runs_on_the_models_edits() {
    let scene = scene();
    let ran = json!(scene.path("ran"));
    let script = format!(
        "open({ran}, 'a').write('mine ')\n__import__('os').makedirs('node_modules/a')\n\
         open('node_modules/a/index.js', 'w')\n"
    );
    let seed = scene.folder(&shop::files_with(&[("prepare.py", &script)]));
    // A change to what setup installed makes it run again.
    scene.model.script([
        calls([
            put("prepare.py", &script.replace("mine", "the model")),
            run("echo x > node_modules/a/index.js"),
        ]),
        calls([fix(), finish()]),
    ]);
    scene.run(&scene.spec(json!({
        "seed_dir": seed,
        "setup": [["python", "prepare.py"]],
        "writable": ["shop/**", "prepare.py"],
        "shell": true,
    })));
    assert_says(scene.read("ran"), "mine mine ");
    assert_eq!(scene.read("ran").replace("mine ", ""), "");
}
