//! A plan as the arguments of `podman run` or `docker run`.
//!
//! The container's first process is a second supervisor, so that a command gets its environment,
//! limits and services as it does anywhere else, and the container ends with its lifeline.

use std::path::{Path, PathBuf};

use agentloop_disk as disk;
use agentloop_proto::{Context, Error, Result, random_secret};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::engine::{self, Engine, Identity, Kind};
use super::own_files::{self, OwnFiles};
use crate::launch::{INNER_SUPERVISOR_ARGUMENT, Launch, Relayed};
use crate::sandbox::confinement::{Confinement, Wrapped};
use crate::sandbox::plan::{Access, Loopback, Plan, Traits};

/// Both engines know all of these.
const RUN: [&str; 13] = [
    "run",
    "--rm",
    "--interactive",
    "--pull=never",
    "--label=agentloop",
    "--log-driver=none",
    "--no-healthcheck",
    // What setup wrote outside its folders would be gone at the next command, so that is an error.
    "--read-only",
    "--cap-drop=ALL",
    "--security-opt=no-new-privileges",
    // Otherwise SELinux would need the worker's files to be labelled anew.
    "--security-opt=label=disable",
    // The supervisor keeps the worker's own limit.
    "--pids-limit=-1",
    "--workdir=/",
];

/// Podman would pass on the passwords of the worker's proxies, and its `rm --force` would wait.
const FOR_PODMAN: [&str; 2] = ["--http-proxy=false", "--stop-signal=KILL"];

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Container {
    pub(super) engine: Engine,
    /// Its id, so that a job keeps one image even if the tag moves.
    pub(super) image: String,
    pub(super) identity: Identity,
    pub(super) home: PathBuf,
    pub(super) own: OwnFiles,
}

impl Confinement for Container {
    fn name(&self) -> &'static str {
        self.engine.name()
    }

    fn traits(&self) -> Traits {
        Traits {
            loopback: Loopback::Private,
            has_private_folders: true,
            shows_the_rest: false,
            may_change_results: false,
            has_own_system: true,
        }
    }

    fn wrap(&self, launch: &Launch, plan: &Plan) -> Result<Option<Wrapped>> {
        let folder = disk::temporary_folder()?;
        // The command's variables are in there.
        let private = folder.path().join("private");
        disk::create_private_folder(&private)?;
        let order = private.join("order.json");
        let accounts = private.join("passwd");
        disk::replace(&order, json!(self.relayed(launch)).to_string())?;
        disk::replace(&accounts, self.accounts())?;

        let name = format!("agentloop-{}", &random_secret()[..16]);
        let mut args = self.options(launch, plan);
        args.push(format!("--name={name}"));
        let order_inside = format!("{}/order.json", own_files::FOLDER);
        args.push(volume(&order, Path::new(&order_inside), "ro")?);
        args.push(volume(&accounts, Path::new("/etc/passwd"), "ro")?);
        for (file, place) in self.own.places() {
            args.push(volume(file, &place, "ro")?);
        }
        args.extend(mounts(plan, &private)?);
        let mut words = self.own.words();
        args.push(format!("--entrypoint={}", words.remove(0)));
        args.push(self.image.clone());
        args.extend(words);
        args.extend([INNER_SUPERVISOR_ARGUMENT.into(), order_inside]);

        let env = engine::own_settings();
        let mut launch = Launch::new(&self.engine.program, args, Path::new("/"), env);
        launch.undo_args = ["rm", "--force", "--volumes", &name]
            .map(String::from)
            .into();
        Ok(Some(Wrapped {
            launch,
            relays: true,
            folder,
        }))
    }
}

impl Container {
    fn relayed(&self, launch: &Launch) -> Relayed {
        let mut launch = launch.clone();
        if launch.program == self.own.executable {
            let mut words = self.own.words();
            launch.program = words.remove(0).into();
            launch.args.splice(0..0, words);
        }
        Relayed {
            launch,
            inherited: Vec::new(),
            is_in_container: true,
        }
    }

    /// The image does not know the worker's user, and Java and ssh look there for a home.
    fn accounts(&self) -> String {
        let Identity { user, group, .. } = self.identity;
        let name = self.user_name();
        format!("{name}:x:{user}:{group}::{}:/bin/sh\n", self.home.display())
    }

    pub(super) fn user_name(&self) -> &'static str {
        if self.identity.user == 0 {
            "root"
        } else {
            "agentloop"
        }
    }

    fn options(&self, launch: &Launch, plan: &Plan) -> Vec<String> {
        // Its warnings would pass for the command's output.
        let mut args = vec!["--log-level=error".to_owned()];
        args.extend(RUN.map(String::from));
        if self.engine.kind == Kind::Podman {
            args.extend(FOR_PODMAN.map(String::from));
        }
        let network = if plan.network { "host" } else { "none" };
        args.push(format!("--network={network}"));
        let Identity {
            user,
            group,
            namespace,
        } = &self.identity;
        args.push(format!("--user={user}:{group}"));
        args.extend(namespace.iter().map(|mode| format!("--userns={mode}")));
        if let Some(allowance) = &launch.allowance {
            args.push(format!("--shm-size={}", allowance.limits.memory_bytes));
        }
        args
    }
}

/// Each path is the same inside, so what a command says or leaves about paths holds outside too.
/// A hidden folder gets an empty one from `covers`, since Podman fills a tmpfs with what it covers.
fn mounts(plan: &Plan, covers: &Path) -> Result<Vec<String>> {
    let mut args = Vec::new();
    for (path, access) in &plan.paths {
        args.push(match access {
            Access::Read => volume(path, path, "ro")?,
            Access::Write => volume(path, path, "rw")?,
            Access::LinkTo(real) if plan.paths.get(real) == Some(&Access::Write) => {
                volume(real, path, "rw")?
            }
            Access::LinkTo(real) if plan.shows_all_of(real) => volume(real, path, "ro")?,
            Access::LinkTo(_) => continue,
            Access::Private => format!("--tmpfs={}:rw,exec,mode=1777", spelt(path)?),
            Access::Hidden if path.is_dir() => {
                let cover = tempfile::tempdir_in(covers).cannot("write in", covers)?;
                volume(&cover.keep(), path, "rw")?
            }
            Access::Hidden => volume(Path::new("/dev/null"), path, "ro")?,
        });
    }
    Ok(args)
}

fn volume(source: &Path, place: &Path, mode: &str) -> Result<String> {
    Ok(format!(
        "--volume={}:{}:{mode}",
        spelt(source)?,
        spelt(place)?
    ))
}

fn spelt(path: &Path) -> Result<&str> {
    match path.to_str() {
        Some(text) if !text.contains([':', '\n']) => Ok(text),
        _ => Err(Error::failed(format!(
            "a container cannot be given {}. Use a folder with no colon in its path",
            path.display()
        ))),
    }
}
