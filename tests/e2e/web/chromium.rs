//! The page in a real browser. The scripts beside this file drive it.
//!
//! With `SCREENSHOTS=DIR`, they also save a picture of each screen there.

use std::net::{TcpListener, TcpStream};

use agentloop_tests::model::{Gate, calls, text};
use agentloop_tests::shop::{self, SOURCE, fix, put, right, wrong};
use agentloop_tests::{Running, Scene, until_true};
use serde_json::{Value, json};

use crate::providers::with_anthropic;
use crate::{assert_says, in_project};

const MARKUP: &str = "<img src=x onerror=\"document.title='hacked'\">";
const MEMBERS: &str = r#""""Discounts for members."""

RATES = {"gold": 10, "silver": 5}


def discounted(total: float, level: str) -> float:
    # ปัดเป็นสตางค์
    return round(total * (100 - RATES.get(level, 0)) / 100, 2)
"#;
const MEMBERS_TEST: &str = "import unittest
from shop.members import discounted


class Members(unittest.TestCase):
    def test_gold(self):
        self.assertEqual(discounted(200, 'gold'), 180)
";

/// What people and the model say, in one language.
struct Words {
    goal: &'static str,
    question: &'static str,
    assumption: &'static str,
    summary: &'static str,
    answer: &'static str,
    comment: &'static str,
    search: &'static str,
}

const ENGLISH: Words = Words {
    goal: "Totals multiply price by count, and gold members get their discount",
    question: "How much do gold members get off?",
    assumption: "Ten percent, as on the price list.",
    summary: "The total is now a product. Members' rates are in one table, with a test for gold.",
    answer: "Fifteen percent.",
    comment: "Refuse a negative count.",
    search: "GOLD mem",
};
const THAI: Words = Words {
    goal: "คิดยอดรวมให้ถูกต้อง และเพิ่มส่วนลดสำหรับสมาชิกระดับทอง",
    question: "สมาชิกระดับทองได้ส่วนลดกี่เปอร์เซ็นต์",
    assumption: "ร้อยละสิบ ตามที่ระบุในป้ายราคา",
    summary: "ยอดรวมเป็นราคาคูณจำนวนแล้ว และเพิ่มตารางส่วนลดพร้อมเทสต์",
    answer: "ลดให้ร้อยละสิบห้า ทั้งที่ร้านและที่สั่งผ่านเว็บ",
    comment: "ห้ามรับจำนวนที่ติดลบ",
    search: "ลด",
};

/// Runs a night's jobs, and returns what the scripts need to know of them.
fn spend_a_night(scene: &Scene, words: &Words) -> Value {
    let repo = "shop".to_owned();
    let own_spec = json!({"repo": {"path": "."}, "checks": [shop::unittest()]}).to_string();
    let made = scene.repo(&shop::files_with(&[("agentloop.json", &own_spec)]));
    std::fs::rename(scene.path(&made), scene.path(&repo)).unwrap();
    let submit = |id: &str, goal: &str, mut keys: Value| {
        keys["id"] = id.into();
        keys["goal"] = goal.into();
        keys["repo"] = json!({"path": repo, "shell": true});
        scene.submit(keys)
    };
    let ask = (
        "ask",
        json!({"question": words.question, "sensitive": true}),
    );
    let look = ("run", json!({"command": format!("seq 6000; cat {SOURCE}")}));
    scene.model.script([
        wrong(2),
        right(),
        text("<objection>The goal asks for a receipt, and the change prints none.</objection>"),
        calls([look, ask]).with_text("I will look at the code first."),
        text(words.assumption),
        calls([
            fix(),
            put("shop/members.py", MEMBERS),
            put("tests/test_members.py", MEMBERS_TEST),
            put("ใบเสร็จ.md", &format!("# ใบเสร็จ\n\n{MARKUP}\n")),
            ("finish", json!({"summary": words.summary})),
        ]),
    ]);
    let once = json!({"max_rounds": 1});
    let failed = submit(
        "rounding",
        "Round totals to the nearest satang",
        json!({"stop": once}),
    );
    let reviewed = json!({"review": true, "stop": once});
    let doubted = submit("receipt", "Print the total on the receipt", reviewed);
    let constraints = json!({"constraints": ["Keep the signature of total."]});
    let passed = submit("discount", words.goal, constraints);
    scene.drain(&[]);
    let on_windows = json!({"requires": {"os": "windows"}});
    let waiting = submit("installer", "Sign the installer", on_windows);
    json!({
        "jobs": {"passed": passed, "doubted": doubted, "failed": failed, "waiting": waiting},
        "goal": words.goal,
        "question": words.question,
        "assumption": words.assumption,
        "summary": words.summary,
        "answer": words.answer,
        "comment": words.comment,
        "search": words.search,
    })
}

fn start_script(scene: &Scene, name: &str, mut given: Value) -> Running {
    for link in ["link", "secondLink"] {
        given[link] = scene.ctl(&["open", "--print"]).exits(0).into();
    }
    let passed_on = ["NODE_PATH", "SCREENSHOTS"];
    let mut node = scene.tool("node");
    node.arg(in_project(&format!("tests/e2e/web/{name}.cjs")))
        .arg(given.to_string())
        .envs(std::env::vars().filter(|(name, _)| passed_on.contains(&name.as_str())))
        .env("CHROMIUM", which::which("chromium").unwrap());
    scene.spawn(&mut node)
}

