//! Copying that goes on while the job does something else.

use std::cell::{Cell, OnceCell};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;

use agentloop_proto::{Error, Result};

/// Dropping it calls the work off, and waits until that has stopped.
pub struct Errand<T> {
    is_called_off: Arc<AtomicBool>,
    thread: Cell<Option<JoinHandle<Result<T>>>>,
    outcome: OnceCell<Result<T>>,
}

impl<T: Send + 'static> Errand<T> {
    pub fn start(work: impl FnOnce(&AtomicBool) -> Result<T> + Send + 'static) -> Self {
        let is_called_off = Arc::new(AtomicBool::new(false));
        let shared = is_called_off.clone();
        Self {
            is_called_off,
            thread: Cell::new(Some(std::thread::spawn(move || work(&shared)))),
            outcome: OnceCell::new(),
        }
    }

    pub fn wait(&self) -> &Result<T> {
        self.outcome.get_or_init(|| {
            let joined = self.thread.take().and_then(|thread| thread.join().ok());
            joined.unwrap_or_else(|| Err(Error::failed("the copying thread panicked")))
        })
    }
}

impl<T> Drop for Errand<T> {
    fn drop(&mut self) {
        self.is_called_off.store(true, Ordering::Relaxed);
        if let Some(thread) = self.thread.take() {
            // Nobody wants its result any more.
            let _ = thread.join();
        }
    }
}
