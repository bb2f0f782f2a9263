//! Telling a person about failures in the background, where there is no caller to tell.

use std::sync::{Arc, Mutex};

use agentloop_proto::Error;
use agentloop_text as text;

#[derive(Clone, Default)]
pub struct Problems {
    last_shown: Arc<Mutex<String>>,
}

impl Problems {
    /// Such work is tried again and again, so a problem is shown only when it is a new one.
    pub fn report(&self, error: &Error) {
        tracing::warn!(kind = ?error.kind, "work in the background failed");
        let mut last_shown = self
            .last_shown
            .lock()
            .expect("no thread panics with the lock");
        if *last_shown != error.message {
            eprintln!("error: {}", text::printable(&error.message));
            last_shown.clone_from(&error.message);
        }
    }
}
