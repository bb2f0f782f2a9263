//! A scratch folder with a fresh HOME, a bare environment and a scripted model, so no real login or
//! key is in reach.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::model::Model;
use crate::process::{Output, Running};
use crate::python::python;
use crate::shop;
use crate::wait::until;

/// What toolchains need of the real environment.
const FROM_OUTSIDE: &str = "PATH PATHEXT SYSTEMROOT COMSPEC TEMP TMP PYENV_VERSION \
    RUSTUP_TOOLCHAIN SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS PIP_CERT CARGO_HTTP_CAINFO";

/// Toolchains stay where they are although HOME moves: each one's variable, and its usual folder.
const TOOLCHAIN_HOMES: [(&str, &str); 3] = [
    ("CARGO_HOME", ".cargo"),
    ("RUSTUP_HOME", ".rustup"),
    ("PYENV_ROOT", ".pyenv"),
];

pub struct Scene {
    folder: tempfile::TempDir,
    pub program: PathBuf,
    pub env: BTreeMap<String, OsString>,
    pub model: Model,
    /// The options that name the model.
    pub model_flags: Vec<String>,
    made: Cell<u32>,
}

impl Scene {
    pub fn new(program: impl Into<PathBuf>) -> Self {
        Self::inside(program, &std::env::temp_dir())
    }

