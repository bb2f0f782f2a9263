//! SQLite's errors, told apart by their codes.

use agentloop_proto::{Error, ErrorKind, Result};
use libsqlite3_sys::{SQLITE_BUSY, SQLITE_FULL, SQLITE_IOERR};

pub trait Explained<T> {
    /// Says what a person can do about a failure.
    fn explained(self) -> Result<T>;
}

impl<T> Explained<T> for sqlx::Result<T> {
    fn explained(self) -> Result<T> {
        self.map_err(explain)
    }
}

pub fn explain(cause: sqlx::Error) -> Error {
    let error = match primary_code(&cause) {
        Some(SQLITE_FULL) => {
            Error::failed(format!("cannot write the database: {cause}")).blaming_full_disk()
        }
        // A full disk gives this code when it is the WAL's index that cannot grow.
        Some(SQLITE_IOERR) => Error::new(
            ErrorKind::Unavailable,
            format!(
                "cannot write the database: the root's disk is full or failing. \
                 Free some space ({cause})"
            ),
        ),
        Some(SQLITE_BUSY) => Error::new(
            ErrorKind::Unavailable,
            "another program has locked state/agentloop.db. Close it there",
        ),
        _ => Error::failed(format!("state/agentloop.db: {cause}")),
    };
    error.with_source(cause)
}

/// `None` for an error that did not come from SQLite itself.
fn primary_code(error: &sqlx::Error) -> Option<i32> {
    let extended: i32 = error.as_database_error()?.code()?.parse().ok()?;
    Some(extended & 0xff)
}
