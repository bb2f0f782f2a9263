//! Gathering the secrets that a job's checks get and its model does not.

use agentloop_exec::{Host, looks_secret};
use agentloop_project::{Content, Edits};
use agentloop_secrets::{Given, find};
use agentloop_spec::{Globs, Spec};

/// A larger ignored file holds data, not settings.
const MAX_IGNORED_BYTES: usize = 64 << 10;

pub fn given_secrets(spec: &Spec, host: &Host, exposed: &Edits) -> Given {
    let mut given = Given::default();
    let named = Globs::allowing(spec.expose_to_checks.as_ref());
    for (path, content) in exposed {
        let text = || content.as_ref().and_then(Content::text).unwrap_or_default();
        if named.matches(path) {
            given.add_exposed_file(&text());
        } else if content.iter().all(|it| it.bytes.len() <= MAX_IGNORED_BYTES) {
            given.add_ignored_file(&text());
        }
    }
    let checks = spec.commands().chain(spec.hidden_commands());
    let of_services = spec.services().iter().flat_map(|service| &service.env);
    let variables = checks.flat_map(|check| &check.env).chain(of_services);
    for (name, value) in variables.chain(&host.env) {
        if looks_secret(name, value) || !find(value).is_empty() {
            given.add_variable(name, value);
        }
    }
    given
}
