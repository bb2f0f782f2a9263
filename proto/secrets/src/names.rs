//! Files that are secret by their name. No spec can take a name off this list.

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

const TEMPLATE_WORDS: [&str; 6] = ["example", "sample", "template", "dist", "tmpl", "tpl"];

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
    let (folder, file) = lower.rsplit_once('/').unwrap_or(("", &lower));
    let is_in_secret_folder = folder.split('/').any(|name| NAMES.is_match(name));
    is_in_secret_folder || NAMES.is_match(file) && !is_template(file)
}

/// Such as `.env.example` and `sample.env`, but not `.env.example.com`.
fn is_template(name: &str) -> bool {
    let Some(rest) = name.strip_prefix(".env").or(name.strip_suffix(".env")) else {
        return false;
    };
    let last_word = rest.rsplit(['.', '-', '_']).next();
    last_word.is_some_and(|word| TEMPLATE_WORDS.contains(&word))
}

/// A name with one of these invisible characters opens the same file as the name without it.
fn is_ignored_by_macos(character: char) -> bool {
    matches!(
        character,
        '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}'
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_is_ordinary_unless_its_folder_is_secret() {
        let is_secret = |path| is_secret(&RelPath::portable(path).unwrap());
        for path in [".env.example", "api/.ENV.local.Sample", "example.env"] {
            assert!(!is_secret(path), "{path}");
        }
        for path in [".env", ".env.example.com", ".aws/.env.dist", "example.pem"] {
            assert!(is_secret(path), "{path}");
        }
    }
}
