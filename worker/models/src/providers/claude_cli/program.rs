//! Finding the CLI, and starting it so that it is a model and nothing more.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use agentloop_disk as disk;
use agentloop_exec::{self as exec, Environment, Launch};
use agentloop_proto::{Context, Error, Result};
use agentloop_text as text;
use serde::Deserialize;

use super::mcp;
use super::protocol::LOG_IN;
use crate::call::Request;
use crate::options::{Effort, HOW_TO_GET_A_MODEL, ModelOptions, key_from};

const ARGUMENTS: [&str; 11] = [
    "--print",
    "--input-format=stream-json",
    "--output-format=stream-json",
    "--verbose",
    "--include-partial-messages",
    "--no-session-persistence",
    "--tools=",
    // Without these it would load CLAUDE.md, hooks and servers from the user's own settings.
    "--setting-sources=",
    "--safe-mode",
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

/// Either would override the login, and bill a key that the user did not mean to use.
const KEYS: [&str; 2] = ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"];

pub struct Program {
    path: PathBuf,
    env: Environment,
    effort: Option<Effort>,
    pub is_on_subscription: bool,
}

impl Program {
    pub fn find(options: &ModelOptions) -> Result<Self> {
        let Some(path) = exec::find_claude() else {
            return Err(Error::bad_input(format!(
                "`claude` is not on PATH. {HOW_TO_GET_A_MODEL}"
            )));
        };
        let mut env = exec::own_environment();
        if !options.use_api_key {
            env.retain(|name, _| !KEYS.iter().any(|key| name.eq_ignore_ascii_case(key)));
        } else if KEYS.into_iter().find_map(key_from).is_none() {
            return Err(Error::bad_input(
                "--use-api-key is given, but ANTHROPIC_API_KEY is not set",
            ));
        }
        for (name, value) in VARIABLES {
            env.insert(name.into(), value.into());
        }
        if let Some(url) = &options.base_url {
            env.insert("ANTHROPIC_BASE_URL".into(), url.clone());
        }
        if let Some(most) = options.max_output_tokens {
            env.insert("CLAUDE_CODE_MAX_OUTPUT_TOKENS".into(), most.to_string());
        }
        Ok(Self {
            path,
            env,
            effort: options.effort,
            is_on_subscription: !options.use_api_key,
        })
    }

    /// Texts go into files in `folder`, since a command line on Windows is short and fragile.
    pub fn launch(&self, request: &Request, folder: &Path) -> Result<Launch> {
        let cwd = folder.join("empty");
        disk::create_folder(&cwd)?;
        let system = folder.join("system.txt");
        fs::write(&system, request.system).cannot("write", &system)?;

        let mut args: Vec<String> = ARGUMENTS.map(String::from).into();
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
        Ok(Launch::new(&self.path, args, &cwd, self.env.clone()))
    }
}

/// Asks the CLI whether it is logged in, which makes no request.
pub async fn login_problem(options: &ModelOptions) -> Result<Option<String>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Status {
        logged_in: bool,
    }

    let program = Program::find(options)?;
    let args = vec!["auth".into(), "status".into()];
    let launch = Launch::new(&program.path, args, &std::env::temp_dir(), program.env);
    let output = exec::run(&launch, Duration::from_secs(30)).await?.output;
    // Warnings may come before and after it.
    let json = &output[output.find('{').unwrap_or(0)..];
    Ok(
        match serde_json::Deserializer::from_str(json).into_iter().next() {
            Some(Ok(Status { logged_in: true })) => None,
            Some(Ok(Status { logged_in: false })) => Some(LOG_IN.into()),
            _ => Some(format!(
                "`claude auth status` said: {}. Run `claude update`",
                text::one_line(&output, 200)
            )),
        },
    )
}
