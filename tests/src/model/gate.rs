//! Holds a call in flight, so that a test can act at a known moment.

use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

/// Only keeps a broken test from hanging.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Default)]
pub struct Gate {
    flags: Arc<Mutex<Flags>>,
    changed: Arc<Condvar>,
}

#[derive(Default)]
struct Flags {
    is_reached: bool,
    is_open: bool,
}

impl Gate {
    #[track_caller]
    pub fn wait_until_reached(&self) {
        let is_reached = self.wait_for(|flags| flags.is_reached);
        assert!(is_reached, "the call never came");
    }

    pub fn open(&self) {
        self.flags.lock().unwrap().is_open = true;
        self.changed.notify_all();
    }

    /// The server's side: says that the call has come, and waits to be let through.
    pub(super) fn pass(&self) {
        self.flags.lock().unwrap().is_reached = true;
        self.changed.notify_all();
        self.wait_for(|flags| flags.is_open);
    }

    /// Returns whether it came to hold.
    fn wait_for(&self, holds: fn(&Flags) -> bool) -> bool {
        let flags = self.flags.lock().unwrap();
        let (flags, _) = self
            .changed
            .wait_timeout_while(flags, PATIENCE, |flags| !holds(flags))
            .unwrap();
        holds(&flags)
    }
}
