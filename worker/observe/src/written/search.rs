//! Finding the report files of this check. Only the usual places are searched, as the whole
//! workspace can be large.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use agentloop_disk as disk;
use agentloop_project::Project;
use agentloop_rules::runners;
use agentloop_spec::{CommandCheck, RelPath};

use crate::run::{Run, Runner};
use crate::written::{junit, trx};

const BUILD_FILES: [&str; 3] = ["pom.xml", "build.gradle", "build.gradle.kts"];
const MAVEN_FOLDERS: [&str; 2] = ["target/surefire-reports", "target/failsafe-reports"];
const GRADLE_FOLDER: &str = "build/test-results";
const OTHER_FOLDERS: [&str; 7] = [
    "",
    "build",
    "out",
    "reports",
    "results",
    "test-reports",
    "test-results",
];

/// The runs in the files that were written after `since`.
pub fn read(
    top: &Path,
    project: &Project,
    command: &CommandCheck,
    since: SystemTime,
    output: &str,
) -> Vec<Run> {
    let mut search = Search {
        top,
        since,
        runs: Vec::new(),
    };
    let words = command.argv.words();
    let named = Runner::named_by(words);
    if matches!(named, None | Some(Runner::Dotnet)) {
        search.read_trx_files(project, command);
    }
    if matches!(named, None | Some(Runner::Maven | Runner::Gradle)) {
        search.read_modules(project, command, output);
    }
    if named.is_none() && !is_a_linter(words) {
        search.read_others(command);
    }
    search.runs
}

/// A linter's report has a "test" for each complaint, which is gone once that is mended.
fn is_a_linter(words: &[String]) -> bool {
    let mut tools = runners::tools().iter();
    words.iter().any(|word| word.contains("lint")) || tools.any(|tool| tool.is_run_by(words))
}

struct Search<'a> {
    top: &'a Path,
    /// Older files are not this check's.
    since: SystemTime,
    runs: Vec<Run>,
}

impl Search<'_> {
    fn read_trx_files(&mut self, project: &Project, command: &CommandCheck) {
        let mut folders = BTreeSet::new();
        for path in project
            .paths()
            .filter(|path| path.extension().ends_with("proj"))
        {
            folders.extend(RelPath::resolve(path.folder(), "TestResults"));
        }
        folders.extend(RelPath::resolve(command.folder(), "TestResults"));
        for pair in command.argv.words().windows(2) {
            if pair[0] == "--results-directory" {
                folders.extend(RelPath::resolve(command.folder(), &pair[1]));
            }
        }
        for folder in folders {
            let folder = folder.under(self.top);
            for name in disk::names_in(&folder) {
                let file = folder.join(&name);
                if name.ends_with(".trx") && self.is_written_since(&file, self.since) {
                    // Each is a run, as one test may be in the files of several frameworks.
                    self.runs.push(trx::read(&file));
                    if name.starts_with(trx::OUR_TRX)
                        && let Err(error) = disk::remove(&file)
                    {
                        tracing::warn!(%error, "a report file stays behind");
                    }
                }
            }
        }
    }

    fn read_modules(&mut self, project: &Project, command: &CommandCheck, output: &str) {
        let mut modules = BTreeSet::new();
        for path in project.paths() {
            if BUILD_FILES.contains(&path.file_name()) {
                modules.insert(path.folder());
            } else if let Some((module, _)) = path.as_str().split_once("/src/test/") {
                // A Gradle module needs no build file of its own.
                modules.insert(module);
            }
        }
        modules.insert(command.folder());
        // Where Gradle could not be told to run its tests, it vouches for their last results.
        let is_vouched = output.contains(":test UP-TO-DATE");
        let gradles_since = if is_vouched { UNIX_EPOCH } else { self.since };
        for module in modules {
            let start = match module.strip_prefix(command.folder()).unwrap_or(module) {
                "" => String::new(),
                path => format!("{}::", path.trim_start_matches('/')),
            };
            let folder = self.top.join(module);
            for reports in MAVEN_FOLDERS {
                self.read_folder(&folder.join(reports), Runner::Maven, &start, self.since);
            }
            let results = folder.join(GRADLE_FOLDER);
            for task in disk::names_in(&results) {
                self.read_folder(&results.join(task), Runner::Gradle, &start, gradles_since);
            }
        }
    }

    fn read_others(&mut self, command: &CommandCheck) {
        let mut folders = BTreeSet::from(OTHER_FOLDERS.map(String::from));
        for word in command
            .argv
            .words()
            .iter()
            .filter(|word| word.ends_with(".xml"))
        {
            let path = word.rsplit(['=', ':']).next().unwrap_or_default();
            if let Some(file) = RelPath::resolve("", path) {
                folders.insert(file.folder().into());
            }
        }
        for folder in folders {
            let folder = self.top.join(command.folder()).join(folder);
            self.read_folder(&folder, Runner::Other, "", self.since);
        }
    }

    fn read_folder(&mut self, folder: &Path, runner: Runner, module: &str, since: SystemTime) {
        for name in disk::names_in(folder) {
            // Maven's own folders also hold TestNG's copies and a summary.
            let is_report =
                name.ends_with(".xml") && (runner == Runner::Other || name.starts_with("TEST-"));
            let file = folder.join(name);
            if is_report
                && self.is_written_since(&file, since)
                && let Some(run) = junit::read(&file, runner, module)
            {
                match self.runs.iter_mut().find(|known| known.runner == runner) {
                    Some(known) => known.absorb(run),
                    None => self.runs.push(run),
                }
            }
        }
    }

    /// A link could lead out of the workspace, to a file that no check may read.
    fn is_written_since(&self, file: &Path, since: SystemTime) -> bool {
        let modified = file.symlink_metadata().and_then(|found| found.modified());
        let mut folders = file.ancestors().take_while(|path| *path != self.top);
        modified.is_ok_and(|time| time > since) && !folders.any(Path::is_symlink)
    }
}
