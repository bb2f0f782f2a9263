//! The agent against a model, a workshop and a ledger that are all in memory.

use std::cell::{Cell, RefCell};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use agentloop_exec::{Ending, Finished};
use agentloop_journal::{Log, Records};
use agentloop_judge::{Ruling, Verdict};
use agentloop_models::{
    Backend, Completion, Connection, Failure, FailureKind, Models, Request, ToolCall, Transcript,
    as_text,
};
use agentloop_output::Printout;
use agentloop_project::Project;
use agentloop_proto::v1::{Outcome, Question, Usage};
use agentloop_proto::{EventKind, Result};
use agentloop_rules::PathRules;
use agentloop_spec::{RelPath, Spec};
use agentloop_workspace::Draft;
use serde_json::{Value, json};

use crate::{Agent, Brief, Commanded, Grant, Halt, Judged, Ledger, Memory, Pause, Work, Workshop};

type Scripted = Result<Completion, FailureKind>;

#[derive(Clone)]
struct Seen {
    model: String,
    prompt: String,
    has_tools: bool,
}

/// Gives its replies in order, then repeats the last.
#[derive(Clone)]
struct Script {
    replies: Vec<Scripted>,
    seen: Arc<Mutex<Vec<Seen>>>,
}

impl Backend for Script {
    fn connect(&self) -> Box<dyn Connection> {
        Box::new(self.clone())
    }

    fn vendor(&self) -> &'static str {
        "script"
    }
}

#[async_trait::async_trait(?Send)]
impl Connection for Script {
    async fn complete(&mut self, request: &Request<'_>) -> Result<Completion, Failure> {
        assert_eq!(request.transcript.calls_without_result(), [0; 0]);
        let mut seen = self.seen.lock().unwrap();
        seen.push(Seen {
            model: request.model.into(),
            prompt: as_text(request.transcript.current()),
            has_tools: !request.tools.is_empty(),
        });
        let reply = self.replies[seen.len().min(self.replies.len()) - 1].clone();
        reply.map_err(|kind| kind.saying("no"))
    }
}

#[derive(Default)]
struct Book {
    max_calls: u32,
    calls: Cell<u32>,
    questions: RefCell<Vec<Question>>,
    checkpoints: RefCell<Vec<Work>>,
}

#[async_trait::async_trait(?Send)]
impl Ledger for Book {
    async fn reserve(&self, _: &str, _: bool) -> Result<Grant, Halt> {
        if self.calls.get() == self.max_calls {
            return Err(Halt::End(Outcome::MaxLlmCalls, String::new()));
        }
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

    async fn checkpoint(&self, work: &Work) -> Result<()> {
        let memory = serde_json::from_value(json!(work.memory)).unwrap();
        let entries = serde_json::from_value(json!(work.transcript.entries())).unwrap();
        self.checkpoints.borrow_mut().push(Work {
            project: work.project.clone(),
            memory,
            transcript: Transcript::new(entries),
        });
        Ok(())
    }
}

impl Log for Book {
    fn log_with_detail(&self, _: EventKind, _: String, _: String) {}
}

/// Passes when `a.txt` starts with "right". A command exits with its length.
struct Reader;

fn verdict_on(project: &Project) -> Verdict {
    let text = project
        .text(&RelPath::portable("a.txt").unwrap())
        .unwrap()
        .unwrap_or_default();
    if text.starts_with("right") {
        return Verdict {
            ruling: Ruling::Passed,
            ..Verdict::default()
        };
    }
    let failure = Printout {
        heading: "check:".into(),
        output: format!("Error: got {text}"),
    };
    Verdict {
        failures: vec![failure],
        ..Verdict::default()
    }
}

#[async_trait::async_trait(?Send)]
impl Workshop for Reader {
    async fn run(&mut self, draft: Draft, command: &str, _: Duration) -> Result<Commanded> {
        let finished = Finished {
            ending: Ending::Exited(command.len() as i32),
            output: String::new(),
        };
        Ok(Commanded {
            left_out: Vec::new(),
            draft,
            finished,
            undone: Vec::new(),
            install_failure: None,
        })
    }

