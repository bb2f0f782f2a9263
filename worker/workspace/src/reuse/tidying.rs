//! Keeping the shelves within their size and age.

use std::path::Path;

use agentloop_disk::{self as disk, Lock};

use super::key::modified;
use super::shelf::{Entry, KEPT_FOR, lock_file};

/// For all shelves together.
pub const SHELF_BYTES: u64 = 8 << 30;
const MAX_ENTRIES: usize = 200;

/// `shelves` has a folder for each. The newest entries stay, as far as they fit in `max_bytes`.
pub fn tidy_shelves(shelves: &Path, max_bytes: u64) {
    let mut ready = Vec::new();
    for shelf in disk::names_in(shelves).iter().map(|it| shelves.join(it)) {
        for name in disk::names_in(&shelf) {
            let Some(entry) = Entry::named(&shelf, &name) else {
                remove_if_old(&shelf.join(name));
                continue;
            };
            match entry.age() {
                Some(age) => ready.push((age, entry)),
                None => remove_if_abandoned(&shelf, &entry),
            }
        }
    }
    ready.sort_by_key(|(age, _)| *age);
    let mut total = 0;
    for (newer, (age, entry)) in ready.into_iter().enumerate() {
        total += entry.bytes();
        if total > max_bytes || newer >= MAX_ENTRIES || age >= KEPT_FOR {
            entry.remove();
        }
    }
}

fn remove_if_abandoned(shelf: &Path, entry: &Entry) {
    let nobodys = Lock::try_take(&lock_file(shelf, &entry.key()));
    if matches!(nobodys, Ok(Some(_))) && entry.age().is_none() {
        entry.remove();
    }
}

/// For a lock or a note. At worst, some work is then done twice.
fn remove_if_old(file: &Path) {
    let age = modified(file).and_then(|made| made.elapsed().ok());
    if age > Some(KEPT_FOR)
        && let Err(error) = disk::remove(file)
    {
        tracing::debug!(%error, "an old file stays");
    }
}
