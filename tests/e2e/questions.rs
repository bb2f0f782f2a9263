//! Questions and lessons.

use agentloop_tests::model::{Gate, text};
use agentloop_tests::shop::{right, wrong};
use serde_json::{Value, json};

use crate::queue::quick;
use crate::{assert_says, scene};

const ASK: &str = "<ask sensitive=\"true\">How much off for gold?</ask>";

#[test]
fn an_answer_in_the_file_replaces_the_advisors_and_a_broken_file_is_left_alone() {
    let scene = scene();
    let gates = [Gate::default(), Gate::default()];
    scene.model.script([
        text(ASK),
        text("Say twelve."),
        gates[0].holding(wrong(1)),
        gates[1].holding(wrong(2)),
        right(),
    ]);
    let job = scene.submit(quick());
    let _service = scene.serve(&["--advisor-model", "wise"]);
    let file = format!("root/sandboxes/{job}/pending_questions.json");
    gates[0].wait_until_reached();
    assert_eq!(scene.model.calls()[1].body["model"], "wise");
    assert_says(scene.model.prompt(2), "Assume for now: Say twelve.");
    let answered = scene
        .read(&file)
        .replace("\"human_answer\": null", "\"human_answer\": \"ลด 15%\"");
    for (broken, says) in [
        (answered[..answered.len() - 9].to_owned(), "ends early"),
        (
            answered.replace("human_answer", "human_anwser"),
            "Did you mean",
        ),
    ] {
        scene.write(&file, &broken);
        assert_says(scene.show(&job)["warnings"][0].clone(), says);
        assert_eq!(scene.read(&file), broken);
    }
    gates[0].open();
    gates[1].wait_until_reached();
    // As PowerShell's ConvertTo-Json and > would leave it.
    let bare = serde_json::from_str::<Value>(&answered).unwrap()[0].to_string();
    scene.write(
        &file,
        format!("\u{feff}{bare}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    );
    gates[1].open();
    let done = scene.reaches(&job, "done");
    assert!(!scene.model.prompt(3).contains("ลด 15%"));
    let last_prompt = scene.model.prompt(4);
    let (_, since_the_guess) = last_prompt.rsplit_once("twelve").unwrap();
    assert_says(since_the_guess, "ลด 15%");
    assert_eq!(done["questions"][0]["status"], "HUMAN_ANSWERED");
    assert_eq!(done["open_questions"], json!([]));
    assert_eq!(done["llm_calls"], 5);
}

#[test]
fn the_latest_answer_wins_and_a_retry_starts_with_it() {
    let scene = scene();
    scene.model.script([text(ASK), text(ASK), right()]);
    let job = scene.submit(quick());
    scene.drain(&["--no-advisor"]);
    assert_eq!(
        scene.show(&job)["open_questions"].as_array().unwrap().len(),
        1
    );
    assert_says(
        scene.ctl(&["diff", &job]).exits(0),
        "How much off for gold?",
    );
    let file = format!("root/sandboxes/{job}/pending_questions.json");
    scene.write(
        &file,
        scene
            .read(&file)
            .replace("\"human_answer\": null", "\"human_answer\": 10"),
    );
    assert_eq!(scene.show(&job)["questions"][0]["human_answer"], "10");
    scene.ctl(&["answer", &job, "1", "-20 percent"]).exits(0);
    assert_says(scene.read(&file), "-20 percent");
    let again = scene.ctl(&["retry", &job]).exits(0);
    scene.drain(&[]);
    scene.reaches(&again, "done");
    assert_says(scene.model.prompt(3), "-20 percent");
}

#[test]
fn lessons_are_kept_once_bounded_and_the_persons_to_edit() {
    let scene = scene();
    let learn = |reply, lesson: &str, keys: Value| {
        scene
            .model
            .script([reply + text(&format!("<lesson>{lesson}</lesson>"))]);
        scene.submit(keys);
        scene.drain(&[]);
    };
    learn(
        wrong(1),
        "From a failure.",
        json!({"checks": quick()["checks"], "stop": {"max_rounds": 1}}),
    );
    learn(right(), "Prices are whole baht.", quick());
    learn(right(), "prices are  whole baht", quick());
    assert!(scene.model.saw("Prices are whole baht."));
    assert!(!scene.model.saw("From a failure."));
    assert_eq!(scene.read("root/lessons.md").matches("baht").count(), 1);
    let own: String = (0..500)
        .map(|number| format!("My own rule number {number}\r\n"))
        .collect();
    scene.write("root/lessons.md", &own);
    learn(right(), "Prices are whole baht.", quick());
    assert!(scene.model.saw("number 499"));
    assert!(scene.model.prompt(0).len() < 4500);
    assert_eq!(scene.read("root/lessons.md"), own);
}
