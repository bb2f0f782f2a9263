//! Starting the CLI so that it is a model and nothing more.

use std::fs;
use std::path::{Path, PathBuf};

use agentloop_disk as disk;
use agentloop_exec::{self as exec, Launch};
use agentloop_proto::{Context, Result};
use serde_json::json;
use tempfile::TempDir;

use super::access::{Access, UserSettings};
use super::locate::locate;
use super::mcp;
use crate::call::Request;
use crate::options::{Effort, ModelOptions};
use crate::providers::stall::Patience;

/// Without these it would load CLAUDE.md, hooks and servers from the user's own settings.
const WITHOUT_SETTINGS: [&str; 2] = ["--setting-sources=", "--safe-mode"];

const AS_A_MODEL: [&str; 9] = [
    "--print",
    "--input-format=stream-json",
    "--output-format=stream-json",
    "--verbose",
    "--include-partial-messages",
    "--no-session-persistence",
    "--tools=",
    "--strict-mcp-config",
    "--disable-slash-commands",
];

/// In milliseconds, just under what its timers can hold. Our own limits end a tool's work.
const NO_TIME_LIMIT: &str = "2000000000";

const VARIABLES: [(&str, &str); 9] = [
    ("CLAUDE_CODE_MAX_RETRIES", "0"),
    // Otherwise "@path" in a prompt makes it read that file and send it.
    ("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1"),
    // Each of these would make requests that nobody reserved.
    ("CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK", "1"),
    ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
    ("DISABLE_COMPACT", "1"),
    ("ENABLE_TOOL_SEARCH", "false"),
    ("DISABLE_AUTOUPDATER", "1"),
    ("MCP_TOOL_TIMEOUT", NO_TIME_LIMIT),
    ("CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT", NO_TIME_LIMIT),
];

pub struct Program {
    pub path: PathBuf,
    pub access: Access,
    pub patience: Patience,
    effort: Option<Effort>,
}

/// For the files of one process.
pub fn private_folder() -> Result<TempDir> {
    let folder = tempfile::Builder::new().prefix("agentloop-").tempdir();
    folder.context("cannot make a temporary folder")
}

impl Program {
    pub fn find(options: &ModelOptions) -> Result<Self> {
        let path = locate(options.claude.as_deref())?;
        let mut access = Access::new(exec::own_environment(), UserSettings::read()?, options)?;
        let env = &mut access.env;
        for (name, value) in VARIABLES {
            env.insert(name.into(), value.into());
        }
        if let Some(most) = options.max_output_tokens {
            env.insert("CLAUDE_CODE_MAX_OUTPUT_TOKENS".into(), most.to_string());
        }
        if options.effort.is_some() {
            // It would outrank the flag.
            env.remove("CLAUDE_CODE_EFFORT_LEVEL");
        }
        Ok(Self {
            path,
            access,
            patience: Patience::new(options),
            effort: options.effort,
        })
    }

    /// Any use of the CLI, so that `doctor` sees what a call does. Texts go into files in `folder`,
    /// since a command line on Windows is short and fragile.
    pub fn command(&self, words: &[&str], folder: &Path) -> Result<Launch> {
        let cwd = folder.join("empty");
        disk::create_folder(&cwd)?;
        let mut args: Vec<String> = WITHOUT_SETTINGS.map(String::from).into();
        if !self.access.settings.is_empty() {
            let settings = folder.join("settings.json");
            disk::replace_privately(&settings, json!(self.access.settings).to_string())?;
            args.push(format!("--settings={}", settings.display()));
        }
        args.extend(words.iter().map(|word| word.to_string()));
        Ok(Launch::new(&self.path, args, &cwd, self.access.env.clone()))
    }

    pub fn for_conversation(&self, request: &Request, folder: &Path) -> Result<Launch> {
        let system = folder.join("system.txt");
        fs::write(&system, request.system).cannot("write", &system)?;

        let mut launch = self.command(&AS_A_MODEL, folder)?;
        let args = &mut launch.args;
        args.push(format!("--system-prompt-file={}", system.display()));
        args.push(format!("--model={}", request.model));
        if let Some(effort) = self.effort {
            args.push(format!("--effort={effort}"));
        }
        if !request.tools.is_empty() {
            let servers = folder.join("mcp.json");
            fs::write(&servers, mcp::configuration().to_string()).cannot("write", &servers)?;
            args.push(format!("--mcp-config={}", servers.display()));
            args.push(format!("--allowedTools=mcp__{}", mcp::SERVER));
        }
        Ok(launch)
    }

    pub fn how_to_log_in(&self) -> String {
        let otherwise = if self.access.has_unused_key {
            "add --use-api-key to use the key that is set"
        } else {
            "choose another --provider"
        };
        format!("Claude Code is not logged in. Run `claude` and log in, or {otherwise}")
    }
}
