//! A scratch folder with a fresh HOME, a bare environment and a scripted model, so no real login or key is in reach.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::model::Model;
use crate::shop;

const FROM_OUTSIDE: &str = "PATH PATHEXT SYSTEMROOT COMSPEC TEMP TMP PYENV_ROOT PYENV_VERSION RUSTUP_TOOLCHAIN SSL_CERT_FILE SSL_CERT_DIR \
                            NODE_EXTRA_CA_CERTS PIP_CERT CARGO_HTTP_CAINFO";

pub struct Scene {
    folder: tempfile::TempDir,
    pub program: PathBuf,
    pub env: BTreeMap<String, OsString>,
    pub model: Model,
    /// The options that name the model.
    pub model_flags: Vec<String>,
    made: Cell<u32>,
}

#[derive(Debug)]
pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Its stdout, having checked its exit code.
    #[track_caller]
    pub fn exits(self, code: i32) -> String {
        assert_eq!(self.code, Some(code), "{}\n{}", self.stdout, self.stderr);
        self.stdout.trim_end().into()
    }

    #[track_caller]
    pub fn fails_saying(self, code: i32, text: &str) {
        assert!(
            self.code == Some(code) && self.stderr.contains(text),
            "wanted exit {code} and {text:?}: {self:#?}"
        );
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("no JSON: {self:#?}"))
    }
}

/// A process that is killed when this is dropped.
pub struct Running {
    pub child: Child,
    log: PathBuf,
}

impl Running {
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    #[cfg(unix)]
    pub fn signal(&self, signal: &str) {
        nix::sys::signal::kill(
            nix::unistd::Pid::from_raw(self.child.id() as i32),
            signal.parse::<nix::sys::signal::Signal>().unwrap(),
        )
        .unwrap();
    }

    pub fn stderr(&self) -> String {
        fs::read_to_string(self.log.with_extension("err")).unwrap()
    }

    pub fn finish(mut self) -> Output {
        let code = until("the process to end", || self.child.try_wait().unwrap()).code();
        Output {
            code,
            stdout: fs::read_to_string(&self.log).unwrap(),
            stderr: self.stderr(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Waits for a state of another process. The deadline only keeps a broken test from hanging.
#[track_caller]
pub fn until<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(
            started.elapsed() < Duration::from_secs(crate::scaled(180, 1800) as u64),
            "still waiting for {what}"
        );
        std::thread::sleep(
            (started.elapsed() / 20).clamp(Duration::from_millis(2), Duration::from_millis(200)),
        );
    }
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
        let mut env: BTreeMap<_, _> = FROM_OUTSIDE
            .split(' ')
            .filter_map(|name| Some((name.into(), std::env::var_os(name)?)))
            .collect();
        for (name, usual) in [
            ("CARGO_HOME", ".cargo"),
            ("RUSTUP_HOME", ".rustup"),
            ("PYENV_ROOT", ".pyenv"),
        ] {
            env.extend(
                std::env::var_os(name)
                    .or_else(|| Some(std::env::home_dir()?.join(usual).into()))
                    .map(|value| (name.into(), value)),
            );
        }
        env.extend(["HOME", "USERPROFILE"].map(|name| (name.into(), home.clone().into())));
        env.extend([
            ("AGENTLOOP_DATA".into(), home.join("data").into()),
            ("LANG".into(), "C.UTF-8".into()),
        ]);
        env.insert("AGENTLOOP_PYTHON".into(), python().into());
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

    pub fn fresh_name(&self, start: &str) -> String {
        self.made.set(self.made.get() + 1);
        format!("{start}{}", self.made.get())
    }

    /// Makes a folder, and returns its name.
    pub fn folder(&self, files: &[(&str, &str)]) -> String {
        let name = self.fresh_name("files");
        fs::create_dir(self.path(&name)).unwrap();
        files
            .iter()
            .for_each(|(path, content)| self.write(&format!("{name}/{path}"), content));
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

    /// Commands that call a model get its options.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.tool(&self.program);
        command.args(args).args(
            self.model_flags
                .iter()
                .filter(|_| matches!(args[0], "run" | "worker" | "bench" | "evolve")),
        );
        command
    }

    pub fn output(command: &mut Command) -> Output {
        let done = command
            .output()
            .unwrap_or_else(|error| panic!("{:?}: {error}", command.get_program()));
        Output {
            code: done.status.code(),
            stdout: String::from_utf8_lossy(&done.stdout).into(),
            stderr: String::from_utf8_lossy(&done.stderr).into(),
        }
    }

    pub fn call(&self, args: &[&str]) -> Output {
        Self::output(&mut self.command(args))
    }

    pub fn spawn(&self, command: &mut Command) -> Running {
        let log = self.path(&self.fresh_name("log"));
        let [out, err] =
            [&log, &log.with_extension("err")].map(|file| fs::File::create(file).unwrap());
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
        let _ = fs::rename(self.path("box"), self.path(&self.fresh_name("old-box")));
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
            Some(self.show(job))
                .filter(|shown| shown["status"] == status || !shown["ended_at"].is_null())
        });
        assert_eq!(shown["status"], status, "{shown:#}");
        shown
    }
}

/// The real interpreter, so that no shim depends on the HOME that the tests replace.
fn python() -> &'static str {
    static FOUND: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| {
        let ask = |name| {
            Command::new(name)
                .args(["-X", "utf8", "-c", "import sys; print(sys.executable)"])
                .output()
                .ok()
                .filter(|done| done.status.success())
        };
        String::from_utf8(
            ["python3", "python"]
                .into_iter()
                .find_map(ask)
                .expect("the tests need Python")
                .stdout,
        )
        .unwrap()
        .trim()
        .into()
    });
    &FOUND
}