    async fn judge(&mut self, draft: Draft) -> Result<Judged> {
        Ok(Judged {
            remarks: Vec::new(),
            verdict: verdict_on(&draft.project),
            draft,
        })
    }

    async fn probe(&mut self, draft: Draft) -> Result<Vec<Printout>> {
        Ok(verdict_on(&draft.project).failures)
    }

    fn read_generated(&self, _: &RelPath) -> Option<String> {
        None
    }
}

struct Trial {
    start: &'static str,
    first_model: Option<&'static str>,
    max_calls: u32,
    context_window: u32,
    resumed: Option<Work>,
}

const USUAL: Trial = Trial {
    start: "start\n",
    first_model: None,
    max_calls: 40,
    context_window: 200_000,
    resumed: None,
};

struct Tried {
    halt: Halt,
    work: Work,
    book: Book,
    seen: Vec<Seen>,
}

impl Tried {
    /// The outcome, the rounds and the calls that counted.
    fn ended(&self) -> String {
        let Halt::End(outcome, _) = self.halt else {
            panic!("{:?}", self.halt)
        };
        format!(
            "{} {} {}",
            outcome.name(),
            self.work.memory.rounds,
            self.book.calls.get()
        )
    }
}

impl Trial {
    async fn run(self, replies: Vec<Scripted>) -> Tried {
        let spec = r#"{"goal": "g", "checks": [{"type": "command", "argv": ["check"]}]}"#;
        let spec = Spec::parse(spec, "spec").unwrap();
        let long: String = (0..500).map(|number| format!("line {number}\n")).collect();
        let project = Project::in_memory([("a.txt", self.start), ("b.txt", &long)]).unwrap();
        let rules = PathRules::new(&spec, project.base.tree.clone(), &[], false).unwrap();
        let memory = Memory::starting_from(&project, &verdict_on(&project));
        let mut work = self.resumed.unwrap_or(Work {
            project,
            memory,
            transcript: Transcript::default(),
        });

        let script = Script {
            replies,
            seen: Arc::default(),
        };
        let book = Book {
            max_calls: self.max_calls,
            ..Book::default()
        };
        let runs = tempfile::tempdir().unwrap();
        let brief = Brief {
            spec: &spec,
            rules: &rules,
            strategy: &Default::default(),
            limits: spec.limits(),
            models: &Models {
                first: self.first_model.map(String::from),
                advisor: Some("advisor".into()),
                context_window: self.context_window,
                ..Models::of(script.clone(), "main")
            },
            has_shell: true,
            ledger: &book,
            records: &Records::open(runs.path().into(), Arc::default()).unwrap(),
        };
        let halt = Agent::new(brief, &mut Reader, &mut work).run().await;
        let seen = script.seen.lock().unwrap().clone();
        Tried {
            halt,
            work,
            book,
            seen,
        }
    }
}

fn says(text: &str) -> Scripted {
    let mut completion = Completion::default();
    completion.reply.text = text.into();
    Ok(completion)
}

fn tagged(text: &str) -> String {
    format!("<file path=\"a.txt\">\n{text}\n</file>\n")
}

fn calls(text: &str, calls: &[(&str, Value)]) -> Scripted {
    let mut completion = says(text)?;
    for (name, arguments) in calls {
        completion.reply.calls.push(ToolCall {
            id: String::new(),
            name: name.to_string(),
            arguments: arguments.to_string(),
        });
    }
    Ok(completion)
}

fn write(text: &str) -> (&'static str, Value) {
    ("write", json!({"path": "a.txt", "content": text}))
}

fn finish() -> (&'static str, Value) {
    ("finish", json!({"summary": "Done."}))
}

fn tries(text: &str) -> Scripted {
    calls("", &[write(text), finish()])
}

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
async fn work_goes_on_when_the_advisor_is_out_of_reach() {
    let ask = calls("", &[("ask", json!({"question": "Which?"}))]);
    let tried = USUAL
        .run(vec![ask, Err(FailureKind::NeedsPerson), tries("right")])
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
