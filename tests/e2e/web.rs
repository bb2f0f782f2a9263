//! The web page.

use agentloop_tests::{Running, Scene, request, until};

use crate::queue::quick;
use crate::{assert_says, scene};

fn serve(scene: &Scene, flags: &[&str]) -> (Running, String) {
    let service = scene.serve(flags);
    until("the service", || {
        service.stderr().contains("serving").then_some(())
    });
    (service, scene.ctl(&["open", "--print"]).exits(0))
}

#[test]
fn only_a_signed_in_browser_on_our_own_page_can_look_or_act() {
    let scene = scene();
    let job = scene.submit(quick());
    scene
        .ctl(&["open", "--print"])
        .fails_saying(1, "running service");
    let (_service, link) = serve(&scene, &["--daily-cap", "0"]);
    let (site, signed_in) = (
        link.split("/login").next().unwrap(),
        request("GET", &link, &[]),
    );
    let (cookie, page) = (
        signed_in.header("set-cookie").split(';').next().unwrap(),
        format!("{site}{}", signed_in.header("location")),
    );
    assert_eq!(
        [&link, &page, site, &format!("{site}/metrics")].map(|url| request("GET", url, &[]).status),
        [401; 4]
    );
    assert_eq!(
        request("GET", &format!("{site}/other/"), &[("cookie", cookie)]).status,
        401
    );
    assert_says(request("GET", &page, &[("cookie", cookie)]).body, &job);
    let cancel = |from: (&str, &str)| {
        request(
            "POST",
            &format!("{page}job/{job}/cancel"),
            &[
                ("cookie", cookie),
                from,
                ("content-type", "application/x-www-form-urlencoded"),
            ],
        )
        .status
    };
    assert_eq!(
        [
            ("origin", "http://127.0.0.1:1"),
            ("sec-fetch-site", "same-site"),
            ("accept", "*/*")
        ]
        .map(cancel),
        [403; 3]
    );
    let bearer = format!("Bearer {}", scene.read("root/state/operator.token").trim());
    assert_says(
        request(
            "GET",
            &format!("{site}/metrics"),
            &[("authorization", &bearer)],
        )
        .body,
        "agentloop_jobs{status=\"queued\"} 1\n",
    );
    assert_eq!(
        [cancel(("origin", site)), cancel(("origin", site))],
        [303, 409]
    );
    assert_eq!(scene.show(&job)["status"], "cancelled");
}

/// With `SCREENSHOTS=DIR`, it also saves a picture of each view there.
#[cfg(unix)]
#[test]
#[ignore = "needs Chromium and Playwright"]
fn a_person_watches_a_job_answers_its_question_and_reads_the_diff() {
    use agentloop_tests::model::{Gate, text, write};
    use agentloop_tests::shop::{right, wrong};
    use serde_json::json;

    let (scene, gate) = (crate::providers::with_anthropic(), Gate::default());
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
    scene.submit(json!({"id": "rounding", "goal": "Round totals to the nearest satang.", "stop": {"max_rounds": 1}}));
    scene.submit(json!({"id": "export", "goal": "Export last month's orders as CSV."}));
    scene.submit(json!({"id": "gold", "goal": "คิดยอดรวมให้ถูกต้อง และเพิ่มส่วนลดสำหรับสมาชิก gold"}));
    scene.submit(
        json!({"id": "installer", "goal": "Sign the installer.", "requires": {"os": "windows"}}),
    );
    let (_service, link) = serve(&scene, &["--daily-cost-cap", "5"]);
    gate.wait_until_reached();
    let mut node = scene.tool("node");
    node.arg(crate::in_project("tests/e2e/browser.cjs"))
        .args([&link, &done])
        .envs(std::env::vars().filter(|(name, _)| name == "NODE_PATH" || name == "SCREENSHOTS"));
    let mut browser = scene.spawn(node.env("CHROMIUM", which::which("chromium").unwrap()));
    until("the answer", || {
        (browser.stderr().contains("answered") || browser.child.try_wait().unwrap().is_some())
            .then_some(())
    });
    gate.open();
    browser.finish().exits(0);
    assert_says(scene.model.prompt(6), "ลด 15%");
}
