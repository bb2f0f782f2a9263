//! What is known of a job's image.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::environment::Environment;
use crate::sandbox::plan::{Access, Plan};
use crate::sandbox::toolchains;

#[derive(Debug, Clone)]
pub struct Image {
    /// The job's own. Only setup can write it, and what that fetches stays there.
    pub home: PathBuf,
    /// The variables that are not the image's own, and so name folders on this machine.
    pub outside_env: Environment,
    /// The folders on its `PATH`, and the files in them.
    pub(super) folders: Vec<PathBuf>,
    pub(super) programs: BTreeSet<PathBuf>,
    /// The job's folder, which is the same inside.
    pub(super) job: PathBuf,
}

impl Image {
    /// Gives a command an empty home, with the tools that setup installed in the job's.
    pub fn lend_home(&self, plan: &mut Plan) {
        plan.paths.insert(self.home.clone(), Access::Private);
        for folder in toolchains::in_home(&self.home).chain([self.home.join(".local/bin")]) {
            plan.allow(&folder, Access::Read);
        }
    }

    /// Where a command with this `PATH` finds a program.
    pub fn locate(&self, program: &str, path: &str, cwd: &Path) -> Option<PathBuf> {
        if program.contains('/') {
            let file = cwd.join(program);
            return self.may_have(&file).then_some(file);
        }
        for folder in std::env::split_paths(path) {
            let file = folder.join(program);
            if !folder.starts_with(&self.job) && !self.folders.contains(&folder) {
                // Only the supervisor inside can look there.
                return Some(program.into());
            }
            if self.may_have(&file) {
                return Some(file);
            }
        }
        None
    }

    fn may_have(&self, file: &Path) -> bool {
        if file.starts_with(&self.job) {
            // A link, such as a virtual environment's Python, may lead into the image.
            return file.symlink_metadata().is_ok_and(|found| !found.is_dir());
        }
        let is_surveyed = self.folders.iter().any(|it| Some(&**it) == file.parent());
        !is_surveyed || self.programs.contains(file)
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn programs_are_those_of_the_image_and_the_job_and_never_this_machines() {
        let job = tempfile::tempdir().unwrap();
        let job = job.path();
        std::os::unix::fs::symlink("/only/in/the/image", job.join("python")).unwrap();
        let image = Image {
            home: job.join("home"),
            outside_env: Environment::new(),
            folders: vec!["/bin".into()],
            programs: ["/bin/python".into(), "/bin/mix".into()].into(),
            job: job.into(),
        };
        let path = format!("{}:/bin", job.display());
        let locate = |program| image.locate(program, &path, job);
        assert_eq!(locate("python"), Some(job.join("python")));
        assert_eq!(locate("mix"), Some("/bin/mix".into()));
        assert_eq!(locate("/opt/tool"), Some("/opt/tool".into()));
        for missing in ["sh", "/bin/sh", "./mix"] {
            assert_eq!(locate(missing), None, "{missing}");
        }
        assert_eq!(image.locate("mix", "/opt:/bin", job), Some("mix".into()));
    }
}
