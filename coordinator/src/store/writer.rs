//! The one connection that writes, and how transactions share a sync.
//!
//! Members of a group run one after another, each under a savepoint of one SQLite transaction. The
//! task that commits it queues for the writer when the group opens. So a group is those who were
//! already waiting then, and nobody waits for company.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use agentloop_proto::{Error, ErrorKind, Result};
use sqlx::{Connection, SqliteConnection};
use tokio::runtime::Handle;
use tokio::sync::{Mutex, OwnedMappedMutexGuard, OwnedMutexGuard, oneshot, watch};

use crate::store::batch::Batch;
use crate::store::errors::Explained;

#[derive(Clone)]
pub struct SharedWriter {
    /// `None` once it is closed. Those who wait for it get it in their order.
    writer: Arc<Mutex<Option<Writer>>>,
}

struct Writer {
    connection: SqliteConnection,
    /// Those who wait for the commit, while SQLite's transaction is a group's.
    group: Option<Vec<Member>>,
    /// The latest statements are of a transaction that has not asked to keep them.
    has_loose_writes: bool,
    commits: watch::Sender<()>,
}

struct Member {
    /// `None` if its writes were undone.
    remember: Option<Box<dyn FnOnce() + Send>>,
    told: oneshot::Sender<Result<()>>,
}

pub struct HeldWriter {
    /// Taken only when this is dropped.
    writer: Option<OwnedMappedMutexGuard<Option<Writer>, Writer>>,
}

impl SharedWriter {
    pub fn new(connection: SqliteConnection, commits: watch::Sender<()>) -> Self {
        let writer = Writer {
            connection,
            group: None,
            has_loose_writes: false,
            commits,
        };
        Self {
            writer: Arc::new(Mutex::new(Some(writer))),
        }
    }

    async fn hold(&self) -> Result<HeldWriter> {
        let locked = self.writer.clone().lock_owned().await;
        let Ok(mut writer) = OwnedMutexGuard::try_map(locked, Option::as_mut) else {
            return Err(Error::failed("the coordinator is stopping"));
        };
        writer.undo_loose_writes().await;
        Ok(HeldWriter {
            writer: Some(writer),
        })
    }

    /// All that it reads is on disk.
    pub async fn begin_alone(&self) -> Result<HeldWriter> {
        let mut held = self.hold().await?;
        if held.writer().group.is_some() {
            // In a task, so that a caller who leaves cannot cut the others' commit short.
            let committing = async move {
                held.writer().commit_group().await;
                held
            };
            held = tokio::spawn(committing).await?;
        }
        let writer = held.writer();
        writer.has_loose_writes = true;
        writer.run("BEGIN IMMEDIATE").await?;
        Ok(held)
    }

    /// What it reads may be an earlier member's, and not on disk yet.
    pub async fn begin_in_group(&self) -> Result<HeldWriter> {
        let mut held = self.hold().await?;
        let writer = held.writer();
        writer.has_loose_writes = true;
        if writer.group.is_some() {
            // The last member has left a savepoint at its end.
            return Ok(held);
        }
        writer.run("BEGIN IMMEDIATE; SAVEPOINT member").await?;
        writer.group = Some(Vec::new());
        let shared = self.clone();
        tokio::spawn(async move {
            // Whoever closed the writer has committed the group.
            if let Ok(mut held) = shared.hold().await {
                held.writer().commit_group().await;
            }
        });
        Ok(held)
    }

    pub async fn close(&self) -> Result<()> {
        let Some(mut writer) = self.writer.lock().await.take() else {
            return Ok(());
        };
        writer.undo_loose_writes().await;
        writer.commit_group().await;
        writer.connection.close().await.explained()
    }
}

impl Writer {
    async fn run(&mut self, sql: &'static str) -> Result<()> {
        let done = sqlx::query(sql).execute(&mut self.connection).await;
        done.map(drop).explained()
    }

    async fn undo_loose_writes(&mut self) {
        if !self.has_loose_writes {
            return;
        }
        if self.group.is_none() || self.run("ROLLBACK TO member").await.is_err() {
            // On a full disk, SQLite takes the other members' writes along.
            self.group = None;
            if let Err(error) = self.run("ROLLBACK").await {
                tracing::debug!(%error, "there was nothing to roll back");
            }
        }
        self.has_loose_writes = false;
    }

    async fn commit_group(&mut self) {
        let Some(members) = self.group.take() else {
            return;
        };
        self.has_loose_writes = true;
        let committed = self.run("COMMIT").await;
        self.has_loose_writes = committed.is_err();
        self.undo_loose_writes().await;
        for member in members {
            if let (Ok(()), Some(remember)) = (&committed, member.remember) {
                remember();
            }
            // It may have stopped waiting.
            let _ = member.told.send(committed.clone());
        }
        self.commits.send_replace(());
    }
}

impl HeldWriter {
    fn writer(&mut self) -> &mut Writer {
        self.writer.as_mut().expect("it has not been dropped")
    }

    /// For one that began alone.
    pub async fn commit(mut self, mut batch: Batch, remember: impl FnOnce()) -> Result<()> {
        let writer = self.writer();
        assert!(writer.group.is_none(), "a member cannot commit its group");
        batch.add("COMMIT");
        batch.run(&mut writer.connection).await.explained()?;
        writer.has_loose_writes = false;
        remember();
        writer.commits.send_replace(());
        Ok(())
    }

    /// For a member. Unless this succeeds, its writes are undone.
    pub async fn keep_in_group(&mut self, mut batch: Batch) -> Result<()> {
        let writer = self.writer();
        batch.add("RELEASE member; SAVEPOINT member");
        batch.run(&mut writer.connection).await.explained()?;
        writer.has_loose_writes = false;
        Ok(())
    }

    /// For a member. It makes way for the next, and returns once the group is on disk.
    pub async fn wait_for_group(mut self, remember: Box<dyn FnOnce() + Send>) -> Result<()> {
        let (told, outcome) = oneshot::channel();
        let writer = self.writer();
        let remember = (!writer.has_loose_writes).then_some(remember);
        let members = writer.group.as_mut().expect("it began in a group");
        members.push(Member { remember, told });
        drop(self);
        outcome.await.unwrap_or_else(|_| {
            let message = "the write was undone along with another that failed. Try again";
            Err(Error::new(ErrorKind::Unavailable, message))
        })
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
            && writer.has_loose_writes
            && let Ok(runtime) = Handle::try_current()
        {
            runtime.spawn(async move { writer.undo_loose_writes().await });
        }
    }
}
