use std::path::Path;
use std::process::Command;

use agentloop_disk as disk;
use agentloop_proto::Result;
use agentloop_root::Root;
use agentloop_worker::{Host, HostOptions, ModelOptions, Models, Provider};

use crate::args::Doctor;
use crate::settings::data_folder;
use crate::{Ending, render};

const ENOUGH_BYTES: u64 = 1 << 30;

enum Finding {
    Fine(String),
    /// Jobs can run, but not all, or not as safely.
    Warning(String),
    Problem(String),
}

pub async fn run(args: Doctor) -> Result<Ending> {
    let root = Root::new(&args.root.unwrap_or_else(data_folder))?;
    let host = Host::examine(&HostOptions::from(args.host)).await;
    let mut findings = vec![("model", model(&args.model.into()).await)];
    match &host {
        Ok(host) => findings.extend([("python", python(host)), ("sandbox", sandbox(host))]),
        Err(error) => findings.push(("options", Finding::Problem(error.message.clone()))),
    }
    let nearest = root
        .path()
        .ancestors()
        .find(|folder| folder.exists())
        .unwrap_or(root.path());
    findings.extend([
        ("git", git()),
        ("root", permissions(&root, nearest)),
        ("disk", free_space(nearest)),
    ]);
    let is_ready = !findings
        .iter()
        .any(|(_, finding)| matches!(finding, Finding::Problem(_)));
    let row = |(name, finding): (&str, Finding)| match finding {
        Finding::Fine(text) => ["ok".into(), name.into(), text],
        Finding::Warning(text) => ["warning".into(), name.into(), text],
        Finding::Problem(text) => ["PROBLEM".into(), name.into(), text],
    };
    render::table(None, findings.into_iter().map(row));
    Ok(Ending::success_if(is_ready))
}

async fn model(options: &ModelOptions) -> Finding {
    let name = match Models::new(options) {
        Ok(models) => format!("{} through {}", models.main, options.provider),
        Err(error) => return Finding::Problem(error.message),
    };
    if options.provider != Provider::ClaudeCli {
        return Finding::Fine(format!(
            "{name}; no call was made, so the key and the address are untested"
        ));
    }
    match agentloop_worker::login_problem(options).await {
        Ok(None) => Finding::Fine(format!("{name}, which is logged in")),
        Ok(Some(problem)) => Finding::Problem(problem),
        Err(error) => Finding::Problem(error.message),
    }
}

fn version_of(program: &Path) -> Option<String> {
    let output = Command::new(program)
        .arg("--version")
        .output()
        .ok()
        .filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().into())
}

fn python(host: &Host) -> Finding {
    match host.python.as_ref().and_then(|python| Some((version_of(python)?, python))) {
        Some((version, python)) => Finding::Fine(format!("{version} at {}", python.display())),
        None => Finding::Warning(
            "none found, so jobs that run `python` will wait. Install Python, or name it with --python".into(),
        ),
    }
}

fn sandbox(host: &Host) -> Finding {
    let fix = match cfg!(target_os = "linux") {
        true => "It needs Linux 5.12 and unprivileged user namespaces; see docs/trust.md",
        false => "Run the worker as a user who has no access to your files and logins",
    };
    if host.sandbox.shortfall.is_some() {
        Finding::Warning(format!("{}. {fix}", host.sandbox.describe()))
    } else {
        Finding::Fine(host.sandbox.describe())
    }
}

fn git() -> Finding {
    let missing = || {
        Finding::Warning(
            "not on PATH. Jobs run without it, but you need it to review a branch. Install git"
                .into(),
        )
    };
    version_of(Path::new("git")).map_or_else(missing, Finding::Fine)
}

fn permissions(root: &Root, nearest: &Path) -> Finding {
    let shown = root.path().display();
    if let Err(error) = agentloop_coordinator::refuse_foreign(&root.database()) {
        return Finding::Problem(error.message);
    }
    let mut folders = [
        nearest.to_owned(),
        root.state(),
        root.inbox(),
        root.sandboxes(),
    ]
    .into_iter()
    .filter(|folder| folder.exists());
    if let Some((folder, error)) =
        folders.find_map(|folder| Some((folder.clone(), tempfile::tempfile_in(folder).err()?)))
    {
        return Finding::Problem(format!(
            "cannot write in {}: {}. Give this user access, or choose another --root",
            folder.display(),
            error.kind()
        ));
    }
    if root.stop_file().exists() {
        return Finding::Problem(format!(
            "the service will not start. Delete {}",
            root.stop_file().display()
        ));
    }
    if disk::is_open_to_others(&root.state()) {
        return Finding::Problem(format!(
            "other users can read its tokens and jobs. Run: chmod 700 \"{}\"",
            root.state().display()
        ));
    }
    Finding::Fine(if root.path().exists() {
        format!("{shown} can be written")
    } else {
        format!("{shown} can be created")
    })
}

fn free_space(folder: &Path) -> Finding {
    match fs4::available_space(folder) {
        Ok(free) if free >= ENOUGH_BYTES => Finding::Fine(format!("{} GiB free", free >> 30)),
        Ok(free) => Finding::Problem(format!(
            "only {} MiB free. Run `agentloop ctl prune`, or choose another --root",
            free >> 20
        )),
        Err(error) => Finding::Warning(format!("cannot tell how much is free: {error}")),
    }
}
