//! What this executable does inside a container, besides supervising.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use agentloop_disk as disk;

/// The first argument of the command that surveys an image. The second is the file to write.
pub const SURVEY_ARGUMENT: &str = "--list-programs";

/// Lists the files in the folders of `PATH`. Returns the code to exit with.
pub fn list_programs(file: &Path) -> i32 {
    let mut programs = BTreeSet::<PathBuf>::new();
    for folder in env::split_paths(&env::var_os("PATH").unwrap_or_default()) {
        let entries = disk::names_in(&folder)
            .into_iter()
            .map(|name| folder.join(name));
        programs.extend(entries.filter(|entry| entry.is_file()));
    }
    match fs::write(file, serde_json::json!(programs).to_string()) {
        Ok(()) => 0,
        Err(error) => {
            eprintln!("cannot write {}: {error}", file.display());
            1
        }
    }
}

/// The command runs as the same user as its supervisor, and must not be able to trace that, or
/// write its reports. With the machine's network would also come its abstract sockets.
#[cfg(target_os = "linux")]
pub fn shield_supervisor() -> io::Result<()> {
    crate::sandbox::linux::landlock::close_abstract_sockets();
    Ok(nix::sys::prctl::set_dumpable(false)?)
}

#[cfg(not(target_os = "linux"))]
pub fn shield_supervisor() -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
