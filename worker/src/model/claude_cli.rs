//! The user's Claude Code CLI as a model with no tools: one process for each call, in an empty folder.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use agentloop_disk as disk;
use agentloop_proto::{Context, Error, Result};
use agentloop_text as text;
use serde_json::{Value, json};

use super::anthropic::{read_usage, stop_for};
use super::http::key_from;
use super::{
    Completion, Failure, FailureKind, HOW_TO_GET_A_MODEL, Model, ModelOptions, Request, Stop, retry,
};
use crate::process;
use crate::process::Launch;

/// Without the last four the CLI would load CLAUDE.md, hooks and servers from the user's own settings.
const ARGUMENTS: &str = "-p --input-format stream-json --output-format stream-json --verbose --tools= --max-turns 1 \
                         --no-session-persistence --setting-sources= --safe-mode --strict-mcp-config --disable-slash-commands";
const VARIABLES: [(&str, &str); 5] = [
    ("CLAUDE_CODE_MAX_RETRIES", "0"),
    // Otherwise "@path" in a prompt makes it read that file and send it. `client_composed` below stops that too.
    ("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1"),
    ("CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK", "1"),
    ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
    ("DISABLE_AUTOUPDATER", "1"),
];
const LOG_IN: &str =
    "Claude Code is not logged in. Run `claude` and log in, or choose another --provider";

pub struct ClaudeCli {
    program: PathBuf,
    env: BTreeMap<String, String>,
    on_subscription: bool,
}

impl ClaudeCli {
    pub fn new(options: &ModelOptions) -> Result<Self> {
        let program = process::find_claude().ok_or_else(|| {
            Error::bad_input(format!("`claude` is not on PATH. {HOW_TO_GET_A_MODEL}"))
        })?;
        if options.use_api_key
            && key_from("ANTHROPIC_API_KEY")
                .or(key_from("ANTHROPIC_AUTH_TOKEN"))
                .is_none()
        {
            return Err(Error::bad_input(
                "--use-api-key is given, but ANTHROPIC_API_KEY is not set",
            ));
        }
        // Either of these would override the login, and bill a key that the user did not mean to use.
        let overrides_login = |name: &str| {
            ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"]
                .iter()
                .any(|key| name.eq_ignore_ascii_case(key))
        };
        let mut env: BTreeMap<_, _> = process::own_environment()
            .filter(|(name, _)| options.use_api_key || !overrides_login(name))
            .collect();
        env.extend(VARIABLES.map(|(name, value)| (name.into(), value.into())));
        env.extend(
            options
                .base_url
                .clone()
                .map(|url| ("ANTHROPIC_BASE_URL".into(), url)),
        );
        env.extend(
            options
                .max_output_tokens
                .map(|most| ("CLAUDE_CODE_MAX_OUTPUT_TOKENS".into(), most.to_string())),
        );
        Ok(Self {
            program,
            env,
            on_subscription: !options.use_api_key,
        })
    }

    /// Its stdout and its stderr.
    async fn call(&self, request: &Request<'_>) -> Result<(String, String)> {
        let folder = tempfile::Builder::new()
            .prefix("agentloop-")
            .tempdir()
            .context("cannot make a temporary folder")?;
        let [system, stdin, stdout, cwd] =
            ["system.txt", "in.json", "out.json", "empty"].map(|name| folder.path().join(name));
        let message = json!({"type": "user", "message": {"role": "user", "content": request.prompt.latest}, "client_composed": true});
        disk::create_folder(&cwd)?;
        fs::write(&system, request.prompt.system())
            .and_then(|()| fs::write(&stdin, format!("{message}\n")))
            .cannot("write in", folder.path())?;
        let mut args: Vec<String> = ARGUMENTS.split(' ').map(String::from).collect();
        args.extend([
            "--system-prompt-file".into(),
            system.to_string_lossy().into(),
            format!("--model={}", request.model),
        ]);
        let launch = Launch {
            args,
            stdin: Some(stdin),
            stdout: Some(stdout.clone()),
            ..Launch::new(&self.program, &cwd, self.env.clone())
        };
        let finished = process::run(&launch, Duration::from_secs(3600)).await?;
        Ok((
            String::from_utf8_lossy(&fs::read(&stdout).unwrap_or_default()).into(),
            finished.output,
        ))
    }
}

