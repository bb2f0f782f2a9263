//! A folder of specs.

use std::path::Path;

use agentloop_disk as disk;
use agentloop_files::submit::Submission;
use agentloop_proto::{Error, Result, digest};
use agentloop_spec::Split;

#[derive(Clone)]
pub struct Goal {
    pub name: String,
    pub submission: Submission,
}

impl Goal {
    pub fn is_solvable(&self) -> bool {
        self.submission.spec.benchmark.solvable.unwrap_or(true)
    }

    /// Without a split of its own, a goal is given one by its name, which stays the same as the suite grows.
    pub fn is_held_out(&self) -> bool {
        self.submission.spec.benchmark.split.map_or_else(
            || *digest(&self.name) < *"8",
            |split| split == Split::HeldOut,
        )
    }

    /// Renaming or reformatting a spec does not make it a new goal.
    pub fn fingerprint(&self) -> String {
        digest(
            self.submission
                .spec
                .goal
                .split_whitespace()
                .collect::<String>(),
        )
    }
}

pub fn read(folder: &Path) -> Result<Vec<Goal>> {
    let files = disk::names_in(folder)
        .into_iter()
        .filter(|name| name.to_lowercase().ends_with(".json"));
    let goal = |file: String| {
        Ok(Goal {
            name: file[..file.len() - ".json".len()].into(),
            submission: Submission::read(&folder.join(file))?.into_trial(),
        })
    };
    let goals: Vec<_> = files.map(goal).collect::<Result<_>>()?;
    if goals.is_empty() {
        Err(Error::bad_input(format!(
            "{} is not a folder with *.json specs in it",
            folder.display()
        )))
    } else {
        Ok(goals)
    }
}
