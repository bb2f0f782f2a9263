//! The loop against a model, a judge and a ledger that are all in memory.

use std::cell::{Cell, RefCell};
use std::sync::{Arc, Mutex};

use agentloop_files::snapshot::Tree;
use agentloop_rules::PathRules;
use agentloop_spec::Spec;

use super::*;
use crate::model::{Completion, Failure, FailureKind, Model, Request};
use agentloop_project::Base;

/// Gives its replies in order, then repeats the last. Keeps each call's model and prompt.
struct Script(
    Vec<Result<String, FailureKind>>,
    Mutex<Vec<(String, String)>>,
);

#[tonic::async_trait]
impl Model for Script {
    async fn complete(&self, request: &Request<'_>) -> Result<Completion, Failure> {
        let mut calls = self.1.lock().unwrap();
        calls.push((request.model.into(), request.prompt.to_string()));
        let reply = self.0[calls.len().min(self.0.len()) - 1].clone();
        reply
            .map(|text| Completion {
                text,
                ..Completion::default()
            })
            .map_err(|kind| Failure {
                kind,
                message: "no".into(),
            })
    }
}

#[derive(Default)]
struct Book {
    calls: Cell<u32>,
    questions: RefCell<Vec<Question>>,
}

impl Ledger for Book {
    async fn reserve(&self, _: &str, _: bool) -> Result<Grant, Halt> {
        self.calls.set(self.calls.get() + 1);
        Ok(Grant {
            key: String::new(),
            number: self.calls.get(),
            questions: self.questions.borrow().clone(),
        })
    }

    async fn settle(&self, _: &Grant, usage: Option<Usage>) -> Result<()> {
        self.calls
            .set(self.calls.get() - u32::from(usage.is_none()));
        Ok(())
    }

    async fn record_question(&self, question: Question) -> Result<Question> {
        self.questions.replace(vec![question.clone()]);
        Ok(question)
    }

    async fn checkpoint(&self, _: &Project, _: &Memory) -> Result<()> {
        Ok(())
    }
}

impl Log for Book {
    fn log_with_detail(&self, _: &str, _: String, _: String) {}
}

/// Passes when `a.txt` says "right".
struct Reader;

impl Judge for Reader {
    async fn judge(&mut self, project: &Project) -> Result<Verdict> {
        Ok(
            match project
                .file(&RelPath::portable("a.txt").unwrap())?
                .and_then(|content| content.text())
                .unwrap_or_default()
            {
                text if text == "right\n" => Verdict {
                    ruling: Ruling::Passed,
                    ..Verdict::default()
                },
                text => Verdict {
                    failures: vec![("check:".into(), format!("Error: got {text}"))],
                    ..Verdict::default()
                },
            },
        )
    }

    async fn probe(&mut self, project: &Project) -> Result<Vec<(String, String)>> {
        Ok(self.judge(project).await?.failures)
    }

    fn read_generated(&self, _: &RelPath) -> Option<Content> {
        None
    }
}

struct Run {
    halt: Halt,
    rounds: u32,
    counted_calls: u32,
    calls: Vec<(String, String)>,
}

impl Run {
    fn ended(&self) -> (Outcome, u32, u32) {
        let Halt::End(outcome, _) = self.halt else {
            panic!("{:?}", self.halt)
        };
        (outcome, self.rounds, self.counted_calls)
    }
}

fn write(text: &str) -> Result<String, FailureKind> {
    Ok(format!("<file path=\"a.txt\">\n{text}\n</file>\n"))
}

