//! A coordinator in a folder of its own, and workers that do as the test says.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use agentloop_coordinator::{Config, Coordinator, DailyCaps, Mode};
use agentloop_proto::link::Link;
use agentloop_proto::v1::watch_job_response::Update;
use agentloop_proto::v1::*;
use agentloop_proto::{LeaseToken, PROTOCOL, random_secret};
use agentloop_root::Root;
use jiff::Timestamp;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{ConnectOptions, SqliteConnection};
use tempfile::TempDir;

pub const SPEC: &str = r#"{"goal": "g", "protected": ["docs/"], "max_files_changed": 2,
    "checks": [{"type": "file_exists", "path": "a"}]}"#;

pub type Reply<T> = Result<T, tonic::Status>;

/// A spec with this key, a goal and a check.
pub fn spec_with(key: &str, value: serde_json::Value) -> String {
    let check = serde_json::json!({"type": "file_exists", "path": "a"});
    let mut spec = serde_json::json!({"goal": "g", "checks": [check]});
    spec[key] = value;
    spec.to_string()
}

/// Another program's connection to the database.
pub async fn connect(database: PathBuf) -> SqliteConnection {
    let options = SqliteConnectOptions::new().filename(database);
    options.connect().await.unwrap()
}

pub async fn run_sql(connection: &mut SqliteConnection, sql: &'static str) {
    sqlx::query(sql).execute(connection).await.unwrap();
}

pub struct Service {
    pub coordinator: Coordinator,
    pub owner: Link,
    pub now: Arc<Mutex<Timestamp>>,
    pub folder: TempDir,
}

impl Service {
    pub async fn start(daily_calls: u32) -> Self {
        Self::start_in(TempDir::new().unwrap(), Mode::Service, daily_calls).await
    }

    pub async fn start_in(folder: TempDir, mode: Mode, daily_calls: u32) -> Self {
        let now = Arc::new(Mutex::new("2027-03-01T16:59:00Z".parse().unwrap()));
        let root = Root::new(&folder.path().join("root")).unwrap();
        let mut config = Config::new(root, mode);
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
            owner: coordinator.link(),
            coordinator,
            now,
            folder,
        }
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    pub fn database(&self) -> PathBuf {
        self.path("root/state/agentloop.db")
    }

    pub async fn submit(&self, spec: &str, key: &str) -> Reply<String> {
        let request = SubmitJobRequest {
            spec_json: spec.into(),
            request_key: key.into(),
            ..Default::default()
        };
        let reply = self.owner.jobs().submit_job(request).await?;
        Ok(reply.into_inner().job_id)
    }

    pub async fn job(&self, job_id: &str) -> Job {
        let job_id = job_id.into();
        let reply = self.owner.jobs().get_job(GetJobRequest { job_id }).await;
        reply.unwrap().into_inner().job.unwrap()
    }

    pub async fn list(&self, status: Status) -> Vec<Job> {
        let request = ListJobsRequest {
            status: status.into(),
            ..Default::default()
        };
        let reply = self.owner.jobs().list_jobs(request).await;
        reply.unwrap().into_inner().jobs
    }

    /// The job's log so far, and then the job.
    pub async fn history(&self, job_id: &str) -> Vec<Update> {
        let request = WatchJobRequest {
            job_id: job_id.into(),
            past_only: true,
            after_sequence: 0,
        };
        let reply = self.owner.jobs().watch_job(request).await;
        let mut stream = reply.unwrap().into_inner();
        let mut updates = Vec::new();
        while let Some(message) = stream.message().await.unwrap() {
            updates.extend(message.update);
        }
        updates
    }

    pub async fn times_logged(&self, job_id: &str, message: &str) -> usize {
        let mut times = 0;
        for update in self.history(job_id).await {
            if matches!(update, Update::Event(event) if event.message == message) {
                times += 1;
            }
        }
        times
    }

    fn link(&self, secret: &str) -> Link {
        Link::by_address_file(&self.path("root/state/address"), secret).unwrap()
    }

