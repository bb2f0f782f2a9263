//! All SQL. There is one writer, so a transaction sees nothing change under it, and a few readers.

mod calls;
mod checkpoints;
mod events;
mod facts;
mod jobs;
mod lab;
mod lessons;
mod open;
mod questions;
mod tokens;

use std::ops::{Deref, DerefMut};
use std::path::Path;
use std::sync::Arc;

use agentloop_proto::{Error, ErrorKind, Result};
pub use calls::{NewCall, Spend};
pub use events::EVENTS_PER_PAGE;
use jiff::Timestamp;
pub use jobs::{Cleared, Inputs, JobRow, JobSeq, LeaseHolder, Needs, NewJob};
pub use lessons::{Endings, Exposure, LessonRecord, Standing};
pub use open::refuse_foreign;
pub use questions::QuestionRow;
use sqlx::{SqliteConnection, SqlitePool, pool::PoolConnection};
pub use tokens::{TokenKind, TokenRow};
use tokio::sync::{Mutex, MutexGuard, watch};

pub struct Store {
    writer: Mutex<Writer>,
    readers: SqlitePool,
    clock: Arc<dyn Fn() -> Timestamp + Send + Sync>,
    commits: watch::Sender<()>,
}

struct Writer {
    connection: SqliteConnection,
    /// Still set when a transaction was dropped, and so must be rolled back.
    in_transaction: bool,
}

/// A connection. The queries are its methods, in this module's files.
pub struct Db<C> {
    connection: C,
    /// The time of the whole transaction.
    pub now: Timestamp,
}

pub type Reader = Db<PoolConnection<sqlx::Sqlite>>;
pub type Transaction<'a> = Db<Writing<'a>>;

pub struct Writing<'a> {
    writer: MutexGuard<'a, Writer>,
    commits: &'a watch::Sender<()>,
}

impl Deref for Writing<'_> {
    type Target = SqliteConnection;

    fn deref(&self) -> &SqliteConnection {
        &self.writer.connection
    }
}

impl DerefMut for Writing<'_> {
    fn deref_mut(&mut self) -> &mut SqliteConnection {
        &mut self.writer.connection
    }
}

/// Either kind of connection.
pub trait Connection: DerefMut<Target = SqliteConnection> + Send {}
impl<C: DerefMut<Target = SqliteConnection> + Send> Connection for C {}

impl Store {
    pub async fn read(&self) -> Result<Reader> {
        Ok(Db {
            connection: self.readers.acquire().await.db()?,
            now: (self.clock)(),
        })
    }

    /// Nothing that it writes stays unless it is committed.
    pub async fn write(&self) -> Result<Transaction<'_>> {
        let mut writer = self.writer.lock().await;
        if std::mem::replace(&mut writer.in_transaction, true) {
            // This fails when SQLite has already rolled back, as it does on a full disk.
            let _ = sqlx::query("ROLLBACK")
                .execute(&mut writer.connection)
                .await;
        }
        sqlx::query("BEGIN IMMEDIATE")
            .execute(&mut writer.connection)
            .await
            .db()?;
        Ok(Db {
            connection: Writing {
                writer,
                commits: &self.commits,
            },
            now: (self.clock)(),
        })
    }

    /// Changes after each commit.
    pub fn commits(&self) -> watch::Receiver<()> {
        self.commits.subscribe()
    }

    /// Writes a consistent copy while work goes on.
    pub async fn copy_to(&self, file: &Path) -> Result<()> {
        sqlx::query("VACUUM INTO ?")
            .bind(file.to_string_lossy())
            .execute(&self.readers)
            .await
            .db()
            .map(drop)
    }
}

impl Transaction<'_> {
    pub async fn commit(mut self) -> Result<()> {
        sqlx::query("COMMIT").execute(self.sql()).await.db()?;
        self.connection.writer.in_transaction = false;
        self.connection.commits.send_replace(());
        Ok(())
    }
}

impl<C: Connection> Db<C> {
    fn sql(&mut self) -> &mut SqliteConnection {
        &mut self.connection
    }
}

/// The form in which times are stored and shown.
pub fn time_text(time: Timestamp) -> String {
    format!("{time:.3}")
}

trait DbResult<T> {
    fn db(self) -> Result<T>;
}

impl<T> DbResult<T> for sqlx::Result<T> {
    fn db(self) -> Result<T> {
        self.map_err(|error| {
            let code = error.as_database_error().and_then(|cause| cause.code()?.parse::<i32>().ok());
            match code.map(|extended| extended & 0xff) {
                Some(libsqlite3_sys::SQLITE_FULL | libsqlite3_sys::SQLITE_IOERR) => Error::new(
                    ErrorKind::Unavailable,
                    format!("cannot write the database: the root's disk is full or failing. Free some space ({error})"),
                ),
                Some(libsqlite3_sys::SQLITE_BUSY) => {
                    Error::new(ErrorKind::Unavailable, "another program has locked state/agentloop.db. Close it there")
                }
                _ => Error::failed(format!("state/agentloop.db: {error}")),
            }
        })
    }
}
