//! The store against a real database file.

use std::sync::Arc;

use agentloop_proto::v1::{Edit, Limits, Outcome, Usage, WorkerInfo};
use agentloop_proto::{Error, ErrorKind, EventKind, JobId, Result};
use jiff::Timestamp;
use tempfile::TempDir;

use crate::clock::Clock;
use crate::mode::Mode;
use crate::needs::Needs;
use crate::state::Transition;
use crate::store::calls::NewCall;
use crate::store::checkpoints::NewCheckpoint;
use crate::store::database::{Database, Transaction};
use crate::store::inputs::Inputs;
use crate::store::job_row::{JobRow, JobSeq};
use crate::store::jobs::{LeaseClaim, NewJob};
use crate::store::open::{open, refuse_foreign};
use crate::worker_id::WorkerId;

pub async fn open_in(folder: &TempDir) -> Database {
    let clock = Clock::new(Arc::new(Timestamp::now));
    let file = folder.path().join("agentloop.db");
    open(&file, clock, Mode::Service).await.unwrap()
}

/// A new job, leased to the local worker with `token`.
async fn running_job(db: &mut Transaction, token: &str) -> JobRow {
    let job = NewJob {
        id: &JobId::derive("job", token),
        request_key: token,
        goal: "goal",
        limits: Limits::default(),
        needs: Needs::default(),
        inputs: &Inputs::default(),
        strategy: 1,
        trial: None,
    };
    let seq = db.insert_job(job).await.unwrap();
    let mut job = db.job(seq).await.unwrap();
    let worker = &WorkerId::local();
    db.lease(
        &mut job,
        LeaseClaim { token, worker },
        &WorkerInfo::default(),
    )
    .await
    .unwrap();
    job
}

#[tokio::test]
async fn a_dropped_transaction_leaves_nothing() {
    let folder = TempDir::new().unwrap();
    let database = open_in(&folder).await;
    let mut db = database.write().await.unwrap();
    db.log(None, EventKind::Note, "dropped").await.unwrap();
    drop(db);
    database.log(None, EventKind::Note, "kept").await.unwrap();
    let mut db = database.read().await.unwrap();
    let events = db.events_after(0).await.unwrap();
    assert_eq!(events.len(), 1);
    assert_eq!(events[0].message, "kept");
}

async fn messages(database: &Database) -> Vec<String> {
    let mut db = database.read().await.unwrap();
    let events = db.events_after(0).await.unwrap();
    events.into_iter().map(|event| event.message).collect()
}

/// Logs its name in a group. When it returns, it gives what a reader then sees.
async fn member(database: &Database, name: &str) -> (Result<()>, Vec<String>) {
    let mut db = database.write_in_group().await.unwrap();
    db.log(None, EventKind::Note, name).await.unwrap();
    let result = match name {
        "dropped" => return (Ok(()), Vec::new()),
        "refused" => Err(Error::refused("no")),
        "fatal" => {
            // As SQLite does by itself on a full disk.
            sqlx::query("ROLLBACK").execute(db.sql()).await.unwrap();
            Err(Error::failed("no room").blaming_full_disk())
        }
        _ => Ok(()),
    };
    (db.conclude(result).await, messages(database).await)
}

#[tokio::test]
async fn a_group_keeps_only_its_good_members_and_answers_after_the_commit() {
    let folder = TempDir::new().unwrap();
    let database = open_in(&folder).await;
    let (first, refused, _, last) = tokio::join!(
        biased;
        member(&database, "first"),
        member(&database, "refused"),
        member(&database, "dropped"),
        member(&database, "last"),
    );
    assert!(first.0.is_ok() && refused.0.is_err() && last.0.is_ok());
    for (_, seen) in [first, refused, last] {
        assert_eq!(seen, ["first", "last"]);
    }
}

#[tokio::test]
async fn no_member_of_a_lost_group_is_told_that_it_is_stored() {
    let folder = TempDir::new().unwrap();
    let database = open_in(&folder).await;
    let (first, fatal, later) = tokio::join!(
        biased;
        member(&database, "first"),
        member(&database, "fatal"),
        member(&database, "later"),
    );
    assert_eq!(first.0.unwrap_err().kind, ErrorKind::Unavailable);
    assert!(fatal.0.unwrap_err().message.starts_with("the disk is full"));
    assert!(later.0.is_ok());
    assert_eq!(later.1, ["later"]);
}

#[tokio::test]
async fn a_lone_transaction_finds_the_group_before_it_committed() {
    let folder = TempDir::new().unwrap();
    let database = open_in(&folder).await;
    let alone = async {
        let _db = database.write().await.unwrap();
        messages(&database).await
    };
    let (first, seen) = tokio::join!(biased; member(&database, "first"), alone);
    assert!(first.0.is_ok());
    assert_eq!(seen, ["first"]);
}

#[tokio::test]
async fn a_new_database_is_ours_and_takes_nothing_from_the_log_of_a_deleted_one() {
    let (old, new) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let earlier = open_in(&old).await;
    earlier.log(None, EventKind::Note, "old").await.unwrap();
    let log = "agentloop.db-wal";
    std::fs::copy(old.path().join(log), new.path().join(log)).unwrap();
    let database = open_in(&new).await;
    assert!(messages(&database).await.is_empty());
    database.close().await.unwrap();
    refuse_foreign(&new.path().join("agentloop.db")).unwrap();
}

