//! The promise of a pass, as a property: whatever the model, the installs and the checks have done,
//! a branch that passed also passes in a new clone, after setup.

use std::cell::Cell;

use agentloop_tests::model::{Reply, calls};
use agentloop_tests::shop::{finish, put};
use agentloop_tests::{Scene, scaled, seeded};
use proptest::prelude::*;
use proptest::test_runner::{Config, TestRunner};
use serde_json::{Value, json};

use crate::scene;

/// Like pip, it removes nothing. It also makes a database.
const INSTALL: &str = "import os, shutil
os.makedirs('installed', exist_ok=True)
for name in open('requirements.txt').read().split():
    shutil.copy(f'index/{name}.txt', f'installed/{name}.py')
open('state.db', 'w').write('schema')
";
const VERIFY: &str = "import app
assert app.VALUE == 42
assert 'untidy' not in open('app.py').read()
";
const BASE: [(&str, &str); 7] = [
    ("app.py", "import helper\nVALUE = 0\n"),
    ("helper.py", "VALUE = 42\n"),
    ("requirements.txt", "old\n"),
    ("index/old.txt", "VALUE = 42\n"),
    ("index/new.txt", "VALUE = 42\n"),
    ("verify.py", VERIFY),
    (".gitignore", "installed/\nout/\nstate.db\n"),
];

/// Each is right only if something else is as it needs.
const SOURCES: [&str; 9] = [
    "VALUE = 42\n",
    "VALUE = 42  # untidy\n",
    "from helper import VALUE\n",
    "from installed.old import VALUE\n",
    "from installed.new import VALUE\n",
    "from out.made import VALUE\n",
    "VALUE = 42 if 'row' in open('state.db').read() else 0\n",
    "VALUE = 42 if open('state.db').read() == 'schema' else 0\n",
    "import os\nVALUE = 42 if os.path.exists('out') else 0\nos.makedirs('out', exist_ok=True)\n",
];

/// What a check or the model's command may do on the side.
const DEEDS: [&str; 6] = [
    "import os, shutil; os.makedirs('out', exist_ok=True); \
     os.path.exists('helper.py') and shutil.copy('helper.py', 'out/made.py')",
    "open('state.db', 'a').write('row')",
    "import shutil; shutil.copy('index/new.txt', 'installed/new.py')",
    "import shutil; shutil.rmtree('installed', ignore_errors=True)",
    "t = open('app.py').read(); open('app.py', 'w').write(t.replace('  # untidy', ''))",
    "open('helper.py', 'w').write('VALUE = 42\\n')",
];

#[derive(Debug, Clone)]
enum Act {
    Require(&'static str),
    BreakHelper,
    DeleteHelper,
    Run(&'static str),
}

#[derive(Debug, Clone)]
struct Story {
    has_refresh: bool,
    /// Checks that run before the real one, and after it.
    before: Vec<&'static str>,
    after: Vec<&'static str>,
    /// For each round: the new source, and what else the model does.
    rounds: Vec<(&'static str, Vec<Act>)>,
}

fn stories() -> impl Strategy<Value = Story> {
    let deed = || prop::sample::select(&DEEDS[..]);
    let act = prop_oneof![
        3 => prop::sample::select(&["", "old\n", "new\n", "old\nnew\n"][..]).prop_map(Act::Require),
        1 => Just(Act::BreakHelper),
        1 => Just(Act::DeleteHelper),
        2 => deed().prop_map(Act::Run),
    ];
    let round = (
        prop::sample::select(&SOURCES[..]),
        prop::collection::vec(act, 0..3),
    );
    let deeds = || prop::collection::vec(deed(), 0..2);
    let parts = (
        prop::bool::weighted(0.8),
        deeds(),
        deeds(),
        prop::collection::vec(round, 1..5),
    );
    parts.prop_map(|(has_refresh, before, after, rounds)| Story {
        has_refresh,
        before,
        after,
        rounds,
    })
}

impl Story {
    fn replies(&self) -> Vec<Reply> {
        let mut replies = Vec::new();
        for (source, acts) in &self.rounds {
            let mut made = vec![put("app.py", source)];
            made.extend(acts.iter().map(|act| match act {
                Act::Require(names) => put("requirements.txt", names),
                Act::BreakHelper => put("helper.py", "VALUE = 0\n"),
                Act::DeleteHelper => ("delete", json!({"path": "helper.py"})),
                Act::Run(code) => ("run", json!({"command": format!("python -c \"{code}\"")})),
            }));
            replies.extend([calls(made), calls([finish()])]);
        }
        replies.push(calls([("give_up", json!({}))]));
        replies
    }

    /// Python's arguments for each check.
    fn checks(&self) -> Vec<Vec<&str>> {
        let aside = |code: &&'static str| vec!["-c", *code];
        let mut checks: Vec<_> = self.before.iter().map(aside).collect();
        checks.push(vec!["verify.py"]);
        checks.extend(self.after.iter().map(aside));
        checks
    }

    fn spec(&self, repo: &str) -> Value {
        let install = json!(["python", "-c", INSTALL]);
        let mut repo = json!({"path": repo, "setup": [install], "shell": true});
        if self.has_refresh {
            repo["refresh"] = json!({"when": ["requirements.txt"], "argv": install});
        }
        let as_check =
            |words| json!({"type": "command", "argv": ([vec!["python"], words].concat())});
        let checks: Vec<Value> = self.checks().into_iter().map(as_check).collect();
        json!({"repo": repo, "checks": checks, "stop": {"max_stalled_rounds": 9}})
    }
}

#[test]
fn a_branch_that_passed_passes_from_scratch() {
    let passes = Cell::new(0);
    let cases = scaled(48, 3000) as u32;
    let config = Config {
        cases,
        max_shrink_iters: 40,
        ..seeded()
    };
    let held = TestRunner::new(config).run(&stories(), |story| {
        let scene = scene();
        let repo = scene.repo(&BASE);
        scene.model.script(story.replies());
        let summary = scene.run(&scene.spec(story.spec(&repo)));
        if summary["outcome"] != "PASSED" {
            return Ok(());
        }
        passes.set(passes.get() + 1);
        let branch = summary["branch"].as_str().unwrap();
        scene.git("", &format!("clone -q -b {branch} {repo} clone"));
        for words in [vec![vec!["-c", INSTALL]], story.checks()].concat() {
            let mut python = scene.python();
            let by_hand = Scene::output(
                python
                    .arg("-B")
                    .args(words)
                    .current_dir(scene.path("clone")),
            );
            prop_assert_eq!(by_hand.code, Some(0), "{}", by_hand.stderr);
        }
        Ok(())
    });
    held.unwrap();
    // A judge that passed nothing would have the property too.
    assert!((cases / 4..cases).contains(&passes.get()), "{passes:?}");
}

/// The checks run on a copy that setup made, as after `npm run build`.
#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs a file system that notes when a file is read"]
fn a_change_that_only_setup_would_build_goes_to_review() {
    let scene = scene();
    let seed = scene.folder(&[("app.py", "VALUE = 42\n")]);
    let build = json!([[
        "python",
        "-c",
        "import shutil; shutil.copy('app.py', 'built.txt')"
    ]]);
    for (file, outcome) in [("built.txt", "NEEDS_REVIEW"), ("app.py", "PASSED")] {
        let check = agentloop_tests::shop::python(&format!("exec(open('{file}').read())"));
        scene
            .model
            .script([calls([put("app.py", "VALUE = 43\n"), finish()])]);
        scene.expect(
            outcome,
            json!({"seed_dir": seed, "setup": build, "checks": [check]}),
        );
    }
}
