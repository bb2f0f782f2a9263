//! Identifiers. Those that become file names are checked when they are made.

use std::fmt;
use std::fmt::Display;
use std::ops::RangeInclusive;

use agentloop_text as text;
use sha2::{Digest, Sha256};

use crate::error::{Error, Result};

/// SHA-256, in hex.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    text::hex(&Sha256::digest(bytes))
}

/// 244 random bits from the operating system, in hex.
pub fn random_secret() -> String {
    format!(
        "{}{}",
        uuid::Uuid::new_v4().simple(),
        uuid::Uuid::new_v4().simple()
    )
}

pub fn machine_name() -> String {
    gethostname::gethostname().to_string_lossy().into_owned()
}

fn check_id(id: &str, what: &str, length: RangeInclusive<usize>) -> Result<()> {
    let is_plain = id
        .bytes()
        .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    if is_plain && length.contains(&id.len()) {
        return Ok(());
    }
    let shown = text::quoted(text::shorten(id, 80));
    Err(Error::bad_input(format!("{shown} is not {what}")))
}

macro_rules! string_id {
    ($(#[$doc:meta])* $name:ident, $what:literal, $length:expr) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<String> for $name {
            type Error = Error;

            fn try_from(text: String) -> Result<Self> {
                check_id(&text, $what, $length)?;
                Ok(Self(text))
            }
        }

        impl std::str::FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self> {
                text.to_owned().try_into()
            }
        }

        impl Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str(&self.0)
            }
        }
    };
}

string_id!(
    /// Valid as a folder and a branch name everywhere. It is ASCII, so it survives any console's
    /// code page.
    JobId, "a job id", 1..=64
);
string_id!(
    /// Proves that a worker still holds a job.
    LeaseToken, "a lease token", 16..=64
);
string_id!(
    /// Names the object store of one folder or repository.
    StoreKey, "the name of a store", 32..=32
);

impl JobId {
    /// The same request gives the same id, so a submitter knows it in advance and a repeated
    /// request is recognised.
    pub fn derive(spec_id: &str, request_key: &str) -> Self {
        const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
        let words: Vec<_> = spec_id
            .split(|c: char| !c.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty())
            .collect();
        let mut slug = words.join("-").to_ascii_lowercase();
        slug.truncate(32);
        let slug = if slug.is_empty() {
            "job"
        } else {
            slug.trim_end_matches('-')
        };
        let unique: String = Sha256::digest(request_key)[..8]
            .iter()
            .map(|byte| ALPHABET[usize::from(byte % 32)] as char)
            .collect();
        Self(format!("{slug}-{unique}"))
    }

    pub fn branch(&self) -> String {
        format!("agentloop/{self}")
    }
}

impl LeaseToken {
    pub fn random() -> Self {
        Self(uuid::Uuid::new_v4().simple().to_string())
    }
}

impl StoreKey {
    pub fn derive(parts: &[&str]) -> Self {
        Self(digest(parts.join("\0"))[..32].to_owned())
    }
}
