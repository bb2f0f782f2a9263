//! Secrets stay from the model, the log and the records, and stay in the files. Those here are
//! made up, and written in parts so that no scanner takes them for real.

use agentloop_tests::Scene;
use agentloop_tests::model::{Reply, calls, computed};
use agentloop_tests::shop::{self, SOURCE, finish, fix, put};
use serde_json::{Value, json};

use crate::{assert_says, scene};

const TOKEN: &str = concat!("sk_", "live_", "7bN5kR8wZ3cJ", "6pL4hT9mQ2xV");
const PASSWORD: &str = concat!("Winter", "2031x");
const SETTINGS: &str = "settings.ini";

fn settings() -> String {
    format!("payments = {TOKEN}\ndb = postgres://shop:{PASSWORD}@db/shop\nretries = 1\n")
}

/// The settings with the masks that a prompt shows.
fn settings_in(prompt: &str) -> String {
    let mask_after = |lead: &str| {
        let start = prompt.find(&format!("{lead}HIDDEN_SECRET_")).unwrap() + lead.len();
        &prompt[start..start + "HIDDEN_SECRET_".len() + 6]
    };
    let with_one_mask = settings().replace(TOKEN, mask_after("payments = "));
    with_one_mask.replace(PASSWORD, mask_after("shop:"))
}

fn repo(scene: &Scene) -> String {
    scene.repo(&shop::files_with(&[(SETTINGS, &settings())]))
}

fn read(path: &str) -> (&'static str, Value) {
    ("read", json!({"path": path}))
}

fn delivered(scene: &Scene, repo: &str, summary: &Value, path: &str) -> String {
    let branch = summary["branch"].as_str().unwrap();
    let text = scene.git(repo, &format!("show {branch}:{path}"));
    format!("{}\n", text.trim_end())
}

#[track_caller]
fn assert_unseen(scene: &Scene, secrets: &[&str]) {
    let mut written = String::new();
    for record in scene.path("box/runs").read_dir().unwrap() {
        written += &std::fs::read_to_string(record.unwrap().path()).unwrap();
    }
    for secret in secrets {
        assert!(!scene.model.saw(secret), "the model saw {secret}");
        assert!(!written.contains(secret), "a record has {secret}");
    }
}

#[test]
fn no_tool_or_check_shows_a_secret_and_an_edit_beside_it_keeps_it() {
    let scene = scene();
    let repo = repo(&scene);
    let edit = |old: &str| {
        let new = "retries = 2";
        ("edit", json!({"path": SETTINGS, "old": old, "new": new}))
    };
    let check = shop::python(
        "text = open('settings.ini').read()
print(text, text.split(':')[2].split('@')[0])
assert 'HIDDEN' not in text and 'retries = 2' in text",
    );
    scene.model.script([
        calls([
            read(SETTINGS),
            ("search", json!({"pattern": "shop:W"})),
            edit("db = postgres://shop:Winter"),
        ]),
        calls([fix(), edit("retries = 1"), finish()]),
    ]);
    let keys = json!({"repo": {"path": repo}, "checks": [check, shop::unittest()]});
    let summary = scene.expect("PASSED", keys);
    assert_unseen(&scene, &[TOKEN, PASSWORD]);
    assert_says(scene.model.prompt(1), "No match");
    assert_eq!(
        delivered(&scene, &repo, &summary, SETTINGS),
        settings().replace("retries = 1", "retries = 2")
    );
}

#[test]
fn a_file_keeps_its_secrets_when_rewritten_and_moved_and_cannot_be_copied() {
    let scene = scene();
    let repo = repo(&scene);
    let rewrite = |prompt: &str| -> Reply {
        let shown = settings_in(prompt);
        calls([
            put("copy.txt", &shown),
            put(SETTINGS, &format!("# Settings\n{shown}")),
            ("move", json!({"from": SETTINGS, "to": "conf/shop.ini"})),
        ])
    };
    scene
        .model
        .script([computed(rewrite), calls([fix(), finish()])]);
    let summary = scene.expect("PASSED", json!({"repo": {"path": repo}}));
    assert_says(scene.model.prompt(1), "cannot be altered or copied");
    assert_eq!(
        summary["files_changed"],
        json!(["conf/shop.ini", SETTINGS, SOURCE])
    );
    assert_eq!(
        delivered(&scene, &repo, &summary, "conf/shop.ini"),
        format!("# Settings\n{}", settings())
    );
}