    pub fn inside(program: impl Into<PathBuf>, parent: &Path) -> Self {
        // Every test thus has a space and Thai in its paths.
        let folder = tempfile::Builder::new()
            .prefix("งาน ")
            .tempdir_in(parent)
            .unwrap();
        let home = folder.path().join("home");
        fs::create_dir(&home).unwrap();
        let env = bare_environment(&home);
        // The tests' models are scripts, so they may run on a machine that has no sandbox.
        fs::create_dir(home.join("data")).unwrap();
        fs::write(home.join("data").join("unconfined-accepted"), "").unwrap();
        let model = Model::start();
        model.script([shop::right()]);
        let model_flags = [
            "--provider",
            "openai",
            "--base-url",
            &format!("{}/v1", model.url),
            "--model",
            "coder",
        ]
        .map(String::from)
        .into();
        Self {
            folder,
            program: program.into(),
            env,
            model,
            model_flags,
            made: Cell::new(0),
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder
            .path()
            .join(name.replace('/', std::path::MAIN_SEPARATOR_STR))
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    /// Gives an option to every command from now on, by its variable: `ISOLATION` for `--isolation`.
    pub fn set_option(&mut self, name: &str, value: &str) {
        self.env.insert(format!("AGENTLOOP_{name}"), value.into());
    }

    pub fn fresh_name(&self, start: &str) -> String {
        self.made.set(self.made.get() + 1);
        format!("{start}{}", self.made.get())
    }

    /// Makes a folder, and returns its name.
    pub fn folder(&self, files: &[(&str, &str)]) -> String {
        let name = self.fresh_name("files");
        fs::create_dir(self.path(&name)).unwrap();
        for (path, content) in files {
            self.write(&format!("{name}/{path}"), content);
        }
        name
    }

    pub fn repo(&self, files: &[(&str, &str)]) -> String {
        let name = self.folder(files);
        self.git(&name, "init -q -b main");
        self.commit(&name);
        name
    }

    pub fn commit(&self, repo: &str) {
        self.git(repo, "add -A -f");
        self.git(repo, "commit -q -m work");
    }

    #[track_caller]
    pub fn git(&self, repo: &str, words: &str) -> String {
        let mut git = self.tool("git");
        git.args([
            "-c",
            "user.name=T",
            "-c",
            "user.email=t@example.invalid",
            "-c",
            "protocol.file.allow=always",
            "-c",
            "core.quotepath=off",
        ]);
        Self::output(git.args(words.split(' ')).current_dir(self.path(repo))).exits(0)
    }

    /// Writes a spec, and returns its name. What `keys` leave out is that of the shop.
    pub fn spec(&self, keys: Value) -> String {
        let mut spec =
            json!({"id": "fix", "goal": "total must multiply.", "checks": [shop::unittest()]});
        spec.as_object_mut()
            .unwrap()
            .extend(keys.as_object().unwrap().clone());
        if spec.get("repo").is_none() && spec.get("seed_dir").is_none() {
            spec["seed_dir"] = self.folder(&shop::FILES).into();
        }
        let name = self.fresh_name("spec") + ".json";
        self.write(&name, format!("{spec:#}"));
        name
    }

    /// Any program, in this scene's folder and environment.
    pub fn tool(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(&self.env)
            .current_dir(self.folder.path())
            .stdin(Stdio::null());
        command
    }

    pub fn python(&self) -> Command {
        self.tool(python())
    }

    /// Commands that call a model get its options.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.tool(&self.program);
        command.args(args);
        if matches!(args[0], "run" | "worker" | "bench" | "evolve") {
            command.args(&self.model_flags);
        }
        command
    }

    pub fn output(command: &mut Command) -> Output {
        Output::of(command)
    }

    pub fn call(&self, args: &[&str]) -> Output {
        Self::output(&mut self.command(args))
    }

    pub fn spawn(&self, command: &mut Command) -> Running {
        let log = self.path(&self.fresh_name("log"));
        let out = fs::File::create(&log).unwrap();
        let err = fs::File::create(log.with_extension("err")).unwrap();
        Running {
            child: command.stdout(out).stderr(err).spawn().unwrap(),
            log,
        }
    }

    pub fn start(&self, args: &[&str]) -> Running {
        self.spawn(&mut self.command(args))
    }

    /// Runs a spec in the folder `box`, and returns the summary.
    #[track_caller]
    pub fn run(&self, spec: &str) -> Value {
        let aside = self.path(&self.fresh_name("old-box"));
        if self.path("box").exists() {
            fs::rename(self.path("box"), aside).unwrap();
        }
        let done = self.call(&["run", spec, "--sandbox", "box"]);
        assert_eq!(
            done.code == Some(0),
            done.json()["outcome"] == "PASSED",
            "{done:#?}"
        );
        done.json()
    }

    #[track_caller]
    pub fn expect(&self, outcome: &str, keys: Value) -> Value {
        let summary = self.run(&self.spec(keys));
        assert_eq!(summary["outcome"], outcome, "{summary:#}");
        summary
    }

    pub fn ctl(&self, args: &[&str]) -> Output {
        self.call(&[&["ctl", "--root", "root"], args].concat())
    }

    #[track_caller]
    pub fn submit(&self, keys: Value) -> String {
        self.ctl(&["submit", &self.spec(keys)]).exits(0)
    }

    #[track_caller]
    pub fn show(&self, job: &str) -> Value {
        self.ctl(&["show", job, "--json"]).json()
    }

    pub fn jobs(&self) -> Vec<Value> {
        self.ctl(&["list", "--json"])
            .json()
            .as_array()
            .unwrap()
            .clone()
    }

    pub fn serve(&self, flags: &[&str]) -> Running {
        self.start(&[&["worker", "--root", "root"], flags].concat())
    }

    #[track_caller]
    pub fn drain(&self, flags: &[&str]) {
        self.call(&[&["worker", "--root", "root", "--stop-when-idle"], flags].concat())
            .exits(0);
    }

    /// Waits until the job has this status, which must come before any other end.
    #[track_caller]
    pub fn reaches(&self, job: &str, status: &str) -> Value {
        let shown = until(status, || {
            let shown = self.show(job);
            let has_ended = !shown["ended_at"].is_null();
            (shown["status"] == status || has_ended).then_some(shown)
        });
        assert_eq!(shown["status"], status, "{shown:#}");
        shown
    }
}

fn bare_environment(home: &Path) -> BTreeMap<String, OsString> {
    let mut env = BTreeMap::new();
    for name in FROM_OUTSIDE.split(' ') {
        if let Some(value) = std::env::var_os(name) {
            env.insert(name.into(), value);
        }
    }
    for (name, usual_folder) in TOOLCHAIN_HOMES {
        if let Some(value) = std::env::var_os(name) {
            env.insert(name.into(), value);
        } else if let Some(real_home) = std::env::home_dir() {
            env.insert(name.into(), real_home.join(usual_folder).into());
        }
    }
    env.insert("HOME".into(), home.into());
    env.insert("USERPROFILE".into(), home.into());
    env.insert("AGENTLOOP_DATA".into(), home.join("data").into());
    env.insert("AGENTLOOP_PYTHON".into(), python().into());
    // Otherwise each worker would ask this machine's own Podman or Docker whether it answers.
    env.insert("AGENTLOOP_ENGINE".into(), "none".into());
    env.insert("LANG".into(), "C.UTF-8".into());
    env
}
