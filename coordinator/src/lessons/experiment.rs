//! Finding out whether a lesson helps.
//!
//! That can be told only from jobs that did not get it. So after its first few jobs, chance decides
//! which jobs get a model's lesson, until there are enough of both kinds to judge it, once.

use agentloop_proto::{JobId, digest};

use crate::store::lessons::{Endings, Exposure, LessonKey, LessonRecord, Standing};

const JOBS_BEFORE_TRIAL: u32 = 10;
const JOBS_ON_EACH_SIDE: u32 = 20;

/// How one job went.
#[derive(Clone, Copy)]
pub struct Ending {
    pub passed: bool,
    pub calls: u32,
}

pub fn exposure_for(record: &LessonRecord, job: &JobId, lesson: &LessonKey) -> Exposure {
    if record.standing != Standing::OnTrial || record.shown.jobs < JOBS_BEFORE_TRIAL {
        return Exposure::Shown;
    }
    // A hash, so that a job which moves to another worker stays on its side. Half of all hashes
    // start with a hex digit below 8.
    let hash = digest(format!("{job} {}", lesson.as_str()));
    if hash.as_str() < "8" {
        Exposure::With
    } else {
        Exposure::Without
    }
}

/// Adds a job to the record, and judges the lesson if that job was the last one needed.
pub fn count(record: &mut LessonRecord, exposure: Exposure, ending: Ending) {
    match exposure {
        Exposure::Shown => add(&mut record.shown, ending),
        Exposure::With => {
            add(&mut record.shown, ending);
            add(&mut record.with, ending);
        }
        Exposure::Without => add(&mut record.without, ending),
    }
    let has_enough = record.with.jobs.min(record.without.jobs) >= JOBS_ON_EACH_SIDE;
    if record.standing == Standing::OnTrial && has_enough {
        record.standing = if did_better(record.with, record.without) {
            Standing::Kept
        } else {
            Standing::Retired
        };
    }
}

fn add(sum: &mut Endings, ending: Ending) {
    sum.jobs += 1;
    sum.passed += u32::from(ending.passed);
    sum.calls += ending.calls;
}

/// More passes for each job, or as many with fewer calls. Multiplying across keeps it exact.
fn did_better(with: Endings, without: Endings) -> bool {
    let passes_with = with.passed * without.jobs;
    let passes_without = without.passed * with.jobs;
    if passes_with != passes_without {
        return passes_with > passes_without;
    }
    with.calls * without.jobs < without.calls * with.jobs
}