/// `view` is the browser's width, language, colours and means of input.
fn review(scene: &Scene, view: Value, flags: &[&str]) {
    let words = if view["language"] == "th" {
        THAI
    } else {
        ENGLISH
    };
    let mut given = spend_a_night(scene, &words);
    given["view"] = view;
    let finish = ("finish", json!({"summary": "Done as asked."}));
    let revised = put("shop/limits.py", "LEAST_COUNT = 0\n");
    scene
        .model
        .script([calls([put(SOURCE, shop::FIXED), revised, finish])]);
    let service = scene.serve(&[flags, &["--daily-cost-cap", "5"]].concat());
    service.wait_until_it_says("serving");
    start_script(scene, "review", given.clone())
        .finish()
        .exits(0);

    let place = format!("{SOURCE}, line 2: return price * count\n{}", words.comment);
    assert_says(scene.model.prompt(0), &place);
    assert_says(scene.model.prompt(0), words.answer);
    let branch = format!("agentloop/{}", given["jobs"]["passed"].as_str().unwrap());
    assert_eq!(
        scene.git("shop", &format!("rev-list --count main..{branch}")),
        "2"
    );
    assert_eq!(scene.jobs().len(), 6);
}

#[test]
#[ignore = "needs Chromium and Playwright"]
fn a_review_at_a_desk() {
    let view = json!({"width": 1200, "language": "en", "colours": "light", "input": "mouse"});
    review(&with_anthropic(), view, &[]);
}

#[test]
#[ignore = "needs Chromium and Playwright"]
fn a_review_on_a_phone_in_thai() {
    let view = json!({"width": 360, "language": "th", "colours": "dark", "input": "touch"});
    review(&with_anthropic(), view, &[]);
}

#[test]
#[ignore = "needs Chromium and Playwright"]
fn a_review_by_keyboard_alone() {
    let view = json!({"width": 1200, "language": "th", "colours": "dark", "input": "keyboard"});
    review(&with_anthropic(), view, &[]);
}

#[test]
#[ignore = "needs Chromium, Playwright and nginx"]
fn a_review_on_a_phone_behind_a_tls_proxy() {
    let scene = with_anthropic();
    let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [outer, inner] = listeners.map(|listener| listener.local_addr().unwrap());
    let certify = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 \
                   -subj /CN=loop.test -keyout key.pem -out certificate.pem";
    Scene::output(scene.tool("openssl").args(certify.split(' '))).exits(0);
    let folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
    let folders = folders
        .map(|kind| format!("{kind}_temp_path spool;"))
        .concat();
    // With none of the headers that tell of a proxy, which is nginx's default.
    let settings = format!(
        "daemon off; master_process off; pid nginx.pid; events {{}}
         http {{ access_log off; gzip on; {folders}
             server {{
                 listen {outer} ssl http2;
                 ssl_certificate certificate.pem; ssl_certificate_key key.pem;
                 location / {{ proxy_pass http://{inner}; }}
             }}
         }}"
    );
    scene.write("nginx.conf", settings);
    let mut nginx = scene.tool("/usr/sbin/nginx");
    nginx.args(["-e", "stderr", "-c", "nginx.conf", "-p"]);
    let _proxy = scene.spawn(nginx.arg(scene.path("")));
    until_true("the proxy", || TcpStream::connect(outer).is_ok());

    let url = format!("https://loop.test:{}", outer.port());
    let view = json!({"width": 390, "language": "en", "colours": "light", "input": "touch"});
    review(
        &scene,
        view,
        &["--web", &inner.to_string(), "--web-url", &url],
    );
}

#[test]
#[ignore = "needs Chromium and Playwright"]
fn an_open_page_follows_the_queue_and_loses_nothing_to_a_refresh_or_a_restart() {
    let scene = with_anthropic();
    let mut given = spend_a_night(&scene, &ENGLISH);
    let gate = Gate::default();
    let ask = |question: &str| ("ask", json!({"question": question, "sensitive": true}));
    let mut large = vec![fix(), shop::finish()];
    for number in 0..40 {
        large.push(put(&format!("data/{number:02}.txt"), &"row\n".repeat(400)));
    }
    scene.model.script([
        calls([ask("Which currency?"), ask("Which tax?")]),
        text("Baht."),
        text("VAT."),
        gate.holding(calls(large)),
        right(),
    ]);
    given["jobs"]["running"] = scene.submit(json!({"id": "export"})).into();
    given["view"] = json!({"width": 1000, "language": "en", "colours": "light", "input": "mouse"});
    let mut service = scene.serve(&[]);
    gate.wait_until_reached();
    let mut script = start_script(&scene, "live", given);
    let mut wait_for = |word: &str| {
        until_true(word, || {
            script.stderr().contains(word) || script.child.try_wait().unwrap().is_some()
        });
    };
    wait_for("let the job end");
    gate.open();
    wait_for("stop the service");
    service.kill();
    wait_for("start the service");
    let _service = scene.serve(&[]);
    script.finish().exits(0);
    assert_eq!(scene.jobs().len(), 6);
}
