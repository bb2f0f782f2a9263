//! What needs a person, and what they can do about it.

use agentloop_tests::model::{Gate, calls, text, write};
use agentloop_tests::shop::{self, FIXED, SOURCE, right, wrong};
use serde_json::json;

use super::open;
use crate::queue::quick;
use crate::{assert_says, scene};

#[test]
fn each_job_that_needs_a_person_is_listed_with_its_cause_until_they_have_dealt_with_it() {
    let scene = scene();
    let give_up = text("<give_up>No <b>database</b> here.</give_up>");
    scene.model.script([right(), wrong(1), give_up]);
    let passed = scene.submit(json!({"goal": "คิดส่วนลดให้ถูกต้อง for GOLD members"}));
    let failed = scene.submit(json!({"stop": {"max_rounds": 1}}));
    let stuck = [(); 2].map(|()| scene.submit(quick()));
    scene.drain(&[]);
    let (_service, browser) = open(&scene, &["--daily-cap", "0"]);
    assert_says(browser.section("", "review"), &passed);
    let stopped = browser.section("", "stopped");
    assert_says(&*stopped, "test_several");
    assert_says(&*stopped, "No &#60;b&#62;database");

    let found = |words: &str| browser.page(&format!("jobs?search={words}"));
    assert_says(found("ลด+gold"), &passed);
    assert!(!found("ลด+gold").contains(&failed) && !found("ลด+%25").contains(&passed));
    assert_says(found(&failed[4..]), &failed);

    let retried = browser.press("retry", &[("job", &stuck[0])]);
    assert_says(
        browser.section(&format!("job/{}", stuck[0]), "summary"),
        &retried,
    );
    assert_says(
        browser.section(&format!("job/{retried}"), "summary"),
        &stuck[0],
    );
    browser.press("discard", &[("job", &stuck[1])]);
    assert_eq!(scene.ctl(&["status"]).json()["jobs"]["needs_human"], 0);

    let all = [("job", &*passed), ("job", &retried), ("job", &failed)];
    let partly = browser.post("do/seen", &all);
    assert_eq!(partly.status, 409);
    assert_says(&*partly.body, "Done for 2 of 3 jobs");
    assert_says(partly.body, "Go back");
    assert_says(browser.page(""), "Nothing needs you.");
    browser.press("unseen", &[("job", &failed)]);
    assert_says(browser.section("", "stopped"), &failed);
}

#[test]
fn a_form_that_is_sent_again_does_nothing_more() {
    let scene = scene();
    let job = scene.submit(quick());
    let (mut service, browser) = open(&scene, &["--daily-cap", "0"]);
    let form = [("job", &*job), ("once", "a"), ("text", "Round the total.")];
    for verb in ["hold", "resume", "cancel", "retry", "revise", "goal"] {
        std::thread::scope(|threads| {
            let taps = [(); 4].map(|()| threads.spawn(|| browser.press(verb, &form)));
            let pages = taps.map(|tap| tap.join().unwrap());
            assert!(pages.iter().all(|page| *page == pages[0]), "{verb}");
        });
    }
    // That is a repeat of the first, though the job could no longer be held.
    browser.press("hold", &form);
    service.kill();
    let (_service, browser) = open(&scene, &["--daily-cap", "0"]);
    browser.press("retry", &form);
    browser.press("retry", &[("job", &*job), ("once", "another tab")]);
    browser.press("goal", &form);
    assert_eq!(scene.jobs().len(), 4);
    assert_eq!(
        scene
            .ctl(&["logs", &job])
            .exits(0)
            .matches("RESUMED")
            .count(),
        1
    );
}

#[test]
fn what_a_called_off_job_leaves_undone_comes_back_to_the_first_page() {
    let scene = scene();
    scene.model.script([right(), calls([shop::finish()])]);
    let seed = scene.folder(&shop::FILES);
    let passed = scene.submit(json!({"seed_dir": seed}));
    scene.drain(&[]);
    let idle = scene.ctl(&["revise", &passed, "Multiply."]).exits(0);
    scene.drain(&[]);
    let (before, after) = (scene.show(&passed), scene.show(&idle));
    assert_eq!(after["outcome"], "NO_CHANGES");
    assert_eq!(after["checks"], before["checks"]);

    let (_service, browser) = open(&scene, &["--daily-cap", "0"]);
    let is_listed =
        |list: &str, job: &str| browser.section("", list).contains(&format!("row-{job}"));
    assert!(!is_listed("review", &passed));
    let second = browser.press("revise", &[("job", &passed), ("text", "Round.")]);
    browser.press("discard", &[("job", &idle)]);
    assert!(!is_listed("review", &passed));
    assert_says(browser.page(&format!("job/{passed}")), ">discarded<");

    let spec = scene.spec(json!({"seed_dir": seed}));
    let next = scene.ctl(&["submit", &spec, "--after", &second]).exits(0);
    assert!(!is_listed("stopped", &next));
    browser.press("cancel", &[("job", &second)]);
    assert!(is_listed("review", &passed) && is_listed("stopped", &next));
}

