//! Getting an image ready for a job: fetching it, seeing what is in it, and proving that it confines.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use agentloop_proto::{Context, Error, Result};
use agentloop_spec::{ImageName, Spec};
use agentloop_text as text;

use super::engine::Engine;
use super::image::Image;
use super::inside::SURVEY_ARGUMENT;
use super::invocation::Container;
use super::own_files::OwnFiles;
use crate::environment::{self, Environment};
use crate::launch::Launch;
use crate::os;
use crate::run::run_in;
use crate::sandbox::confinement::Confinement;
use crate::sandbox::mechanism::{Mechanism, Sandbox};
use crate::sandbox::plan::{Access, Plan};
use crate::sandbox::proof::flaw_of;

/// What both engines give an image that sets none.
const USUAL_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// Images point these at folders of their own, which setup cannot write. Without them, the tools
/// fetch into the home folder.
const FETCHED_INTO: [&str; 6] = [
    "CARGO_HOME",
    "COREPACK_HOME",
    "GOMODCACHE",
    "GOPATH",
    "GRADLE_USER_HOME",
    "NUGET_PACKAGES",
];

pub struct Request<'a> {
    pub name: &'a ImageName,
    pub spec: &'a Spec,
    pub job: &'a Path,
    /// The job's home folder, which need not exist yet.
    pub home: &'a Path,
    /// `--pass-env`.
    pub passed: &'a [String],
    /// `--sandbox-read`.
    pub readable: &'a [PathBuf],
}

pub struct Surveyed {
    pub image: Image,
    pub sandbox: Sandbox,
    /// What every command starts from.
    pub env: Environment,
}

/// A refusal means that the job cannot be done with this image.
pub async fn survey(engine: &Engine, request: Request<'_>) -> Result<Surveyed> {
    let name = request.name;
    let stored = engine.fetch(name).await?;
    let (user, group) = os::user_and_group();
    let container = Container {
        engine: engine.clone(),
        image: stored.id.clone(),
        identity: engine.identity(user, group).await?,
        home: request.home.into(),
        own: OwnFiles::find()?,
    };

    let mut outside_env = environment::for_containers(request.passed);
    outside_env.insert("HOME".into(), request.home.to_string_lossy().into());
    outside_env.insert("USER".into(), container.user_name().into());
    let mut env = stored.variables();
    env.entry("PATH".into()).or_insert(USUAL_PATH.into());
    env.entry("LANG".into()).or_insert("C.UTF-8".into());
    if !request.spec.setup().is_empty() {
        env.retain(|name, _| !FETCHED_INTO.contains(&name.as_str()));
    }
    env.extend(outside_env.clone());
    let mut folders: Vec<PathBuf> = std::env::split_paths(&env["PATH"]).collect();
    folders.push("/bin".into());

    let executable = container.own.executable.clone();
    let plan = plan_for(&container, request.readable);
    let sandbox = Sandbox::new(Mechanism::Container(Box::new(container)), plan);
    let listing = programs_in(&sandbox, &executable, &folders);
    let (programs, flaw) = tokio::join!(listing, flaw_of(&sandbox));
    let engine = engine.name();
    let programs = programs?;
    if let Some(flaw) = flaw? {
        let message = format!("{engine} does not confine the image {name}: {flaw}");
        return Err(Error::refused(message));
    }
    let image = Image {
        home: request.home.into(),
        outside_env,
        folders,
        programs,
        job: request.job.into(),
    };
    Ok(Surveyed {
        image,
        sandbox,
        env,
    })
}

fn plan_for(container: &Container, readable: &[PathBuf]) -> Plan {
    let mut plan = Plan {
        traits: container.traits(),
        paths: BTreeMap::new(),
        network: false,
    };
    for folder in [Path::new("/tmp"), Path::new("/var/tmp")] {
        plan.paths.insert(folder.into(), Access::Private);
    }
    for path in readable {
        plan.allow(path, Access::Read);
    }
    plan
}

async fn programs_in(
    sandbox: &Sandbox,
    executable: &Path,
    folders: &[PathBuf],
) -> Result<BTreeSet<PathBuf>> {
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    let file = folder.path().join("programs.json");
    let mut sandbox = sandbox.clone();
    sandbox.plan.allow(folder.path(), Access::Write);
    let path = std::env::join_paths(folders).context("cannot list the image's PATH")?;
    let env = Environment::from([("PATH".into(), path.to_string_lossy().into())]);
    let args = vec![SURVEY_ARGUMENT.into(), file.to_string_lossy().into()];
    let launch = Launch::new(executable, args, folder.path(), env);
    let finished = run_in(Some(sandbox), launch, Duration::from_secs(60), None).await?;
    if !finished.succeeded() {
        return Err(Error::refused(format!(
            "No command runs in the image: {}\n\
             It must be an image for Linux, and the engine must see this worker's files.",
            text::one_line(&finished.output, 1000)
        )));
    }
    let listed = std::fs::read(&file).cannot("read", &file)?;
    serde_json::from_slice(&listed).cannot("read", &file)
}
