//! A model, a workshop and a ledger that are all in memory.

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

use crate::{Agent, Brief, Commanded, Grant, Halt, Judged, Ledger, Memory, Work, Workshop};

pub type Scripted = Result<Completion, FailureKind>;

#[derive(Clone)]
pub struct Seen {
    pub model: String,
    pub prompt: String,
    pub has_tools: bool,
}

/// Gives its replies in order, then repeats the last.
#[derive(Clone)]
pub struct Script {
    replies: Vec<Scripted>,
    pub seen: Arc<Mutex<Vec<Seen>>>,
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
pub struct Book {
    pub max_calls: u32,
    pub calls: Cell<u32>,
    pub questions: RefCell<Vec<Question>>,
    pub checkpoints: RefCell<Vec<Work>>,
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

    async fn wait(&self, _: Duration) -> Result<(), Halt> {
        Ok(())
    }

    fn leave_out(&self, _: Duration) {}
}

impl Log for Book {
    fn log_with_detail(&self, _: EventKind, _: String, _: String, _: &str) {}
}

/// Passes when `a.txt` starts with "right". A command exits with its length.
pub struct Reader;

pub fn verdict_on(project: &Project) -> Verdict {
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

pub struct Trial {
    pub start: &'static str,
    pub first_model: Option<&'static str>,
    pub max_calls: u32,
    pub context_window: u32,
    pub review: bool,
    pub resumed: Option<Work>,
}

pub const USUAL: Trial = Trial {
    start: "start\n",
    first_model: None,
    max_calls: 40,
    context_window: 200_000,
    review: false,
    resumed: None,
};

pub struct Tried {
    pub halt: Halt,
    pub work: Work,
    pub book: Book,
    pub seen: Vec<Seen>,
}

impl Tried {
    /// The outcome, the rounds and the calls that counted.
    pub fn ended(&self) -> String {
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
    pub async fn run(self, replies: Vec<Scripted>) -> Tried {
        let spec = r#"{"goal": "g", "checks": [{"type": "command", "argv": ["check"]}]}"#;
        let mut spec = Spec::parse(spec, "spec").unwrap();
        spec.review = self.review;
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
            has_queue: true,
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

pub fn says(text: &str) -> Scripted {
    let mut completion = Completion::default();
    completion.reply.text = text.into();
    Ok(completion)
}

pub fn tagged(text: &str) -> String {
    format!("<file path=\"a.txt\">\n{text}\n</file>\n")
}

pub fn calls(text: &str, calls: &[(&str, Value)]) -> Scripted {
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

pub fn write(text: &str) -> (&'static str, Value) {
    ("write", json!({"path": "a.txt", "content": text}))
}

pub fn finish() -> (&'static str, Value) {
    ("finish", json!({"summary": "Done."}))
}

pub fn tries(text: &str) -> Scripted {
    calls("", &[write(text), finish()])
}
