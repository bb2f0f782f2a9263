//! Doing what a form asks only once, however often it is sent.
//!
//! Each page has a random word in its forms. With that word and the rest of the form as its key, a
//! repeat waits for the first request and gets its result. A new job also takes its id from that
//! key, so even a restart in between makes no second one.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use agentloop_proto::{JobId, Result};
use tokio::sync::OnceCell;

const REMEMBERED: usize = 2000;

#[derive(Default)]
pub struct Once {
    /// The latest first.
    actions: Mutex<VecDeque<Action>>,
}

struct Action {
    key: String,
    result: Arc<OnceCell<JobId>>,
}

impl Once {
    /// One that has failed may be tried again.
    pub async fn run(&self, key: &str, act: impl Future<Output = Result<JobId>>) -> Result<JobId> {
        let result = self.place_for_result(key);
        result.get_or_try_init(|| act).await.cloned()
    }

    fn place_for_result(&self, key: &str) -> Arc<OnceCell<JobId>> {
        let mut actions = self.actions.lock().expect("no thread panics with the lock");
        if let Some(earlier) = actions.iter().find(|action| action.key == key) {
            return earlier.result.clone();
        }
        let result = Arc::<OnceCell<JobId>>::default();
        actions.truncate(REMEMBERED);
        actions.push_front(Action {
            key: key.into(),
            result: result.clone(),
        });
        result
    }
}