#[tokio::test]
async fn the_fence_admits_only_the_holder_of_a_running_lease() {
    let folder = TempDir::new().unwrap();
    let mut db = open_in(&folder).await.write().await.unwrap();
    let mut job = running_job(&mut db, "token").await;
    let holder = LeaseClaim {
        token: "token",
        worker: &WorkerId::local(),
    };
    assert_eq!(db.running_job(holder).await.unwrap().seq, job.seq);
    let worker = &WorkerId::of_token("other");
    let token = "other";
    assert!(
        db.running_job(LeaseClaim { worker, ..holder })
            .await
            .is_err()
    );
    assert!(
        db.running_job(LeaseClaim { token, ..holder })
            .await
            .is_err()
    );
    let lose = Transition::Lose("silent".into());
    db.apply(&mut job, &lose).await.unwrap();
    let late = db.running_job(holder).await.unwrap_err();
    assert_eq!(late.kind, ErrorKind::LeaseLost);
}

#[tokio::test]
async fn a_change_during_publishing_leaves_the_job_unpublished() {
    let folder = TempDir::new().unwrap();
    let mut db = open_in(&folder).await.write().await.unwrap();
    let mut job = running_job(&mut db, "token").await;
    db.apply(&mut job, &Transition::End(Outcome::GaveUp))
        .await
        .unwrap();
    let as_published = job.clone();
    db.apply(&mut job, &Transition::Resume).await.unwrap();
    db.mark_published(&as_published).await.unwrap();
    let start = JobSeq::BEFORE_ALL;
    assert_eq!(db.unpublished_jobs(start).await.unwrap().len(), 1);
    db.mark_published(&job).await.unwrap();
    assert!(db.unpublished_jobs(start).await.unwrap().is_empty());
    // The event keeps the outcome that the job no longer has.
    let events = db.notable_events_after(0).await.unwrap();
    let outcomes: Vec<_> = events.iter().filter_map(|row| row.outcome()).collect();
    assert_eq!(outcomes, [Outcome::GaveUp]);
}

#[tokio::test]
async fn the_days_sums_follow_the_calls() {
    let folder = TempDir::new().unwrap();
    let mut db = open_in(&folder).await.write().await.unwrap();
    let job = running_job(&mut db, "token").await;
    let day = jiff::civil::date(2027, 3, 1);
    for key in ["settled", "refunded", "in flight"] {
        let call = NewCall {
            job: &job,
            key,
            day,
            model: "model",
            estimate: Some(1.0),
        };
        db.reserve_call(call).await.unwrap();
    }
    let usage = Usage {
        cost_usd: Some(0.25),
        ..Usage::FREE
    };
    db.settle_call("settled", usage).await.unwrap();
    db.refund_call("refunded").await.unwrap();
    let of_day = db.day_spend(day).await.unwrap();
    let of_job = db.job_spend(job.seq).await.unwrap();
    for spent in [of_day, of_job] {
        assert_eq!(spent.calls, 2);
        assert_eq!(spent.cost, 1.25);
    }
    assert_eq!(db.calls_in_flight(day).await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_checkpoint_keeps_exactly_the_files_that_it_names() {
    let folder = TempDir::new().unwrap();
    let mut db = open_in(&folder).await.write().await.unwrap();
    let job = running_job(&mut db, "token").await.seq;
    let paths = ["a".to_owned(), "b".to_owned()];
    let edits = paths.clone().map(|path| Edit {
        path,
        ..Edit::default()
    });
    let checkpoint = |edits, files_changed| NewCheckpoint {
        format: 1,
        state: b"state",
        edits,
        files_changed,
        lessons: &[],
    };
    db.save_checkpoint(job, checkpoint(&edits[..], &paths[..]))
        .await
        .unwrap();
    db.save_checkpoint(job, checkpoint(&[], &paths[1..]))
        .await
        .unwrap();
    assert_eq!(db.edits(job).await.unwrap(), edits[1..]);
    let unsent = db.save_checkpoint(job, checkpoint(&[], &paths)).await;
    assert_eq!(unsent.unwrap_err().kind, ErrorKind::BadInput);
}

#[tokio::test]
async fn a_full_database_is_blamed_on_the_disk() {
    let folder = TempDir::new().unwrap();
    let mut db = open_in(&folder).await.write().await.unwrap();
    sqlx::query("PRAGMA max_page_count = 1")
        .execute(db.sql())
        .await
        .unwrap();
    let large = WorkerInfo {
        name: "x".repeat(1 << 20),
        ..WorkerInfo::default()
    };
    let saved = db.save_worker(&WorkerId::local(), &large, db.now()).await;
    let error = saved.unwrap_err();
    assert_eq!(error.kind, ErrorKind::Unavailable);
    assert!(error.message.starts_with("the disk is full"), "{error}");
    assert!(std::error::Error::source(&error).is_some());
}

#[tokio::test]
async fn a_conversation_only_grows_and_has_no_gaps() {
    let folder = TempDir::new().unwrap();
    let mut db = open_in(&folder).await.write().await.unwrap();
    let job = running_job(&mut db, "token").await.seq;
    let entries = |texts: &[&str]| -> Vec<String> { texts.iter().map(|&it| it.into()).collect() };

    let first = entries(&["หนึ่ง", r#"{"two": 2}"#]);
    db.extend_transcript(job, 0, &first).await.unwrap();
    let overlapping = entries(&["rewritten", "three"]);
    db.extend_transcript(job, 1, &overlapping).await.unwrap();
    db.extend_transcript(job, 1, &overlapping).await.unwrap();
    let gap = db.extend_transcript(job, 4, &first).await.unwrap_err();

    assert!(gap.to_string().contains("gap"), "{gap}");
    let stored = db.transcript(job).await.unwrap();
    assert_eq!(stored, ["หนึ่ง", r#"{"two": 2}"#, "three"]);
}
