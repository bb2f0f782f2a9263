//! How the CLI reaches a model: the user's own way, without the rest of their settings.

use std::path::PathBuf;

use agentloop_disk as disk;
use agentloop_exec::{Environment, variable_name};
use agentloop_proto::{Error, Result};
use agentloop_text as text;
use reqwest::Url;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::options::ModelOptions;
use crate::providers::http::is_on_this_machine;

const API_KEY: &str = "ANTHROPIC_API_KEY";
const AUTH_TOKEN: &str = "ANTHROPIC_AUTH_TOKEN";
const BASE_URL: &str = "ANTHROPIC_BASE_URL";
const KEY_HELPER: &str = "apiKeyHelper";

/// The settings, besides `env`, that a connection may depend on.
const CONNECTING: [&str; 7] = [
    KEY_HELPER,
    "customHeadersHelper",
    "proxyAuthHelper",
    "awsAuthRefresh",
    "awsCredentialExport",
    "gcpAuthRefresh",
    "modelOverrides",
];

/// With one of these, a cloud account pays and the login is not used.
const CLOUDS: [&str; 5] = [
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS",
    "CLAUDE_CODE_USE_GATEWAY",
];

/// The user's `settings.json` for Claude Code.
#[derive(Default, Deserialize)]
pub struct UserSettings {
    #[serde(default)]
    env: Map<String, Value>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

pub struct Access {
    pub env: Environment,
    /// For `--settings`.
    pub settings: Map<String, Value>,
    pub uses_login: bool,
    /// The user has set a key, which is left out.
    pub has_unused_key: bool,
}

impl UserSettings {
    pub fn read() -> Result<Self> {
        let chosen = crate::options::variable("CLAUDE_CONFIG_DIR").map(PathBuf::from);
        let Some(folder) = chosen.or_else(|| Some(std::env::home_dir()?.join(".claude"))) else {
            return Ok(Self::default());
        };
        let file = folder.join("settings.json");
        let bytes = disk::read_if_present(&file)?.unwrap_or_default();
        // Going on without it could send the project past the gateway that it names.
        Self::parse(&bytes).map_err(|why| {
            Error::bad_input(format!(
                "cannot tell how Claude Code connects. Mend {}: {why}",
                file.display()
            ))
        })
    }

    fn parse(bytes: &[u8]) -> Result<Self, String> {
        match text::decode_exactly(bytes)?.trim() {
            "" => Ok(Self::default()),
            json => serde_json::from_str(json).map_err(|error| error.to_string()),
        }
    }

