//! The coordinator through its gRPC API, with a clock that the test moves and workers that need not be honest.

use std::sync::{Arc, Mutex};

use agentloop_coordinator::{Config, Coordinator, DailyCaps, Mode};
use agentloop_proto::link::Link;
use agentloop_proto::v1::*;
use agentloop_proto::{LeaseToken, PROTOCOL, random_secret};
use agentloop_root::Root;
use jiff::Timestamp;
use tonic::Code;

const SPEC: &str = r#"{"goal": "g", "protected": ["docs/"], "max_files_changed": 2, "checks": [{"type": "file_exists", "path": "a"}]}"#;

struct Service {
    folder: tempfile::TempDir,
    _coordinator: Coordinator,
    owner: Link,
    now: Arc<Mutex<Timestamp>>,
}

impl Service {
    async fn start(daily_calls: u32) -> Self {
        let (folder, now) = (
            tempfile::tempdir().unwrap(),
            Arc::new(Mutex::new("2027-03-01T16:59:00Z".parse().unwrap())),
        );
        let mut config = Config::new(
            Root::new(&folder.path().join("root")).unwrap(),
            Mode::Service,
        );
        let clock = now.clone();
        config.clock = Arc::new(move || *clock.lock().unwrap());
        config.caps = DailyCaps {
            calls: daily_calls,
            cost_usd: None,
            time_zone: Some("Asia/Bangkok".into()),
        };
        config.allowed_paths = vec![folder.path().join("open")];
        let coordinator = Coordinator::start(config).await.unwrap().unwrap();
        Self {
            folder,
            owner: coordinator.link(),
            _coordinator: coordinator,
            now,
        }
    }

    async fn submit(&self, spec: &str, key: &str) -> Result<String, tonic::Status> {
        let request = SubmitJobRequest {
            spec_json: spec.into(),
            request_key: key.into(),
            ..Default::default()
        };
        Ok(self
            .owner
            .jobs()
            .submit_job(request)
            .await?
            .into_inner()
            .job_id)
    }

    async fn job(&self, job_id: &str) -> Job {
        self.owner
            .jobs()
            .get_job(GetJobRequest {
                job_id: job_id.into(),
            })
            .await
            .unwrap()
            .into_inner()
            .job
            .unwrap()
    }

    fn link(&self, secret: &str) -> Link {
        Link::by_address_file(&self.folder.path().join("root/state/address"), secret).unwrap()
    }

    /// Joins twice, as a worker would whose first reply was lost.
    async fn worker(&self) -> Worker {
        let invite = CreateTokenRequest {
            role: Role::Worker.into(),
            address: "localhost:1".into(),
            ..Default::default()
        };
        let invitation = self
            .owner
            .admin()
            .create_token(invite)
            .await
            .unwrap()
            .into_inner()
            .connect_string;
        let (invited, join) = (
            self.link(invitation.rsplit('/').next().unwrap()),
            JoinRequest {
                name: "w".into(),
                secret: random_secret(),
            },
        );
        let ids = [
            invited
                .admin()
                .join(join.clone())
                .await
                .unwrap()
                .into_inner(),
            invited
                .admin()
                .join(join.clone())
                .await
                .unwrap()
                .into_inner(),
        ];
        assert_eq!(ids[0], ids[1]);
        Worker {
            link: self.link(&join.secret),
            token: LeaseToken::random().to_string(),
        }
    }
}

#[derive(Clone)]
struct Worker {
    link: Link,
    token: String,
}

impl Worker {
    async fn acquire_as(&self, protocol: u32) -> Result<Option<Lease>, tonic::Status> {
        let worker = Some(WorkerInfo {
            protocol,
            session: "s".into(),
            os: "linux".into(),
            ..Default::default()
        });
        Ok(self
            .link
            .work()
            .acquire_lease(AcquireLeaseRequest {
                worker,
                lease_token: self.token.clone(),
                report_idle: true,
                only_run: 0,
            })
            .await?
            .into_inner()
            .lease)
    }

    async fn acquire(&self) -> Option<Lease> {
        self.acquire_as(PROTOCOL).await.unwrap()
    }

    async fn reserve(&self, key: &str) -> Result<Decision, tonic::Status> {
        let request = ReserveCallRequest {
            lease_token: self.token.clone(),
            call_key: key.into(),
            model: "sonnet".into(),
            reports_cost: false,
        };
        Ok(self
            .link
            .work()
            .reserve_call(request)
            .await?
            .into_inner()
            .decision())
    }

