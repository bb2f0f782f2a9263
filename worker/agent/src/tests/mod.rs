//! The agent's loop, against the fakes in `harness`.

mod harness;

use agentloop_models::{FailureKind, Stop};
use harness::*;
use serde_json::json;

use crate::{Halt, Pause};

#[tokio::test]
async fn each_prompt_extends_the_last() {
    let tried = USUAL
        .run(vec![tries("one"), says(&tagged("two")), tries("right")])
        .await;
    assert_eq!(tried.ended(), "PASSED 3 3");
    assert!(
        tried
            .seen
            .is_sorted_by(|earlier, later| later.prompt.starts_with(&earlier.prompt))
    );
    assert!(tried.seen[2].prompt.contains("got one") && tried.seen[2].prompt.contains("got two"));
    assert_eq!(tried.work.memory.description, "Done.");
}

#[tokio::test]
async fn going_round_in_a_circle_is_a_stall() {
    let circle = ["one", "two", "one", "two", "start"].map(tries).to_vec();
    assert_eq!(USUAL.run(circle).await.ended(), "NO_PROGRESS 5 5");
    let reading = calls("", &[("read", json!({"path": "b.txt"}))]);
    assert_eq!(USUAL.run(vec![reading]).await.ended(), "NO_PROGRESS 0 4");
}

#[tokio::test]
async fn anything_that_fails_in_a_reply_stops_its_finish() {
    for bad in [
        ("teleport", json!({})),
        ("read", json!({"file": "a.txt"})),
        ("read", json!({"path": "none"})),
        ("search", json!({"pattern": "("})),
        ("run", json!({"command": "fails"})),
        ("write", json!({"path": ".env", "content": ""})),
    ] {
        let replies = vec![
            calls("", &[write("right"), finish(), bad]),
            calls("", &[finish()]),
        ];
        let tried = USUAL.run(replies).await;
        assert_eq!(tried.ended(), "PASSED 1 2");
        assert!(tried.seen[1].prompt.contains("Not taken"));
    }
    let fine = calls(
        "",
        &[write("right"), ("run", json!({"command": ""})), finish()],
    );
    assert_eq!(USUAL.run(vec![fine]).await.ended(), "PASSED 1 1");
}

#[tokio::test]
async fn the_same_files_are_not_judged_twice() {
    let tried = USUAL
        .run(vec![tries("one"), calls("", &[finish()]), tries("right")])
        .await;
    assert_eq!(tried.seen[2].prompt.matches("got one").count(), 1);
    assert!(tried.seen[2].prompt.contains("as it was at the last check"));
}

#[tokio::test]
async fn when_calls_run_out_only_work_on_failing_checks_can_pass() {
    let edit = || vec![calls("", &[write("right again")])];
    assert_eq!(
        Trial {
            max_calls: 1,
            ..USUAL
        }
        .run(edit())
        .await
        .ended(),
        "PASSED 1 1"
    );
    let green = Trial {
        start: "right\n",
        max_calls: 1,
        ..USUAL
    };
    assert_eq!(green.run(edit()).await.ended(), "MAX_LLM_CALLS 1 1");
}

#[tokio::test]
async fn work_that_ran_out_of_calls_can_be_finished_as_it_is() {
    let green = Trial {
        start: "right\n",
        max_calls: 1,
        ..USUAL
    };
    let edit = calls("", &[write("right again")]);
    let resumed = Trial {
        start: "right\n",
        resumed: Some(green.run(vec![edit]).await.work),
        ..USUAL
    };
    let tried = resumed.run(vec![calls("", &[finish()])]).await;
    assert_eq!(tried.ended(), "PASSED 2 1");
}

#[tokio::test]
async fn on_checks_that_passed_each_remark_first_gets_a_reminder() {
    let edit = |text| calls("", &[write(text)]);
    let replies = vec![
        edit("right 1"),
        says("Step 1."),
        edit("right 2"),
        says("Step 2."),
        says("All."),
    ];
    let tried = Trial {
        start: "right\n",
        ..USUAL
    }
    .run(replies)
    .await;
    assert_eq!(tried.ended(), "PASSED 1 5");
    assert_eq!(tried.work.memory.description, "All.");
}

#[tokio::test]
async fn a_job_goes_on_from_any_checkpoint() {
    let run = ("run", json!({"command": ""}));
    let replies = vec![
        calls("My plan.", &[write("one"), run.clone(), run, finish()]),
        tries("right"),
    ];
    let checkpoints = USUAL.run(replies).await.book.checkpoints.into_inner();
    assert_eq!(checkpoints.len(), 5);
    let mut endings = Vec::new();
    for work in checkpoints {
        assert!(!work.project.edits.is_empty());
        let tried = Trial {
            resumed: Some(work),
            ..USUAL
        }
        .run(vec![tries("right")])
        .await;
        assert!(
            tried
                .seen
                .iter()
                .all(|seen| seen.prompt.contains("My plan."))
        );
        endings.push(tried.ended());
    }
    // A round that was asked for is run without another call.
    assert_eq!(
        endings,
        [
            "PASSED 1 1",
            "PASSED 1 1",
            "PASSED 2 1",
            "PASSED 2 1",
            "PASSED 2 0"
        ]
    );
}

