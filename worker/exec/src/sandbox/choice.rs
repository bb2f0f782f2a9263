//! Finding the strongest sandbox that holds on this machine.

use agentloop_proto::{Error, Result};

use super::mechanism::{Mechanism, Sandbox};
use super::proof::flaw_of;
use super::srt::Srt;
use super::toolchains::Toolchains;

/// `--isolation`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Wanted {
    /// Any mechanism, but not none.
    Sandbox,
    Landlock,
    Srt,
    /// None.
    Process,
}

/// What came of trying the mechanisms.
#[derive(Default)]
pub struct Choice {
    pub sandbox: Option<Sandbox>,
    /// Why each of those that were tried first does not hold.
    pub flaws: Vec<String>,
}

/// How to get a sandbox, or a better one.
pub fn advice() -> &'static str {
    if cfg!(target_os = "linux") {
        "A sandbox needs user namespaces, which deploy/apparmor/agentloop allows on Ubuntu, or \
         else Landlock and Linux 5.19; see docs/sandbox.md"
    } else {
        Srt::HOW_TO_INSTALL
    }
}

pub async fn choose(wanted: Option<Wanted>, toolchains: &Toolchains) -> Result<Choice> {
    let mut choice = Choice::default();
    for found in candidates(wanted) {
        let mechanism = match found {
            Ok(mechanism) => mechanism,
            Err(flaw) => {
                choice.flaws.push(flaw);
                continue;
            }
        };
        let plan = toolchains.plan(mechanism.confinement().traits());
        let sandbox = Sandbox::new(mechanism, plan);
        let Some(flaw) = flaw_of(&sandbox).await? else {
            choice.sandbox = Some(sandbox);
            return Ok(choice);
        };
        choice.flaws.push(format!("{}: {flaw}", sandbox.name()));
    }
    let advice = match wanted {
        None | Some(Wanted::Process) => return Ok(choice),
        Some(Wanted::Srt) => Srt::HOW_TO_INSTALL,
        Some(Wanted::Sandbox | Wanted::Landlock) => advice(),
    };
    Err(Error::bad_input(format!(
        "--isolation {} is not possible here ({}). {advice}",
        wanted.unwrap_or(Wanted::Sandbox),
        choice.flaws.join("; ")
    )))
}

/// The strongest first. An error says why one cannot even be tried.
fn candidates(wanted: Option<Wanted>) -> Vec<Result<Mechanism, String>> {
    let srt = || vec![Srt::find().map(Mechanism::Srt)];
    match wanted {
        Some(Wanted::Process) => Vec::new(),
        Some(Wanted::Srt) => srt(),
        #[cfg(target_os = "linux")]
        Some(Wanted::Landlock) => vec![Ok(Mechanism::Landlock)],
        #[cfg(target_os = "linux")]
        None | Some(Wanted::Sandbox) => vec![Ok(Mechanism::Namespaces), Ok(Mechanism::Landlock)],
        #[cfg(not(target_os = "linux"))]
        Some(Wanted::Landlock) => vec![Err("only Linux has it".into())],
        #[cfg(not(target_os = "linux"))]
        None | Some(Wanted::Sandbox) => srt(),
    }
}