/// Asks the CLI whether it is logged in, which makes no request.
pub async fn login_problem(options: &ModelOptions) -> Result<Option<String>> {
    let cli = ClaudeCli::new(options)?;
    let launch = Launch {
        args: vec!["auth".into(), "status".into()],
        ..Launch::new(&cli.program, &std::env::temp_dir(), cli.env)
    };
    let output = process::run(&launch, Duration::from_secs(30)).await?.output;
    let json = output.find('{').and_then(|start| {
        serde_json::Deserializer::from_str(&output[start..])
            .into_iter::<Value>()
            .next()?
            .ok()
    });
    Ok(match json.map(|status| status["loggedIn"] == true) {
        Some(true) => None,
        Some(false) => Some(LOG_IN.into()),
        None => Some(format!(
            "`claude auth status` said: {}. Run `claude update`",
            text::one_line(&output, 200)
        )),
    })
}

#[tonic::async_trait]
impl Model for ClaudeCli {
    async fn complete(&self, request: &Request<'_>) -> Result<Completion, Failure> {
        let (stdout, stderr) = self
            .call(request)
            .await
            .map_err(|error| FailureKind::Unreachable.saying(error.message))?;
        let events: Vec<Value> = stdout
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect();
        let mut completion = interpret(&events, &stderr)?;
        completion.usage.cost_is_estimate = self.on_subscription;
        Ok(completion)
    }

    fn reports_cost(&self) -> bool {
        true
    }
}

fn interpret(events: &[Value], stderr: &str) -> Result<Completion, Failure> {
    let Some(result) = events.iter().rfind(|event| event["type"] == "result") else {
        let said = text::one_line(stderr, 300);
        return Err(match events.is_empty() {
            true => FailureKind::NeedsPerson.saying(format!(
                "`claude` did not start: {said}. Run `claude update`, or choose another --provider"
            )),
            false => {
                FailureKind::Interrupted.saying(format!("`claude` ended without a result: {said}"))
            }
        });
    };
    let blocks = events
        .iter()
        .filter(|event| event["type"] == "assistant")
        .filter_map(|event| event["message"]["content"].as_array())
        .flatten();
    let mut completion = Completion {
        text: blocks.filter_map(|block| block["text"].as_str()).collect(),
        ..Completion::default()
    };
    read_usage(&result["usage"], &mut completion.usage.tokens);
    completion.usage.cost_usd = result["total_cost_usd"].as_f64();
    // After a cut-off it goes on by itself and reports success. Where its pieces join is unknown, so none is used.
    let was_cut_off = result["num_turns"].as_u64().is_some_and(|turns| turns > 1)
        || result["api_error"] == "max_output_tokens";
    completion.stop = match result["stop_reason"].as_str().map(stop_for) {
        Some(Stop::Declined) => Stop::Declined,
        _ if was_cut_off => Stop::CutOff,
        _ if result["is_error"] == true => return Err(failure(result, events)),
        stop => stop.unwrap_or_default(),
    };
    Ok(completion)
}

fn failure(result: &Value, events: &[Value]) -> Failure {
    let said = format!(
        "Claude Code: {}",
        text::one_line(result["result"].as_str().unwrap_or("the call failed"), 300)
    );
    match (
        result["api_error"].as_str(),
        result["api_error_status"].as_u64(),
    ) {
        _ if result["terminal_reason"] == "prompt_too_long" => {
            FailureKind::PromptTooLong.saying(said)
        }
        (Some("no_credential"), _) => FailureKind::NeedsPerson.saying(LOG_IN),
        (Some("usage_limit_reached"), _) => {
            let reset = events
                .iter()
                .rev()
                .find_map(|event| event["rate_limit_info"]["resetsAt"].as_i64());
            let wait = reset.map(|second| {
                Duration::from_secs(
                    second
                        .saturating_sub(jiff::Timestamp::now().as_second())
                        .max(0) as u64
                        + 1,
                )
            });
            FailureKind::UsageLimit(wait).saying("the Claude plan's usage limit is reached")
        }
        (Some("connection_failed"), _) => FailureKind::Unreachable.saying(said),
        (_, Some(401 | 403)) => FailureKind::NeedsPerson.saying(format!(
            "{said}. Run `claude` and log in again, or check the API key"
        )),
        (_, Some(status)) => retry::classify(status as u16, None).saying(said),
        (_, None) => FailureKind::Interrupted.saying(said),
    }
}
