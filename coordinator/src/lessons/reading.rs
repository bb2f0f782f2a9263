//! Lessons for a job's prompts, and for a person. Nothing here writes.

use agentloop_proto::Result;
use agentloop_proto::v1::Lesson;

use crate::lessons::experiment::exposure_for;
use crate::lessons::file::LessonsFile;
use crate::lessons::shelf::Shelf;
use crate::problems::Problems;
use crate::queue::leases::{ChosenLessons, FoundJob};
use crate::queue::publishing::Publishing;
use crate::store::database::Database;
use crate::store::job_row::JobRow;
use crate::store::lessons::{Exposure, ExposureRow, LessonKey, LessonRecord, Standing};

/// The share of a prompt that lessons may take.
const PROMPT_BYTES: usize = 2000;
const MAX_LINES_LOOKED_AT: usize = 200;

pub struct Lessons {
    pub database: Database,
    pub shelf: Shelf,
    pub publishing: Publishing,
    pub problems: Problems,
}

impl Lessons {
    pub async fn choose_for(&self, found: &FoundJob<'_>) -> Result<ChosenLessons> {
        if found.parts.strategy.without_learned_lessons {
            return Ok(ChosenLessons::default());
        }
        match LessonsFile::read(self.shelf.file_for(&found.parts.inputs.sources)) {
            Ok(file) => self.choose_from(&file, &found.job).await,
            Err(error) => {
                // A job can do without lessons.
                self.problems.report(&error);
                Ok(ChosenLessons::default())
            }
        }
    }

    async fn choose_from(&self, file: &LessonsFile, job: &JobRow) -> Result<ChosenLessons> {
        let mut chosen = ChosenLessons::default();
        let texts = newest_that_fit(file);
        // A benchmark's jobs all get the same lessons, and count for none.
        if texts.is_empty() || job.trial.is_some() {
            chosen.texts = texts;
            return Ok(chosen);
        }
        let mut db = self.database.read().await?;
        for text in texts {
            let lesson = LessonKey::of(&text);
            let record = db.lesson_record(&file.name, &lesson).await?;
            let exposure = exposure_for(&record.unwrap_or_default(), &job.id, &lesson);
            if exposure != Exposure::Without {
                chosen.texts.push(text);
            }
            chosen.exposures.push(ExposureRow { lesson, exposure });
        }
        Ok(chosen)
    }

    /// With the counts of every job that has ended.
    pub async fn list(&self) -> Result<Vec<Lesson>> {
        self.publishing.wait_for_pass().await?;
        let mut db = self.database.read().await?;
        let mut all = Vec::new();
        for path in self.shelf.all_files() {
            let file = LessonsFile::read(path)?;
            for text in file.lessons() {
                let record = db.lesson_record(&file.name, &LessonKey::of(text)).await?;
                let mut record = record.unwrap_or_default();
                // A person has restored it.
                if record.standing == Standing::Retired {
                    record.standing = Standing::Yours;
                }
                all.push(view(&file, text, &record));
            }
            for text in file.retired_lessons() {
                let record = db.lesson_record(&file.name, &LessonKey::of(text)).await?;
                all.push(view(&file, text, &record.unwrap_or_default()));
            }
        }
        Ok(all)
    }
}

/// Each lesson once, oldest first.
fn newest_that_fit(file: &LessonsFile) -> Vec<String> {
    let mut texts = Vec::new();
    let mut keys = Vec::new();
    let mut room = PROMPT_BYTES;
    for text in file.lessons().rev().take(MAX_LINES_LOOKED_AT) {
        let key = LessonKey::of(text);
        if text.len() <= room && !keys.contains(&key) {
            room -= text.len();
            keys.push(key);
            texts.push(text.to_owned());
        }
    }
    texts.reverse();
    texts
}

fn view(file: &LessonsFile, text: &str, record: &LessonRecord) -> Lesson {
    Lesson {
        file: file.name.clone(),
        text: text.into(),
        standing: record.standing.to_string(),
        shown: record.shown.jobs,
        passed: record.shown.passed,
    }
}
