//! A small project, and a way to observe one check on it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use agentloop_exec::{Host, HostOptions, Wanted};
use agentloop_journal::{Log, Records};
use agentloop_observe::{Focus, Observed, Status, TestName, observe};
use agentloop_project::{Content, Project};
use agentloop_proto::EventKind;
use agentloop_root::Root;
use agentloop_rules::PathRules;
use agentloop_spec::{RelPath, Spec};
use agentloop_workspace::{Materials, Setting, Workspace};
use libtest_mimic::Trial;
use serde_json::{Value, json};
use tempfile::TempDir;

pub fn trial(module: &str, name: &str, test: fn()) -> Trial {
    let module = module.trim_start_matches("runners::");
    Trial::test(format!("{module}::{name}"), move || {
        test();
        Ok(())
    })
}

/// A path that CI gives in a variable.
pub fn tool(variable: &str) -> PathBuf {
    let path = std::env::var_os(variable);
    path.unwrap_or_else(|| panic!("set {variable}")).into()
}

pub struct Bench {
    folder: TempDir,
    pub project: Project,
    pub options: HostOptions,
    /// More keys of the spec, and of its check.
    pub spec: Value,
    pub check: Value,
    pub only: Option<BTreeSet<TestName>>,
}

struct NoLog;

impl Log for NoLog {
    fn log_with_detail(&self, _: EventKind, _: String, _: String, _: &str) {}
}

impl Bench {
    pub fn new(files: &[(&str, &str)]) -> Self {
        Self {
            folder: tempfile::Builder::new().prefix("งาน ").tempdir().unwrap(),
            project: Project::in_memory(files.iter().copied()).unwrap(),
            options: HostOptions {
                python: Some(agentloop_tests::python().into()),
                isolation: Some(Wanted::Process),
                ..HostOptions::default()
            },
            spec: json!({}),
            check: json!({}),
            only: None,
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn edit(&mut self, path: &str, text: &str) {
        self.project
            .set(RelPath::portable(path).unwrap(), Some(Content::file(text)));
    }

    pub fn ask_only_for(&mut self, name: &str) {
        self.only = Some([TestName::new(name)].into());
    }

    /// The words of the command have spaces between them.
    pub fn observe(&self, command: &str) -> Observed {
        self.observe_words(&command.split(' ').collect::<Vec<_>>())
    }

    pub fn observe_words(&self, words: &[&str]) -> Observed {
        let mut check = self.check.clone();
        check["type"] = json!("command");
        check["argv"] = json!(words);
        let mut spec = self.spec.clone();
        spec["goal"] = json!("Mend it.");
        spec["checks"] = json!([check]);
        let spec = Spec::parse(&spec.to_string(), "the spec").unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build();
        runtime.unwrap().block_on(self.observe_first_check(&spec))
    }

    async fn observe_first_check(&self, spec: &Spec) -> Observed {
        let base = &self.project.base;
        let folder = Root::new(&self.path("root"))
            .unwrap()
            .job(&"job".parse().unwrap());
        agentloop_disk::remove(folder.path()).unwrap();
        let setting = Setting {
            spec,
            rules: &PathRules::new(spec, base.tree.clone(), &[], cfg!(windows)).unwrap(),
            materials: &Materials {
                base: base.clone(),
                exposed: Default::default(),
                read_only: Vec::new(),
                has_models_work: false,
                git: None,
                spares: None,
                shelf: None,
                private_folders: vec![self.path("root"), self.path("checkout")],
            },
            folder: &folder,
            host: &self.host().await,
            log: &NoLog,
            records: &Records::open(folder.runs(), Default::default()).unwrap(),
        };
        let mut workspace = Workspace::create(setting).unwrap();
        workspace.set_up().await.unwrap();
        workspace.show(&self.project.edits).unwrap();
        let command = spec.commands().next().unwrap();
        observe(
            setting,
            &workspace,
            &self.project,
            command,
            Focus {
                only: self.only.as_ref(),
                hidden: &[],
            },
        )
        .await
        .unwrap()
    }

    async fn host(&self) -> Host {
        let mut host = Host::examine(&self.options).await.unwrap();
        let env = &mut host.env;
        let text = |path: &Path| path.to_string_lossy().into_owned();
        if let Some(home) = std::env::home_dir() {
            env.entry("RUSTUP_HOME".into())
                .or_insert(text(&home.join(".rustup")));
        }
        agentloop_disk::create_folder(&self.path("home")).unwrap();
        env.insert("HOME".into(), text(&self.path("home")));
        // So that a wrapper finds the same Python.
        let programs = host.python.as_ref().unwrap().parent().unwrap().to_owned();
        let folders = [programs]
            .into_iter()
            .chain(std::env::split_paths(&env["PATH"]));
        let path = std::env::join_paths(folders).unwrap();
        env.insert("PATH".into(), text(path.as_ref()));
        host
    }
}

/// Each test is written as its name after `+` if it passed, `-` if it failed, or `~` if skipped.
#[track_caller]
pub fn assert_tests(observed: &Observed, expected: &[&str], broken: u32) {
    let output = &observed.finished.output;
    let report = observed
        .report
        .as_ref()
        .unwrap_or_else(|| panic!("no report in:\n{output}"));
    let mut found = Vec::new();
    for (name, status) in &report.tests {
        let sign = match status {
            Status::Passed => '+',
            Status::Failed => '-',
            Status::Skipped => '~',
        };
        found.push(format!("{sign}{name}"));
    }
    found.sort();
    let mut expected = expected.to_vec();
    expected.sort();
    assert_eq!(found, expected, "in:\n{output}");
    assert_eq!(report.broken, broken, "broken, in:\n{output}");
    assert!(report.names_all, "not all are named in:\n{output}");
}

#[track_caller]
pub fn assert_prints(observed: &Observed, words: &str) {
    let output = &observed.finished.output;
    assert!(output.contains(words), "no {words:?} in:\n{output}");
}

/// Makes a trial of each function. Those after `needing tools:` are ignored unless asked for.
macro_rules! trials {
    ($($test:ident,)* ; needing tools: $($ignored:ident,)*) => {
        pub fn trials() -> Vec<libtest_mimic::Trial> {
            use $crate::bench::trial;
            vec![
                $(trial(module_path!(), stringify!($test), $test),)*
                $(trial(module_path!(), stringify!($ignored), $ignored).with_ignored_flag(true),)*
            ]
        }
    };
}

pub(crate) use trials;
