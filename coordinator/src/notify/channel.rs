//! Where notifications go, and each service's limits.

use std::path::PathBuf;
use std::time::Duration;

use agentloop_proto::digest;
use agentloop_text as text;
use serde::Deserialize;
use serde_json::json;

use super::{Notice, Topic, Undelivered, email, http};

/// A setting that is never printed. `env:NAME` reads it from the service's environment.
#[derive(Clone, Deserialize)]
pub struct Secret(String);

impl Secret {
    pub fn reveal(&self) -> Result<String, Undelivered> {
        let Some(name) = self.0.strip_prefix("env:") else {
            return Ok(self.0.clone());
        };
        std::env::var(name)
            .map(|value| value.trim().into())
            .map_err(|_| Undelivered::ForNow(format!("the variable {name} is not set"), None))
    }
}

#[derive(Clone, Deserialize)]
pub struct Channel {
    /// Default: all.
    events: Option<Vec<Topic>>,
    #[serde(flatten)]
    service: Service,
}

#[derive(Clone, Deserialize, strum::IntoStaticStr)]
#[serde(tag = "type", rename_all = "lowercase", deny_unknown_fields)]
#[strum(serialize_all = "lowercase")]
enum Service {
    Telegram {
        token: Secret,
        chat_id: toml::Value,
        api_url: Option<String>,
    },
    Slack {
        url: Secret,
    },
    Discord {
        url: Secret,
    },
    Webhook {
        url: Secret,
    },
    Email(Mailbox),
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mailbox {
    pub host: String,
    /// Default: 587, with STARTTLS. Port 465 has TLS from the start.
    pub port: Option<u16>,
    pub username: Option<String>,
    pub password: Option<Secret>,
    pub from: String,
    pub to: Vec<String>,
    /// A PEM file with the authority of a private server.
    pub ca_file: Option<PathBuf>,
}

impl Channel {
    pub fn name(&self) -> &'static str {
        (&self.service).into()
    }

    /// Names its place in the log by where it leads, so that mending a password loses nothing.
    pub(super) fn place_key(&self) -> String {
        let destination = match &self.service {
            Service::Telegram { chat_id, .. } => chat_id.to_string(),
            Service::Slack { url } | Service::Discord { url } | Service::Webhook { url } => {
                url.0.clone()
            }
            Service::Email(mailbox) => mailbox.to.join(","),
        };
        format!(
            "notified {}",
            &digest(format!("{} {destination} {:?}", self.name(), self.events))[..16]
        )
    }

    pub(super) fn wants(&self, topic: Topic) -> bool {
        self.events
            .as_ref()
            .is_none_or(|topics| topics.contains(&topic))
    }

    /// Notices that have piled up share a message.
    pub(super) fn batch_size(&self) -> usize {
        match self.service {
            Service::Webhook { .. } => 1,
            Service::Email(_) => 100,
            _ => 8,
        }
    }

    /// Telegram allows a message a second, and 20 a minute in a group; Slack one a second; Discord 30 a minute.
    pub(super) fn gap(&self) -> Duration {
        Duration::from_secs(match &self.service {
            Service::Webhook { .. } => 0,
            Service::Telegram { chat_id, .. } if chat_id.to_string().contains(['-', '@']) => 3,
            Service::Discord { .. } => 2,
            _ => 1,
        })
    }

    pub(super) async fn send(&self, notices: &[Notice]) -> Result<(), Undelivered> {
        match &self.service {
            Service::Telegram {
                token,
                chat_id,
                api_url,
            } => {
                let token = token.reveal()?;
                let url = format!(
                    "{}/bot{token}/sendMessage",
                    api_url
                        .as_deref()
                        .unwrap_or("https://api.telegram.org")
                        .trim_end_matches('/')
                );
                // With no parse_mode, text stays text.
                let text = message(notices, 4096, String::from);
                http::post(
                    &url,
                    &json!({"chat_id": chat_id, "text": text, "link_preview_options": {"is_disabled": true}}),
                )
                .await
            }
            Service::Slack { url } => {
                let escape = |c| match c {
                    '&' => "&amp;".into(),
                    '<' => "&lt;".into(),
                    '>' => "&gt;".into(),
                    other => String::from(other),
                };
                http::post(&url.reveal()?, &json!({"text": message(notices, 4000, escape), "mrkdwn": false, "unfurl_links": false, "unfurl_media": false})).await
            }
            Service::Discord { url } => {
                const NO_EMBEDS: u32 = 4;
                let escape = |c: char| {
                    if r"\*_~`|<>[]#-".contains(c) {
                        format!("\\{c}")
                    } else {
                        c.into()
                    }
                };
                http::post(&url.reveal()?, &json!({"content": message(notices, 2000, escape), "allowed_mentions": {"parse": []}, "flags": NO_EMBEDS})).await
            }
            Service::Webhook { url } => {
                let (notice, event) = (&notices[0], &notices[0].event);
                let job_id = Some(&event.job_id).filter(|id| !id.is_empty());
                let body = json!({"id": event.sequence, "at": event.at, "event": notice.topic.to_string(), "kind": event.kind, "job_id": job_id, "text": notice.text()});
                http::post(&url.reveal()?, &body).await
            }
            Service::Email(mailbox) => {
                let subject = match notices {
                    [only] => text::one_line(&text::printable(&only.text()), 150),
                    several => format!("{} notices", several.len()),
                };
                email::send(
                    mailbox,
                    &format!("AgentLoop: {subject}"),
                    message(notices, 200_000, String::from),
                )
                .await
            }
        }
    }
}

/// The notices in at most `limit` UTF-16 units, which is the strictest way that any of the services counts.
fn message(notices: &[Notice], limit: usize, escape: impl Fn(char) -> String) -> String {
    let fit = |notice: &Notice| {
        let (mut shown, mut room) = (String::new(), limit / notices.len() - 3);
        for piece in text::printable(&notice.text()).chars().map(&escape) {
            let Some(left) = room.checked_sub(piece.encode_utf16().count()) else {
                return shown + "…";
            };
            (shown, room) = (shown + &piece, left);
        }
        shown
    };
    notices.iter().map(fit).collect::<Vec<_>>().join("\n\n")
}
