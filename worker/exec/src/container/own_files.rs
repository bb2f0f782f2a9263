//! Running this executable in any image. It brings its own loader and libraries, since the image
//! may have other ones, or none.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use agentloop_proto::{Context, Result};
use serde::{Deserialize, Serialize};

/// Where our files are in a container.
pub const FOLDER: &str = "/.agentloop";
const PROGRAM: &str = "/.agentloop/agentloop";
const LIBRARIES: &str = "/.agentloop/lib";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct OwnFiles {
    pub executable: PathBuf,
    /// By the names that the loader asks for. A static executable has none.
    libraries: BTreeMap<String, PathBuf>,
}

impl OwnFiles {
    pub fn find() -> Result<Self> {
        let executable = std::env::current_exe().context("cannot find this program")?;
        // With this variable, the loader lists the libraries and runs nothing, as it does for `ldd`.
        let listing = std::process::Command::new(&executable)
            .arg("--version")
            .env("LD_TRACE_LOADED_OBJECTS", "1")
            .output()
            .cannot("list the libraries of", &executable)?;
        Ok(Self {
            libraries: libraries_in(&String::from_utf8_lossy(&listing.stdout)),
            executable,
        })
    }

    /// Each file, and its place in a container.
    pub fn places(&self) -> Vec<(&Path, PathBuf)> {
        let mut places = vec![(self.executable.as_path(), PathBuf::from(PROGRAM))];
        for (name, file) in &self.libraries {
            places.push((file, Path::new(LIBRARIES).join(name)));
        }
        places
    }

    /// The words that start this executable there.
    pub fn words(&self) -> Vec<String> {
        match self.libraries.keys().find(|name| name.starts_with("ld-")) {
            Some(loader) => {
                let loader = format!("{LIBRARIES}/{loader}");
                vec![
                    loader,
                    "--library-path".into(),
                    LIBRARIES.into(),
                    PROGRAM.into(),
                ]
            }
            None => vec![PROGRAM.into()],
        }
    }
}

/// A line is "NAME => FILE (ADDRESS)", or "FILE (ADDRESS)" for the loader.
fn libraries_in(listing: &str) -> BTreeMap<String, PathBuf> {
    let mut libraries = BTreeMap::new();
    for line in listing.lines() {
        let Some((entry, _)) = line.trim().rsplit_once(" (0x") else {
            continue;
        };
        let (name, file) = entry.split_once(" => ").unwrap_or((entry, entry));
        if file.starts_with('/') {
            let name = name.rsplit('/').next().unwrap_or(name);
            libraries.insert(name.into(), file.into());
        }
    }
    libraries
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words_for(listing: &str) -> String {
        let own = OwnFiles {
            executable: "/bin/agentloop".into(),
            libraries: libraries_in(listing),
        };
        format!("{} files: {}", own.places().len(), own.words().join(" "))
    }

    #[test]
    fn a_loader_starts_the_program_only_if_it_has_one() {
        let listing = "\tlinux-vdso.so.1 (0x00007ffd)\n\
                       \tlibc.so.6 => /my libs/libc.so.6 (0x00007f01)\n\
                       \t/lib64/ld-linux-x86-64.so.2 (0x00007f02)\n";
        assert_eq!(
            libraries_in(listing)["libc.so.6"],
            Path::new("/my libs/libc.so.6")
        );
        assert_eq!(
            words_for(listing),
            "3 files: /.agentloop/lib/ld-linux-x86-64.so.2 --library-path /.agentloop/lib \
             /.agentloop/agentloop"
        );
        assert_eq!(
            words_for("agentloop 0.1.0\n"),
            "1 files: /.agentloop/agentloop"
        );
    }
}