#[tokio::test]
async fn near_the_window_old_results_go_in_one_step_and_the_plan_stays() {
    let read = |text: &str, from: u32| {
        calls(
            text,
            &[(
                "read",
                json!({"path": "b.txt", "lines": format!("{from}-")}),
            )],
        )
    };
    let mut replies = vec![calls("My plan.", &[write("one")])];
    replies.extend((1..12).map(|from| read("", from)));
    replies.push(calls(
        "",
        &[
            (
                "edit",
                json!({"path": "a.txt", "old": "one", "new": "right"}),
            ),
            finish(),
        ],
    ));
    let tried = Trial {
        context_window: 16_000,
        ..USUAL
    }
    .run(replies)
    .await;
    assert_eq!(tried.ended(), "PASSED 1 13");
    let cuts: Vec<_> = tried
        .seen
        .windows(2)
        .filter(|pair| !pair[1].prompt.starts_with(&pair[0].prompt))
        .collect();
    assert_eq!(cuts.len(), 1);
    let after = &cuts[0][1].prompt;
    assert!(after.len() < cuts[0][0].prompt.len() / 2);
    assert!(
        after.contains("My plan.") && after.contains("+one"),
        "{after}"
    );
}

#[tokio::test]
async fn a_file_is_not_replaced_by_the_reply_that_first_reads_it() {
    let read = ("read", json!({"path": "b.txt", "lines": "1-"}));
    let replace = ("write", json!({"path": "b.txt", "content": "short"}));
    let replies = vec![
        calls("", &[read, replace.clone()]),
        calls("", &[replace, write("right"), finish()]),
    ];
    let mut work = USUAL.run(vec![says("<give_up/>")]).await.work;
    work.memory
        .known_whole
        .retain(|path| path.as_str() == "a.txt");
    let tried = Trial {
        resumed: Some(work),
        ..USUAL
    }
    .run(replies)
    .await;
    assert!(tried.seen[1].prompt.contains("not seen all of it"));
    assert_eq!(tried.ended(), "PASSED 1 2");
}

#[tokio::test]
async fn tagged_changes_apply_all_or_none_even_around_a_command() {
    let bad = "<edit path=\"b.txt\">\n<old>absent</old><new>x</new>\n</edit>\n";
    let replies = vec![
        says(&format!("{}<run>x</run>\n{bad}", tagged("one"))),
        says("<give_up/>"),
    ];
    let tried = USUAL.run(replies).await;
    assert_eq!(tried.ended(), "GAVE_UP 1 2");
    assert!(tried.work.project.edits.is_empty());
}

#[tokio::test]
async fn a_probe_never_passes_and_leaves_nothing() {
    let probe = |text| says(&(tagged(text) + "<probe/>"));
    let tried = USUAL
        .run(vec![probe("right"), probe("printed"), says("<give_up/>")])
        .await;
    assert_eq!(tried.ended(), "GAVE_UP 0 3");
    assert!(tried.seen[2].prompt.contains("got printed") && tried.work.project.edits.is_empty());
}

#[tokio::test]
async fn a_model_that_cannot_call_tools_gets_text() {
    for first in [
        Err(FailureKind::ToolsRefused),
        says("```\nright\n```"),
        says("<tool_call>"),
    ] {
        let tried = USUAL.run(vec![first, says(&tagged("right"))]).await;
        assert!(tried.ended().starts_with("PASSED"));
        assert!(tried.seen[0].has_tools && !tried.seen[1].has_tools);
    }
}

#[tokio::test]
async fn a_prompt_that_is_too_long_shrinks_at_no_cost() {
    let edit = (
        "edit",
        json!({"path": "a.txt", "old": "start", "new": "right"}),
    );
    let tried = USUAL
        .run(vec![
            Err(FailureKind::PromptTooLong),
            calls("", &[edit, finish()]),
        ])
        .await;
    assert_eq!(tried.ended(), "PASSED 1 1");
    assert!(tried.seen[1].prompt.len() < tried.seen[0].prompt.len() * 9 / 10);
    assert_eq!(
        USUAL
            .run(vec![Err(FailureKind::PromptTooLong)])
            .await
            .ended(),
        "NO_PROGRESS 0 0"
    );
}

#[tokio::test(start_paused = true)]
async fn only_a_call_that_may_have_been_billed_counts() {
    let replies = vec![
        Err(FailureKind::Busy(None)),
        Err(FailureKind::Interrupted),
        tries("right"),
    ];
    assert_eq!(USUAL.run(replies).await.ended(), "PASSED 1 2");
    let always_busy = USUAL.run(vec![Err(FailureKind::Busy(None))]).await;
    assert!(matches!(
        always_busy.halt,
        Halt::StepAside(Pause {
            needs_person: false,
            ..
        })
    ));
    assert_eq!(always_busy.book.calls.get(), 0);
}