    /// Joins twice, as a worker would whose first reply was lost.
    pub async fn worker(&self) -> TestWorker {
        let invite = CreateTokenRequest {
            role: Role::Worker.into(),
            address: "localhost:1".into(),
            ..Default::default()
        };
        let reply = self.owner.admin().create_token(invite).await;
        let invitation = reply.unwrap().into_inner().connect_string;
        let mut admin = self.link(invitation.rsplit('/').next().unwrap()).admin();
        let join = JoinRequest {
            name: "w".into(),
            secret: random_secret(),
        };
        let first = admin.join(join.clone()).await.unwrap().into_inner();
        let second = admin.join(join.clone()).await.unwrap().into_inner();
        assert_eq!(first, second);
        TestWorker::new(self.link(&join.secret))
    }

    /// Submits a job, and returns its id and the worker that has leased it.
    pub async fn running_job(&self, spec: &str) -> (String, TestWorker) {
        let job_id = self.submit(spec, "").await.unwrap();
        let worker = TestWorker::new(self.owner.clone());
        assert_eq!(worker.acquire().await.unwrap().job_id, job_id);
        (job_id, worker)
    }
}

#[derive(Clone)]
pub struct TestWorker {
    pub link: Link,
    pub token: String,
}

impl TestWorker {
    pub fn new(link: Link) -> Self {
        let token = LeaseToken::random().to_string();
        Self { link, token }
    }

    pub async fn acquire_as(&self, protocol: u32) -> Reply<Option<Lease>> {
        let worker = WorkerInfo {
            protocol,
            session: "s".into(),
            os: "linux".into(),
            ..Default::default()
        };
        let request = AcquireLeaseRequest {
            worker: Some(worker),
            lease_token: self.token.clone(),
            report_idle: true,
            only_run: 0,
        };
        let reply = self.link.work().acquire_lease(request).await?;
        Ok(reply.into_inner().lease)
    }

    pub async fn acquire(&self) -> Option<Lease> {
        self.acquire_as(PROTOCOL).await.unwrap()
    }

    pub async fn reserve(&self, key: &str) -> Decision {
        let request = ReserveCallRequest {
            lease_token: self.token.clone(),
            call_key: key.into(),
            model: "sonnet".into(),
            ..ReserveCallRequest::default()
        };
        let reply = self.link.work().reserve_call(request).await;
        reply.unwrap().into_inner().decision()
    }

    pub async fn settle(&self, key: &str, usage: Option<Usage>) {
        let call_key = key.into();
        let request = SettleCallRequest { call_key, usage };
        self.link.work().settle_call(request).await.unwrap();
    }

    pub async fn ask(&self, question: &str) {
        let question = Question {
            question: question.into(),
            ..Default::default()
        };
        let request = RecordQuestionRequest {
            lease_token: self.token.clone(),
            question: Some(question),
        };
        self.link.work().record_question(request).await.unwrap();
    }

    pub async fn log(&self, batch: u32, message: &str) -> Reply<()> {
        let event = Event {
            message: message.into(),
            ..Default::default()
        };
        let request = LogEventsRequest {
            lease_token: self.token.clone(),
            events: vec![event],
            batch,
        };
        self.link.work().log_events(request).await?;
        Ok(())
    }

    pub async fn save(&self, paths: &[&str], passed: bool, outcome: Outcome) -> Reply<()> {
        let edit = |path: &&str| Edit {
            path: path.to_string(),
            content: Some("x".into()),
            executable: false,
        };
        let check = CheckResult {
            passed,
            ..Default::default()
        };
        let progress = Progress {
            rounds: 1,
            files_changed: paths.iter().map(ToString::to_string).collect(),
            checks: vec![check],
            ..Default::default()
        };
        let checkpoint = Checkpoint {
            format: 1,
            state: Vec::new(),
            progress: Some(progress),
            edits: paths.iter().map(edit).collect(),
            ..Default::default()
        };
        let request = SaveCheckpointRequest {
            lease_token: self.token.clone(),
            checkpoint: Some(checkpoint),
            outcome: outcome.into(),
            lessons: Vec::new(),
        };
        self.link.work().save_checkpoint(request).await?;
        Ok(())
    }

    pub async fn pass(&self) {
        self.save(&["a"], true, Outcome::Passed).await.unwrap();
    }

    pub async fn release(&self) {
        let request = ReleaseLeaseRequest {
            lease_token: self.token.clone(),
            ..Default::default()
        };
        self.link.work().release_lease(request).await.unwrap();
    }
}
