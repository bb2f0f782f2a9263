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

    /// Without a split of its own, a goal is given one by its name, which stays the same as the
    /// suite grows.
    pub fn is_held_out(&self) -> bool {
        match self.submission.spec.benchmark.split {
            Some(split) => split == Split::HeldOut,
            // Half of all digests start with a digit below 8.
            None => digest(&self.name).as_str() < "8",
        }
    }

    /// Renaming or reformatting a spec does not make it a new goal.
    pub fn fingerprint(&self) -> String {
        let words = self.submission.spec.goal.split_whitespace();
        digest(words.collect::<String>())
    }
}

pub fn read_suite(folder: &Path) -> Result<Vec<Goal>> {
    let mut goals = Vec::new();
    for file in disk::names_in(folder) {
        if file.to_lowercase().ends_with(".json") {
            goals.push(Goal {
                name: file[..file.len() - ".json".len()].into(),
                submission: Submission::read(&folder.join(file))?.into_trial(),
            });
        }
    }
    if goals.is_empty() {
        return Err(Error::bad_input(format!(
            "{} is not a folder with *.json specs in it",
            folder.display()
        )));
    }
    Ok(goals)
}
