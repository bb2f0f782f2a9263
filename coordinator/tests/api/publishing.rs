//! Reads and idleness take no write lock, and the publisher sees to each job by itself.

use std::fs;

use agentloop_coordinator::Mode;
use agentloop_proto::v1::*;
use tempfile::TempDir;

use crate::harness::{SPEC, Service, TestWorker, connect, run_sql};

/// Another program holds SQLite's write lock here, so any `BEGIN IMMEDIATE` of ours would fail.
#[tokio::test(flavor = "multi_thread")]
async fn reads_and_idle_workers_need_no_write_lock() {
    let service = Service::start(1).await;
    let (done, worker) = service.running_job(SPEC).await;
    worker.ask("Which?").await;
    worker.reserve("the day's only call").await;
    worker.pass().await;
    service.job(&done).await;
    // One worker finds nothing to do, and another finds a job that the cap holds back.
    let idle = TestWorker::new(service.owner.clone());
    assert_eq!(idle.acquire().await, None);
    let mut other = connect(service.database()).await;
    run_sql(&mut other, "BEGIN IMMEDIATE").await;
    assert_eq!(idle.acquire().await, None);
    run_sql(&mut other, "ROLLBACK").await;
    service.submit(SPEC, "").await.unwrap();
    assert_eq!(idle.acquire().await, None);
    // A refusal leaves no transaction open either.
    let job_id = done.clone();
    let cancel = CancelJobRequest {
        job_id,
        force: false,
    };
    service.owner.jobs().cancel_job(cancel).await.unwrap_err();
    run_sql(&mut other, "BEGIN IMMEDIATE").await;
    assert_eq!(idle.acquire().await, None);

    let file = service.path(&format!("root/sandboxes/{done}/pending_questions.json"));
    fs::write(file, r#"{"question_id": 1, "human_answer": "This."}"#).unwrap();
    assert_eq!(
        service.job(&done).await.questions[0].human_answer(),
        "This."
    );
    assert_eq!(service.list(Status::Unspecified).await.len(), 2);
    run_sql(&mut other, "ROLLBACK").await;
    assert_eq!(service.times_logged(&done, "question 1: This.").await, 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn one_jobs_failure_is_kept_with_it_and_holds_up_no_other() {
    let service = Service::start(10).await;
    let (blocked, first) = service.running_job(SPEC).await;
    let (fine, second) = service.running_job(SPEC).await;
    let blocked_file = service.path(&format!("root/done/{blocked}.result.json"));
    fs::create_dir_all(blocked_file.join("in the way")).unwrap();
    first.pass().await;
    second.pass().await;
    assert_eq!(service.job(&fine).await.warnings, [""; 0]);
    assert!(
        service
            .path(&format!("root/done/{fine}.result.json"))
            .is_file()
    );
    let job = service.job(&blocked).await;
    assert_eq!(job.status(), Status::Done);
    assert!(job.warnings[0].contains("cannot write"), "{job:?}");

    fs::remove_dir_all(&blocked_file).unwrap();
    service.coordinator.close().await.unwrap();
    assert!(blocked_file.is_file());
}

#[tokio::test(flavor = "multi_thread")]
async fn one_call_publishes_what_a_crash_left_undone() {
    let service = Service::start_in(TempDir::new().unwrap(), Mode::OneJob, 10).await;
    let (job_id, worker) = service.running_job(SPEC).await;
    worker.pass().await;
    let mut other = connect(service.database()).await;
    let file = service.path(&format!("root/done/{job_id}.result.json"));
    service.coordinator.close().await.unwrap();
    let sql = "UPDATE jobs SET unpublished = 1 WHERE unpublished = 0";
    let undone = sqlx::query(sql).execute(&mut other).await.unwrap();
    assert_eq!(undone.rows_affected(), 1, "`run` publishes its job");
    assert!(!file.exists());

    let call = Service::start_in(service.folder, Mode::OneCall, 10).await;
    assert_eq!(call.list(Status::Done).await.len(), 1);
    assert!(file.is_file());
}
