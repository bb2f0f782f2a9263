//! A real coordinator in its own process, and workers that only speak the protocol.

use agentloop_proto::link::Link;
use agentloop_proto::v1::*;
use agentloop_proto::{LeaseToken, PROTOCOL, random_secret};
use agentloop_tests::{Running, Scene, until_true};

pub const SPEC: &str = r#"{"goal": "Write a.", "checks": [{"type": "file_exists", "path": "a"}]}"#;

pub struct Service {
    pub process: Running,
    pub owner: Link,
    pub scene: Scene,
}

impl Service {
    /// `command` is "coordinator", or "worker" for one with a real worker.
    pub fn start(command: &str) -> Self {
        let scene = crate::measure::scene();
        scene
            .model
            .script([agentloop_tests::model::write("a", "1\n")]);
        Self::start_in(scene, command)
    }

    pub fn start_in(scene: Scene, command: &str) -> Self {
        let process = scene.start(&[command, "--root", "root", "--daily-cap", "1000000"]);
        until_true("the service", || scene.path("root/state/address").exists());
        Self {
            process,
            owner: link(&scene, &scene.read("root/state/operator.token")),
            scene,
        }
    }

    /// One with a token and a connection of its own.
    pub async fn join(&self, number: usize) -> Worker {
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
        let join = JoinRequest {
            name: format!("w{number}"),
            secret: random_secret(),
        };
        link(&self.scene, invitation.rsplit('/').next().unwrap())
            .admin()
            .join(join.clone())
            .await
            .unwrap();
        let info = WorkerInfo {
            protocol: PROTOCOL,
            name: join.name,
            session: "s".into(),
            slots: 1,
            ..Default::default()
        };
        Worker {
            link: link(&self.scene, &join.secret),
            info,
        }
    }
}

fn link(scene: &Scene, token: &str) -> Link {
    Link::by_address_file(&scene.path("root/state/address"), token).unwrap()
}

pub async fn submit(owner: &Link) -> String {
    let request = SubmitJobRequest {
        spec_json: SPEC.into(),
        request_key: random_secret(),
        ..Default::default()
    };
    owner
        .jobs()
        .submit_job(request)
        .await
        .unwrap()
        .into_inner()
        .job_id
}

#[derive(Clone)]
pub struct Worker {
    link: Link,
    info: WorkerInfo,
}

impl Worker {
    /// Waits for a job, and returns the lease's token.
    pub async fn acquire(&self) -> String {
        let worker = Some(self.info.clone());
        let lease_token = LeaseToken::random().to_string();
        let request = AcquireLeaseRequest {
            worker,
            lease_token,
            ..Default::default()
        };
        let mut work = self.link.work();
        loop {
            let reply = work.acquire_lease(request.clone()).await.unwrap();
            if reply.into_inner().lease.is_some() {
                return request.lease_token;
            }
        }
    }

    pub async fn heartbeat(&self, token: &str) -> HeartbeatResponse {
        let request = HeartbeatRequest {
            worker: Some(self.info.clone()),
            lease_tokens: vec![token.into()],
        };
        self.link
            .work()
            .heartbeat(request)
            .await
            .unwrap()
            .into_inner()
    }

    /// Three checkpoints, of which the last passes.
    pub async fn finish(&self, token: &str) {
        for rounds in 1..=3 {
            let checks = vec![CheckResult {
                passed: rounds == 3,
                ..Default::default()
            }];
            let progress = Some(Progress {
                rounds,
                checks,
                files_changed: vec!["a".into()],
                ..Default::default()
            });
            let edits = vec![Edit {
                path: "a".into(),
                content: Some(vec![rounds as u8; 500].into()),
                executable: false,
            }];
            let request = SaveCheckpointRequest {
                lease_token: token.into(),
                checkpoint: Some(Checkpoint {
                    format: 1,
                    state: vec![b' '; 1000],
                    progress,
                    edits,
                    ..Default::default()
                }),
                outcome: if rounds == 3 {
                    Outcome::Passed
                } else {
                    Outcome::Unspecified
                }
                .into(),
                lessons: Vec::new(),
            };
            self.link.work().save_checkpoint(request).await.unwrap();
        }
    }
}
