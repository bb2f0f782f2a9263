//! The connections: one writer, so that a transaction sees nothing change under it, and a few
//! readers, which never wait for the writer.
//!
//! Every write waits for the one before it. So whoever holds a [`Transaction`] awaits nothing but
//! SQL: files and git are read before it begins, and written before or after it.

use std::ops::{Deref, DerefMut};
use std::path::Path;

use agentloop_proto::{ErrorKind, Result};
use jiff::Timestamp;
use sqlx::pool::PoolConnection;
use sqlx::{Sqlite, SqliteConnection, SqlitePool};
use tokio::sync::watch;

use crate::clock::Clock;
use crate::store::batch::{AfterBatch, Batch};
use crate::store::errors::Explained;
use crate::store::writer::{HeldWriter, SharedWriter};

#[derive(Clone)]
pub struct Database {
    writer: SharedWriter,
    readers: SqlitePool,
    clock: Clock,
    commits: watch::Sender<()>,
}

/// A connection in use. The queries are its methods, in the other files of `store`.
pub struct Db<C> {
    connection: C,
    batch: Batch,
    now: Timestamp,
}

/// There are few of these, so never wait for another task while holding one.
pub type Reader = Db<PoolConnection<Sqlite>>;

/// Nothing that it writes stays unless it is committed.
pub type Transaction = Db<HeldWriter>;

/// A transaction that shares its sync with others, for the calls that every job makes.
///
/// It sees their writes before those are on disk. So whatever comes of it, even a refusal, goes
/// through [`Grouped::conclude`] before anyone is told.
pub struct Grouped(Transaction);

/// Either kind of connection.
pub trait Connection: DerefMut<Target = SqliteConnection> + Send {}

impl<C: DerefMut<Target = SqliteConnection> + Send> Connection for C {}

impl Database {
    pub(super) fn new(connection: SqliteConnection, readers: SqlitePool, clock: Clock) -> Self {
        let commits = watch::Sender::new(());
        Self {
            writer: SharedWriter::new(connection, commits.clone()),
            readers,
            clock,
            commits,
        }
    }

    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    pub async fn read(&self) -> Result<Reader> {
        let connection = self.readers.acquire().await.explained()?;
        Ok(self.in_use(connection))
    }

    pub async fn write(&self) -> Result<Transaction> {
        Ok(self.in_use(self.writer.begin_alone().await?))
    }

    pub async fn write_in_group(&self) -> Result<Grouped> {
        Ok(Grouped(self.in_use(self.writer.begin_in_group().await?)))
    }

    fn in_use<C>(&self, connection: C) -> Db<C> {
        Db {
            connection,
            batch: Batch::default(),
            now: self.now(),
        }
    }

    /// Each connection has a thread. One that is still closing its files when the process exits
    /// can be killed with a lock of the system's in hand, and the exit then waits for that lock.
    pub async fn close(&self) -> Result<()> {
        self.readers.close().await;
        self.writer.close().await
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

    pub(super) fn sql(&mut self) -> AfterBatch<'_> {
        AfterBatch {
            connection: &mut self.connection,
            batch: &mut self.batch,
        }
    }
}

impl Transaction {
    /// For a write whose result is not needed. See [`Batch`].
    pub(super) fn later(&mut self, statement: &'static str) -> &mut Batch {
        self.batch.add(statement)
    }

    pub async fn commit(self) -> Result<()> {
        self.commit_and(|| ()).await
    }

    /// Runs `remember` only if the commit succeeds, and before the next transaction can begin.
    pub async fn commit_and(self, remember: impl FnOnce()) -> Result<()> {
        self.connection.commit(self.batch, remember).await
    }
}

impl Grouped {
    /// Keeps the writes unless `result` is an error, and returns it once the group is on disk.
    pub async fn conclude<T>(self, result: Result<T>) -> Result<T> {
        self.conclude_and(result, || ()).await
    }

    /// Runs `remember` if the writes are kept and the group commits, and before any transaction outside it can begin.
    pub async fn conclude_and<T>(
        self,
        result: Result<T>,
        remember: impl FnOnce() + Send + 'static,
    ) -> Result<T> {
        let Db {
            connection: mut writer,
            batch,
            ..
        } = self.0;
        let mut result = result;
        if result.is_ok() {
            result = writer.keep_in_group(batch).await.and(result);
        }
        match (writer.wait_for_group(Box::new(remember)).await, result) {
            (Ok(()), result) => result,
            // It may be why the group was lost.
            (Err(_), Err(own)) if own.kind == ErrorKind::Unavailable => Err(own),
            (Err(error), _) => Err(error),
        }
    }
}

impl Deref for Grouped {
    type Target = Transaction;

    fn deref(&self) -> &Transaction {
        &self.0
    }
}

impl DerefMut for Grouped {
    fn deref_mut(&mut self) -> &mut Transaction {
        &mut self.0
    }
}