#[test]
fn an_answer_that_comes_late_is_shown_as_such_until_a_revision_has_followed_it() {
    let scene = scene();
    let ask = text("<ask sensitive=\"true\">How much off?</ask>");
    scene.model.script([ask, text("Ten percent."), right()]);
    let job = scene.submit(quick());
    scene.drain(&[]);
    for _ in 0..12 {
        scene.submit(quick());
    }
    scene.drain(&[]);
    let (_service, browser) = open(&scene, &[]);
    assert!(!browser.section("", "review").contains(&job));
    assert_says(browser.section("", "questions"), "How much off?");

    let answer = |text| {
        browser.press(
            "answer",
            &[("job", &job), ("question", "1"), ("text", text)],
        )
    };
    let summary = |job: &str| browser.section(&format!("job/{job}"), "summary");
    answer("Ten percent.");
    assert_eq!(browser.section("", "questions"), "");
    assert!(!summary(&job).contains("Made before"));
    assert_eq!(answer("Fifteen."), job);
    for part in ["Made before your answer", "Ten percent.", "Fifteen."] {
        assert_says(summary(&job), part);
    }
    assert_says(
        scene.ctl(&["show", &job]).exits(0),
        "made before your answer",
    );

    scene.model.script([write("discount.txt", "15\n")]);
    let revision = browser.press("revise", &[("job", &job), ("text", "Follow it.")]);
    scene.reaches(&revision, "done");
    assert!(scene.model.saw("Fifteen.") && !summary(&revision).contains("Made before"));
}

#[test]
fn an_answer_during_the_last_call_is_late_and_today_has_the_figure_of_usage() {
    let scene = crate::providers::with_anthropic();
    let gate = Gate::default();
    let ask = text("<ask>How much off?</ask>");
    scene
        .model
        .script([ask, text("Ten."), gate.holding(right())]);
    let job = scene.submit(quick());
    let (_service, browser) = open(&scene, &[]);
    gate.wait_until_reached();
    let usage = scene.ctl(&["usage"]).exits(0);
    let total = usage.split_whitespace().last().unwrap();
    assert!(total.starts_with("~$"), "{usage}");
    assert_says(browser.section("", "today"), &format!("<b>{total}</b>"));

    let page = format!("job/{job}");
    browser.press("hold", &[("job", &job)]);
    assert_says(browser.page(&page), "do/resume");
    browser.press("resume", &[("job", &job)]);
    browser.press(
        "answer",
        &[("job", &job), ("question", "1"), ("text", "Five.")],
    );
    gate.open();
    scene.reaches(&job, "done");
    assert_says(browser.page(&page), "Made before your answer");
}

#[test]
fn an_accepted_job_is_done_without_having_passed_and_its_chain_goes_on() {
    let scene = scene();
    let objection = text("<objection>Nothing is rounded.</objection>");
    scene.model.script([right(), objection]);
    let seed = scene.folder(&shop::FILES);
    let job = scene.submit(json!({"seed_dir": seed, "review": true, "stop": {"max_rounds": 1}}));
    let spec = scene.spec(json!({"seed_dir": seed}));
    let next = scene.ctl(&["submit", &spec, "--after", &job]).exits(0);
    let (_service, browser) = open(&scene, &[]);
    scene.reaches(&job, "needs_human");
    assert_says(browser.section("", "review"), &job);
    assert_says(
        browser.section(&format!("job/{job}"), "account"),
        "Nothing is rounded.",
    );
    scene
        .ctl(&["accept", &next])
        .fails_saying(1, "Only a NEEDS_REVIEW");

    scene
        .model
        .script([write(SOURCE, &format!("{FIXED}# More.\n"))]);
    browser.press("accept", &[("job", &job)]);
    assert_says(scene.ctl(&["accept", &job]).exits(0), "is done: accepted");
    assert_says(
        scene.read(&format!("root/done/{job}.result.json")),
        "\"NEEDS_REVIEW\"",
    );
    assert!(
        !scene
            .path(&format!("root/needs_human/{job}.result.json"))
            .exists()
    );
    scene.reaches(&next, "done");
    assert!(
        !browser
            .section("", "review")
            .contains(&format!("row-{job}"))
    );
}

#[cfg(unix)]
#[test]
fn a_goal_takes_todays_files_and_the_projects_own_spec_and_a_left_branch_is_named() {
    let scene = scene();
    let repo = scene.repo(&shop::FILES);
    scene
        .model
        .script([right(), text("<objection>No.</objection>")]);
    let keys = json!({"repo": {"path": repo}, "review": true, "stop": {"max_rounds": 1}});
    let job = scene.submit(keys);
    let (_service, browser) = open(&scene, &[]);
    scene.reaches(&job, "needs_human");
    browser.press("cancel", &[("job", &job)]);
    assert_says(
        browser.page(&format!("job/{job}")),
        &format!("still on agentloop/{job}"),
    );
    assert_says(browser.page("new"), &format!("limits of {job}"));

    let check = json!({"type": "file_exists", "path": "today.txt"});
    let own = json!({"repo": {"path": "."}, "checks": [check, shop::file_check()]});
    scene.write(&format!("{repo}/agentloop.json"), own.to_string());
    scene.write(&format!("{repo}/today.txt"), "");
    scene.commit(&repo);
    assert_says(browser.page("new"), "today.txt exists");
    assert_eq!(browser.post("do/goal", &[("job", &job)]).status, 400);
    scene.model.script([right()]);
    let new = browser.press("goal", &[("job", &job), ("text", "Multiply\r\nคูณ")]);
    assert_eq!(scene.reaches(&new, "done")["goal"], "Multiply\nคูณ");

    let merge = || browser.page(&format!("job/{new}/merge"));
    assert_says(merge(), "merges cleanly into main");
    scene.write("it.patch", browser.page(&format!("job/{new}/patch")));
    scene.git(&repo, "apply ../it.patch");
    assert_eq!(scene.read(&format!("{repo}/{SOURCE}")), FIXED);
    scene.write(
        &format!("{repo}/{SOURCE}"),
        "def total(price, count):\n    return 0\n",
    );
    scene.commit(&repo);
    assert_says(merge(), "no longer merges cleanly");
    let rebased = browser.press("rebase", &[("job", &new)]);
    assert_eq!(scene.reaches(&rebased, "done")["relation"], "rebase");
}
