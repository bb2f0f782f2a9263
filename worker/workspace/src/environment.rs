//! The variables that a job's commands get, on top of the host's.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use agentloop_exec::{Environment, looks_secret, variable_name};
use agentloop_spec::Spec;

pub fn set(env: &mut Environment, name: &str, value: impl AsRef<OsStr>) {
    env.insert(name.into(), value.as_ref().to_string_lossy().into());
}

/// With a command's own variables on top.
pub fn with(shared: &Environment, own: &Environment) -> Environment {
    let mut env = shared.clone();
    for (name, value) in own {
        env.insert(variable_name(name), value.clone());
    }
    env
}

/// Puts `first` at the start of `PATH`.
pub fn prefer_programs(env: &mut Environment, first: &[PathBuf]) {
    let mut folders = first.to_vec();
    if let Some(inherited) = env.get("PATH") {
        // A relative entry would let a file in the workspace stand in for any program.
        folders.extend(std::env::split_paths(inherited).filter(|folder| folder.is_absolute()));
    }
    // A folder with the list's separator in its name cannot be listed.
    folders.retain(|folder| std::env::join_paths([folder]).is_ok());
    set(
        env,
        "PATH",
        std::env::join_paths(folders).expect("each folder can be listed"),
    );
}

pub fn use_temporary_folder(env: &mut Environment, folder: &Path) {
    for name in ["TMPDIR", "TEMP", "TMP"] {
        set(env, name, folder);
    }
}

/// Without a network, tools would wait for a proxy that is not there.
pub fn forget_proxies(env: &mut Environment) {
    env.retain(|name, _| !name.to_uppercase().ends_with("_PROXY"));
}

/// The checks' own variables, so that the model can run their tests in the same way.
pub fn shared_with_model(spec: &Spec) -> Environment {
    let mut env = Environment::new();
    for (name, value) in spec.commands().flat_map(|command| &command.env) {
        if !looks_secret(name, value) {
            env.entry(name.clone()).or_insert_with(|| value.clone());
        }
    }
    env
}
