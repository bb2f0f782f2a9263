//! The few environment variables that commands get.

use std::collections::BTreeMap;

pub type Environment = BTreeMap<String, String>;

/// What operating systems and the usual toolchains need. None of them holds a credential.
const KEPT: &str = "PATH HOME USER LOGNAME SHELL LANG LANGUAGE LC_ALL LC_CTYPE TZ LD_LIBRARY_PATH PKG_CONFIG_PATH CC CXX SDKROOT \
    SSL_CERT_FILE SSL_CERT_DIR NIX_SSL_CERT_FILE CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS PIP_CERT CARGO_HTTP_CAINFO GIT_SSL_CAINFO \
    CARGO_HOME RUSTUP_HOME RUSTUP_TOOLCHAIN PYENV_ROOT PYENV_VERSION CONDA_PREFIX NVM_DIR VOLTA_HOME PNPM_HOME ASDF_DATA_DIR \
    GOROOT GOPATH GOMODCACHE GOTOOLCHAIN JAVA_HOME DOTNET_ROOT NUGET_PACKAGES PLAYWRIGHT_BROWSERS_PATH \
    SYSTEMROOT SYSTEMDRIVE WINDIR COMSPEC PATHEXT OS USERPROFILE USERNAME USERDOMAIN HOMEDRIVE HOMEPATH APPDATA LOCALAPPDATA \
    PROGRAMDATA ALLUSERSPROFILE PUBLIC PROGRAMFILES PROGRAMFILES(X86) PROGRAMW6432 COMMONPROGRAMFILES COMMONPROGRAMFILES(X86) \
    COMPUTERNAME NUMBER_OF_PROCESSORS PROCESSOR_ARCHITECTURE PSMODULEPATH INCLUDE LIB LIBPATH VSINSTALLDIR VCINSTALLDIR";
/// Kept unless the address in them has a password.
const ADDRESSES: &str =
    "HTTP_PROXY HTTPS_PROXY NO_PROXY PIP_INDEX_URL UV_DEFAULT_INDEX NPM_CONFIG_REGISTRY GOPROXY";
const FIXED: [(&str, &str); 7] = [
    // Test runners then run once, without colour or questions.
    ("CI", "true"),
    ("NO_COLOR", "1"),
    ("PYTHONIOENCODING", "utf-8"),
    ("PYTHONUNBUFFERED", "1"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("npm_config_update_notifier", "false"),
    ("DOTNET_CLI_TELEMETRY_OPTOUT", "1"),
];

/// On Windows, where names ignore case, they are in upper case.
pub fn own_environment() -> impl Iterator<Item = (String, String)> {
    let variables = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    variables.map(|(name, value)| {
        (
            if cfg!(windows) {
                name.to_uppercase()
            } else {
                name
            },
            value,
        )
    })
}

/// `passed` are the names given with `--pass-env`.
pub fn short_environment(passed: &[String]) -> Environment {
    let listed = |list: &str, name: &str| {
        list.split(' ')
            .any(|known| known.eq_ignore_ascii_case(name))
    };
    let is_passed = |name: &str| {
        passed
            .iter()
            .any(|wanted| wanted == name || cfg!(windows) && wanted.eq_ignore_ascii_case(name))
    };
    let kept = own_environment().filter(|(name, value)| {
        is_passed(name) || listed(KEPT, name) || listed(ADDRESSES, name) && !value.contains('@')
    });
    FIXED
        .into_iter()
        .map(|(name, value)| (name.into(), value.into()))
        .chain(kept)
        .collect()
}

pub(super) fn for_supervisor() -> impl Iterator<Item = (String, String)> {
    own_environment().filter(|(name, _)| matches!(&**name, "SYSTEMROOT" | "LD_LIBRARY_PATH"))
}
