//! What every check may read: the system, toolchains and package caches, less the credentials among them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use agentloop_disk as disk;
use agentloop_secrets::is_secret;
use agentloop_spec::RelPath;

use super::{Access, Level, Plan};
use crate::process::Environment;

const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /etc /opt /sys /nix/store /snap /run/current-system /etc/resolv.conf \
                      /var/cache/fontconfig /home/linuxbrew/.linuxbrew";
const IN_HOME: &str = ".pyenv .rustup .cargo .nvm .volta .asdf .fnm .deno .bun .sdkman .dotnet .nuget/packages .m2/repository \
                       go/pkg/mod .local/lib .local/pipx .local/share/pipx .local/share/uv/python .local/share/uv/tools \
                       .local/share/mise .local/share/pnpm .local/share/fnm .local/share/virtualenvs .cache/pypoetry/virtualenvs \
                       .cache/node/corepack .cache/ms-playwright";
const NAMED_BY: &str = "CARGO_HOME RUSTUP_HOME PYENV_ROOT CONDA_PREFIX NVM_DIR VOLTA_HOME PNPM_HOME ASDF_DATA_DIR GOROOT \
                        GOMODCACHE JAVA_HOME DOTNET_ROOT NUGET_PACKAGES PLAYWRIGHT_BROWSERS_PATH LD_LIBRARY_PATH SSL_CERT_FILE \
                        SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS PIP_CERT CARGO_HTTP_CAINFO GIT_SSL_CAINFO";

pub fn plan(env: &Environment, python: Option<&Path>, readable: &[PathBuf]) -> Plan {
    let home = env
        .get("HOME")
        .map(PathBuf::from)
        .filter(|home| home.is_absolute() && home.parent().is_some());
    let listed_in = |name: &str| env.get(name).into_iter().flat_map(std::env::split_paths);
    let pythons = python
        .into_iter()
        .flat_map(|python| [Some(python.to_owned()), python.canonicalize().ok()])
        .flatten();
    let program_folders: Vec<_> = listed_in("PATH")
        .chain(pythons.filter_map(|python| Some(python.parent()?.to_owned())))
        .collect();
    let mut wanted: BTreeSet<_> = SYSTEM
        .split(' ')
        .map(PathBuf::from)
        .chain(NAMED_BY.split(' ').flat_map(listed_in))
        .collect();
    wanted.extend(
        home.iter()
            .flat_map(|home| IN_HOME.split(' ').map(|name| home.join(name))),
    );
    wanted.extend(listed_in("GOPATH").map(|path| path.join("pkg/mod")));
    wanted.extend(
        program_folders
            .iter()
            .filter_map(|folder| installation_of(folder))
            .chain(program_folders.clone()),
    );
    // These hold far more than a toolchain.
    let is_too_wide = |path: &PathBuf| {
        path == Path::new("/tmp")
            || home
                .iter()
                .any(|home| home.join(".local/share").starts_with(path))
    };
    wanted.retain(|path| path.is_absolute() && path.parent().is_some() && !is_too_wide(path));

    let mut plan = Plan {
        level: Level::Full,
        paths: BTreeMap::new(),
        network: false,
    };
    let private = ["/tmp".into(), "/var/tmp".into()]
        .into_iter()
        .chain(home.clone());
    plan.paths
        .extend(private.map(|folder| (folder, Access::Private)));
    wanted
        .iter()
        .chain(readable)
        .for_each(|path| plan.allow(path, Access::Read));
    let shown: Vec<_> = plan
        .paths
        .iter()
        .filter(|(_, access)| **access == Access::Read)
        .map(|(path, _)| path.clone())
        .collect();
    for folder in shown
        .iter()
        .filter(|path| !SYSTEM.split(' ').any(|system| Path::new(system) == *path))
    {
        let is_credential = |name: &String| {
            name == "credentials"
                || RelPath::try_from(name.clone())
                    .is_ok_and(|name| name.as_str() != ".git" && is_secret(&name))
        };
        disk::names_in(folder)
            .into_iter()
            .filter(is_credential)
            .for_each(|name| plan.hide(&folder.join(name)));
    }
    #[cfg(target_os = "linux")]
    super::linux::root_only_settings()
        .iter()
        .for_each(|path| plan.hide(path));
    plan
}

/// The folder above `bin`, if it is a toolchain and not someone's project.
fn installation_of(programs: &Path) -> Option<PathBuf> {
    let above = programs
        .parent()
        .filter(|_| programs.ends_with("bin") || programs.ends_with("shims"))?;
    let has = |name| above.join(name).exists();
    let is_toolchain =
        has("versions") || has("libexec") || has("pkg/tool") || has("lib") && !has(".git");
    is_toolchain.then(|| above.into())
}