async fn run(first_model: Option<&str>, replies: Vec<Result<String, FailureKind>>) -> Run {
    let spec = Spec::parse(
        r#"{"goal": "g", "checks": [{"type": "file_exists", "path": "a.txt"}]}"#,
        "",
    )
    .unwrap();
    let tree =
        Tree::in_memory([("a.txt", "start\n"), ("b.txt", &*"long line\n".repeat(500))]).unwrap();
    let rules = PathRules::new(&spec, tree.clone(), &[], false).unwrap();
    let mut project = Project::new(Base::new(tree).unwrap());
    let mut memory = Memory::starting_from(
        &Reader.judge(&project).await.unwrap(),
        project.fingerprint(),
    );
    let (script, ledger) = (Arc::new(Script(replies, Mutex::default())), Book::default());
    let (first, strategy) = (first_model.map(String::from), Default::default());
    let mut engine = Engine {
        ledger: &ledger,
        judge: &mut Reader,
        models: &Models {
            provider: script.clone(),
            main: "main".into(),
            first,
            advisor: Some("advisor".into()),
            is_replay: false,
        },
        records: &Records::none(),
        prompter: Prompter::new(&spec, &rules, &strategy, ""),
        limits: spec.limits(),
        project: &mut project,
        memory: &mut memory,
    };
    let Err(halt) = engine.run().await;
    Run {
        halt,
        rounds: memory.rounds,
        counted_calls: ledger.calls.get(),
        calls: script.1.lock().unwrap().clone(),
    }
}

#[tokio::test]
async fn later_prompts_say_what_was_tried() {
    let run = run(None, vec![write("one"), write("two"), write("right")]).await;
    assert_eq!(run.ended(), (Outcome::Passed, 3, 3));
    assert!(
        run.calls[2]
            .1
            .contains("Round 1: a.txt `one` -> Error: got one")
            && run.calls[2].1.contains("got two")
    );
}

#[tokio::test]
async fn going_round_in_a_circle_is_a_stall() {
    let circle = ["one", "two", "one", "two", "start"].map(write).to_vec();
    assert_eq!(run(None, circle).await.ended(), (Outcome::NoProgress, 5, 5));
}

#[tokio::test]
async fn a_probe_never_passes_and_leaves_nothing() {
    let probe = |text| write(text).map(|reply| reply + "<probe/>");
    let run = run(
        None,
        vec![
            probe("right"),
            probe("printed"),
            Ok("<give_up>x</give_up>".into()),
        ],
    )
    .await;
    assert_eq!(run.ended(), (Outcome::GaveUp, 0, 3));
    assert!(run.calls[2].1.contains("got printed") && run.calls[2].1.contains("start\n</file>"));
}

#[tokio::test]
async fn a_prompt_that_is_too_long_shrinks_at_no_cost() {
    let run = run(None, vec![Err(FailureKind::PromptTooLong), write("right")]).await;
    assert_eq!(run.ended(), (Outcome::Passed, 1, 1));
    assert!(run.calls[1].1.len() < run.calls[0].1.len() / 2);
}

#[tokio::test(start_paused = true)]
async fn only_a_call_that_may_have_been_billed_counts() {
    let replies = vec![
        Err(FailureKind::Busy(None)),
        Err(FailureKind::Interrupted),
        write("right"),
    ];
    assert_eq!(run(None, replies).await.ended(), (Outcome::Passed, 1, 2));
    let always_busy = run(None, vec![Err(FailureKind::Busy(None))]).await;
    assert!(
        matches!(
            always_busy.halt,
            Halt::StepAside(Pause {
                needs_person: false,
                ..
            })
        ) && always_busy.counted_calls == 0
    );
}

#[tokio::test]
async fn work_goes_on_when_the_advisor_is_out_of_reach() {
    let run = run(
        None,
        vec![
            Ok("<ask>Which?</ask>".into()),
            Err(FailureKind::NeedsPerson),
            write("right"),
        ],
    )
    .await;
    assert_eq!(run.ended(), (Outcome::Passed, 1, 2));
    assert!(run.calls[2].1.contains("Which?\n  No answer yet"));
}

#[tokio::test]
async fn the_stronger_model_takes_over_from_one_that_stalls_or_gives_up() {
    for (start, expected) in [
        (vec![write("1"), write("2")], "cheap cheap main"),
        (vec![Ok("<give_up/>".into())], "cheap main"),
    ] {
        let run = run(Some("cheap"), [start, vec![write("right")]].concat()).await;
        assert_eq!(
            run.calls
                .iter()
                .map(|(model, _)| &**model)
                .collect::<Vec<_>>()
                .join(" "),
            expected
        );
    }
}
