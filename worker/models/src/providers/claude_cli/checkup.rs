//! What `doctor` asks the CLI. None of it makes a request.

use std::path::PathBuf;
use std::time::Duration;

use agentloop_exec::{self as exec, Launch};
use agentloop_proto::Result;
use agentloop_text as text;
use serde::Deserialize;

use super::locate::version_in;
use super::program::{Program, private_folder};
use crate::options::ModelOptions;

/// The first with `--safe-mode`.
const OLDEST: [u32; 3] = [2, 1, 169];
const TESTED: [u32; 3] = [2, 1, 358];

pub enum Checkup {
    Ready(PathBuf),
    /// It may work.
    Doubtful(String),
    Unusable(String),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    logged_in: bool,
}

pub async fn check_claude(options: &ModelOptions) -> Result<Checkup> {
    let program = Program::find(options)?;
    let folder = private_folder()?;
    let said = output_of(&program.command(&["--version"], folder.path())?).await?;
    let version = version_in(&said);
    let older_than = |[major, minor, patch]: [u32; 3], which: &str| {
        format!(
            "{} says \"{}\", and the {which} version is {major}.{minor}.{patch}. Run `claude update`",
            program.path.display(),
            text::one_line(&said, 200)
        )
    };
    if version.is_some_and(|version| version < OLDEST) {
        return Ok(Checkup::Unusable(older_than(OLDEST, "oldest usable")));
    }

    let status = output_of(&program.command(&["auth", "status"], folder.path())?).await?;
    // Warnings may come before and after it.
    let json = &status[status.find('{').unwrap_or(0)..];
    let parsed = serde_json::Deserializer::from_str(json).into_iter().next();
    Ok(match parsed {
        Some(Ok(Status { logged_in: false })) => Checkup::Unusable(program.how_to_log_in()),
        Some(Ok(_)) if version < Some(TESTED) => Checkup::Doubtful(older_than(TESTED, "tested")),
        Some(Ok(_)) => Checkup::Ready(program.path),
        _ => Checkup::Unusable(format!(
            "`claude auth status` said: {}. Run `claude update`",
            text::one_line(&status, 200)
        )),
    })
}

async fn output_of(launch: &Launch) -> Result<String> {
    Ok(exec::run(launch, Duration::from_secs(30)).await?.output)
}
