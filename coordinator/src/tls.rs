//! The coordinator's own certificate. Clients pin its fingerprint, so it needs no names, no
//! authority and no renewal.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use agentloop_disk as disk;
use agentloop_proto::{Context, Result, digest};
use agentloop_root::Root;
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;

pub struct OwnCertificate {
    /// The certificate and its key.
    pub pem: Vec<u8>,
    pub fingerprint: String,
}

impl OwnCertificate {
    pub fn file(root: &Root) -> PathBuf {
        root.state().join("tls.pem")
    }

    pub fn load_or_create(root: &Root) -> Result<Self> {
        static CREATING: Mutex<()> = Mutex::new(());
        let _one_at_a_time = CREATING.lock().expect("no thread panics with the lock");
        let file = Self::file(root);
        let pem = match disk::read_if_present(&file)? {
            Some(pem) => pem,
            None => create(&file)?,
        };
        let certificate =
            CertificateDer::from_pem_slice(&pem).cannot("read the certificate in", &file)?;
        Ok(Self {
            fingerprint: digest(certificate),
            pem,
        })
    }
}

fn create(file: &Path) -> Result<Vec<u8>> {
    let made = rcgen::generate_simple_self_signed(["agentloop".into()])
        .context("cannot make a certificate")?;
    let pem = made.cert.pem() + &made.signing_key.serialize_pem();
    disk::replace_privately(file, &pem)?;
    tracing::debug!(file = %file.display(), "made a certificate");
    Ok(pem.into_bytes())
}
