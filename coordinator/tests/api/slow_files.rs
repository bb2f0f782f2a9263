//! While a file is slow to read. A named pipe stands in for `lessons.md`, so the coordinator's read
//! of it lasts until the test lets go of the other end.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use agentloop_proto::v1::*;
use serde_json::json;
use tokio::task::spawn_blocking;

use crate::harness::{SPEC, Service, TestWorker, connect, run_sql, spec_with};

fn run(folder: &Path, program: &str, arguments: &str) -> String {
    let output = Command::new(program)
        .args(arguments.split(' '))
        .current_dir(folder)
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("HOME", folder)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim().into()
}

/// Returns once the coordinator has begun to read the pipe.
async fn other_end(service: &Service) -> File {
    let pipe = service.path("root/lessons.md");
    let opened = spawn_blocking(move || File::options().write(true).open(pipe));
    opened.await.unwrap().unwrap()
}

async fn assert_writer_is_free(service: &Service) {
    let mut other = connect(service.database()).await;
    run_sql(&mut other, "BEGIN IMMEDIATE").await;
    run_sql(&mut other, "ROLLBACK").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lease_reads_its_lessons_without_the_writer() {
    let service = Service::start(10).await;
    run(&service.path("root"), "mkfifo", "lessons.md");
    service.submit(SPEC, "").await.unwrap();
    let worker = TestWorker::new(service.owner.clone());
    let leasing = tokio::spawn(async move { worker.acquire().await });
    let mut pipe = other_end(&service).await;
    assert_writer_is_free(&service).await;
    pipe.write_all(b"- A lesson.\n").unwrap();
    drop(pipe);
    assert_eq!(leasing.await.unwrap().unwrap().lessons, ["A lesson."]);
}

#[tokio::test(flavor = "multi_thread")]
async fn readers_wait_for_the_publisher_only_where_a_delivery_is_due() {
    let service = Arc::new(Service::start(10).await);
    let repo = service.path("open/repo");
    fs::create_dir_all(&repo).unwrap();
    fs::write(repo.join("b"), "b").unwrap();
    run(&repo, "git", "init -q");
    run(&repo, "git", "add b");
    run(
        &repo,
        "git",
        "-c user.name=n -c user.email=n@localhost commit -qm b",
    );
    let lessons = service.path("root/lessons.md");
    fs::write(&lessons, "- A lesson.\n").unwrap();
    let (_, slow) = service.running_job(SPEC).await;
    let (job_id, worker) = service
        .running_job(&spec_with("repo", json!({"path": repo})))
        .await;

    fs::remove_file(&lessons).unwrap();
    run(&service.path("root"), "mkfifo", "lessons.md");
    slow.pass().await;
    let pipe = other_end(&service).await;
    assert_writer_is_free(&service).await;
    worker.pass().await;
    let showing = tokio::spawn({
        let service = service.clone();
        async move { service.job(&job_id).await }
    });
    let listing = tokio::spawn({
        let service = service.clone();
        async move { service.list(Status::Done).await.remove(0) }
    });
    let queued = service.submit(SPEC, "").await.unwrap();
    assert_eq!(service.job(&queued).await.status(), Status::Queued);
    assert_eq!(service.list(Status::Queued).await.len(), 1);
    assert_eq!(run(&repo, "git", "branch --list agentloop/*"), "");

    drop(pipe);
    for job in [showing.await.unwrap(), listing.await.unwrap()] {
        assert_eq!(job.status(), Status::Done);
        let tip = run(&repo, "git", &format!("rev-parse {}", job.branch));
        assert_eq!(job.commit, tip);
    }
}
