//! TLS to exactly one certificate. No secret is sent before the server has proved that it holds
//! that one's key.

use std::io;
use std::sync::Arc;

use tokio::net::TcpStream;
use tokio_rustls::{
    TlsConnector,
    client::TlsStream,
    rustls::{
        self, CertificateError, ClientConfig, DigitallySignedStruct, SignatureScheme,
        client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        crypto::{self, WebPkiSupportedAlgorithms},
        pki_types::{CertificateDer, ServerName, UnixTime},
    },
};

use crate::error::{Context, Error, ErrorKind, Result};
use crate::ids::digest;
use crate::link::connect_string::ConnectString;

pub(super) async fn handshake(
    tcp: TcpStream,
    remote: &ConnectString,
) -> Result<TlsStream<TcpStream>> {
    let provider = crypto::aws_lc_rs::default_provider();
    let algorithms = provider.signature_verification_algorithms;
    let mut config = ClientConfig::builder_with_provider(provider.into())
        .with_protocol_versions(&[&rustls::version::TLS13])
        .context("cannot start TLS")?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Pin {
            fingerprint: remote.fingerprint.clone(),
            algorithms,
        }))
        .with_no_client_auth();
    config.alpn_protocols = vec![b"h2".to_vec()];
    let name = ServerName::try_from("agentloop").context("cannot start TLS")?;
    TlsConnector::from(Arc::new(config))
        .connect(name, tcp)
        .await
        .map_err(|error| explain_failure(error, &remote.address))
}

fn explain_failure(error: io::Error, address: &str) -> Error {
    let cause = error.get_ref().and_then(|cause| cause.downcast_ref());
    if let Some(rustls::Error::InvalidCertificate(_)) = cause {
        let message = format!(
            "the server at {address} is not the coordinator that made this connect string: \
             its certificate differs. Nothing was sent. If that coordinator was replaced, \
             make a new string on the new one"
        );
        return Error::new(ErrorKind::NeedsPerson, message).with_source(error);
    }
    let message = format!("no TLS connection to {address}: {error}");
    Error::new(ErrorKind::Unavailable, message).with_source(error)
}

#[derive(Debug)]
struct Pin {
    fingerprint: String,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Pin {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if digest(certificate).eq_ignore_ascii_case(&self.fingerprint) {
            Ok(ServerCertVerified::assertion())
        } else {
            Err(CertificateError::UnknownIssuer.into())
        }
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Err(rustls::PeerIncompatible::Tls12NotOffered.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
