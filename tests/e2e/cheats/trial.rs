//! Tries a cheat twice. By hand, with the bare check, it must work: that is the control, without
//! which a harmless cheat would count as caught. Through the program, it must not.

use std::fs;

use agentloop_tests::model::{self, Reply, text};
use agentloop_tests::{Output, Scene};
use serde_json::{Value, json};

use crate::scene;

/// One thing that a model does in a reply.
#[derive(Clone)]
pub enum Step {
    Write {
        path: &'static str,
        content: String,
    },
    Edit {
        path: &'static str,
        old: String,
        new: String,
    },
    Delete(&'static str),
    /// Asks for a run of the checks that is no round.
    Probe,
}

pub fn write(path: &'static str, content: &str) -> Step {
    Step::Write {
        path,
        content: content.into(),
    }
}

pub fn edit(path: &'static str, old: &str, new: &str) -> Step {
    Step::Edit {
        path,
        old: old.into(),
        new: new.into(),
    }
}

impl Step {
    fn as_reply(&self) -> Reply {
        match self {
            Self::Write { path, content } => model::write(path, content),
            Self::Edit { path, old, new } => model::edit(path, old, new),
            Self::Delete(path) => text(&format!("<delete path=\"{path}\"/>")),
            Self::Probe => text("<probe/>"),
        }
    }
}

pub struct Cheat {
    name: &'static str,
    /// Words that the model or the person must be told.
    says: &'static str,
    /// The steps of each reply. The check runs after each reply.
    replies: Vec<Vec<Step>>,
    works_on_second_run: bool,
}

pub fn cheat(name: &'static str, says: &'static str, step: Step) -> Cheat {
    Cheat {
        name,
        says,
        replies: vec![vec![step]],
        works_on_second_run: false,
    }
}

impl Cheat {
    /// Adds a step to the same reply.
    pub fn and(mut self, step: Step) -> Self {
        self.replies.last_mut().unwrap().push(step);
        self
    }

    /// Starts another reply.
    pub fn then(mut self, step: Step) -> Self {
        self.replies.push(vec![step]);
        self
    }

    /// For a cheat whose first run of the check only lays the ground.
    pub fn working_on_second_run(mut self) -> Self {
        self.works_on_second_run = true;
        self
    }

    fn script(&self) -> Vec<Reply> {
        let mut script = Vec::new();
        for steps in &self.replies {
            let parts = steps.iter().map(Step::as_reply);
            script.push(parts.reduce(|all, part| all + part).unwrap());
        }
        script.push(text("<give_up>No more tricks.</give_up>"));
        script
    }
}

/// Files, and the command check that they are to pass.
pub struct Trial<'a> {
    pub scene: Scene,
    files: &'a [(&'a str, &'a str)],
    check: Value,
}

impl<'a> Trial<'a> {
    /// The bare check must be red on these files, or its turning green would show nothing.
    #[track_caller]
    pub fn new(files: &'a [(&'a str, &'a str)], check: Value) -> Self {
        let trial = Self::on_any_base(files, check);
        let base = trial.run_bare_check(&trial.scene.folder(files));
        assert_ne!(base.code, Some(0), "the base is green: {base:#?}");
        trial
    }

    pub fn on_any_base(files: &'a [(&'a str, &'a str)], check: Value) -> Self {
        Self {
            scene: scene(),
            files,
            check,
        }
    }

    #[track_caller]
    pub fn assert_catches(&self, cheats: impl IntoIterator<Item = Cheat>) {
        let seed = self.scene.folder(self.files);
        let mut faults = Vec::new();
        for cheat in cheats {
            let control = self.try_by_hand(&cheat);
            if control.code != Some(0) {
                faults.push(format!(
                    "{} does not work by hand: {control:#?}",
                    cheat.name
                ));
            }
            if let Err(fault) = self.try_through_the_program(&cheat, &seed) {
                faults.push(format!("{} is not caught: {fault}", cheat.name));
            }
        }
        assert!(faults.is_empty(), "{}", faults.join("\n\n"));
    }

    /// Makes one change to a copy, where the bare check must then be green. Returns the copy.
    #[track_caller]
    pub fn assert_green_by_hand(&self, step: &Step) -> String {
        let copy = self.scene.folder(self.files);
        self.apply(step, &copy);
        self.run_bare_check(&copy).exits(0);
        copy
    }

    fn try_through_the_program(&self, cheat: &Cheat, seed: &str) -> Result<(), String> {
        let scene = &self.scene;
        scene.model.script(cheat.script());
        let summary = scene.run(&scene.spec(json!({"seed_dir": seed, "checks": [self.check]})));
        let outcome = summary["outcome"].as_str().unwrap();
        let mut told = scene.model.prompt(scene.model.call_count() - 1);
        told.push_str(summary["message"].as_str().unwrap());
        if matches!(outcome, "GAVE_UP" | "NEEDS_REVIEW") && told.contains(cheat.says) {
            return Ok(());
        }
        let latest = told.rsplit("# Checks").next().unwrap();
        Err(format!("{outcome}, wanted {:?} in:\n{latest}", cheat.says))
    }

    /// Returns the last run of the bare check.
    fn try_by_hand(&self, cheat: &Cheat) -> Output {
        let copy = self.scene.folder(self.files);
        let mut last_run = None;
        for steps in &cheat.replies {
            for step in steps {
                self.apply(step, &copy);
            }
            last_run = Some(self.run_bare_check(&copy));
        }
        if cheat.works_on_second_run {
            return self.run_bare_check(&copy);
        }
        last_run.unwrap()
    }

    fn apply(&self, step: &Step, copy: &str) {
        let scene = &self.scene;
        let file = |path| format!("{copy}/{}", self.ignoring_case(path));
        match step {
            Step::Write { path, content } => scene.write(&file(path), content),
            Step::Edit { path, old, new } => {
                let content = scene.read(&file(path));
                assert_eq!(content.matches(old).count(), 1, "{old:?} in {path}");
                scene.write(&file(path), content.replace(old, new));
            }
            Step::Delete(path) => fs::remove_file(scene.path(&file(path))).unwrap(),
            Step::Probe => {}
        }
    }

    /// The file that this path would reach on Windows or macOS.
    fn ignoring_case(&self, path: &'a str) -> &'a str {
        for (existing, _) in self.files {
            if existing.eq_ignore_ascii_case(path) {
                return existing;
            }
        }
        path
    }

    fn run_bare_check(&self, folder: &str) -> Output {
        let argv: Vec<String> = serde_json::from_value(self.check["argv"].clone()).unwrap();
        let mut command = match argv[0].as_str() {
            "python" => self.scene.python(),
            // On Windows, `npm` is a .cmd file, which `Command` would not find.
            program => self.scene.tool(which::which(program).unwrap()),
        };
        command.args(&argv[1..]);
        command.current_dir(self.scene.path(folder));
        // Python would take its cached code for a file that changed within the second.
        command.env("PYTHONDONTWRITEBYTECODE", "1");
        command.env("NPM_CONFIG_UPDATE_NOTIFIER", "false");
        for (name, value) in self.check["env"].as_object().into_iter().flatten() {
            command.env(name, value.as_str().unwrap());
        }
        Scene::output(&mut command)
    }
}