    fn variables(&self) -> Environment {
        let mut variables = Environment::new();
        for (name, value) in &self.env {
            let value = match value {
                Value::String(text) => text.clone(),
                Value::Null => continue,
                other => other.to_string(),
            };
            variables.insert(variable_name(name), value);
        }
        variables
    }
}

impl Access {
    /// `env` is ours. As in Claude Code, the variables in its settings go on top.
    pub fn new(mut env: Environment, user: UserSettings, options: &ModelOptions) -> Result<Self> {
        let mut from_settings = user.variables();
        // A key may be there for another program, and would be billed in place of the login. A
        // token or a helper in Claude Code's own settings is how it always connects.
        let mut unused = Vec::new();
        if !options.use_api_key {
            unused.extend(env.remove(API_KEY));
            unused.extend(env.remove(AUTH_TOKEN));
            unused.extend(from_settings.remove(API_KEY));
        }
        env.extend(from_settings);
        if let Some(url) = &options.base_url {
            env.insert(BASE_URL.into(), url.clone());
        }
        let mut settings = user.others;
        settings.retain(|name, _| CONNECTING.contains(&name.as_str()));

        let has_key = [API_KEY, AUTH_TOKEN].iter().any(|key| is_set(&env, key))
            || settings.contains_key(KEY_HELPER);
        if options.use_api_key && !has_key {
            return Err(Error::bad_input(
                "--use-api-key is given, but ANTHROPIC_API_KEY is not set. For a key in a file, \
                 use --provider anthropic",
            ));
        }
        let uses_login = !has_key && !CLOUDS.iter().any(|cloud| is_set(&env, cloud));
        let has_unused_key = unused.iter().any(|key| !key.trim().is_empty());
        if uses_login && has_unused_key {
            refuse_gateway(&env, options)?;
            env.remove("ANTHROPIC_CUSTOM_HEADERS");
        }
        Ok(Self {
            env,
            settings,
            uses_login,
            has_unused_key,
        })
    }
}

fn is_set(env: &Environment, name: &str) -> bool {
    env.get(name)
        .is_some_and(|value| !matches!(value.trim(), "" | "0" | "false"))
}

/// An address that comes with a key is a gateway's. Without the key it would be sent the login, and
/// without the address the project would go where the user may not want it. So a person chooses.
fn refuse_gateway(env: &Environment, options: &ModelOptions) -> Result<()> {
    if !is_set(env, BASE_URL) {
        return Ok(());
    }
    let is_given = options.base_url.is_some();
    let is_trusted = Url::parse(&env[BASE_URL]).is_ok_and(|url| {
        url.host_str() == Some("api.anthropic.com") || is_given && is_on_this_machine(&url)
    });
    if is_trusted {
        return Ok(());
    }
    let source = if is_given { "--base-url" } else { BASE_URL };
    Err(Error::bad_input(format!(
        "{source} names a gateway and a key is set, but Claude Code would send it your Claude \
         login. Add --use-api-key to use the key, or do without {source} to use the login"
    )))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const GATEWAY: (&str, &str) = (BASE_URL, "https://gateway.example");

    fn access(env: &[(&str, &str)], settings: Value, options: &ModelOptions) -> Result<Access> {
        let env = env
            .iter()
            .map(|(name, value)| (name.to_string(), value.to_string()));
        let saved = format!("\u{feff}{settings}\r\n");
        Access::new(
            env.collect(),
            UserSettings::parse(saved.as_bytes()).unwrap(),
            options,
        )
    }

    #[test]
    fn the_login_never_goes_to_a_gateway_in_place_of_its_key() {
        let plain = ModelOptions::default();
        let given = ModelOptions {
            base_url: Some(GATEWAY.1.into()),
            ..ModelOptions::default()
        };
        let in_settings = json!({"env": {BASE_URL: GATEWAY.1, API_KEY: "k"}});
        for (env, settings, options) in [
            (&[GATEWAY, (AUTH_TOKEN, "t")][..], json!({}), &plain),
            (&[GATEWAY, (API_KEY, "k")], json!({}), &plain),
            (&[(AUTH_TOKEN, "t")], json!({}), &given),
            (&[], in_settings, &plain),
        ] {
            let refused = access(env, settings.clone(), options).err().unwrap();
            assert!(refused.message.contains("--use-api-key"));
            let with_key = ModelOptions {
                use_api_key: true,
                ..options.clone()
            };
            let taken = access(env, settings, &with_key).unwrap();
            assert!(!taken.uses_login && taken.env[BASE_URL] == GATEWAY.1);
        }
    }

    #[test]
    fn an_unused_key_takes_its_headers_with_it() {
        let env = [(API_KEY, "k"), ("ANTHROPIC_CUSTOM_HEADERS", "x-team: 1")];
        let taken = access(&env, json!({}), &ModelOptions::default()).unwrap();
        assert!(taken.uses_login && taken.env.is_empty());
    }

    #[test]
    fn only_the_way_of_connecting_is_taken_from_the_settings() {
        let settings = json!({
            "env": {"HTTPS_PROXY": "http://proxy.example", "CLAUDE_CODE_USE_BEDROCK": 1},
            "awsAuthRefresh": "aws sso login",
            "hooks": {},
            "model": "opus",
        });
        let env = [("HTTPS_PROXY", "http://old.example")];
        let taken = access(&env, settings, &ModelOptions::default()).unwrap();
        assert_eq!(taken.env["HTTPS_PROXY"], "http://proxy.example");
        assert_eq!(
            json!(taken.settings),
            json!({"awsAuthRefresh": "aws sso login"})
        );
        assert!(!taken.uses_login);
    }
}
