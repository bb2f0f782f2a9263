//! Anthropic's sandbox-runtime: Seatbelt on macOS, an account of its own behind a firewall on
//! Windows, and bubblewrap on Linux.
//!
//! A second supervisor runs inside it, so that a command gets its environment, limits and services
//! in the same way as anywhere else.

use std::path::{Path, PathBuf};

use agentloop_disk as disk;
use agentloop_proto::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::confinement::{Confinement, Wrapped};
use super::plan::{Access, Loopback, Plan, Traits};
use crate::environment;
use crate::launch::{INNER_SUPERVISOR_ARGUMENT, Launch, Relayed};

const STARTER: &str = include_str!("srt.cjs");

/// From the folder of the `srt` on PATH to its package: behind a link, and beside npm's shims.
const PLACES: [&str; 3] = [
    "..",
    "node_modules/@anthropic-ai/sandbox-runtime",
    "../@anthropic-ai/sandbox-runtime",
];

/// It opens these to every command unless it is told otherwise.
const ITS_OWN_FOLDERS: [&str; 2] = ["/tmp/claude", "/private/tmp/claude"];

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Srt {
    node: PathBuf,
    package: PathBuf,
    /// This executable.
    supervisor: PathBuf,
}

impl Srt {
    pub const HOW_TO_INSTALL: &str = if cfg!(windows) {
        "For a sandbox, install Node 22, then run `npm install -g @anthropic-ai/sandbox-runtime` \
         and `srt windows-install`; see docs/sandbox.md"
    } else if cfg!(target_os = "linux") {
        "Install Node 22, bubblewrap, socat and ripgrep, then run \
         `npm install -g @anthropic-ai/sandbox-runtime`; see docs/sandbox.md"
    } else {
        "For a sandbox, install Node 22, then run `npm install -g @anthropic-ai/sandbox-runtime`; \
         see docs/sandbox.md"
    };

    /// The only error of `which` is that there is no such program.
    pub fn find() -> Result<Self, String> {
        let srt = which::which("srt").map_err(|_| "sandbox-runtime's srt is not on PATH")?;
        let node = which::which("node").map_err(|_| "node is not on PATH")?;
        let package = package_behind(&srt).ok_or_else(|| {
            format!(
                "{} is not sandbox-runtime as npm installs it",
                srt.display()
            )
        })?;
        Ok(Self {
            node,
            package,
            supervisor: std::env::current_exe().map_err(|error| error.to_string())?,
        })
    }
}

fn package_behind(srt: &Path) -> Option<PathBuf> {
    let real = dunce::canonicalize(srt).ok()?;
    let folder = real.parent()?;
    let mut packages = PLACES
        .iter()
        .flat_map(|place| dunce::canonicalize(folder.join(place)));
    packages.find(|package| package.join("dist/sandbox/sandbox-manager.js").is_file())
}

impl Confinement for Srt {
    fn name(&self) -> &'static str {
        "srt"
    }

    fn traits(&self) -> Traits {
        let is_linux = cfg!(target_os = "linux");
        let loopback = if is_linux {
            Loopback::Private
        } else if cfg!(windows) {
            Loopback::Closed
        } else {
            Loopback::WithNetwork
        };
        Traits {
            loopback,
            has_private_folders: false,
            shows_the_rest: !is_linux,
            may_change_results: true,
            has_own_system: false,
        }
    }

    fn wrap(&self, launch: &Launch, plan: &Plan) -> Result<Option<Wrapped>> {
        let folder = disk::temporary_folder()?;
        let top = dunce::canonicalize(folder.path()).cannot("find", folder.path())?;
        // It starts here, because it puts stand-ins for files such as .bashrc in its first folder.
        let start = top.join("start");
        let order = start.join("order.json");
        let mut plan = plan.clone();
        disk::create_folder(&start)?;
        for path in [&start, &self.supervisor, &self.package] {
            plan.allow(path, Access::Read);
        }

        let mut relayed = Relayed {
            launch: launch.clone(),
            inherited: Vec::new(),
            is_in_container: false,
        };
        if cfg!(windows) {
            // Without its settings, git would refuse a folder that another account owns.
            relayed.inherited.push("GIT_CONFIG_".into());
            if plan.network {
                // The only way through its firewall.
                relayed.inherited.push("_PROXY".into());
            }
        }
        let writable: Vec<_> = plan.paths_with(Access::Write).collect();
        let settings = json!({
            "network": network(&plan),
            "filesystem": files(&plan),
            "git": {"safeDirectories": writable},
            "allowPty": true,
        });
        let request = json!({
            "library": self.package.join("dist").join("index.js"),
            "settings": settings,
            "hasNetwork": plan.network,
            "words": [self.supervisor, INNER_SUPERVISOR_ARGUMENT, order],
        });
        disk::replace(&order, json!(relayed).to_string())?;
        disk::replace(&start.join("srt.json"), request.to_string())?;
        disk::replace(&start.join("srt.cjs"), STARTER)?;

        let mut env = environment::for_commands(&[]);
        env.insert("TMPDIR".into(), top.to_string_lossy().into());
        Ok(Some(Wrapped {
            launch: Launch::new(&self.node, vec!["srt.cjs".into()], &start, env),
            relays: true,
            folder,
        }))
    }
}

/// With no list of domains, it leaves the network alone. On Windows its firewall always stands.
fn network(plan: &Plan) -> Value {
    let own_folders: Vec<_> = plan.paths_with(Access::Write).collect();
    let mut network = json!({"deniedDomains": [], "allowUnixSockets": own_folders});
    if cfg!(windows) || !plan.network {
        network["allowedDomains"] = json!([]);
    }
    network
}

fn files(plan: &Plan) -> Value {
    let with = |access| plan.paths_with(access).cloned().collect::<Vec<_>>();
    let writable = with(Access::Write);
    let mut readable = with(Access::Read);
    let mut closed = with(Access::Hidden);
    if cfg!(windows) {
        // There each rule is written on every file beneath it, so only those that matter are given.
        // Its account cannot enter a profile, nor the root's state, and it can read all the rest.
        let mut out_of_reach = with(Access::Private);
        out_of_reach.extend(closed.clone());
        out_of_reach.extend(dunce::canonicalize(std::env::temp_dir()));
        closed.retain(|folder| !writable.iter().any(|path| path.starts_with(folder)));
        readable.retain(|path| out_of_reach.iter().any(|folder| path.starts_with(folder)));
    } else if plan.traits.shows_the_rest {
        closed.extend(with(Access::Private));
    } else {
        closed.push("/".into());
    }
    readable.extend(writable.clone());
    let mut read_only = Vec::from(ITS_OWN_FOLDERS.map(Path::new));
    read_only.retain(|folder| folder.is_absolute() && folder.exists());
    json!({
        "denyRead": closed,
        "allowRead": readable,
        "allowWrite": writable,
        "denyWrite": read_only,
    })
}
