//! What has become of each lesson. Its text lives in its file.

use agentloop_proto::Result;
use serde::{Deserialize, Serialize};
use sqlx::types::Json;

use super::{Connection, Db, DbResult, JobSeq, Transaction};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Standing {
    /// A person wrote it.
    #[default]
    Yours,
    #[strum(to_string = "on trial")]
    OnTrial,
    Kept,
    Retired,
}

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
    /// The jobs that chance gave it to, and kept it from.
    pub with: Endings,
    pub without: Endings,
}

/// How a lesson came to be in, or out of, one job's prompts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, sqlx::Type)]
#[sqlx(rename_all = "lowercase")]
pub enum Exposure {
    Shown,
    With,
    Without,
}

impl<C: Connection> Db<C> {
    /// What the job's model wrote.
    pub async fn lessons_of(&mut self, job: JobSeq) -> Result<Vec<String>> {
        let query =
            sqlx::query_scalar("SELECT value FROM checkpoints, json_each(lessons) WHERE job = ?");
        query.bind(job).fetch_all(self.sql()).await.db()
    }

    pub async fn lesson_record(
        &mut self,
        file: &str,
        lesson: &str,
    ) -> Result<Option<LessonRecord>> {
        let query = sqlx::query_scalar("SELECT record FROM lessons WHERE file = ? AND lesson = ?")
            .bind(file)
            .bind(lesson);
        Ok(query
            .fetch_optional(self.sql())
            .await
            .db()?
            .map(|Json(record)| record))
    }

    pub async fn exposures(&mut self, job: JobSeq) -> Result<Vec<(String, Exposure)>> {
        sqlx::query_as("SELECT lesson, exposure FROM exposures WHERE job = ?")
            .bind(job)
            .fetch_all(self.sql())
            .await
            .db()
    }
}

impl Transaction<'_> {
    pub async fn save_lesson_record(
        &mut self,
        file: &str,
        lesson: &str,
        record: &LessonRecord,
    ) -> Result<()> {
        let query = sqlx::query("INSERT OR REPLACE INTO lessons VALUES (?, ?, ?)")
            .bind(file)
            .bind(lesson);
        query
            .bind(Json(record))
            .execute(self.sql())
            .await
            .db()
            .map(drop)
    }

    pub async fn expose(&mut self, job: JobSeq, lesson: &str, exposure: Exposure) -> Result<()> {
        let query = sqlx::query("INSERT OR IGNORE INTO exposures VALUES (?, ?, ?)")
            .bind(job)
            .bind(lesson);
        query
            .bind(exposure)
            .execute(self.sql())
            .await
            .db()
            .map(drop)
    }

    pub async fn clear_exposures(&mut self, job: JobSeq) -> Result<()> {
        sqlx::query("DELETE FROM exposures WHERE job = ?")
            .bind(job)
            .execute(self.sql())
            .await
            .db()
            .map(drop)
    }
}
