//! Scripts that Python and Node load into a check's processes. Reading code cannot see through a
//! disguise, and output can be imitated, but these see what the runner and the code really did.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use agentloop_disk as disk;
use agentloop_project::Project;
use agentloop_proto::{Context, Result};
use agentloop_rules::is_test;
use agentloop_spec::CommandCheck;
use agentloop_text as text;
use agentloop_workspace::{Setting, Workspace};

use crate::focus::Focus;
use crate::journal::Journal;

macro_rules! scripts {
    ($($path:literal,)*) => {
        &[$(($path, include_str!(concat!("../probe/", $path))),)*]
    };
}

/// Each script's path and text.
const SCRIPTS: &[(&str, &str)] = scripts![
    "gradle/always_test.gradle",
    "node/children.cjs",
    "node/in_jest.cjs",
    "node/in_mocha.cjs",
    "node/in_node_test.cjs",
    "node/exit.cjs",
    "node/in_tape.cjs",
    "node/in_vitest.cjs",
    "node/journal.cjs",
    "node/runs.cjs",
    "node/settings.cjs",
    "node/start.cjs",
    "node/witness.cjs",
    "python/_agentloop/__init__.py",
    "python/_agentloop/children.py",
    "python/_agentloop/imports.py",
    "python/_agentloop/in_pytest.py",
    "python/_agentloop/in_unittest.py",
    "python/_agentloop/journal.py",
    "python/_agentloop/runs.py",
    "python/_agentloop/script.py",
    "python/_agentloop/settings.py",
    "python/_agentloop/stack.py",
    "python/_agentloop/start.py",
    "python/_agentloop/witness.py",
    "python/sitecustomize.py",
];

/// Variables that cargo and ctest give their tests. A runner that has one is a part of a test.
const SIGNS_OF_A_TEST: [&str; 3] = [
    "CARGO_PKG_NAME",
    "CTEST_INTERACTIVE_DEBUG_MODE",
    "DASHBOARD_TEST_FROM_CTEST",
];
/// How long before a check's time is up its Python writes its stack.
const TIME_FOR_A_STACK: Duration = Duration::from_millis(250);

pub struct Probe {
    /// Commands can only read this one.
    scripts: PathBuf,
    journals: PathBuf,
    /// When the first check began in this workspace, by the disk's clock. Setup was over by then.
    pub first_check: SystemTime,
    /// When this check began, by the disk's clock.
    pub this_check: SystemTime,
    compiler: Option<Child>,
    /// The length of the settings before their lists of files and tests.
    bytes_before_lists: usize,
}

impl Probe {
    /// Writes the scripts, and what they must know about this check.
    pub fn install(
        setting: Setting,
        workspace: &Workspace,
        project: &Project,
        command: &CommandCheck,
        focus: Focus,
    ) -> Result<Self> {
        let scripts = workspace.scripts_folder().join("probe");
        let mark = scripts.join("complete");
        let mut compiler = None;
        if !mark.exists() {
            for (path, script) in SCRIPTS {
                write(&scripts.join(path), script)?;
            }
            write(&mark, "")?;
            compiler = compile_ahead(setting, command, &scripts);
        }
        let mut probe = Self {
            scripts,
            journals: workspace.statements_folder().into(),
            first_check: modified(&mark)?,
            this_check: UNIX_EPOCH,
            compiler,
            bytes_before_lists: 0,
        };
        // Whatever is there now was not written during this check.
        probe.clear();

        let mut settings = probe.settings_for(&setting.folder.workspace(), command);
        probe.bytes_before_lists = settings.0.len();
        for path in project.edits.keys().filter(|path| !is_test(path)) {
            let is_hidden = focus.hidden.binary_search(path).is_ok();
            settings.add(if is_hidden { "script" } else { "edited" }, path);
        }
        for path in &setting.rules.invocations().scripts {
            settings.add("script", path);
        }
        for name in focus.only.into_iter().flatten() {
            settings.add("only", name);
        }
        write(&probe.settings_file(), &settings.0)?;
        probe.this_check = modified(&probe.settings_file())?;
        Ok(probe)
    }

    fn settings_for(&self, top: &Path, command: &CommandCheck) -> Settings {
        let now = SystemTime::now().duration_since(UNIX_EPOCH);
        let deadline = now.unwrap_or_default().saturating_add(command.timeout);
        let mut settings = Settings::default();
        settings.add("workspace", top.display());
        settings.add("folder", top.join(command.folder()).display());
        settings.add("journals", self.journals.display());
        settings.add(
            "deadline",
            deadline.saturating_sub(TIME_FOR_A_STACK).as_secs_f64(),
        );
        settings.add("python_folder", self.python_folder().display());
        settings.add("node_option", self.node_option());
        settings.add("detours", self.detours_folder().display());
        for name in SIGNS_OF_A_TEST {
            settings.add("sign_of_a_test", name);
        }
        settings
    }

