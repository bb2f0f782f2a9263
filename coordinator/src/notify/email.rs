//! Mail, always over TLS.

use std::error::Error;
use std::time::Duration;

use lettre::{
    AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor,
    message::header::ContentType,
    transport::smtp::{
        authentication::Credentials,
        client::{Certificate, Tls, TlsParameters},
    },
};

use super::Undelivered;
use super::channel::Mailbox;

pub async fn send(mailbox: &Mailbox, subject: &str, body: String) -> Result<(), Undelivered> {
    let password = mailbox
        .password
        .as_ref()
        .map(|password| password.reveal())
        .transpose()?;
    // Even a final refusal is nearly always about the settings, so the message waits until they are mended.
    deliver(mailbox, password, subject, body)
        .await
        .map_err(|error| Undelivered::ForNow(agentloop_proto::Error::chain(&*error), None))
}

async fn deliver(
    mailbox: &Mailbox,
    password: Option<String>,
    subject: &str,
    body: String,
) -> Result<(), Box<dyn Error + Send + Sync>> {
    let mut message = Message::builder()
        .from(mailbox.from.parse()?)
        .subject(subject)
        .header(ContentType::TEXT_PLAIN);
    for address in &mailbox.to {
        message = message.to(address.parse()?);
    }
    let mut trust = TlsParameters::builder(mailbox.host.clone());
    if let Some(file) = &mailbox.ca_file {
        trust = trust.add_root_certificate(Certificate::from_pem(&std::fs::read(file)?)?);
    }
    let port = mailbox.port.unwrap_or(587);
    let tls = if port == 465 {
        Tls::Wrapper(trust.build()?)
    } else {
        Tls::Required(trust.build()?)
    };
    let mut transport = AsyncSmtpTransport::<Tokio1Executor>::builder_dangerous(&mailbox.host)
        .port(port)
        .tls(tls);
    if let Some((username, password)) = mailbox.username.clone().zip(password) {
        transport = transport.credentials(Credentials::new(username, password));
    }
    let message = message.body(body)?;
    tokio::time::timeout(
        Duration::from_secs(60),
        transport.build::<Tokio1Executor>().send(message),
    )
    .await??;
    Ok(())
}
