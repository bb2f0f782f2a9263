//! The coordinator's own certificate. Clients pin its fingerprint, so it needs no names, no authority and no renewal.

use agentloop_disk as disk;
use agentloop_proto::{Context, Result, digest};
use agentloop_root::Root;
use tokio_rustls::rustls::pki_types::{CertificateDer, pem::PemObject};

pub struct Identity {
    /// The certificate and its key.
    pub pem: Vec<u8>,
    pub fingerprint: String,
}

impl Identity {
    pub fn load_or_create(root: &Root) -> Result<Self> {
        static CREATING: std::sync::Mutex<()> = std::sync::Mutex::new(());
        let _one_at_a_time = CREATING.lock();
        let file = root.state().join("tls.pem");
        let pem = match disk::read_if_present(&file)? {
            Some(pem) => pem,
            None => {
                let made = rcgen::generate_simple_self_signed(["agentloop".into()])
                    .context("cannot make a certificate")?;
                let pem = made.cert.pem() + &made.signing_key.serialize_pem();
                disk::replace_privately(&file, &pem)?;
                pem.into_bytes()
            }
        };
        Ok(Self {
            fingerprint: digest(
                CertificateDer::from_pem_slice(&pem).cannot("read the certificate in", &file)?,
            ),
            pem,
        })
    }
}
