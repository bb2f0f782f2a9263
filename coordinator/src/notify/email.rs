//! Mail, always over TLS.

use std::path::PathBuf;
use std::time::Duration;

use agentloop_proto::Error;
use lettre::message::header::ContentType;
use lettre::transport::smtp::authentication::Credentials;
use lettre::transport::smtp::client::{Certificate, Tls, TlsParameters};
use lettre::{AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor};
use serde::Deserialize;
use tokio::time::timeout;

use crate::notify::secret::Secret;
use crate::notify::undelivered::Undelivered;

const STARTTLS_PORT: u16 = 587;
const IMPLICIT_TLS_PORT: u16 = 465;
const PATIENCE: Duration = Duration::from_secs(60);

type AnyError = Box<dyn std::error::Error + Send + Sync>;
type Transport = AsyncSmtpTransport<Tokio1Executor>;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mailbox {
    host: String,
    /// Default: 587, with STARTTLS. Port 465 has TLS from the start.
    port: Option<u16>,
    username: Option<String>,
    password: Option<Secret>,
    from: String,
    pub to: Vec<String>,
    /// A PEM file with the authority of a private server.
    ca_file: Option<PathBuf>,
}

pub async fn send(mailbox: &Mailbox, subject: &str, body: String) -> Result<(), Undelivered> {
    let password = mailbox.password.as_ref().map(Secret::reveal).transpose()?;
    // Even a final refusal is nearly always about the settings, so the message waits until they
    // are mended.
    let sent = try_to_send(mailbox, password, subject, body).await;
    sent.map_err(|error| Undelivered::for_now(Error::chain(&*error)))
}

async fn try_to_send(
    mailbox: &Mailbox,
    password: Option<String>,
    subject: &str,
    body: String,
) -> Result<(), AnyError> {
    let mut message = Message::builder()
        .from(mailbox.from.parse()?)
        .subject(subject)
        // Some relays refuse mail that has no id. `None` has one made up.
        .message_id(None)
        .header(ContentType::TEXT_PLAIN);
    for address in &mailbox.to {
        message = message.to(address.parse()?);
    }
    let transport = transport(mailbox, password)?;
    let message = message.body(body)?;
    timeout(PATIENCE, transport.send(message)).await??;
    Ok(())
}

fn transport(mailbox: &Mailbox, password: Option<String>) -> Result<Transport, AnyError> {
    let mut trust = TlsParameters::builder(mailbox.host.clone());
    if let Some(file) = &mailbox.ca_file {
        trust = trust.add_root_certificate(Certificate::from_pem(&std::fs::read(file)?)?);
    }
    let port = mailbox.port.unwrap_or(STARTTLS_PORT);
    let tls = if port == IMPLICIT_TLS_PORT {
        Tls::Wrapper(trust.build()?)
    } else {
        Tls::Required(trust.build()?)
    };
    // "Dangerous" only means that it has no TLS until it is given some.
    let mut builder = Transport::builder_dangerous(&mailbox.host)
        .port(port)
        .tls(tls);
    if let Some(username) = &mailbox.username
        && let Some(password) = password
    {
        builder = builder.credentials(Credentials::new(username.clone(), password));
    }
    Ok(builder.build())
}
