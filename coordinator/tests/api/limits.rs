//! Caps, and what callers may not do.

use agentloop_proto::v1::*;
use agentloop_proto::{PROTOCOL, random_secret};
use serde_json::json;
use tokio::task::JoinSet;
use tonic::Code;

use crate::harness::{Reply, SPEC, Service, TestWorker, spec_with};

fn code<T: std::fmt::Debug>(reply: Reply<T>) -> Code {
    reply.unwrap_err().code()
}

#[tokio::test(flavor = "multi_thread")]
async fn the_daily_cap_is_exact_in_a_race_and_resets_at_local_midnight() {
    let service = Service::start(5).await;
    let mut workers = Vec::new();
    for number in 0..12 {
        service.submit(SPEC, &number.to_string()).await.unwrap();
        let worker = service.worker().await;
        worker.acquire().await.unwrap();
        workers.push(worker);
    }
    let mut racing = JoinSet::new();
    for worker in workers {
        racing.spawn(async move { worker.reserve(&random_secret()).await });
    }
    let mut granted = racing.join_all().await;
    granted.retain(|decision| *decision == Decision::Granted);
    assert_eq!(granted.len(), 5);

    let waiting = service.submit(SPEC, "late").await.unwrap();
    let next = service.worker().await;
    assert_eq!(
        service.job(&waiting).await.reason,
        "the daily cap of 5 calls is reached; work goes on at 2027-03-02 00:00 +07"
    );
    assert_eq!(next.acquire().await, None);
    *service.now.lock().unwrap() = "2027-03-01T17:00:00Z".parse().unwrap();
    assert_eq!(next.acquire().await.unwrap().job_id, waiting);
    assert_eq!(next.reserve("k").await, Decision::Granted);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_workers_word_is_not_taken() {
    let service = Service::start(10).await;
    let job_id = service.submit(SPEC, "").await.unwrap();
    let worker = service.worker().await;
    let too_new = worker.acquire_as(PROTOCOL + 1).await.unwrap_err();
    assert!(too_new.message().contains("Upgrade the coordinator"));
    let sources = worker.acquire().await.unwrap().sources.unwrap();
    let store = sources.base.unwrap().store;
    let forbidden: [&[&str]; 6] = [
        &["../a"],
        &["./a"],
        &[".git/hooks/pre-commit"],
        &["Docs/a"],
        &["conftest.py"],
        &["a", "b", "c"],
    ];
    for paths in forbidden {
        let saved = worker.save(paths, true, Outcome::Passed).await;
        assert_eq!(code(saved), Code::InvalidArgument, "{paths:?}");
    }
    let unearned = worker.save(&["a"], false, Outcome::Passed).await;
    assert_eq!(code(unearned), Code::InvalidArgument);
    worker
        .save(&["a"], false, Outcome::Unspecified)
        .await
        .unwrap();

    let mut other = service.worker().await;
    other.token = worker.token.clone();
    assert_eq!(download(&other, &store).await, Code::Aborted);
    let other_store = "0".repeat(32);
    assert_eq!(
        download(&worker, &other_store).await,
        Code::PermissionDenied
    );
    let not_its_own = other.save(&["a"], true, Outcome::Passed).await;
    assert_eq!(code(not_its_own), Code::Aborted);
    let list = ListJobsRequest::default();
    let listed = worker.link.jobs().list_jobs(list).await;
    assert_eq!(code(listed), Code::PermissionDenied);

    worker.release().await;
    let late = worker.save(&["a"], true, Outcome::Passed).await;
    assert_eq!(code(late), Code::Aborted);
    assert_eq!(service.job(&job_id).await.status(), Status::Queued);
}

async fn download(worker: &TestWorker, store: &str) -> Code {
    let request = DownloadPacksRequest {
        store: store.into(),
        lease_token: worker.token.clone(),
        have: Vec::new(),
    };
    code(worker.link.files().download_packs(request).await)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_plain_spec_may_name_only_allowed_folders_and_lists_come_in_pages() {
    let service = Service::start(10).await;
    for folder in ["open/seed", "closed"] {
        std::fs::create_dir_all(service.path(folder)).unwrap();
    }
    let seeded = |folder: &str| spec_with("seed_dir", json!(service.path(folder)));
    for folder in ["closed", "open/../closed", "root"] {
        let submitted = service.submit(&seeded(folder), "").await;
        assert_eq!(code(submitted), Code::PermissionDenied);
    }
    let mut newest_first = Vec::new();
    for _ in 0..5 {
        let job_id = service.submit(&seeded("open/seed"), "").await.unwrap();
        newest_first.insert(0, job_id);
    }
    let mut listed = Vec::new();
    let mut request = ListJobsRequest {
        page_size: 2,
        ..Default::default()
    };
    for _ in 0..3 {
        let reply = service.owner.jobs().list_jobs(request.clone()).await;
        let page = reply.unwrap().into_inner();
        listed.extend(page.jobs.into_iter().map(|job| job.job_id));
        request.page_token = page.next_page_token;
    }
    assert_eq!(listed, newest_first);
    assert_eq!(request.page_token, "");
}