#[tokio::test]
async fn a_failure_is_the_jobs_only_if_the_provider_takes_another_prompt() {
    let rejected = || Err(FailureKind::Rejected);
    let for_all = USUAL.run(vec![rejected()]).await;
    assert!(matches!(for_all.halt, Halt::StepAside(pause) if pause.needs_person));

    let for_this = USUAL.run(vec![rejected(), says("OK"), rejected()]).await;
    assert!(matches!(for_this.halt, Halt::Failed(_)));
    assert!(for_this.seen[1].has_tools && !for_this.seen[1].prompt.contains("a.txt"));

    let for_a_moment = vec![rejected(), says("OK"), tries("right")];
    assert_eq!(USUAL.run(for_a_moment).await.ended(), "PASSED 1 2");
}

#[tokio::test]
async fn a_conversation_that_is_rejected_goes_on_from_a_summary() {
    let rejected = || Err(FailureKind::Rejected);
    let edit = json!({"path": "a.txt", "old": "wrong", "new": "right"});
    let mend = calls("", &[("edit", edit), finish()]);
    let replies = vec![tries("wrong"), rejected(), says("OK"), rejected(), mend];
    let tried = USUAL.run(replies).await;
    assert_eq!(tried.ended(), "PASSED 2 3");
    assert!(!tried.seen[4].prompt.starts_with(&tried.seen[3].prompt));
}

#[tokio::test]
async fn work_goes_on_when_the_advisor_is_out_of_reach() {
    let ask = calls("", &[("ask", json!({"question": "Which?"}))]);
    let tried = USUAL
        .run(vec![
            ask,
            Err(FailureKind::UsageLimit(None)),
            tries("right"),
        ])
        .await;
    assert_eq!(tried.ended(), "PASSED 1 2");
    assert!(tried.seen[2].prompt.contains("Which?\nNo answer yet"));
}

#[tokio::test]
async fn the_stronger_model_takes_over_from_one_that_stalls_or_gives_up() {
    for (start, expected) in [
        (vec![tries("1"), tries("2")], "cheap cheap main"),
        (
            vec![calls("", &[finish(), ("give_up", json!({})), write("x")])],
            "cheap main",
        ),
    ] {
        let trial = Trial {
            first_model: Some("cheap"),
            ..USUAL
        };
        let tried = trial.run([start, vec![tries("right")]].concat()).await;
        let models: Vec<_> = tried.seen.into_iter().map(|seen| seen.model).collect();
        assert_eq!(models.join(" "), expected);
    }
}

#[tokio::test]
async fn deleting_an_unseen_file_first_does_not_let_it_be_replaced() {
    let delete = ("delete", json!({"path": "b.txt"}));
    let replace = ("write", json!({"path": "b.txt", "content": "short"}));
    for mut replies in [
        vec![calls("", &[delete.clone(), replace.clone()])],
        vec![calls("", &[delete]), calls("", &[replace])],
    ] {
        let mut work = USUAL.run(vec![says("<give_up/>")]).await.work;
        work.memory.known_whole.clear();
        replies.push(says("<give_up/>"));
        let trial = Trial {
            resumed: Some(work),
            ..USUAL
        };
        assert!(trial.run(replies).await.work.project.edits.is_empty());
    }
}

#[tokio::test]
async fn a_file_must_parse_after_a_replys_changes_and_not_between_them() {
    let create = (
        "write",
        json!({"path": "c.rs", "content": "fn f() { g() }\n"}),
    );
    let open = (
        "edit",
        json!({"path": "c.rs", "old": "g()", "new": "loop { g()"}),
    );
    let close = (
        "edit",
        json!({"path": "c.rs", "old": "g()", "new": "g() }"}),
    );
    let replies = vec![
        calls("", &[create]),
        calls("", std::slice::from_ref(&open)),
        calls("", &[open.clone(), close]),
        calls(
            agentloop_admit::VALID_SYNTAX,
            &[open, write("right"), finish()],
        ),
    ];
    let tried = USUAL.run(replies).await;
    let last_prompt = &tried.seen[3].prompt;
    assert_eq!(last_prompt.matches("no longer parse, at line 1").count(), 1);
    assert_eq!(tried.ended(), "PASSED 1 4");
}

#[tokio::test]
async fn a_second_reader_that_is_cut_off_has_not_consented() {
    for (stop, ending) in [
        (Stop::Finished, "PASSED 1 2"),
        (Stop::CutOff, "NEEDS_REVIEW 1 2"),
    ] {
        let mut answer = says("It could be <no_objection/>").unwrap();
        answer.stop = stop;
        let trial = Trial {
            review: true,
            ..USUAL
        };
        let tried = trial.run(vec![tries("right"), Ok(answer)]).await;
        assert_eq!(tried.ended(), ending);
    }
}
