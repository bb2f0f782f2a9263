//! The whole prompt, reply, output or patch behind a line of the log.

use std::io::Read;

use agentloop_proto::{Context, MAX_WHOLE_BYTES, Result};
use agentloop_text as text;
use flate2::Compression;
use flate2::read::{DeflateDecoder, DeflateEncoder};

use crate::store::database::{Connection, Db};
use crate::store::errors::Explained;
use crate::store::job_row::JobSeq;

/// Ready to be stored. Make it before the transaction begins, since that takes time.
pub struct Whole {
    pub(super) lines: u32,
    pub(super) deflated: Vec<u8>,
}

impl Whole {
    /// `None` if there is no text.
    pub fn of(whole: &str) -> Result<Option<Self>> {
        if whole.is_empty() {
            return Ok(None);
        }
        let kept = text::start_of(whole, MAX_WHOLE_BYTES);
        let mut deflated = Vec::new();
        DeflateEncoder::new(kept.as_bytes(), Compression::fast())
            .read_to_end(&mut deflated)
            .context("cannot compress an output")?;
        Ok(Some(Self {
            lines: kept.lines().count() as u32,
            deflated,
        }))
    }
}

impl<C: Connection> Db<C> {
    pub async fn whole_of_event(&mut self, job: JobSeq, sequence: i64) -> Result<Option<String>> {
        let sql = "SELECT whole FROM events WHERE sequence = ? AND job = ? AND whole IS NOT NULL";
        let query = sqlx::query_scalar(sql).bind(sequence).bind(job);
        let found: Option<Vec<u8>> = query.fetch_optional(self.sql()).await.explained()?;
        let inflate = |deflated: Vec<u8>| std::io::read_to_string(DeflateDecoder::new(&*deflated));
        found
            .map(inflate)
            .transpose()
            .context("cannot read an output")
    }
}
