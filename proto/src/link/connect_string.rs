//! `agentloop://HOST:PORT/FINGERPRINT/SECRET`. It has no character that a shell would read.

use std::fmt;
use std::str::FromStr;

use crate::error::Error;

#[derive(Clone, PartialEq, Eq)]
pub struct ConnectString {
    pub address: String,
    /// The SHA-256 of the coordinator's certificate.
    pub fingerprint: String,
    pub secret: String,
}

impl ConnectString {
    pub fn is_address(text: &str) -> bool {
        let is_plain = text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || ".-_:[]".contains(c));
        let Some((host, port)) = text.rsplit_once(':') else {
            return false;
        };
        is_plain && !host.is_empty() && port.parse::<u16>().is_ok()
    }

    fn from_tidy(text: &str) -> Option<Self> {
        let parts: Vec<_> = text.strip_prefix("agentloop://")?.split('/').collect();
        let [address, fingerprint, secret] = parts[..] else {
            return None;
        };
        if !Self::is_address(address) || !is_hash(fingerprint) || !is_hash(secret) {
            return None;
        }
        Some(Self {
            address: address.into(),
            fingerprint: fingerprint.into(),
            secret: secret.into(),
        })
    }
}

fn is_hash(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl FromStr for ConnectString {
    type Err = Error;

    fn from_str(pasted: &str) -> Result<Self, Error> {
        // Mail and chat wrap long lines and add quotes.
        let text: String = pasted
            .chars()
            .filter(|c| !c.is_whitespace() && !"\"'`\u{feff}".contains(*c))
            .collect();
        // The error does not repeat the text, since most of it may be a secret.
        Self::from_tidy(&text).ok_or_else(|| {
            Error::bad_input(
                "the connect string is incomplete or damaged. \
                 Paste the whole line that `agentloop ctl token create` printed",
            )
        })
    }
}

impl fmt::Display for ConnectString {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(
            formatter,
            "agentloop://{}/{}/{}",
            self.address, self.fingerprint, self.secret
        )
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(agentloop_tests::seeded())]

        #[test]
        fn it_survives_pasting_but_not_cutting(
            address in r"([a-z][a-z0-9.-]{0,20}|\[::1\]):[1-9][0-9]{0,3}",
            fingerprint in "[0-9a-f]{64}",
            secret in "[0-9a-f]{64}",
            at in any::<prop::sample::Index>(),
        ) {
            let original = ConnectString { address, fingerprint, secret };
            let text = original.to_string();
            let (start, end) = text.split_at(at.index(text.len()));
            let pasted = format!(" \"{start}\r\n{end}\"\n");
            prop_assert!(pasted.parse::<ConnectString>().ok() == Some(original));
            prop_assert!(start.parse::<ConnectString>().is_err());
        }
    }
}
