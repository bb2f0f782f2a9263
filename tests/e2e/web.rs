//! The web page.

use agentloop_tests::{Browser, request};

use crate::queue::quick;
use crate::{assert_says, scene};

#[test]
fn only_a_signed_in_browser_on_our_own_page_can_look_or_act() {
    let scene = scene();
    let job = scene.submit(quick());
    scene
        .ctl(&["open", "--print"])
        .fails_saying(1, "running service");
    let service = scene.serve(&["--daily-cap", "0"]);
    service.wait_until_it_says("serving");
    let browser = Browser::sign_in(&scene);
    let Browser {
        site, front_page, ..
    } = &browser;
    let metrics = format!("{site}/metrics");
    for url in [&browser.link, front_page, site, &metrics] {
        assert_eq!(request("GET", url, &[]).status, 401, "{url}");
    }
    let cookie = ("cookie", browser.cookie.as_str());
    assert_eq!(
        request("GET", &format!("{site}/other/"), &[cookie]).status,
        401
    );
    assert_says(browser.get("").body, &job);

    let cancel_with = |header: &str, value: &str| {
        let url = format!("{front_page}job/{job}/cancel");
        let form = ("content-type", "application/x-www-form-urlencoded");
        request("POST", &url, &[cookie, form, (header, value)]).status
    };
    assert_eq!(cancel_with("origin", "http://127.0.0.1:1"), 403);
    assert_eq!(cancel_with("sec-fetch-site", "same-site"), 403);
    assert_eq!(cancel_with("accept", "*/*"), 403);

    let bearer = format!("Bearer {}", scene.read("root/state/operator.token").trim());
    let figures = request("GET", &metrics, &[("authorization", &bearer)]);
    assert_says(figures.body, "agentloop_jobs{status=\"queued\"} 1\n");
    assert_eq!(cancel_with("origin", site), 303);
    assert_eq!(cancel_with("origin", site), 409);
    assert_eq!(scene.show(&job)["status"], "cancelled");
}

/// With `SCREENSHOTS=DIR`, it also saves a picture of each view there.
#[cfg(unix)]
#[test]
#[ignore = "needs Chromium and Playwright"]
fn a_person_watches_a_job_answers_its_question_and_reads_the_diff() {
    use agentloop_tests::model::{Gate, text, write};
    use agentloop_tests::shop::{right, wrong};
    use agentloop_tests::until_true;
    use serde_json::json;

    let scene = crate::providers::with_anthropic();
    let gate = Gate::default();
    let markup = "<img src=x onerror=\"document.title='hacked'\">";
    let ask = text("<ask sensitive=\"true\">สมาชิก gold ได้ส่วนลดกี่เปอร์เซ็นต์</ask>");
    let notes = write("ใบเสร็จ.md", &format!("ยอดรวมคือราคาคูณจำนวน\n{markup}\n"));
    scene.model.script([
        right(),
        wrong(2),
        text("<give_up>The tests need a database.</give_up>"),
        ask,
        text("Assume 10 percent."),
        gate.holding(wrong(1)),
        right() + notes,
    ]);
    let done = scene.submit(
        json!({"id": "invoice-total", "goal": "The invoice total must multiply price by count."}),
    );
    scene.submit(json!({
        "id": "rounding",
        "goal": "Round totals to the nearest satang.",
        "stop": {"max_rounds": 1},
    }));
    scene.submit(json!({"id": "export", "goal": "Export last month's orders as CSV."}));
    scene.submit(json!({"id": "gold", "goal": "คิดยอดรวมให้ถูกต้อง และเพิ่มส่วนลดสำหรับสมาชิก gold"}));
    scene.submit(
        json!({"id": "installer", "goal": "Sign the installer.", "requires": {"os": "windows"}}),
    );
    let service = scene.serve(&["--daily-cost-cap", "5"]);
    service.wait_until_it_says("serving");
    let link = scene.ctl(&["open", "--print"]).exits(0);
    gate.wait_until_reached();
    let mut node = scene.tool("node");
    node.arg(crate::in_project("tests/e2e/browser.cjs"))
        .args([&link, &done])
        .envs(std::env::vars().filter(|(name, _)| name == "NODE_PATH" || name == "SCREENSHOTS"));
    let mut browser = scene.spawn(node.env("CHROMIUM", which::which("chromium").unwrap()));
    until_true("the answer", || {
        browser.stderr().contains("answered") || browser.child.try_wait().unwrap().is_some()
    });
    gate.open();
    browser.finish().exits(0);
    assert_says(scene.model.prompt(6), "ลด 15%");
}
