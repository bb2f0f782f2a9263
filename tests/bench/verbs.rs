//! The verbs through the CLI, gRPC and MCP, on a small repository and a large one.

use agentloop_proto::link::Link;
use agentloop_proto::v1::*;
use agentloop_tests::{McpClient, Scene, scaled, shop};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::jobs::large_repo;
use crate::measure::{median_ms, scene};
use crate::service::Service;

const TIMES: usize = 5;

/// A job that has passed, and a service with no worker, so that new jobs only wait.
struct Setting {
    service: Service,
    repo: String,
    job: String,
}

pub fn all() -> Value {
    let runtime = Runtime::new().unwrap();
    let _on_runtime = runtime.enter();
    let with_files = |files| {
        let setting = Setting::new(files);
        json!({
            "files": files,
            "cli_ms": setting.through_cli(),
            "grpc_ms": setting.through_grpc(&runtime),
            "mcp_ms": setting.through_mcp(),
        })
    };
    [200, scaled(20_000, 200_000)].map(with_files).into()
}

impl Setting {
    fn new(files: usize) -> Self {
        let scene = scene();
        let repo = large_repo(&scene, files);
        let spec = json!({
            "goal": "total must multiply.",
            "repo": {"path": scene.path(&repo)},
            "checks": [shop::file_check()],
        });
        scene.write(&format!("{repo}/agentloop.json"), spec.to_string());
        scene.commit(&repo);
        let job = scene
            .ctl(&["submit", &format!("{repo}/agentloop.json")])
            .exits(0);
        scene.drain(&[]);
        let allowed = json!([scene.path(&repo)]);
        scene.write("root/agentloop.toml", format!("allowed_paths = {allowed}"));
        let service = Service::start_in(scene, "coordinator");
        Self { service, repo, job }
    }

    fn scene(&self) -> &Scene {
        &self.service.scene
    }

    /// The same request twice would be answered with the first one's job.
    fn new_wish(&self) -> String {
        self.scene().fresh_name("Also do this: ")
    }

    /// Each is timed after a new commit, so that there is something to rebase onto.
    fn median_rebase_ms<T>(&self, mut rebase: impl FnMut() -> T) -> f64 {
        let mut times = [(); TIMES].map(|()| {
            self.scene()
                .write(&format!("{}/news.txt", self.repo), self.new_wish());
            self.scene().commit(&self.repo);
            median_ms(1, &mut rebase)
        });
        crate::measure::percentile(&mut times, 50)
    }

    fn through_cli(&self) -> Value {
        let ctl = |words: &[&str]| self.scene().ctl(words).exits(0);
        let (job, spec) = (&self.job, format!("{}/agentloop.json", self.repo));
        json!({
            "submit": median_ms(TIMES, || ctl(&["submit", &spec])),
            "list": median_ms(TIMES, || ctl(&["list"])),
            "show": median_ms(TIMES, || ctl(&["show", job])),
            "diff": median_ms(TIMES, || ctl(&["diff", job, "--full"])),
            "revise": median_ms(TIMES, || ctl(&["revise", job, &self.new_wish()])),
            "rebase": self.median_rebase_ms(|| ctl(&["rebase", job])),
        })
    }

    fn through_grpc(&self, runtime: &Runtime) -> Value {
        let link: &Link = &self.service.owner;
        macro_rules! call {
            ($method:ident, $request:ident { $($field:ident: $value:expr),* }) => {
                || {
                    #[allow(clippy::needless_update)]
                    let request = $request { $($field: $value,)* ..Default::default() };
                    runtime.block_on(link.jobs().$method(request)).unwrap()
                }
            };
        }
        let job = || self.job.clone();
        let spec = self.scene().read(&format!("{}/agentloop.json", self.repo));
        let submit = call!(
            submit_job,
            SubmitJobRequest {
                spec_json: spec.clone()
            }
        );
        let diff = call!(
            diff_job,
            DiffJobRequest {
                job_id: job(),
                full: true
            }
        );
        let revise = call!(
            revise_job,
            ReviseJobRequest {
                job_id: job(),
                text: self.new_wish()
            }
        );
        json!({
            "submit": median_ms(TIMES, submit),
            "list": median_ms(TIMES, call!(list_jobs, ListJobsRequest {})),
            "show": median_ms(TIMES, call!(get_job, GetJobRequest { job_id: job() })),
            "diff": median_ms(TIMES, diff),
            "revise": median_ms(TIMES, revise),
            "rebase": self.median_rebase_ms(call!(rebase_job, RebaseJobRequest { job_id: job() })),
        })
    }

    /// It has no tool to rebase with.
    fn through_mcp(&self) -> Value {
        let mut client = McpClient::start(self.scene(), &self.repo);
        let mut time = |tool, arguments: &dyn Fn() -> Value| {
            median_ms(TIMES, || client.call(tool, arguments()).unwrap())
        };
        let job = &self.job;
        let times = json!({
            "submit": time("submit", &|| json!({"goal": self.new_wish()})),
            "list": time("list", &|| json!({})),
            "show": time("show", &|| json!({"job": job})),
            "diff": time("diff", &|| json!({"job": job})),
            "revise": time("revise", &|| json!({"job": job, "text": self.new_wish()})),
        });
        client.close();
        times
    }
}
