//! Where notifications go, and each service's format and limits.

use std::ops::Range;
use std::time::Duration;

use agentloop_proto::v1::Event;
use agentloop_proto::{EventKind, digest, machine_name};
use agentloop_text as text;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::clock::time_text;
use crate::notify::email::{self, Mailbox};
use crate::notify::http;
use crate::notify::message::Message;
use crate::notify::notice::{Notice, Topic};
use crate::notify::secret::Secret;
use crate::notify::undelivered::Undelivered;

const TELEGRAM_API: &str = "https://api.telegram.org";
const DISCORD_NO_EMBEDS: u32 = 4;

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

/// Sends a test message, and returns what went wrong if anything did.
pub async fn send_test(channel: &Channel) -> Option<String> {
    let event = Event {
        kind: EventKind::Test.to_string(),
        message: format!("This is a test from AgentLoop on {}.", machine_name()),
        at: time_text(Timestamp::now()),
        ..Event::default()
    };
    let notice = Notice {
        topic: Topic::Done,
        event,
        link: None,
    };
    match channel.send(&[notice]).await {
        Ok(()) => None,
        Err(undelivered) => Some(undelivered.why),
    }
}

impl Channel {
    pub fn name(&self) -> &'static str {
        (&self.service).into()
    }

    /// Names its place in the log by where it leads, so that mending a password loses nothing.
    pub(super) fn fingerprint(&self) -> String {
        let destination = match &self.service {
            Service::Telegram { chat_id, .. } => chat_id.to_string(),
            Service::Slack { url } | Service::Discord { url } | Service::Webhook { url } => {
                url.as_written().to_owned()
            }
            Service::Email(mailbox) => mailbox.to.join(","),
        };
        let hash = digest(format!("{} {destination} {:?}", self.name(), self.events));
        hash[..16].to_owned()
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

    /// Telegram allows a message a second, and 20 a minute in a group. Slack allows one a second,
    /// and Discord 30 a minute.
    pub(super) fn gap(&self) -> Duration {
        let seconds = match &self.service {
            Service::Webhook { .. } => 0,
            Service::Telegram { chat_id, .. } if chat_id.to_string().contains(['-', '@']) => 3,
            Service::Discord { .. } => 2,
            _ => 1,
        };
        Duration::from_secs(seconds)
    }

    pub(super) async fn send(&self, notices: &[Notice]) -> Result<(), Undelivered> {
        match &self.service {
            Service::Telegram {
                token,
                chat_id,
                api_url,
            } => {
                let api = api_url.as_deref().unwrap_or(TELEGRAM_API);
                let url = format!(
                    "{}/bot{}/sendMessage",
                    api.trim_end_matches('/'),
                    token.reveal()?
                );
                send_to_telegram(&url, chat_id, notices).await
            }
            Service::Slack { url } => http::post(&url.reveal()?, &slack_body(notices)).await,
            Service::Discord { url } => http::post(&url.reveal()?, &discord_body(notices)).await,
            Service::Webhook { url } => {
                http::post(&url.reveal()?, &webhook_body(&notices[0])).await
            }
            Service::Email(mailbox) => {
                let body = Message::of(notices, 200_000, String::from).text;
                email::send(mailbox, &subject(notices), body).await
            }
        }
    }
}

async fn send_to_telegram(
    url: &str,
    chat_id: &toml::Value,
    notices: &[Notice],
) -> Result<(), Undelivered> {
    let sent = http::post(url, &telegram_body(chat_id, notices)).await;
    match sent.as_ref().err().and_then(|refusal| refusal.new_chat_id) {
        Some(new_id) => http::post(url, &telegram_body(&new_id.into(), notices)).await,
        None => sent,
    }
}

/// Even in plain text, Telegram would make a mention of `@name` and a link of `/command`. In code
/// it does not.
fn telegram_body(chat_id: &toml::Value, notices: &[Notice]) -> Value {
    let message = Message::of(notices, 4096, String::from);
    let as_code = |words: &Range<usize>| json!({"type": "code", "offset": words.start, "length": words.len()});
    json!({
        "chat_id": chat_id,
        "text": message.text,
        "entities": Vec::from_iter(message.words.iter().map(as_code)),
        "link_preview_options": {"is_disabled": true},
    })
}

fn slack_body(notices: &[Notice]) -> Value {
    json!({
        "text": Message::of(notices, 4000, escape_for_slack).text,
        "mrkdwn": false,
        "unfurl_links": false,
        "unfurl_media": false,
    })
}

fn escape_for_slack(character: char) -> String {
    match character {
        '&' => "&amp;".into(),
        '<' => "&lt;".into(),
        '>' => "&gt;".into(),
        other => other.into(),
    }
}

fn discord_body(notices: &[Notice]) -> Value {
    json!({
        "content": Message::of(notices, 2000, escape_for_discord).text,
        "allowed_mentions": {"parse": []},
        "flags": DISCORD_NO_EMBEDS,
    })
}

fn escape_for_discord(character: char) -> String {
    if r"\*_~`|<>[]#-".contains(character) {
        format!("\\{character}")
    } else {
        character.into()
    }
}

fn webhook_body(notice: &Notice) -> Value {
    let event = &notice.event;
    let job_id = match event.job_id.as_str() {
        "" => None,
        job_id => Some(job_id),
    };
    json!({
        "id": event.sequence,
        "at": event.at,
        "event": notice.topic.to_string(),
        "kind": event.kind,
        "job_id": job_id,
        "text": notice.text(),
        "url": notice.link,
    })
}

fn subject(notices: &[Notice]) -> String {
    let gist = match notices {
        [only] => text::one_line(&text::printable(&only.text()), 150),
        several => format!("{} notices", several.len()),
    };
    format!("AgentLoop: {gist}")
}
