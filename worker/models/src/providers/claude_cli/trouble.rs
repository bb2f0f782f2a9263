//! Why the CLI ended a turn with no reply.
//!
//! `api_error` is the most exact sign, but it is not in the CLI's published types. So each of its
//! cases is also known by a field that is.

use agentloop_text as text;
use serde::Deserialize;

use super::plan::RateLimit;
use crate::failure::{Failure, FailureKind};
use crate::providers::error_words::ErrorWords;

/// The CLI has nothing more to do until it is told something.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct TurnEnd {
    result: Option<String>,
    /// In place of `result`.
    errors: Vec<String>,
    api_error: Option<String>,
    api_error_status: Option<u16>,
    terminal_reason: Option<String>,
    startup_failure_reason: Option<String>,
}

/// What else the CLI has said during the call.
#[derive(Default)]
pub struct Signs {
    /// The `error` of an assistant's message.
    pub error: Option<String>,
    pub rate_limit: RateLimit,
    pub has_reply_begun: bool,
}

impl TurnEnd {
    pub fn failure(&self, signs: &Signs, how_to_log_in: String) -> Failure {
        let words = match &self.result {
            Some(result) => result.clone(),
            None if self.errors.is_empty() => "the call failed".into(),
            None => self.errors.join("; "),
        };
        let said = format!("Claude Code: {}", text::one_line(&words, 300));
        let status = self.api_error_status;
        let exact = self.api_error.as_deref().unwrap_or_default();
        let general = signs.error.as_deref().unwrap_or_default();

        if exact == "no_credential" || general == "authentication_failed" && status.is_none() {
            return FailureKind::NeedsPerson.saying(how_to_log_in);
        }
        let is_rate_limit = general == "rate_limit" || status == Some(429);
        if exact == "usage_limit_reached" || is_rate_limit && signs.rate_limit.is_used_up() {
            return FailureKind::UsageLimit(signs.rate_limit.time_to_reset())
                .saying("the Claude plan's usage limit is reached");
        }
        if matches!(status, Some(401 | 403)) {
            // By now the CLI has renewed the login and tried again, even with its retries off.
            return FailureKind::NeedsPerson.saying(format!(
                "{said}. Run `claude` and log in again, or check the API key"
            ));
        }
        let kind = match (general, status) {
            _ if self.terminal_reason.as_deref() == Some("prompt_too_long") => {
                FailureKind::PromptTooLong
            }
            _ if self.startup_failure_reason.is_some() => FailureKind::NeedsPerson,
            (
                "billing_error"
                | "account_on_hold"
                | "verification_required"
                | "oauth_org_not_allowed"
                | "model_not_found"
                | "cloud_credential_error",
                _,
            ) => FailureKind::NeedsPerson,
            _ if signs.has_reply_begun || exact == "request_timeout" => FailureKind::Interrupted,
            (_, Some(status)) => ErrorWords::new(status, &words)
                .kind()
                .unwrap_or_else(|| FailureKind::of_status(status, None)),
            ("rate_limit" | "overloaded", _) => FailureKind::Busy(None),
            ("invalid_request", _) => FailureKind::of_status(400, None),
            _ if exact == "connection_failed" || general == "server_error" => {
                FailureKind::Unreachable
            }
            _ => FailureKind::Interrupted,
        };
        kind.saying(said)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn failure(error: &str, end: Value, rate_limit: Value) -> Failure {
        let signs = Signs {
            error: Some(error.into()),
            rate_limit: serde_json::from_value(rate_limit).unwrap(),
            has_reply_begun: false,
        };
        let end: TurnEnd = serde_json::from_value(end).unwrap();
        end.failure(&signs, "log in".into())
    }

    #[test]
    fn the_published_fields_are_enough() {
        for (error, kind) in [
            ("authentication_failed", FailureKind::NeedsPerson),
            ("billing_error", FailureKind::NeedsPerson),
            ("model_not_found", FailureKind::NeedsPerson),
            ("overloaded", FailureKind::Busy(None)),
            ("rate_limit", FailureKind::Busy(None)),
            ("server_error", FailureKind::Unreachable),
            ("unknown", FailureKind::Interrupted),
        ] {
            assert_eq!(failure(error, json!({}), json!({})).kind, kind, "{error}");
        }

        let in_an_hour = jiff::Timestamp::now().as_second() + 3600;
        let used_up = json!({"status": "rejected", "resetsAt": in_an_hour});
        let kind = failure("rate_limit", json!({}), used_up).kind;
        assert!(matches!(kind, FailureKind::UsageLimit(Some(wait)) if wait.as_secs() > 3000));

        let at_start = json!({"errors": ["bad proxy"], "startup_failure_reason": "proxy_invalid"});
        let at_start = failure("", at_start, json!({}));
        assert_eq!(at_start.kind, FailureKind::NeedsPerson);
        assert!(at_start.message.contains("bad proxy"));
    }
}
