//! The few environment variables that commands get.

use std::collections::BTreeMap;

pub type Environment = BTreeMap<String, String>;

/// What operating systems and the usual toolchains need. None of them holds a credential.
const KEPT: &str = "
    PATH HOME USER LOGNAME SHELL LANG LANGUAGE LC_ALL LC_CTYPE TZ
    LD_LIBRARY_PATH PKG_CONFIG_PATH CC CXX SDKROOT
    SSL_CERT_FILE SSL_CERT_DIR NIX_SSL_CERT_FILE CURL_CA_BUNDLE REQUESTS_CA_BUNDLE
    NODE_EXTRA_CA_CERTS PIP_CERT CARGO_HTTP_CAINFO GIT_SSL_CAINFO
    CARGO_HOME RUSTUP_HOME RUSTUP_TOOLCHAIN PYENV_ROOT PYENV_VERSION CONDA_PREFIX
    NVM_DIR VOLTA_HOME PNPM_HOME ASDF_DATA_DIR GOROOT GOPATH GOMODCACHE GOTOOLCHAIN
    JAVA_HOME DOTNET_ROOT NUGET_PACKAGES PLAYWRIGHT_BROWSERS_PATH
    COREPACK_HOME GRADLE_USER_HOME DEVELOPER_DIR VCPKG_ROOT PYTHONUTF8 PYTHONIOENCODING
    GOENV GOFLAGS GOPRIVATE GONOPROXY GONOSUMDB GOSUMDB GOINSECURE CGO_ENABLED
    SYSTEMROOT SYSTEMDRIVE WINDIR COMSPEC PATHEXT OS USERPROFILE USERNAME USERDOMAIN
    HOMEDRIVE HOMEPATH APPDATA LOCALAPPDATA PROGRAMDATA ALLUSERSPROFILE PUBLIC
    PROGRAMFILES PROGRAMFILES(X86) PROGRAMW6432 COMMONPROGRAMFILES COMMONPROGRAMFILES(X86)
    COMPUTERNAME NUMBER_OF_PROCESSORS PROCESSOR_ARCHITECTURE PSMODULEPATH
    INCLUDE LIB LIBPATH VSINSTALLDIR VCINSTALLDIR";

/// Kept unless the address in them has a password.
const ADDRESSES: &str = "
    HTTP_PROXY HTTPS_PROXY NO_PROXY PIP_INDEX_URL UV_DEFAULT_INDEX NPM_CONFIG_REGISTRY GOPROXY
    COREPACK_NPM_REGISTRY YARN_NPM_REGISTRY_SERVER PIP_EXTRA_INDEX_URL UV_INDEX UV_INDEX_URL
    UV_EXTRA_INDEX_URL";

const FIXED: [(&str, &str); 10] = [
    // Test runners then run once, and ask no questions.
    ("CI", "true"),
    // A pipe then takes any character, as a terminal does. The probe keeps this encoding from the
    // Pythons that tests start, since a test reads those in the system's own.
    ("PYTHONIOENCODING", "utf-8:backslashreplace"),
    ("PYTHONUNBUFFERED", "1"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("npm_config_update_notifier", "false"),
    ("DOTNET_CLI_TELEMETRY_OPTOUT", "1"),
    // A build server ends with the command that started it, so no other build may come to use it.
    ("MSBUILDDISABLENODEREUSE", "1"),
    ("DOTNET_CLI_USE_MSBUILD_SERVER", "0"),
    ("UseSharedCompilation", "false"),
    ("GRADLE_OPTS", "-Dorg.gradle.daemon=false"),
];

/// The one spelling of a variable's name. On Windows, where names ignore case, that is upper case.
pub fn variable_name(written: &str) -> String {
    if cfg!(windows) {
        written.to_uppercase()
    } else {
        written.to_owned()
    }
}

/// This process's variables, but for those that are not Unicode.
pub fn own_environment() -> Environment {
    let mut env = Environment::new();
    for (name, value) in std::env::vars_os() {
        if let (Some(name), Some(value)) = (name.to_str(), value.to_str()) {
            env.insert(variable_name(name), value.to_owned());
        }
    }
    env
}

/// Whether a variable seems to hold a credential.
pub fn looks_secret(name: &str, value: &str) -> bool {
    let name = name.to_uppercase();
    let words = ["KEY", "TOKEN", "SECRET", "PASS", "CREDENTIAL"];
    let is_address_with_login = value.contains("://") && value.contains('@');
    is_address_with_login || words.iter().any(|word| name.contains(word))
}

/// `passed` are the names given with `--pass-env`.
pub(crate) fn for_commands(passed: &[String]) -> Environment {
    let mut env = keeping(KEPT, passed);
    if let Some(flags) = saved_go_flags(&env) {
        env.entry("GOFLAGS".into()).or_insert(flags);
    }
    env
}

/// An image has its own toolchains, so it gets nothing that names a path on this machine.
pub(crate) fn for_containers(passed: &[String]) -> Environment {
    keeping(
        "TZ GOPRIVATE GONOPROXY GONOSUMDB GOSUMDB GOINSECURE",
        passed,
    )
}

fn keeping(kept: &str, passed: &[String]) -> Environment {
    let mut env = Environment::new();
    for (name, value) in FIXED {
        env.insert(variable_name(name), value.into());
    }
    for (name, value) in own_environment() {
        let is_passed = passed.iter().any(|wanted| variable_name(wanted) == name);
        let is_plain_address = is_listed(ADDRESSES, &name) && !value.contains('@');
        if is_passed || is_plain_address || is_listed(kept, &name) {
            env.insert(name, value);
        }
    }
    env
}

/// What `go env -w GOFLAGS=…` has saved. Go ignores it once the variable is set, as it is for checks.
fn saved_go_flags(env: &Environment) -> Option<String> {
    let file = match env.get("GOENV") {
        Some(named) => named.into(),
        None => dirs::config_dir()?.join("go").join("env"),
    };
    // Most people have no such file.
    let saved = std::fs::read_to_string(file).ok()?;
    let flags = saved.lines().find_map(|line| line.strip_prefix("GOFLAGS="));
    flags.map(String::from)
}

fn is_listed(list: &str, name: &str) -> bool {
    list.split_whitespace()
        .any(|known| known.eq_ignore_ascii_case(name))
}

/// What this executable needs in order to start.
pub(crate) fn for_supervisor() -> Environment {
    let mut env = own_environment();
    env.retain(|name, _| name == "SYSTEMROOT" || name == "LD_LIBRARY_PATH");
    env
}
