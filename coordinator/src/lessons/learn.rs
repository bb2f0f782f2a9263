//! What an ended job adds to the lessons.
//!
//! Only the publisher calls this, so no record changes between being read and being written. That
//! lets the file be read and saved first, and the transaction hold nothing but SQL. After a crash
//! between the two, the job is still uncounted, and its lessons are found to be in the file.

use std::collections::HashMap;

use agentloop_proto::v1::Status;
use agentloop_proto::{EventKind, Result};
use agentloop_text as text;
use tokio::task::block_in_place;

use crate::lessons::experiment::{self, Ending};
use crate::lessons::file::LessonsFile;
use crate::lessons::shelf::Shelf;
use crate::store::database::{Database, Reader};
use crate::store::job_row::JobRow;
use crate::store::lessons::{ExposureRow, LessonKey, LessonRecord, Standing};

const MAX_LESSONS_OF_JOB: usize = 20;
const MAX_LESSON_BYTES: usize = 600;

/// Counts the job for the lessons that it had, and adds its own if it passed.
pub async fn learn_from(database: &Database, shelf: &Shelf, job: &JobRow) -> Result<()> {
    let mut db = database.read().await?;
    let passed = job.status() == Status::Done;
    let mut new_lessons = Vec::new();
    if passed && job.trial.is_none() {
        new_lessons = db.lessons_of(job.seq).await?;
    }
    let exposures = db.exposures(job.seq).await?;
    if new_lessons.is_empty() && exposures.is_empty() {
        return Ok(());
    }

    let path = shelf.file_for(&db.inputs(job.seq).await?.sources);
    let calls = db.job_spend(job.seq).await?.calls;
    let mut update = Update {
        file: block_in_place(|| LessonsFile::read(path))?,
        records: HashMap::new(),
        retirements: 0,
    };
    // A job that made no call, or was cancelled, says nothing about its lessons.
    if calls > 0 && job.status() != Status::Cancelled {
        for exposure in exposures {
            update
                .count(&mut db, exposure, Ending { passed, calls })
                .await?;
        }
    }
    for lesson in new_lessons.iter().take(MAX_LESSONS_OF_JOB) {
        update
            .add(&mut db, &text::one_line(lesson, MAX_LESSON_BYTES))
            .await?;
    }
    drop(db);
    block_in_place(|| update.file.save_if_changed())?;
    update.commit(database, job).await
}

/// One job's changes to a file and to the records of its lessons.
struct Update {
    file: LessonsFile,
    records: HashMap<LessonKey, LessonRecord>,
    retirements: u32,
}

impl Update {
    async fn count(&mut self, db: &mut Reader, row: ExposureRow, ending: Ending) -> Result<()> {
        let record = db.lesson_record(&self.file.name, &row.lesson).await?;
        let mut record = record.unwrap_or_default();
        let was_on_trial = record.standing == Standing::OnTrial;
        experiment::count(&mut record, row.exposure, ending);
        if was_on_trial && record.standing == Standing::Retired {
            self.file.retire(&row.lesson);
            self.retirements += 1;
        }
        self.records.insert(row.lesson, record);
        Ok(())
    }

    async fn add(&mut self, db: &mut Reader, lesson: &str) -> Result<()> {
        let key = LessonKey::of(lesson);
        if self.file.has(&key) || self.records.contains_key(&key) {
            return Ok(());
        }
        // One that has a record but is not in the file was deleted by a person, or retired.
        if db.lesson_record(&self.file.name, &key).await?.is_some() {
            return Ok(());
        }
        self.file.append(lesson);
        let record = LessonRecord {
            standing: Standing::OnTrial,
            ..LessonRecord::default()
        };
        self.records.insert(key, record);
        Ok(())
    }

    async fn commit(self, database: &Database, job: &JobRow) -> Result<()> {
        let file = &self.file.name;
        let mut db = database.write().await?;
        for (lesson, record) in &self.records {
            db.save_lesson_record(file, lesson, record).await?;
        }
        for _ in 0..self.retirements {
            db.log(None, EventKind::LessonRetired, file).await?;
        }
        db.clear_exposures(job.seq).await?;
        db.commit().await
    }
}
