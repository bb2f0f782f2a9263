//! Stand-ins on `PATH`, for a wrapper that would drop our variables or silence cargo.

use std::io::Write;
use std::path::Path;

use agentloop_disk as disk;
use agentloop_exec::Host;
use agentloop_proto::{Context, Result};

use crate::command::mentions::{Mentions, Use};
use crate::probe::Probe;

const SCRIPT: &str = include_str!("../../probe/detour.sh");
const PYTHON_PROGRAMS: [&str; 7] = [
    "python", "python3", "pytest", "coverage", "uv", "poetry", "pipenv",
];

/// Returns `path` with the stand-ins first, if any is called for.
pub fn lay(host: &Host, probe: &Probe, mentions: &Mentions, path: &str) -> Result<Option<String>> {
    let mut programs = Vec::new();
    if mentions.python_path != Use::None {
        programs.extend(PYTHON_PROGRAMS);
    }
    if mentions.node_options != Use::None {
        programs.push("node");
    }
    if mentions.go_flags != Use::None {
        programs.push("go");
    }
    if mentions.quiet_cargo {
        programs.push("cargo");
    }
    // A script may ask whether a program is there.
    programs.retain(|program| host.locate(program, Some(path), Path::new("/")).is_some());
    if programs.is_empty() {
        return Ok(None);
    }

    let script = SCRIPT
        .replace(
            "@python_folder@",
            &quoted(&probe.python_folder().to_string_lossy()),
        )
        .replace("@node_option@", &quoted(&probe.node_option()));
    let folder = probe.detours_folder();
    disk::create_folder(&folder)?;
    for program in programs {
        let file = folder.join(program);
        // One that an earlier check needed stays, as a build may have noted its path.
        if file.exists() {
            continue;
        }
        let written = disk::create_file(&file, true)
            .and_then(|mut created| created.write_all(script.as_bytes()));
        written.cannot("write", &file)?;
    }
    Ok(Some(format!("{}:{path}", folder.display())))
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
