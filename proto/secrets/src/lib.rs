//! Files that never leave the machine. No spec can take a name off this list.

use std::sync::LazyLock;

use agentloop_spec::RelPath;
use globset::{Glob, GlobSet};

const SECRET_NAMES: &[&str] = &[
    ".git",
    ".git-credentials",
    ".env*",
    "*.env",
    ".dev.vars",
    ".htpasswd",
    ".pgpass",
    ".vault-token",
    ".s3cfg",
    ".boto",
    "*.pem",
    "*.key",
    "*.pfx",
    "*.p12",
    "*.p8",
    "*.ppk",
    "*.jks",
    "*.keystore",
    "*.kdbx",
    "*.snk",
    "*.publishsettings",
    "id_rsa*",
    "id_dsa*",
    "id_ecdsa*",
    "id_ed25519*",
    ".ssh",
    ".aws",
    ".azure",
    ".gnupg",
    ".kube",
    ".claude",
    ".claude.json",
    ".codex",
    ".dockercfg",
    ".npmrc",
    ".netrc",
    "_netrc",
    ".pypirc",
    "credentials.json",
    "credentials.toml",
    ".credentials.json",
    "application_default_credentials.json",
    "*.tfstate",
    "*.tfstate.backup",
    "operator.token",
];

/// Whether the path, or a folder above it, has a secret name in any letter case.
pub fn is_secret(path: &RelPath) -> bool {
    static NAMES: LazyLock<GlobSet> = LazyLock::new(|| {
        let globs = SECRET_NAMES
            .iter()
            .map(|name| Glob::new(name).expect("a built-in glob is valid"));
        GlobSet::new(globs).expect("built-in globs compile")
    });
    let mut lower = path.as_str().to_lowercase();
    lower.retain(|character| !is_ignored_by_macos(character));
    lower.split('/').any(|name| NAMES.is_match(name))
}

/// A name with one of these invisible characters opens the same file as the name without it.
fn is_ignored_by_macos(character: char) -> bool {
    matches!(
        character,
        '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}'
    )
}
