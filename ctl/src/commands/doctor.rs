//! `agentloop doctor`.

use std::path::{Path, PathBuf};
use std::process::Command;

use agentloop_disk as disk;
use agentloop_proto::Result;
use agentloop_root::Root;
use agentloop_text as text;
use agentloop_worker::{
    Checkup, Host, HostOptions, ModelOptions, Models, Provider, sandbox_advice,
};
use clap::Args;

use crate::consent;
use crate::ending::Ending;
use crate::folders::default_root;
use crate::options::{HostArgs, ModelArgs};
use crate::render;

const ENOUGH_BYTES: u64 = 1 << 30;

enum Finding {
    Fine(String),
    /// Jobs can run, but not all, or not as safely.
    Warning(String),
    Problem(String),
}

#[derive(Args)]
pub struct DoctorArgs {
    /// The root to check [default: queue in your work folder]
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    host: HostArgs,
}

#[derive(Default)]
struct Report {
    rows: Vec<[String; 3]>,
    has_problem: bool,
}

impl Report {
    fn add(&mut self, subject: &str, finding: Finding) {
        self.has_problem |= matches!(finding, Finding::Problem(_));
        self.rows.push(match finding {
            Finding::Fine(text) => ["ok".into(), subject.into(), text],
            Finding::Warning(text) => ["warning".into(), subject.into(), text],
            Finding::Problem(text) => ["PROBLEM".into(), subject.into(), text],
        });
    }
}

pub async fn run(args: DoctorArgs) -> Result<Ending> {
    let root = Root::new(&args.root.unwrap_or_else(default_root))?;
    let mut report = Report::default();
    report.add("model", model(&args.model.into()).await);
    match Host::examine(&HostOptions::from(args.host)).await {
        Ok(host) => {
            report.add("python", python(&host));
            report.add("sandbox", sandbox(&host));
            report.add("images", engine(&host));
            report.add("limits", limits(&host));
        }
        Err(error) => report.add("options", Finding::Problem(error.message)),
    }
    // A root that is yet to be made is judged by the folder that it would be made in.
    let nearest = root
        .path()
        .ancestors()
        .find(|folder| folder.exists())
        .unwrap_or(root.path());
    report.add("git", git());
    report.add("root", permissions(&root, nearest));
    report.add("disk", free_space(nearest));
    render::table(None, report.rows);
    Ok(Ending::success_if(!report.has_problem))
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
    match agentloop_worker::check_claude(options).await {
        Ok(Checkup::Ready(program)) => Finding::Fine(format!(
            "{name}, which is logged in, at {}",
            program.display()
        )),
        Ok(Checkup::Doubtful(warning)) => Finding::Warning(warning),
        Ok(Checkup::Unusable(problem)) => Finding::Problem(problem),
        Err(error) => Finding::Problem(error.message),
    }
}

fn version_of(program: &Path) -> Option<String> {
    let output = match Command::new(program).arg("--version").output() {
        Ok(output) => output,
        Err(error) => {
            tracing::debug!(?program, %error, "cannot start the program");
            return None;
        }
    };
    if !output.status.success() {
        return None;
    }
    Some(text::decode(&output.stdout)?.text.trim().into())
}

fn python(host: &Host) -> Finding {
    if let Some(python) = &host.python
        && let Some(version) = version_of(python)
    {
        return Finding::Fine(format!("{version} at {}", python.display()));
    }
    let warning = "none found, so jobs that run `python` will wait. \
                   Install Python, or name it with --python";
    Finding::Warning(warning.into())
}

fn sandbox(host: &Host) -> Finding {
    let found = host.describe_confinement();
    if host.flaws.is_empty() {
        return Finding::Fine(found);
    }
    let mut warning = format!("{found}. {}", sandbox_advice());
    if consent::is_missing(host) {
        warning += ". Until then no model is called, unless you accept that when `run` or \
                    `worker` asks, or give --isolation process";
    } else if host.needs_consent() {
        let record = consent::record();
        warning += &format!(". You have accepted that, in {}", record.display());
    }
    Finding::Warning(warning)
}

fn engine(host: &Host) -> Finding {
    match &host.engine {
        Ok(engine) => Finding::Fine(format!("{} answers", engine.name())),
        // Most specs name no image, so this is no cause for a warning.
        Err(lack) => Finding::Fine(format!("jobs with an \"image\" will not run here: {lack}")),
    }
}

fn limits(host: &Host) -> Finding {
    let limits = host.limits;
    let disk = match limits.disk_bytes {
        Some(bytes) => format!("{} MB of disk", bytes >> 20),
        None => "half of the disk".into(),
    };
    Finding::Fine(format!(
        "a command may use {} MB of memory, {} processes and {disk}",
        limits.memory_bytes >> 20,
        limits.processes
    ))
}

fn git() -> Finding {
    const MISSING: &str =
        "not on PATH. Jobs run without it, but you need it to review a branch. Install git";
    match version_of(Path::new("git")) {
        Some(version) => Finding::Fine(version),
        None => Finding::Warning(MISSING.into()),
    }
}

fn permissions(root: &Root, nearest: &Path) -> Finding {
    let shown = root.path().display();
    if let Err(error) = agentloop_coordinator::refuse_foreign(&root.database()) {
        return Finding::Problem(error.message);
    }
    for folder in [nearest, &root.state(), &root.inbox(), &root.sandboxes()] {
        if folder.exists()
            && let Err(error) = tempfile::tempfile_in(folder)
        {
            return Finding::Problem(format!(
                "cannot write in {}: {}. Give this user access, or choose another --root",
                folder.display(),
                error.kind()
            ));
        }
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
