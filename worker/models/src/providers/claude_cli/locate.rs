//! Which file is Claude Code.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use agentloop_disk as disk;
use agentloop_proto::{Error, Result};

use crate::options::how_to_get_a_model;

/// Where npm puts the program, from the folder of its `claude.cmd`.
const BEHIND_SHIM: &str = "node_modules/@anthropic-ai/claude-code/bin/claude.exe";
/// The `Claude.exe` in these folders is the Desktop app's window.
const DESKTOP_FOLDERS: [&str; 2] = ["WindowsApps", "AnthropicClaude"];

/// All that the choice depends on, so that any system can test each system's.
struct Places {
    is_windows: bool,
    path: Vec<PathBuf>,
    home: Option<PathBuf>,
    app_data: Option<PathBuf>,
}

/// `named` is what `--claude` gives.
pub fn locate(named: Option<&Path>) -> Result<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let places = Places {
        is_windows: cfg!(windows),
        path: std::env::split_paths(&path).collect(),
        home: std::env::home_dir(),
        app_data: std::env::var_os("APPDATA").map(PathBuf::from),
    };
    match named {
        Some(file) if places.can_run(file) => disk::absolute(file),
        Some(file) => Err(Error::bad_input(format!(
            "--claude names {}, which is not a program. Give the whole path of Claude Code's",
            file.display()
        ))),
        None => places.choose().ok_or_else(|| {
            Error::bad_input(format!(
                "no working `claude` is on PATH or in ~/.local/bin. If it is elsewhere, name it \
                 with --claude. {}",
                how_to_get_a_model()
            ))
        }),
    }
}

impl Places {
    fn choose(&self) -> Option<PathBuf> {
        // A service's PATH lacks the native installer's folder.
        let native = self.home.iter().map(|home| home.join(".local").join("bin"));
        let on_path = self.path.iter().filter(|folder| folder.is_absolute());
        let mut candidates = Vec::new();
        if self.is_windows {
            for folder in native.chain(on_path.cloned()) {
                candidates.extend(windows_programs_in(&folder));
            }
            candidates.extend(self.bundled_with_desktop());
        } else {
            let folders = on_path.cloned().chain(native);
            candidates.extend(folders.map(|folder| folder.join("claude")));
        }
        candidates.into_iter().find(|file| self.can_run(file))
    }

    /// The newest first.
    fn bundled_with_desktop(&self) -> Vec<PathBuf> {
        let Some(app_data) = &self.app_data else {
            return Vec::new();
        };
        let folder = app_data.join("Claude").join("claude-code");
        let mut versions = disk::names_in(&folder);
        versions.sort_by_key(|name| version_in(name));
        let program = |version| folder.join(version).join("claude.exe");
        versions.iter().rev().map(program).collect()
    }

    fn can_run(&self, file: &Path) -> bool {
        let Some(found) = file.metadata().ok().filter(|found| found.is_file()) else {
            return false;
        };
        if !self.is_windows {
            return disk::is_executable(&found) != Some(false);
        }
        // When npm skips a package's scripts, its `claude.exe` stays a text file.
        let is_exe = file
            .extension()
            .is_some_and(|ending| ending.eq_ignore_ascii_case("exe"));
        let mut start = [0; 2];
        let read = File::open(file).and_then(|mut opened| opened.read_exact(&mut start));
        !is_exe || read.is_ok() && start == *b"MZ"
    }
}

fn windows_programs_in(folder: &Path) -> Vec<PathBuf> {
    let is_named = |name| folder.iter().any(|part| part.eq_ignore_ascii_case(name));
    if DESKTOP_FOLDERS.into_iter().any(is_named) {
        return Vec::new();
    }
    // A shim passes its arguments through cmd.exe, and is no better than the file behind it.
    let names: &[&str] = if folder.join(BEHIND_SHIM).exists() {
        &["claude.exe", BEHIND_SHIM]
    } else {
        &["claude.exe", "claude.cmd", "claude.bat"]
    };
    names.iter().map(|name| folder.join(name)).collect()
}

/// The first word of the form `2.1.30`.
pub fn version_in(text: &str) -> Option<[u32; 3]> {
    text.split_whitespace().find_map(|word| {
        let mut numbers = word.split(['.', '-']).map(|number| number.parse().ok());
        Some([numbers.next()??, numbers.next()??, numbers.next()??])
    })
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    /// Each file is to be chosen once those before it are gone. The `others` never are.
    fn assert_order(is_windows: bool, in_order: &[&str], others: &[(&str, &str)]) {
        let top = tempfile::tempdir().unwrap();
        let top = top.path();
        let programs = in_order.iter().map(|name| (*name, "MZ"));
        for (name, content) in programs.chain(others.iter().copied()) {
            disk::create_folder(top.join(name).parent().unwrap()).unwrap();
            let mut file = disk::create_file(&top.join(name), true).unwrap();
            file.write_all(content.as_bytes()).unwrap();
        }
        let path = ["Microsoft/windowsapps", "broken", "npm", "other"];
        let places = Places {
            is_windows,
            path: path.map(|folder| top.join(folder)).into(),
            home: Some(top.join("home")),
            app_data: Some(top.join("data")),
        };
        for name in in_order {
            assert_eq!(places.choose(), Some(top.join(name)));
            disk::remove(&top.join(name)).unwrap();
        }
        assert_eq!(places.choose(), None);
    }

    #[test]
    fn on_windows_the_desktop_app_and_npms_placeholder_are_passed_over() {
        let in_order = [
            "home/.local/bin/claude.exe",
            &format!("npm/{BEHIND_SHIM}"),
            "npm/claude.cmd",
            "other/claude.exe",
            "data/Claude/claude-code/2.1.300/claude.exe",
            "data/Claude/claude-code/2.1.99/claude.exe",
        ];
        let others = [
            ("Microsoft/windowsapps/claude.exe", "MZ"),
            ("broken/claude.cmd", "@echo off"),
            (&format!("broken/{BEHIND_SHIM}"), "echo not installed"),
        ];
        assert_order(true, &in_order, &others);
    }

    #[test]
    fn elsewhere_the_native_install_is_found_without_path() {
        let in_order = ["npm/claude", "other/claude", "home/.local/bin/claude"];
        assert_order(false, &in_order, &[("broken/claude/a-folder", "")]);
    }
}
