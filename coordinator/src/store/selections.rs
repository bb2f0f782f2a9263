//! Choosing jobs for a list: by status, by what they need a person for, or by their words.

use agentloop_proto::Result;
use agentloop_proto::v1::Status;
use sqlx::{AssertSqlSafe, QueryBuilder, Sqlite};

use crate::store::database::{Connection, Db};
use crate::store::errors::Explained;
use crate::store::job_row::{JobRow, JobSeq};

#[derive(Debug, Clone, PartialEq)]
pub enum Selection {
    All,
    Status(Status),
    Attention(Attention),
    /// Those whose id and goal have each of these between them. Thai has no spaces between its
    /// words, so any part of a word counts.
    Words(Vec<String>),
}

/// What a job needs a person for. The database's `attention` column has the last two.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Attention {
    /// It has an open question.
    Questions,
    /// It has a change that nobody has looked at.
    Review,
    /// It has failed, is stuck, is held, or waits in vain.
    Stopped,
}

impl Attention {
    pub const ALL: [Self; 3] = [Self::Questions, Self::Review, Self::Stopped];

    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// A job that was made from another has that one's questions, so they are asked only once.
const WITH_OPEN_QUESTIONS: &str = "seq IN (
        SELECT job FROM questions
        WHERE human_answer IS NULL AND (sensitive OR advisor_answer IS NULL))
    AND NOT is_called_off AND has_history AND trial_run IS NULL
    AND NOT EXISTS (
        SELECT 1 FROM jobs AS later WHERE later.follows = jobs.seq AND later.relation != 'after'
            AND later.attempt_of IS NULL AND NOT later.is_called_off)";

/// For a job which will not pass, once that one is on no list itself.
const WAITING_IN_VAIN: &str = "is_waiting AND status = 'queued' AND (
    SELECT ended_at IS NOT NULL AND status != 'done' AND attention IS NULL
    FROM jobs AS awaited WHERE awaited.seq = jobs.builds_on)";

impl Selection {
    /// A query that starts with `SELECT columns` and ends with its conditions.
    fn query(&self, columns: &str) -> QueryBuilder<Sqlite> {
        let mut query = QueryBuilder::new(format!("SELECT {columns} FROM "));
        match self {
            Self::All => query.push("jobs WHERE attempt_of IS NULL"),
            Self::Status(status) => query
                .push("jobs WHERE attempt_of IS NULL AND status = ")
                .push_bind(status.name()),
            Self::Attention(Attention::Questions) => {
                query.push("jobs WHERE ").push(WITH_OPEN_QUESTIONS)
            }
            Self::Attention(Attention::Review) => query.push("jobs WHERE attention = 'review'"),
            Self::Attention(Attention::Stopped) => query.push(format!(
                "(SELECT {columns} FROM jobs WHERE attention = 'stopped' UNION ALL
                  SELECT {columns} FROM jobs INDEXED BY jobs_waiting WHERE {WAITING_IN_VAIN})
                 WHERE true"
            )),
            Self::Words(words) => {
                query.push("jobs INDEXED BY jobs_by_words WHERE attempt_of IS NULL");
                for word in words {
                    query.push(" AND instr(lower(id || ' ' || goal), lower(");
                    query.push_bind(word).push("))");
                }
                &mut query
            }
        };
        query
    }
}

impl<C: Connection> Db<C> {
    /// Newest first.
    pub async fn jobs_before(
        &mut self,
        before: JobSeq,
        selection: &Selection,
        most: u32,
    ) -> Result<Vec<JobRow>> {
        let mut query = selection.query("*");
        query.push(" AND seq < ").push_bind(before);
        query.push(" ORDER BY seq DESC LIMIT ").push_bind(most);
        let query = query.build_query_as();
        query.fetch_all(self.sql()).await.explained()
    }

    pub async fn count_needing(&mut self, attention: Attention) -> Result<u32> {
        let jobs = Selection::Attention(attention).query("seq").into_string();
        let query = sqlx::query_scalar(AssertSqlSafe(format!("SELECT count(*) FROM ({jobs})")));
        query.fetch_one(self.sql()).await.explained()
    }
}
