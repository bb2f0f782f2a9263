//! Nothing of a change or a conversation is out of reach.

use agentloop_tests::Browser;
use agentloop_tests::model::{edit, text, write};
use agentloop_tests::shop::{self, SOURCE, right, wrong};
use serde_json::json;

use super::open;
use crate::queue::quick;
use crate::{assert_says, scene};

/// The pages that this one's links lead to, of those whose address has `part`.
fn behind_links(browser: &Browser, page: &str, part: &str) -> Vec<String> {
    let addresses = page.split("href=\"").filter_map(|it| it.split('"').next());
    let paths = addresses.filter_map(|address| Some(address.split_once("/job/")?.1));
    let wanted = paths.filter(|path| path.contains(part));
    let pages = wanted.map(|path| browser.page(&format!("job/{}", path.replace("&amp;", "&"))));
    pages.collect()
}

#[test]
fn only_what_is_large_is_cut_and_the_rest_of_it_comes_on_request() {
    let scene = scene();
    let large: String = (1..=5200).map(|number| format!("row {number}\n")).collect();
    let wide = format!("{}ท้าย\n", "ก".repeat(3000));
    let seed = scene.folder(&shop::FILES);
    let utf16 = "\u{feff}Write-Host 'old'\r\n".encode_utf16();
    let utf16 = Vec::from_iter(utf16.flat_map(u16::to_le_bytes));
    scene.write(&format!("{seed}/start.ps1"), utf16);
    scene.model.script([write("a-large.txt", &large)
        + write("wide.txt", &wide)
        + edit("start.ps1", "Write-Host 'old'", "Write-Host 'ใหม่'")
        + right()]);
    let job = scene.submit(json!({"seed_dir": seed, "checks": quick()["checks"]}));
    let (_service, browser) = open(&scene, &[]);
    scene.reaches(&job, "done");

    let changes = browser.section(&format!("job/{job}"), "changes");
    for part in [SOURCE, "wide.txt", "start.ps1", "row 300<", "(4900 left)"] {
        assert_says(&*changes, part);
    }
    let others = behind_links(&browser, &changes, "/files?").concat();
    for part in [
        "<span class=\"keyword\">*</span>",
        "ใหม่",
        "show 2671 more characters",
    ] {
        assert_says(&*others, part);
    }
    assert_says(
        behind_links(&browser, &others, "/lines?").concat(),
        wide.trim(),
    );
    let mut page = changes;
    while let Some(next) = behind_links(&browser, &page, "/lines?").pop() {
        page = next;
    }
    assert_says(page, "row 5200<");

    let conversation = browser.section(&format!("job/{job}"), "conversation");
    let wholes = behind_links(&browser, &conversation, "/whole?");
    assert_says(wholes.concat(), ">+row 5200<");
}

#[test]
fn a_moved_file_is_one_change_and_a_revision_can_be_read_alone() {
    let scene = scene();
    let notes: String = (1..=20).map(|number| format!("note {number}\n")).collect();
    let seed = scene.folder(&shop::files_with(&[("notes.txt", &notes)]));
    // "Hello" in the Thai code page.
    scene.write(&format!("{seed}/old.txt"), b"\xca\xc7\xd1\xca\xb4\xd5\n");
    let removals = text("<delete path=\"notes.txt\"/>\n<delete path=\"old.txt\"/>\n");
    let moved = write("docs/notes.txt", &format!("{notes}one more\n"));
    scene
        .model
        .script([removals + moved + right(), write("later.txt", "later\n")]);
    let job = scene.submit(json!({"seed_dir": seed, "checks": quick()["checks"]}));
    let (_service, browser) = open(&scene, &[]);
    scene.reaches(&job, "done");
    let changes = browser.section(&format!("job/{job}"), "changes");
    for part in ["It was notes.txt.", "one more", "not in Unicode"] {
        assert_says(&*changes, part);
    }
    assert!(!changes.contains("note 5"));

    let revision = browser.press("revise", &[("job", &job), ("text", "Add a file.")]);
    scene.reaches(&revision, "done");
    let changes = |query| browser.section(&format!("job/{revision}?{query}"), "changes");
    assert_says(changes(""), SOURCE);
    let own = changes("since=earlier");
    let link = format!("{revision}/files?since=earlier");
    assert_says(&*own, &link);
    for page in [browser.page(&format!("job/{link}")), own] {
        assert!(page.contains("later.txt") && !page.contains(SOURCE));
    }
}

#[test]
fn a_refused_reply_and_all_of_a_long_output_can_be_read_without_their_secrets() {
    let scene = scene();
    let token = "ghp_Zx81kQm4Vt7LpR2nWc9HbY5sJd3FgA6eUo0i";
    let long = shop::python(
        "print(open('settings.txt').read())\nfor n in range(600): print('step', n, 'x' * 40)\n\
         exit('*' not in open('shop/price.py').read())",
    );
    let refused = text("I will now misuse a tag.\n<file>no path</file>");
    scene.model.script([refused, wrong(1), right()]);
    let settings = format!("token = {token}\n");
    let seed = scene.folder(&shop::files_with(&[("settings.txt", &settings)]));
    let job = scene.submit(json!({"seed_dir": seed, "checks": [long]}));
    let (_service, browser) = open(&scene, &[]);
    scene.reaches(&job, "done");

    let conversation = browser.section(&format!("job/{job}"), "conversation");
    for part in [
        "I will now misuse a tag.",
        "was refused",
        "Show all 602 lines",
    ] {
        assert_says(&*conversation, part);
    }
    let wholes = behind_links(&browser, &conversation, "/whole?").concat();
    assert_says(&*wholes, "no path&#60;/file&#62;");
    assert!((0..600).all(|number| wholes.contains(&format!("step {number} x"))));
    assert!(!wholes.contains(token) && !conversation.contains(token));
}
