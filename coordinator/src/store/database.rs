//! The connections: one writer, so that a transaction sees nothing change under it, and a few
//! readers, which never wait for the writer.
//!
//! Every write waits for the one before it. So whoever holds a [`Transaction`] awaits nothing but
//! SQL: files and git are read before it begins, and written before or after it.

use std::ops::{Deref, DerefMut};
use std::path::Path;
use std::sync::Arc;

use agentloop_proto::{Error, Result};
use jiff::Timestamp;
use sqlx::pool::PoolConnection;
use sqlx::{Connection as _, Sqlite, SqliteConnection, SqlitePool};
use tokio::runtime::Handle;
use tokio::sync::{Mutex, OwnedMappedMutexGuard, OwnedMutexGuard, watch};

use crate::clock::Clock;
use crate::store::errors::Explained;

#[derive(Clone)]
pub struct Database {
    /// `None` once it is closed.
    writer: Arc<Mutex<Option<Writer>>>,
    readers: SqlitePool,
    clock: Clock,
    commits: watch::Sender<()>,
}

/// A connection in use. The queries are its methods, in the other files of `store`.
pub struct Db<C> {
    connection: C,
    now: Timestamp,
}

/// There are few of these, so never wait for another task while holding one.
pub type Reader = Db<PoolConnection<Sqlite>>;

/// Nothing that it writes stays unless it is committed.
pub type Transaction = Db<HeldWriter>;

/// Either kind of connection.
pub trait Connection: DerefMut<Target = SqliteConnection> + Send {}

impl<C: DerefMut<Target = SqliteConnection> + Send> Connection for C {}

impl Database {
    pub(super) fn new(connection: SqliteConnection, readers: SqlitePool, clock: Clock) -> Self {
        let writer = Writer {
            connection,
            in_transaction: false,
        };
        Self {
            writer: Arc::new(Mutex::new(Some(writer))),
            readers,
            clock,
            commits: watch::Sender::new(()),
        }
    }

    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    pub async fn read(&self) -> Result<Reader> {
        let connection = self.readers.acquire().await.explained()?;
        Ok(Db {
            connection,
            now: self.now(),
        })
    }

    pub async fn write(&self) -> Result<Transaction> {
        let locked = self.writer.clone().lock_owned().await;
        let Ok(mut writer) = OwnedMutexGuard::try_map(locked, Option::as_mut) else {
            return Err(Error::failed("the coordinator is stopping"));
        };
        writer.roll_back().await;
        writer.in_transaction = true;
        let mut held = HeldWriter {
            writer: Some(writer),
            commits: self.commits.clone(),
        };
        sqlx::query("BEGIN IMMEDIATE")
            .execute(&mut *held)
            .await
            .explained()?;
        Ok(Db {
            connection: held,
            now: self.now(),
        })
    }

    /// Each connection has a thread. One that is still closing its files when the process exits
    /// can be killed with a lock of the system's in hand, and the exit then waits for that lock.
    pub async fn close(&self) -> Result<()> {
        self.readers.close().await;
        if let Some(writer) = self.writer.lock().await.take() {
            writer.connection.close().await.explained()?;
        }
        Ok(())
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
            .explained()?;
        Ok(())
    }
}

impl<C: Connection> Db<C> {
    /// The time of everything that is done with this connection.
    pub fn now(&self) -> Timestamp {
        self.now
    }

    pub(super) fn sql(&mut self) -> &mut SqliteConnection {
        &mut self.connection
    }
}

impl Transaction {
    pub async fn commit(self) -> Result<()> {
        self.commit_and(|| ()).await
    }

    /// Runs `remember` only if the commit succeeds, and before the next transaction can begin.
    pub async fn commit_and(mut self, remember: impl FnOnce()) -> Result<()> {
        sqlx::query("COMMIT")
            .execute(self.sql())
            .await
            .explained()?;
        self.connection.writer().in_transaction = false;
        remember();
        self.connection.commits.send_replace(());
        Ok(())
    }
}

struct Writer {
    connection: SqliteConnection,
    in_transaction: bool,
}

impl Writer {
    /// Ends the transaction that was left open, if one was.
    async fn roll_back(&mut self) {
        if !self.in_transaction {
            return;
        }
        if let Err(error) = sqlx::query("ROLLBACK").execute(&mut self.connection).await {
            // SQLite has rolled back by itself, as it does on a full disk.
            tracing::debug!(%error, "there was nothing to roll back");
        }
        self.in_transaction = false;
    }
}

pub struct HeldWriter {
    /// Taken only when this is dropped.
    writer: Option<OwnedMappedMutexGuard<Option<Writer>, Writer>>,
    commits: watch::Sender<()>,
}

impl HeldWriter {
    fn writer(&mut self) -> &mut Writer {
        self.writer.as_mut().expect("it has not been dropped")
    }
}

impl Deref for HeldWriter {
    type Target = SqliteConnection;

    fn deref(&self) -> &SqliteConnection {
        let writer = self.writer.as_ref().expect("it has not been dropped");
        &writer.connection
    }
}

impl DerefMut for HeldWriter {
    fn deref_mut(&mut self) -> &mut SqliteConnection {
        &mut self.writer().connection
    }
}

/// A transaction that is dropped, as after a refusal, must not keep SQLite's lock until the next
/// write comes along. `drop` cannot wait, so a task rolls back. Should that task never run, the
/// next write does it.
impl Drop for HeldWriter {
    fn drop(&mut self) {
        if let Some(mut writer) = self.writer.take()
            && writer.in_transaction
            && let Ok(runtime) = Handle::try_current()
        {
            runtime.spawn(async move { writer.roll_back().await });
        }
    }
}
