//! The credentials that lie among toolchains: files that are secret by their name, and settings that
//! hold a token or a password.

use std::path::{Path, PathBuf};

use agentloop_disk as disk;
use agentloop_secrets::{find, is_secret};
use agentloop_spec::RelPath;
use agentloop_text as text;

use super::plan::Plan;
use super::toolchains::{Toolchains, is_systems};

/// Where tools look for their settings, from an installation's top or from `/etc`.
const SETTINGS: &str = "
    config config.toml pip.conf pip.ini pip/pip.conf xdg/pip/pip.conf uv/uv.toml auth.toml
    .condarc condarc .mambarc conda/.condarc conda/condarc
    .npmrc npmrc etc/npmrc lib/node_modules/npm/npmrc node_modules/npm/npmrc bunfig.toml
    gitconfig etc/gitconfig go.env gemrc etc/gemrc environment
    conf/settings.xml maven/settings.xml gradle.properties NuGet/NuGet.Config NuGet.Config";

/// Those in a profile, which sandbox-runtime's installer on Windows opens to every command.
const IN_PROFILE: &str = "
    .npmrc .gitconfig .config/git/config .config/pip/pip.ini pip/pip.ini .m2/settings.xml
    .gradle/gradle.properties AppData/Roaming/pip/pip.ini AppData/Roaming/NuGet/NuGet.Config";

/// Where version managers keep whole installations. A `*` stands for each name.
const INSTALLATIONS: &str = "versions/* versions/node/* envs/* installs/*/* candidates/*/*";

/// What the name of a credential ends in.
const SECRET_ENDINGS: &str = "
    token password passwd passphrase secret _auth authorization apikey api_key api-key
    secret-key secret_key access_key";

pub(crate) fn hide(plan: &mut Plan, toolchains: &Toolchains) {
    for folder in &toolchains.folders {
        if !is_systems(folder) {
            for name in disk::names_in(folder) {
                if is_named_as_credential(&name) {
                    plan.hide(&folder.join(name));
                }
            }
        }
        let mut tops = vec![folder.clone()];
        for pattern in INSTALLATIONS.split_whitespace() {
            tops.extend(matching(folder, pattern));
        }
        for file in tops.iter().flat_map(|top| files_in(top, SETTINGS)) {
            if has_credential(&file) {
                plan.hide(&file);
            }
        }
    }
    if cfg!(windows)
        && let Some(profile) = &toolchains.home
    {
        for file in files_in(profile, IN_PROFILE).filter(|file| has_credential(file)) {
            plan.hide_whatever_the_rules(&file);
        }
    }
}

fn files_in(folder: &Path, names: &str) -> impl Iterator<Item = PathBuf> {
    let paths = names.split_whitespace().map(|name| folder.join(name));
    paths.filter(|path| path.is_file())
}

fn matching(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let mut found = vec![folder.to_owned()];
    for part in pattern.split('/') {
        let mut next = Vec::new();
        for above in found {
            match part {
                "*" => next.extend(disk::names_in(&above).iter().map(|name| above.join(name))),
                _ => next.push(above.join(part)),
            }
        }
        next.retain(|path| path.is_dir());
        found = next;
    }
    found
}

fn is_named_as_credential(name: &str) -> bool {
    match name {
        "credentials" => true,
        // Version managers are git checkouts, and ask git for their version.
        ".git" => false,
        _ => RelPath::try_from(name.to_owned()).is_ok_and(|name| is_secret(&name)),
    }
}

/// What cannot be read here cannot be read by a command either.
fn has_credential(file: &Path) -> bool {
    let bytes = std::fs::read(file).unwrap_or_default();
    text::decode(&bytes).is_some_and(|decoded| holds_credential(&decoded.text))
}

/// Whether some settings, in any of the usual formats, hold a credential. One in a comment counts
/// only if it looks like a real one, since Maven's own file has examples there.
pub fn holds_credential(settings: &str) -> bool {
    let mut outside_xml_comments = String::new();
    for piece in settings.split("-->") {
        outside_xml_comments += piece.split("<!--").next().unwrap_or_default();
    }
    let mut lines = outside_xml_comments.lines().map(str::trim);
    let gives_one = |line: &str| {
        !line.starts_with(['#', ';']) && (has_login_in_address(line) || names_a_secret(line))
    };
    lines.any(gives_one) || !find(settings).is_empty()
}

/// `ssh://git@host` has none, but over HTTP a name alone is often a token.
fn has_login_in_address(line: &str) -> bool {
    line.match_indices("://").any(|(place, _)| {
        let mut parts = line[place + 3..].split(['/', ' ', '"', '\'']);
        let login = parts.next().and_then(|host| host.rsplit_once('@'));
        login.is_some_and(|(login, _)| login.contains(':') || !line[..place].ends_with("ssh"))
    })
}

/// Such as `token = "x"`, `//host/:_authToken=x`, `<password>x` or `key="Password" value="x"`.
fn names_a_secret(line: &str) -> bool {
    let line = line.to_lowercase();
    SECRET_ENDINGS.split_whitespace().any(|ending| {
        line.match_indices(ending).any(|(place, _)| {
            let rest = line[place + ending.len()..].trim_start_matches([' ', '\t', '"', '\'']);
            let value = rest
                .strip_prefix(['=', ':', '>'])
                .or(rest.strip_prefix("value="));
            let value = value.map(|value| value.trim_matches([' ', '\t', '"', '\'']));
            // A variable's name is no secret, and commands do not get its value.
            value.is_some_and(|value| !value.is_empty() && !value.starts_with("${"))
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_is_known_in_each_format() {
        for settings in [
            "[registries.own]\ntoken = \"abc\"",
            "registries = { own = { token = 'abc' } }",
            "//npm.example.invalid/:_authToken=abc",
            "_auth = YTpi",
            "[global]\r\nindex-url = https://me:abc@pypi.example.invalid/simple",
            "channels:\n  - https://abc@conda.example.invalid/own",
            "[http]\n\textraheader = Authorization: Basic YTpi",
            "<!-- an example --><server><password>abc</password></server>",
            "<add key=\"ClearTextPassword\" value=\"abc\" />",
        ] {
            assert!(holds_credential(settings), "{settings}");
        }
    }

    #[test]
    fn ordinary_settings_hold_none() {
        for settings in [
            "[source.crates-io]\nreplace-with = \"mirror\"",
            "index = \"ssh://git@git.example.invalid/index\"",
            "global-credential-providers = [\"cargo:token\"]",
            "registry=https://npm.example.invalid/@scope/",
            "//npm.example.invalid/:_authToken=${NPM_TOKEN}",
            "# token = \"yours\"",
            "<!--\n<password>yours</password>\n-->",
        ] {
            assert!(!holds_credential(settings), "{settings}");
        }
    }
}
