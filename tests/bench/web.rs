//! The web page's times, in a root with many jobs and for a change of many files.

use agentloop_tests::model::{calls, text};
use agentloop_tests::shop::{self, finish, fix, put, right, wrong};
use agentloop_tests::{Browser, Scene, scaled};
use serde_json::{Value, json};

use crate::measure::{median_ms, scene};

const GOAL: &str = "คิดยอดรวมให้ถูกต้อง และเพิ่มส่วนลดสำหรับสมาชิก. Totals are rounded to the satang.";

/// Copies the root's jobs with their inputs and questions, until it has `argv[1]` of them.
const MULTIPLY: &str = r#"
import sqlite3, sys
db = sqlite3.connect("root/state/agentloop.db")
for table, key in [("jobs", "seq"), ("inputs", "job"), ("questions", "job")]:
    names = [row[1] for row in db.execute(f"PRAGMA table_info({table})")]
    changed = {key: f"{key} + step", "id": "'copy-' || (seq + step)", "lease_token": "NULL"}
    db.execute(f"""
        WITH RECURSIVE steps (step) AS (SELECT ?1 UNION SELECT step + ?1 FROM steps WHERE step + ?1 < ?2)
        INSERT INTO {table} ({", ".join(names)})
        SELECT {", ".join(changed.get(name, name) for name in names)} FROM steps, {table}
    """, (int(sys.argv[2]), int(sys.argv[1])))
db.commit()
"#;

pub fn all() -> Value {
    json!({"many_jobs_ms": many_jobs(), "many_files_ms": many_files()})
}

fn time_each(scene: &Scene, paths: &[(&str, String)]) -> Value {
    let service = scene.start(&["coordinator", "--root", "root"]);
    service.wait_until_it_says("serving");
    let browser = Browser::sign_in(scene);
    let mut times = json!({});
    for (name, path) in paths {
        times[name] = median_ms(11, || browser.page(path)).into();
    }
    times
}

/// Nobody has looked at any of them, which is the worst case for the first page.
fn many_jobs() -> Value {
    let scene = scene();
    let ask = text("<ask sensitive=\"true\">How much?</ask>");
    let code = include_str!("service.rs");
    let large = calls([fix(), put("service.rs", code), finish()]);
    scene
        .model
        .script([large, wrong(1), ask, text("Ten."), right()]);
    let seed = scene.folder(&shop::FILES);
    let mut keys = json!({"goal": GOAL, "seed_dir": seed, "stop": {"max_rounds": 1}});
    let job = scene.submit(keys.clone());
    scene.submit(keys.clone());
    keys["stop"] = json!({});
    for _ in 0..8 {
        scene.submit(keys.clone());
    }
    scene.drain(&[]);
    let count = scaled(100_000, 1_000_000).to_string();
    Scene::output(scene.python().args(["-c", MULTIPLY, &count, "10"])).exits(0);
    // So that the service does not write a result file for each copy while it is timed.
    let prune = "import sqlite3; db = sqlite3.connect('root/state/agentloop.db'); \
                 db.execute(\"UPDATE jobs SET cleared = 'pruned' WHERE seq > 10\"); db.commit()";
    Scene::output(scene.python().args(["-c", prune])).exits(0);
    time_each(
        &scene,
        &[
            ("first page", String::new()),
            ("all jobs", "jobs".into()),
            ("questions", "jobs?show=questions".into()),
            ("search, many found", "jobs?search=ส่วนลด".into()),
            ("search, none found", "jobs?search=ภาษี".into()),
            ("new goal", "new".into()),
            ("job", format!("job/{job}")),
        ],
    )
}

fn many_files() -> Value {
    let scene = scene();
    let count = scaled(5000, 50_000);
    let repo = scene.repo(&shop::FILES);
    let old = "def rate(level):\n    return OLD[level]\n\n\n".repeat(10);
    for number in 0..count {
        scene.write(
            &format!("{repo}/rates/{}/{number}.py", number / 100),
            format!("# {number}\n{old}"),
        );
    }
    scene.commit(&repo);
    let rename = "import glob\nfor name in glob.glob('rates/*/*.py'):\n    \
                  code = open(name).read()\n    open(name, 'w').write(code.replace('OLD', 'NEW'))";
    let fix = json!([{"argv": ["python", "-c", rename]}]);
    let job = scene.submit(json!({"repo": {"path": repo, "fix": fix}}));
    scene.drain(&[]);
    let changed = scene.reaches(&job, "done")["files_changed"].clone();
    assert_eq!(changed.as_array().unwrap().len(), count + 1);
    time_each(
        &scene,
        &[
            ("first page", String::new()),
            ("job", format!("job/{job}")),
            ("further files", format!("job/{job}/files?file=4000")),
            ("patch", format!("job/{job}/patch")),
        ],
    )
}
