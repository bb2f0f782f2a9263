//! What a run of setup depends on. Jobs share one only if all of this is the same.

use std::path::{Path, PathBuf};

use agentloop_exec::Host;
use agentloop_project::Project;
use agentloop_spec::Argv;
use serde_json::json;

use crate::materials::Setting;
use crate::reuse::{Key, modified};

pub fn key_of_setup(setting: Setting) -> Key {
    let Setting {
        spec,
        materials,
        host,
        folder: job,
        ..
    } = setting;
    let exposed = Project {
        base: materials.base.clone(),
        edits: materials.exposed.clone(),
    };
    let path = host.env.get("PATH").map_or("", String::as_str);
    // Installing, removing or replacing a program changes the time of its folder.
    let mut tools: Vec<PathBuf> = std::env::split_paths(path).collect();
    tools.retain(|folder| folder.is_absolute() && host.image.is_none());
    tools.extend(std::env::current_exe());
    let tools: Vec<_> = tools.iter().map(|tool| modified(tool)).collect();
    let steps = spec.setup().iter().map(|step| &step.argv);
    let description = json!({
        "version": agentloop_proto::VERSION,
        "tree": materials.base.tree.id().to_string(),
        "is_repo": materials.git.is_some(),
        "read_only": materials.read_only,
        "has_models_work": materials.has_models_work,
        "exposed": exposed.fingerprint(),
        "setup": format!("{:?}", spec.setup()),
        "programs": describe_programs(steps, host),
        "tools": format!("{tools:?}"),
        "python": format!("{:?}", host.python),
        "env": host.env,
        // This has a container's image by its id.
        "sandbox": host.sandbox,
        // Only the last name of a path can be put right in a copy.
        "place": format!("{:?}", job.path().parent()),
    });
    // In a container, the home folder is the job's own.
    let own = json!(job.path().to_string_lossy()).to_string();
    Key::of(&description.to_string().replace(own.trim_matches('"'), ""))
}

/// Changes when one of these commands' programs does, or a script that it names outside the project.
pub fn describe_programs<'a>(commands: impl Iterator<Item = &'a Argv>, host: &Host) -> String {
    let mut files = Vec::new();
    for argv in commands {
        files.extend(host.locate(argv.program(), host.env.get("PATH"), Path::new("/")));
        files.extend(argv.words().iter().map(PathBuf::from));
    }
    files.retain(|file| file.is_absolute() && file.is_file());
    let times: Vec<_> = files.iter().map(|file| modified(file)).collect();
    format!("{times:?}")
}
