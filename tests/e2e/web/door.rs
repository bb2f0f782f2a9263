//! Who gets in, and for how long.

use agentloop_tests::{Browser, request};

use super::open;
use crate::queue::quick;
use crate::{assert_says, scene};

#[test]
fn only_a_signed_in_browser_on_our_own_page_can_look_or_act() {
    let scene = scene();
    let job = scene.submit(quick());
    scene
        .ctl(&["open", "--print"])
        .fails_saying(1, "running service");
    let (_service, browser) = open(&scene, &["--daily-cap", "0"]);
    let Browser {
        site, front_page, ..
    } = &browser;
    let metrics = format!("{site}/metrics");
    let patch = format!("{front_page}job/{job}/patch");
    for url in [&browser.link, front_page, site, &metrics, &patch] {
        assert_eq!(request("GET", url, &[]).status, 401, "{url}");
    }
    let cookie = ("cookie", browser.cookie.as_str());
    for path in ["0123456789abcdef0123/".into(), format!("job/{job}")] {
        let refused = request("GET", &format!("{site}/{path}"), &[cookie]);
        assert_eq!(refused.status, 401);
        assert!(!refused.body.contains("total must"));
    }
    assert_says(browser.page(""), &job);

    let sign_out_with = |header: &str, value: &str| {
        let form = ("content-type", "application/x-www-form-urlencoded");
        let url = format!("{front_page}sign-out");
        request("POST", &url, &[cookie, form, (header, value)]).status
    };
    assert_eq!(sign_out_with("origin", "http://127.0.0.1:1"), 403);
    assert_eq!(sign_out_with("sec-fetch-site", "same-site"), 403);
    assert_eq!(sign_out_with("accept", "*/*"), 403);

    let bearer = format!("Bearer {}", scene.read("root/state/operator.token").trim());
    let figures = request("GET", &metrics, &[("authorization", &bearer)]);
    assert_says(figures.body, "agentloop_jobs{status=\"queued\"} 1\n");
}

#[test]
fn a_sign_in_outlives_a_restart_and_ends_with_a_sign_out_or_a_new_token() {
    let scene = scene();
    let (mut service, desk) = open(&scene, &[]);
    let link = scene.ctl(&["open", "--print"]).exits(0);
    assert_eq!(request("HEAD", &link, &[]).status, 200);
    assert_eq!(request("GET", &link, &[]).status, 303);
    let [phone, tablet] = [(); 2].map(|()| Browser::sign_in(&scene));

    // The port is not relied on here, since another test's process may take it meanwhile.
    service.kill();
    let (mut service, laptop) = open(&scene, &[]);
    let status = |browser: &Browser, site: &str| {
        let url = browser.front_page.replace(&browser.site, site);
        request("GET", &url, &[("cookie", &browser.cookie)]).status
    };
    assert_eq!(status(&desk, &laptop.site), 200);
    assert_eq!(laptop.post("sign-out", &[]).status, 303);
    assert_eq!(status(&laptop, &laptop.site), 401);
    assert_eq!(status(&phone, &laptop.site), 200);
    Browser::sign_in(&scene).post("sign-out", &[("everywhere", "true")]);
    assert_eq!(status(&tablet, &laptop.site), 401);

    let last = Browser::sign_in(&scene);
    service.kill();
    std::fs::remove_file(scene.path("root/state/operator.token")).unwrap();
    let (_service, newcomer) = open(&scene, &[]);
    assert_eq!(status(&last, &newcomer.site), 401);
}

#[test]
fn plain_http_from_other_machines_needs_the_owners_word() {
    let scene = scene();
    for flags in [["--web", "0.0.0.0:0"], ["--web-url", "http://loop.example"]] {
        let refused = scene.serve(&flags).finish();
        refused.fails_saying(2, "--web-protected");
    }
    let through_proxy = |browser: &Browser, scheme: &str| {
        let headers = [("cookie", &*browser.cookie), ("x-forwarded-proto", scheme)];
        request("GET", &browser.front_page, &headers).status
    };
    let (mut service, browser) = open(&scene, &[]);
    assert_eq!(through_proxy(&browser, "http"), 403);
    assert_eq!(through_proxy(&browser, "https"), 200);
    service.kill();
    let (_service, browser) = open(&scene, &["--web-protected"]);
    assert_eq!(through_proxy(&browser, "http"), 200);
}