    async fn save(
        &self,
        paths: &[&str],
        passed: bool,
        outcome: Outcome,
    ) -> Result<(), tonic::Status> {
        let files_changed: Vec<_> = paths.iter().map(ToString::to_string).collect();
        let edits = files_changed
            .iter()
            .map(|path| Edit {
                path: path.clone(),
                content: Some(b"x".into()),
                executable: false,
            })
            .collect();
        let progress = Some(Progress {
            rounds: 1,
            files_changed,
            checks: vec![CheckResult {
                passed,
                ..Default::default()
            }],
            ..Default::default()
        });
        let checkpoint = Some(Checkpoint {
            format: 1,
            state: Vec::new(),
            progress,
            edits,
        });
        let request = SaveCheckpointRequest {
            lease_token: self.token.clone(),
            checkpoint,
            outcome: outcome.into(),
            lessons: Vec::new(),
        };
        self.link.work().save_checkpoint(request).await.map(drop)
    }

    async fn release(&self) {
        self.link
            .work()
            .release_lease(ReleaseLeaseRequest {
                lease_token: self.token.clone(),
                ..Default::default()
            })
            .await
            .unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_that_is_repeated_after_a_lost_reply_changes_nothing() {
    let service = Service::start(10).await;
    let (worker, job_id) = (
        service.worker().await,
        service.submit(SPEC, "key").await.unwrap(),
    );
    let events = async || {
        let mut stream = service
            .owner
            .jobs()
            .watch_job(WatchJobRequest {
                job_id: job_id.clone(),
                past_only: true,
                ..Default::default()
            })
            .await
            .unwrap()
            .into_inner();
        let mut updates = Vec::new();
        while let Some(update) = stream.message().await.unwrap() {
            updates.push(update);
        }
        (
            updates,
            service
                .owner
                .admin()
                .get_status(GetStatusRequest {})
                .await
                .unwrap()
                .into_inner(),
        )
    };
    // An operator's repeated verb may be refused; what matters is that nothing moves.
    macro_rules! twice {
        ($call:expr) => {{
            $call;
            let once = events().await;
            $call;
            assert_eq!(once, events().await, "{}", stringify!($call));
        }};
    }
    let (lease_token, id) = (|| worker.token.clone(), || job_id.clone());
    let usage = Some(Usage {
        tokens: Some(Tokens {
            input: 1000,
            ..Default::default()
        }),
        ..Default::default()
    });
    let question = Some(Question {
        question: "Which?".into(),
        ..Default::default()
    });
    twice!(service.submit(SPEC, "key").await.unwrap());
    twice!(
        service
            .owner
            .jobs()
            .hold_job(HoldJobRequest {
                job_id: id(),
                reason: "r".into()
            })
            .await
            .unwrap()
    );
    twice!(drop(
        service
            .owner
            .jobs()
            .resume_job(ResumeJobRequest { job_id: id() })
            .await
    ));
    twice!(worker.acquire().await.unwrap());
    twice!(worker.reserve("one").await.unwrap());
    twice!(
        worker
            .link
            .work()
            .settle_call(SettleCallRequest {
                call_key: "one".into(),
                usage
            })
            .await
            .unwrap()
    );
    twice!(worker.reserve("two").await.unwrap());
    twice!(
        worker
            .link
            .work()
            .settle_call(SettleCallRequest {
                call_key: "two".into(),
                usage: None
            })
            .await
            .unwrap()
    );
    twice!(
        worker
            .link
            .work()
            .record_question(RecordQuestionRequest {
                lease_token: lease_token(),
                question: question.clone()
            })
            .await
            .unwrap()
    );
    twice!(
        service
            .owner
            .jobs()
            .answer_question(AnswerQuestionRequest {
                job_id: id(),
                question_id: 1,
                answer: "This.".into()
            })
            .await
            .unwrap()
    );
    twice!(
        worker
            .link
            .work()
            .log_events(LogEventsRequest {
                lease_token: lease_token(),
                events: vec![Event::default()],
                batch: 1
            })
            .await
            .unwrap()
    );
    twice!(
        worker
            .save(&["a"], false, Outcome::Unspecified)
            .await
            .unwrap()
    );
    twice!(worker.release().await);
    let worker = Worker {
        token: LeaseToken::random().to_string(),
        ..worker.clone()
    };
    assert_eq!(
        worker
            .acquire()
            .await
            .unwrap()
            .checkpoint
            .unwrap()
            .edits
            .len(),
        1
    );
    twice!(worker.save(&["a"], true, Outcome::Passed).await.unwrap());
    twice!(
        service
            .owner
            .jobs()
            .retry_job(RetryJobRequest {
                job_id: id(),
                request_key: "again".into(),
                sources: None
            })
            .await
            .unwrap()
    );
    twice!(
        service
            .owner
            .jobs()
            .discard_job(DiscardJobRequest { job_id: id() })
            .await
            .unwrap()
    );
    assert_eq!(
        (
            service.job(&job_id).await.llm_calls,
            service.job(&job_id).await.usage.unwrap().cost_usd
        ),
        (1, Some(0.002))
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_daily_cap_is_exact_in_a_race_and_resets_at_local_midnight() {
    let service = Service::start(5).await;
    let (mut racing, mut workers) = (tokio::task::JoinSet::new(), Vec::new());
    for number in 0..12 {
        service.submit(SPEC, &number.to_string()).await.unwrap();
        workers.push(service.worker().await);
        workers[number].acquire().await.unwrap();
    }
    for worker in workers.clone() {
        racing.spawn(async move { worker.reserve(&random_secret()).await.unwrap() });
    }
    assert_eq!(
        racing
            .join_all()
            .await
            .iter()
            .filter(|decision| **decision == Decision::Granted)
            .count(),
        5
    );
    let (waiting, next) = (
        service.submit(SPEC, "late").await.unwrap(),
        service.worker().await,
    );
    assert_eq!(
        service.job(&waiting).await.reason,
        "the daily cap of 5 calls is reached; work goes on at 2027-03-02 00:00 +07"
    );
    assert_eq!(next.acquire().await, None);
    *service.now.lock().unwrap() = "2027-03-01T17:00:00Z".parse().unwrap();
    assert_eq!(
        (
            next.acquire().await.unwrap().job_id,
            next.reserve("k").await.unwrap()
        ),
        (waiting, Decision::Granted)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_workers_word_is_not_taken() {
    let service = Service::start(10).await;
    let (job_id, worker, stranger) = (
        service.submit(SPEC, "").await.unwrap(),
        service.worker().await,
        service.worker().await,
    );
    assert!(
        worker
            .acquire_as(PROTOCOL + 1)
            .await
            .unwrap_err()
            .message()
            .contains("Upgrade the coordinator")
    );
    let store = worker
        .acquire()
        .await
        .unwrap()
        .sources
        .unwrap()
        .base
        .unwrap()
        .store;
    for paths in [
        &["../a"][..],
        &["./a"],
        &[".git/hooks/pre-commit"],
        &["Docs/a"],
        &["conftest.py"],
        &["a", "b", "c"],
    ] {
        assert_eq!(
            worker
                .save(paths, true, Outcome::Passed)
                .await
                .unwrap_err()
                .code(),
            Code::InvalidArgument,
            "{paths:?}"
        );
    }
    assert_eq!(
        worker
            .save(&["a"], false, Outcome::Passed)
            .await
            .unwrap_err()
            .code(),
        Code::InvalidArgument
    );
    worker
        .save(&["a"], false, Outcome::Unspecified)
        .await
        .unwrap();
    let thief = Worker {
        token: worker.token.clone(),
        ..stranger
    };
    let download = async |by: &Worker, store: &str| {
        let request = DownloadPacksRequest {
            store: store.into(),
            lease_token: by.token.clone(),
            have: Vec::new(),
        };
        by.link
            .files()
            .download_packs(request)
            .await
            .unwrap_err()
            .code()
    };
    assert_eq!(
        (
            download(&thief, &store).await,
            download(&worker, &"0".repeat(32)).await
        ),
        (Code::Aborted, Code::PermissionDenied)
    );
    assert_eq!(
        thief
            .save(&["a"], true, Outcome::Passed)
            .await
            .unwrap_err()
            .code(),
        Code::Aborted
    );
    assert_eq!(
        worker
            .link
            .jobs()
            .list_jobs(ListJobsRequest::default())
            .await
            .unwrap_err()
            .code(),
        Code::PermissionDenied
    );
    worker.release().await;
    assert_eq!(
        worker
            .save(&["a"], true, Outcome::Passed)
            .await
            .unwrap_err()
            .code(),
        Code::Aborted
    );
    assert_eq!(service.job(&job_id).await.status(), Status::Queued);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_plain_spec_may_name_only_allowed_folders_and_lists_come_in_pages() {
    let service = Service::start(10).await;
    let top = service.folder.path();
    ["open/seed", "closed"]
        .iter()
        .for_each(|folder| std::fs::create_dir_all(top.join(folder)).unwrap());
    let seeded = |folder: &str| {
        SPEC.replacen(
            '{',
            &format!("{{\"seed_dir\": {},", serde_json::json!(top.join(folder))),
            1,
        )
    };
    for folder in ["closed", "open/../closed", "root"] {
        assert_eq!(
            service
                .submit(&seeded(folder), "")
                .await
                .unwrap_err()
                .code(),
            Code::PermissionDenied
        );
    }
    let mut ids = Vec::new();
    for _ in 0..5 {
        ids.insert(0, service.submit(&seeded("open/seed"), "").await.unwrap());
    }
    let (mut listed, mut request) = (
        Vec::new(),
        ListJobsRequest {
            page_size: 2,
            ..Default::default()
        },
    );
    for _ in 0..3 {
        let page = service
            .owner
            .jobs()
            .list_jobs(request.clone())
            .await
            .unwrap()
            .into_inner();
        listed.extend(page.jobs.into_iter().map(|job| job.job_id));
        request.page_token = page.next_page_token;
    }
    assert_eq!((listed, &*request.page_token), (ids, ""));
}
