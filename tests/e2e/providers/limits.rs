//! Replies that stall, or are very large.

use agentloop_tests::model::{Ending, Gate, Reply, calls, write};
use agentloop_tests::shop::{self, finish, fix, put, right};
use serde_json::json;

use super::{quick, with_anthropic};
use crate::{assert_says, scene};

#[test]
fn a_stream_that_stalls_is_cut_and_counted() {
    let stalled =
        |keeps_alive| write("extra.txt", "x\n").with_ending(Ending::Stalled { keeps_alive });
    let never_begun = Gate::default();
    for (mut scene, first) in [
        (scene(), never_begun.holding(right())),
        (scene(), stalled(true)),
        (with_anthropic(), stalled(true)),
        (with_anthropic(), stalled(false)),
    ] {
        scene
            .model_flags
            .extend(["--stall-seconds".into(), "1".into()]);
        scene.model.script([first, right()]);
        let summary = scene.expect("PASSED", quick());
        assert_eq!(summary["files_changed"], json!([shop::SOURCE]));
        assert!(summary["llm_calls"].as_u64() >= Some(2), "{summary}");
        assert_eq!(summary["rounds"], 1);
        never_begun.open();
    }
}

#[test]
fn an_error_counts_as_a_call_once_the_model_has_written() {
    let scene = scene();
    let error = json!({"error": {"type": "overloaded_error", "message": "busy"}});
    let start = json!({"choices": [{"delta": {"content": "I will"}}]});
    for (events, llm_calls) in [(vec![error.clone()], 1), (vec![start, error], 2)] {
        scene.model.script([Reply::Events(events), right()]);
        assert_eq!(scene.expect("PASSED", quick())["llm_calls"], llm_calls);
    }
}

#[test]
fn a_reply_past_a_limit_changes_nothing_and_the_model_is_told() {
    let too_many = || calls((0..1001).map(|number| put(&format!("{number}.txt"), "x")));
    let too_long = write("long.txt", &"x".repeat(33 << 20));
    for (scene, first) in [
        (scene(), too_many()),
        (with_anthropic(), too_many()),
        (scene(), too_long),
    ] {
        scene.model.script([first, right()]);
        let summary = scene.expect("PASSED", quick());
        assert_eq!(summary["files_changed"], json!([shop::SOURCE]));
        assert_says(scene.model.prompt(1), "at most 32 MiB and 1000 calls");
    }
}

#[test]
fn a_large_reply_takes_effect_whole_but_is_not_sent_back() {
    let scene = with_anthropic();
    let content = format!("{}\n", "x".repeat(3 << 20));
    let large = write("large.txt", &content) + Reply::Text("<continue/>".into());
    scene.model.script([large, calls([fix(), finish()])]);
    scene.expect("PASSED", quick());
    assert!(scene.read("box/workspace/large.txt") == content);
    assert!(scene.model.calls()[1].bytes < 200_000);
}
