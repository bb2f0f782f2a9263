//! What every command may read: the system and toolchains. The folders that setup fetches packages
//! into are in the workspace's `tools.toml`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::plan::{Access, Plan, Traits};
use crate::environment::Environment;

const SYSTEM: &str = "
    /usr /bin /sbin /lib /lib32 /lib64 /etc /opt /sys /nix/store /snap /run/current-system
    /etc/resolv.conf /var/cache/fontconfig /home/linuxbrew/.linuxbrew";

/// Where people keep files, on a system whose mechanism shows whatever has no rule.
const PERSONAL: &str = "/Users /Volumes";

const IN_HOME: &str = "
    .pyenv .rustup .cargo .nvm .volta .asdf .fnm .deno .bun .sdkman .dotnet .local/lib .local/pipx
    .local/share/pipx .local/share/pypoetry .local/share/uv/python .local/share/uv/tools
    .local/share/mise .local/share/pnpm .local/share/fnm .local/share/virtualenvs
    .cache/pypoetry/virtualenvs";

/// Variables whose values are paths that toolchains read.
const NAMED_BY: &str = "
    CARGO_HOME RUSTUP_HOME PYENV_ROOT CONDA_PREFIX NVM_DIR VOLTA_HOME PNPM_HOME ASDF_DATA_DIR
    GOROOT JAVA_HOME DOTNET_ROOT
    LD_LIBRARY_PATH SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE
    NODE_EXTRA_CA_CERTS PIP_CERT CARGO_HTTP_CAINFO GIT_SSL_CAINFO";

/// The folders that commands may read.
#[derive(Debug, Clone)]
pub struct Toolchains {
    pub home: Option<PathBuf>,
    pub folders: BTreeSet<PathBuf>,
}

impl Toolchains {
    /// `readable` is `--sandbox-read`.
    pub fn find(env: &Environment, python: Option<&Path>, readable: &[PathBuf]) -> Self {
        let home = env.get(if cfg!(windows) { "USERPROFILE" } else { "HOME" });
        let home = home.map(Path::new).filter(|home| is_below_root(home));
        let mut folders = toolchain_paths(env, python, home);
        folders.extend(readable.iter().cloned());
        Self {
            home: home.map(PathBuf::from),
            folders,
        }
    }

    pub fn plan(&self, traits: Traits) -> Plan {
        let mut plan = Plan {
            traits,
            paths: BTreeMap::new(),
            network: false,
        };
        let mut closed: Vec<PathBuf> = vec!["/tmp".into(), "/var/tmp".into()];
        closed.extend(self.home.clone());
        if traits.shows_the_rest {
            closed.extend(PERSONAL.split_whitespace().map(PathBuf::from));
            if cfg!(unix) {
                closed.push(std::env::temp_dir());
            }
            closed.retain(|folder| folder.is_absolute());
            closed = closed.iter().flat_map(dunce::canonicalize).collect();
        }
        for folder in closed {
            plan.paths.insert(folder, Access::Private);
        }
        for path in &self.folders {
            plan.allow(path, Access::Read);
        }
        #[cfg(target_os = "linux")]
        for path in super::linux::root_only::settings() {
            plan.hide(&path);
        }
        plan
    }
}

/// A file there may have a credential's name and be none, such as a certificate.
pub fn is_systems(folder: &Path) -> bool {
    SYSTEM
        .split_whitespace()
        .any(|system| Path::new(system) == folder)
}

/// Where toolchains are installed in a home folder.
pub fn in_home(home: &Path) -> impl Iterator<Item = PathBuf> {
    IN_HOME.split_whitespace().map(|name| home.join(name))
}

fn is_below_root(path: &Path) -> bool {
    path.is_absolute() && path.parent().is_some()
}

fn paths_in(env: &Environment, variable: &str) -> Vec<PathBuf> {
    match env.get(variable) {
        Some(value) => std::env::split_paths(value).collect(),
        None => Vec::new(),
    }
}

fn toolchain_paths(
    env: &Environment,
    python: Option<&Path>,
    home: Option<&Path>,
) -> BTreeSet<PathBuf> {
    let mut paths: BTreeSet<PathBuf> = SYSTEM.split_whitespace().map(PathBuf::from).collect();
    for variable in NAMED_BY.split_whitespace() {
        paths.extend(paths_in(env, variable));
    }
    if let Some(home) = home {
        paths.extend(in_home(home));
    }

    let mut program_folders = paths_in(env, "PATH");
    if let Some(python) = python {
        program_folders.extend(python.parent().map(PathBuf::from));
        if let Ok(real) = dunce::canonicalize(python) {
            program_folders.extend(real.parent().map(PathBuf::from));
        }
    }
    for folder in program_folders {
        paths.extend(installation_of(&folder));
        paths.insert(folder);
    }

    paths.retain(|path| is_below_root(path) && !holds_far_more(path, home));
    paths
}

/// Whether a folder holds far more than a toolchain.
fn holds_far_more(path: &Path, home: Option<&Path>) -> bool {
    path == Path::new("/tmp")
        || home.is_some_and(|home| home.join(".local/share").starts_with(path))
}

/// The folder above `bin`, if it is a toolchain and not someone's project.
fn installation_of(programs: &Path) -> Option<PathBuf> {
    if programs.ends_with("node_modules/.bin") {
        return programs.parent().map(PathBuf::from);
    }
    if !programs.ends_with("bin") && !programs.ends_with("shims") {
        return None;
    }
    let above = programs.parent()?;
    let has = |name| above.join(name).exists();
    let is_toolchain =
        has("versions") || has("libexec") || has("pkg/tool") || has("lib") && !has(".git");
    if is_toolchain {
        Some(above.into())
    } else {
        None
    }
}