    fn settings_file(&self) -> PathBuf {
        self.scripts.join("settings.txt")
    }

    /// Python loads the probe if this is first in `PYTHONPATH`.
    pub fn python_folder(&self) -> PathBuf {
        self.scripts.join("python")
    }

    /// Node loads the probe if this is in `NODE_OPTIONS`.
    pub fn node_option(&self) -> String {
        let script = self.scripts.join("node").join("start.cjs");
        format!("--require {}", text::quoted(script.display()))
    }

    pub fn gradle_script(&self) -> PathBuf {
        self.scripts.join("gradle").join("always_test.gradle")
    }

    pub fn detours_folder(&self) -> PathBuf {
        self.scripts.join("detours")
    }

    /// What the check has written there.
    pub fn files_ending_in(&self, ending: &str) -> Vec<PathBuf> {
        let mut names = disk::names_in(&self.journals);
        names.retain(|name| name.ends_with(ending));
        names.iter().map(|name| self.journals.join(name)).collect()
    }

    pub fn journals(&self) -> Vec<Journal> {
        let files = self.files_ending_in(".journal");
        files.iter().map(|file| Journal::read(file)).collect()
    }

    /// Leaves out the frames that the probe adds to a traceback.
    pub fn without_own_frames(&self, output: &str) -> String {
        let folder = self.scripts.to_string_lossy();
        let mut kept = String::with_capacity(output.len());
        let mut is_in_python_frame = false;
        for line in output.split_inclusive('\n') {
            let is_ours = line.contains(folder.as_ref());
            let is_node_frame = is_ours && line.trim_start().starts_with("at ");
            // Python shows a frame's code below it.
            is_in_python_frame = (is_ours && line.starts_with("  File "))
                || (is_in_python_frame && line.starts_with("    "));
            if !is_node_frame && !is_in_python_frame {
                kept.push_str(line);
            }
        }
        kept
    }

    /// The rest stays, since a build may have noted a stand-in that loads the probe.
    fn clear_lists(&self) -> std::io::Result<()> {
        let file = fs::File::options().write(true).open(self.settings_file())?;
        file.set_len(self.bytes_before_lists as u64)
    }

    fn clear(&self) {
        for file in self.files_ending_in("") {
            if let Err(error) = disk::remove(&file) {
                tracing::warn!(%error, "a probe's file stays, and will count again");
            }
        }
    }
}

/// The model's commands can read the journals and the settings, and must not learn of hidden tests
/// from them.
impl Drop for Probe {
    fn drop(&mut self) {
        self.clear();
        if let Err(error) = self.clear_lists() {
            tracing::warn!(%error, "the probe's settings still name this check's files");
        }
        if let Some(Err(error)) = self.compiler.as_mut().map(Child::wait) {
            tracing::debug!(%error, "the probe may not be compiled");
        }
    }
}

/// Checks cannot write the probe's bytecode, so each would compile it again. The worker's own
/// Python does it once, beside the first check. It runs none of the project's code.
fn compile_ahead(setting: Setting, command: &CommandCheck, scripts: &Path) -> Option<Child> {
    const COMPILE: &str = "import py_compile, sys\nfor it in sys.argv[1:]: py_compile.compile(it)";
    if setting.host.image.is_some() || !command.argv.program().starts_with("python") {
        return None;
    }
    let paths = SCRIPTS.iter().map(|(path, _)| path);
    let mut python = Command::new(setting.host.python.as_ref()?);
    python
        .args(["-I", "-S", "-c", COMPILE])
        .args(paths.filter(|path| path.ends_with(".py")))
        .current_dir(scripts)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    // Checks can do without.
    python.spawn().ok()
}

/// A key, a tab and a value on each line. A key may come more than once.
#[derive(Default)]
struct Settings(String);

impl Settings {
    fn add(&mut self, key: &str, value: impl ToString) {
        let value = value.to_string().replace('\n', " ");
        self.0.push_str(&format!("{key}\t{value}\n"));
    }
}

fn write(file: &Path, content: &str) -> Result<()> {
    if let Some(folder) = file.parent() {
        disk::create_folder(folder)?;
    }
    fs::write(file, content).cannot("write", file)
}

fn modified(file: &Path) -> Result<SystemTime> {
    let modified = file.metadata().and_then(|found| found.modified());
    modified.cannot("read", file)
}