#[cfg(unix)]
#[test]
fn a_command_works_on_masks_and_fix_on_the_real_file() {
    let scene = scene();
    let repo = repo(&scene);
    let run = |command: &str| ("run", json!({"command": command}));
    scene.model.script([
        calls([
            run("(cat settings.ini; git show HEAD:settings.ini) | tr a-z A-Z"),
            run("echo changes: $(git status --porcelain | wc -l)"),
            run("cp settings.ini copy.ini"),
            run("sed s/'retries = 1'/'retries = 2'/ settings.ini > new.ini; rm settings.ini"),
        ]),
        calls([fix(), finish()]),
    ]);
    let step = ["sh", "-c", "grep -c Winter new.ini > count.txt"];
    let keys = json!({"repo": {"path": repo, "shell": true, "fix": [step]}});
    let summary = scene.expect("PASSED", keys);
    assert_unseen(&scene, &[&TOKEN.to_uppercase(), &PASSWORD.to_uppercase()]);
    assert_says(scene.model.prompt(1), "changes: 0");
    assert_says(scene.model.prompt(1), "[undone: in copy.ini, HIDDEN_SECRET");
    assert_eq!(delivered(&scene, &repo, &summary, "count.txt"), "1\n");
    assert_eq!(
        delivered(&scene, &repo, &summary, "new.ini"),
        settings().replace("retries = 1", "retries = 2")
    );
}

#[test]
fn an_exposed_file_may_have_any_name_and_be_ignored() {
    let scene = scene();
    let files = [(".gitignore", ".env\n"), ("shop.cfg", "pin = hush-one\n")];
    let repo = scene.repo(&shop::files_with(&files));
    scene.write(&format!("{repo}/.env"), "PIN=hush-two\n");
    let check = shop::python(
        "print(open('shop.cfg').read(), open('.env').read())
import shop.price
assert shop.price.total(2, 3) == 6",
    );
    scene.model.script([
        calls([read("shop.cfg"), read(".env"), put("shop.cfg", "")]),
        calls([fix(), finish()]),
    ]);
    let exposed = ["shop.cfg", ".env", "typo.cfg"];
    let keys = json!({"repo": {"path": repo, "expose_to_checks": exposed}, "checks": [check]});
    let summary = scene.expect("PASSED", keys.clone());
    assert_eq!(summary["files_changed"], json!([SOURCE]));
    assert_unseen(&scene, &["hush-"]);

    let said = scene.ctl(&["submit", &scene.spec(keys)]).stderr;
    assert_says(said.as_str(), "\"typo.cfg\" in expose_to_checks matches no");
    assert_eq!(said.matches("matches no").count(), 1);
}

#[test]
fn a_seeds_ignored_file_and_a_checks_token_are_for_the_checks_alone() {
    let scene = scene();
    let seed = scene.folder(&shop::files_with(&[
        (".gitignore", "secrets.json\n"),
        ("secrets.json", "{\"pin\": \"hush-4471\"}"),
    ]));
    let mut check = shop::python(
        "import os, shop.price
print(open('secrets.json').read(), os.environ['SHOP_TOKEN'])
assert shop.price.total(2, 3) == 6",
    );
    check["env"] = json!({"SHOP_TOKEN": "hush-in-env"});
    scene.model.script([
        calls([read("secrets.json"), put("secrets.json", "{}")]),
        calls([fix(), finish()]),
    ]);
    let summary = scene.expect("PASSED", json!({"seed_dir": seed, "checks": [check]}));
    assert_eq!(summary["files_changed"], json!([SOURCE]));
    assert_unseen(&scene, &["hush-"]);
}

#[test]
fn the_log_and_the_summary_have_no_secret_but_the_goal_is_sent_as_written() {
    let scene = scene();
    let goal = format!("Charge with {TOKEN}.");
    let edit = json!({"path": SETTINGS, "old": "retries = 1", "new": "retries = 2"});
    scene.model.script([calls([("edit", edit), finish()])]);
    let job = scene.submit(json!({
        "goal": goal,
        "repo": {"path": repo(&scene)},
        "checks": [shop::python(&format!("raise SystemExit('refused: {PASSWORD}')"))],
        "stop": {"max_rounds": 1},
    }));
    scene.drain(&[]);
    assert!(scene.model.saw(&goal) && !scene.model.saw(PASSWORD));
    let log = scene.ctl(&["logs", &job]).exits(0);
    assert_says(log.as_str(), "HIDDEN_SECRET_");
    assert!(!log.contains(PASSWORD), "{log}");
    let message = scene.show(&job)["message"].to_string();
    assert!(message.contains("refused: HIDDEN_SECRET_"), "{message}");
}
