//! What this machine offers to commands, found once when the worker starts.

use std::path::{Path, PathBuf};

use agentloop_disk as disk;
use agentloop_proto::{Error, Result};
use agentloop_root::JobFolder;
use agentloop_spec::{Isolation, Spec};

use crate::container::engine::{Engine, WantedEngine};
use crate::container::image::Image;
use crate::container::survey::{Request, survey};
use crate::environment::{self, Environment};
use crate::limits::amounts::Limits;
use crate::limits::machine::{self, LimitOptions};
use crate::os;
use crate::python::find_python;
use crate::sandbox::choice::{self, Choice, Wanted};
use crate::sandbox::credentials;
use crate::sandbox::mechanism::Sandbox;
use crate::sandbox::toolchains::Toolchains;

#[derive(Debug, Clone, Default)]
pub struct HostOptions {
    pub python: Option<PathBuf>,
    pub pass_env: Vec<String>,
    pub sandbox_read: Vec<PathBuf>,
    pub isolation: Option<Wanted>,
    pub limits: LimitOptions,
    pub engine: Option<WantedEngine>,
}

#[derive(Debug, Clone)]
pub struct Host {
    pub python: Option<PathBuf>,
    /// One that has passed the proof.
    pub sandbox: Option<Sandbox>,
    /// Why there is none, or no better one.
    pub flaws: Vec<String>,
    pub wanted: Option<Wanted>,
    pub limits: Limits,
    /// What every command starts from.
    pub env: Environment,
    /// Or why there is none, and what to do.
    pub engine: Result<Engine, String>,
    /// For a job that has one. The Python, the sandbox and the variables are then the image's.
    pub image: Option<Image>,
    toolchains: Toolchains,
    pass_env: Vec<String>,
    sandbox_read: Vec<PathBuf>,
}

impl Host {
    pub async fn examine(options: &HostOptions) -> Result<Self> {
        for passed in &options.pass_env {
            if let Some((name, _)) = passed.split_once('=') {
                return Err(Error::bad_input(format!(
                    "--pass-env takes a name only. Set {name} in the worker's environment, and \
                     pass {name}"
                )));
            }
        }
        let mut readable = Vec::new();
        for path in &options.sandbox_read {
            if !path.exists() {
                return Err(Error::bad_input(format!(
                    "--sandbox-read {}: there is no such file or folder",
                    path.display()
                )));
            }
            readable.push(disk::absolute(path)?);
        }
        let python = find_python(options.python.as_deref())?;
        let env = environment::for_commands(&options.pass_env);
        let toolchains = Toolchains::find(&env, python.as_deref(), &readable);
        let choosing = choice::choose(options.isolation, &toolchains);
        let (choice, engine) = tokio::join!(choosing, Engine::find(options.engine));
        let Choice { sandbox, flaws } = choice?;
        let host = Self {
            python,
            sandbox,
            flaws,
            wanted: options.isolation,
            limits: machine::limits(options.limits),
            env,
            engine,
            image: None,
            toolchains,
            pass_env: options.pass_env.clone(),
            sandbox_read: readable,
        };
        let confinement = host.describe_confinement();
        tracing::debug!(?host.python, ?host.limits, confinement, "examined this machine");
        Ok(host)
    }

    /// The machine as one job's commands find it. This is where a job gets its mechanism.
    /// A refusal means that its image cannot be used.
    pub async fn for_job(&self, spec: &Spec, folder: &JobFolder) -> Result<Self> {
        let mut host = self.clone();
        if let Some(name) = &spec.image {
            let request = Request {
                name,
                spec,
                job: folder.path(),
                home: &folder.scratch().join("home"),
                passed: &self.pass_env,
                readable: &self.sandbox_read,
            };
            let surveyed = survey(self.require_engine()?, request).await?;
            host.sandbox = Some(surveyed.sandbox);
            host.flaws.clear();
            host.env = surveyed.env;
            host.image = Some(surveyed.image);
            let find = |name| host.locate(name, host.env.get("PATH"), folder.path());
            host.python = os::PYTHON_NAMES.iter().copied().find_map(find);
            return Ok(host);
        }
        if let Some(sandbox) = &mut host.sandbox {
            sandbox.keep_a_spare();
            // For each job, since a person may have logged in to a registry since the last.
            credentials::hide(&mut sandbox.plan, &self.toolchains);
        }
        Ok(host)
    }

    pub fn require_engine(&self) -> Result<&Engine> {
        let refusal =
            |lack| Error::refused(format!("\"image\" needs Podman or Docker, but {lack}"));
        self.engine.as_ref().map_err(refusal)
    }

    /// Where a command with this `PATH` finds a program.
    pub fn locate(
        &self,
        program: &str,
        path: Option<impl AsRef<str>>,
        cwd: &Path,
    ) -> Option<PathBuf> {
        match &self.image {
            Some(image) => image.locate(program, path?.as_ref(), cwd),
            // The only error of `which` is that there is no such program.
            None => which::which_in(program, path.as_ref().map(AsRef::<str>::as_ref), cwd).ok(),
        }
    }

    /// The words that run a line of shell.
    pub fn shell_command(&self, line: &str) -> Vec<String> {
        let Some(image) = &self.image else {
            return os::shell_command(line);
        };
        let has_bash = image.locate("/bin/bash", "", Path::new("/")).is_some();
        let shell = if has_bash { "/bin/bash" } else { "/bin/sh" };
        vec![shell.into(), "-c".into(), line.into()]
    }

    pub fn isolation(&self) -> Isolation {
        match self.sandbox {
            Some(_) => Isolation::Sandbox,
            None => Isolation::Process,
        }
    }

    /// The mechanism's name.
    pub fn confinement(&self) -> &'static str {
        self.sandbox.as_ref().map_or("none", Sandbox::name)
    }

    /// Whether services can run beside a command that has no network.
    pub fn has_private_loopback(&self) -> bool {
        let sandbox = self.sandbox.as_ref();
        sandbox.is_some_and(|sandbox| sandbox.plan.has_own_loopback())
    }

    /// Whether a model's code would run unconfined, though the owner has not asked for that.
    pub fn needs_consent(&self) -> bool {
        self.sandbox.is_none() && self.wanted != Some(Wanted::Process)
    }

    pub fn describe_confinement(&self) -> String {
        let flaws = self.flaws.join("; ");
        let Some(sandbox) = &self.sandbox else {
            let why = if self.needs_consent() {
                &flaws
            } else {
                "--isolation process"
            };
            return format!("checks have the worker's own rights ({why})");
        };
        let mut said = format!("checks run in a sandbox ({})", sandbox.name());
        if !sandbox.plan.has_loopback() {
            said += " that has no loopback";
        }
        if !flaws.is_empty() {
            said += &format!(", since a better one does not work here ({flaws})");
        }
        said
    }
}
