//! Opening, creating and migrating the database.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use agentloop_proto::{Error, ErrorKind, Result};
use jiff::Timestamp;
use sqlx::{
    ConnectOptions,
    migrate::MigrateError,
    sqlite::{SqliteConnectOptions, SqlitePoolOptions, SqliteSynchronous},
};
use tokio::sync::{Mutex, watch};

use super::{DbResult, Store, Writer};

/// Marks a SQLite file as ours, at offset 68 of its header.
const APPLICATION_ID: [u8; 4] = *b"AgLp";

/// Reads the header as a plain file, because SQLite would write beside a database that it opens.
pub fn refuse_foreign(database: &Path) -> Result<()> {
    let mut header = Vec::new();
    let read = File::open(database).and_then(|file| file.take(72).read_to_end(&mut header));
    if read.is_err() || header.is_empty() || header.get(68..) == Some(&APPLICATION_ID) {
        return Ok(());
    }
    let message = format!(
        "{} is not this program's database; it may be the Python tool's. It was not touched. Use a new folder as --root",
        database.display()
    );
    Err(Error::new(ErrorKind::NeedsPerson, message))
}

impl Store {
    pub async fn open(
        file: &Path,
        clock: Arc<dyn Fn() -> Timestamp + Send + Sync>,
    ) -> Result<Self> {
        let options = SqliteConnectOptions::new()
            .filename(file)
            .synchronous(SqliteSynchronous::Full)
            .disable_statement_logging();
        let mut connection = options
            .clone()
            .create_if_missing(true)
            .connect()
            .await
            .db()?;
        if sqlx::query_scalar::<_, i32>("PRAGMA application_id")
            .fetch_one(&mut connection)
            .await
            .db()?
            == 0
        {
            // Before WAL is on, so that the mark is in the file itself.
            let mark = format!(
                "PRAGMA application_id = {}",
                i32::from_be_bytes(APPLICATION_ID)
            );
            sqlx::query(sqlx::AssertSqlSafe(mark))
                .execute(&mut connection)
                .await
                .db()?;
        }
        sqlx::query("PRAGMA journal_mode = WAL")
            .execute(&mut connection)
            .await
            .db()?;
        match sqlx::migrate!()
            .run_direct(None, &mut connection, false)
            .await
        {
            Ok(()) => {}
            Err(MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _)) => {
                Err(error).db()?
            }
            Err(error) => {
                let message = format!(
                    "{} is from a newer release. Upgrade agentloop ({error})",
                    file.display()
                );
                return Err(Error::new(ErrorKind::NeedsPerson, message));
            }
        }
        let readers = SqlitePoolOptions::new()
            .max_connections(4)
            .test_before_acquire(false)
            .connect_lazy_with(options.read_only(true));
        let writer = Mutex::new(Writer {
            connection,
            in_transaction: false,
        });
        Ok(Self {
            writer,
            readers,
            clock,
            commits: watch::Sender::new(()),
        })
    }
}
