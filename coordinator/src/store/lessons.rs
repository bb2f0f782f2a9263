//! What has become of each lesson. Its text lives in its file.

use agentloop_proto::Result;
use serde::{Deserialize, Serialize};
use sqlx::FromRow;
use sqlx::types::Json;

use crate::store::database::{Connection, Db, Transaction};
use crate::store::errors::Explained;
use crate::store::job_row::JobSeq;

/// Equal for two lessons that differ only in case, spacing, quotes or closing marks.
#[derive(Debug, Clone, PartialEq, Eq, Hash, sqlx::Type)]
#[sqlx(transparent)]
pub struct LessonKey(String);

impl LessonKey {
    pub fn of(lesson: &str) -> Self {
        let is_ignored = |character: char| character.is_whitespace() || "`'\"".contains(character);
        let bare = lesson.to_lowercase().replace(is_ignored, "");
        Self(bare.trim_end_matches(['.', '!']).into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Standing {
    /// A person wrote it.
    #[default]
    Yours,
    /// A model wrote it, and too few jobs have ended to judge it.
    #[strum(to_string = "on trial")]
    OnTrial,
    Kept,
    Retired,
}

/// Sums over some jobs that have ended.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Endings {
    pub jobs: u32,
    pub passed: u32,
    pub calls: u32,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LessonRecord {
    pub standing: Standing,
    pub shown: Endings,
    /// The jobs that chance gave it to.
    pub with: Endings,
    /// The jobs that chance kept it from.
    pub without: Endings,
}

/// How a lesson came to be in, or out of, one job's prompts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, sqlx::Type)]
#[sqlx(rename_all = "lowercase")]
pub enum Exposure {
    /// Every job got it.
    Shown,
    /// Chance gave it to this job.
    With,
    /// Chance kept it from this job.
    Without,
}

#[derive(FromRow)]
pub struct ExposureRow {
    pub lesson: LessonKey,
    pub exposure: Exposure,
}

impl<C: Connection> Db<C> {
    /// What the job's model wrote.
    pub async fn lessons_of(&mut self, job: JobSeq) -> Result<Vec<String>> {
        sqlx::query_scalar("SELECT value FROM checkpoints, json_each(lessons) WHERE job = ?")
            .bind(job)
            .fetch_all(self.sql())
            .await
            .explained()
    }

    pub async fn lesson_record(
        &mut self,
        file: &str,
        lesson: &LessonKey,
    ) -> Result<Option<LessonRecord>> {
        let found = sqlx::query_scalar("SELECT record FROM lessons WHERE file = ? AND lesson = ?")
            .bind(file)
            .bind(lesson)
            .fetch_optional(self.sql())
            .await
            .explained()?;
        Ok(found.map(|Json(record)| record))
    }

    /// Those that have not been counted yet.
    pub async fn exposures(&mut self, job: JobSeq) -> Result<Vec<ExposureRow>> {
        sqlx::query_as("SELECT lesson, exposure FROM exposures WHERE job = ?")
            .bind(job)
            .fetch_all(self.sql())
            .await
            .explained()
    }
}

impl Transaction {
    pub async fn save_lesson_record(
        &mut self,
        file: &str,
        lesson: &LessonKey,
        record: &LessonRecord,
    ) -> Result<()> {
        sqlx::query("INSERT OR REPLACE INTO lessons VALUES (?, ?, ?)")
            .bind(file)
            .bind(lesson)
            .bind(Json(record))
            .execute(self.sql())
            .await
            .explained()?;
        Ok(())
    }

    pub async fn add_exposure(&mut self, job: JobSeq, row: &ExposureRow) -> Result<()> {
        self.later("INSERT OR IGNORE INTO exposures VALUES (?, ?, ?)")
            .bind(job)
            .bind(&row.lesson)
            .bind(row.exposure);
        Ok(())
    }

    pub async fn clear_exposures(&mut self, job: JobSeq) -> Result<()> {
        sqlx::query("DELETE FROM exposures WHERE job = ?")
            .bind(job)
            .execute(self.sql())
            .await
            .explained()?;
        Ok(())
    }
}
