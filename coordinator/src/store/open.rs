//! Opening, creating and migrating the database.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use agentloop_proto::{Error, ErrorKind, Result};
use sqlx::migrate::MigrateError;
use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{ConnectOptions, SqliteConnection};

use crate::clock::Clock;
use crate::store::database::Database;
use crate::store::errors::{Explained, explain};

/// Marks a SQLite file as ours.
const APPLICATION_ID: [u8; 4] = *b"AgLp";
/// Where SQLite's header has that mark.
const APPLICATION_ID_OFFSET: usize = 68;
const READERS: u32 = 4;

/// Reads the header as a plain file, because SQLite would write beside a database that it opens.
pub fn refuse_foreign(database: &Path) -> Result<()> {
    let length = APPLICATION_ID_OFFSET + APPLICATION_ID.len();
    let mut header = Vec::new();
    let read =
        File::open(database).and_then(|file| file.take(length as u64).read_to_end(&mut header));
    // A missing file will be created, and SQLite says what is wrong with one that cannot be read.
    if read.is_err() || header.is_empty() {
        return Ok(());
    }
    if header.get(APPLICATION_ID_OFFSET..) == Some(&APPLICATION_ID) {
        return Ok(());
    }
    let message = format!(
        "{} is not this program's database; it may be the Python tool's. It was not touched. \
         Use a new folder as --root",
        database.display()
    );
    Err(Error::new(ErrorKind::NeedsPerson, message))
}

pub async fn open(file: &Path, clock: Clock) -> Result<Database> {
    let options = SqliteConnectOptions::new()
        .filename(file)
        .synchronous(SqliteSynchronous::Full)
        .disable_statement_logging();
    let creating = options.clone().create_if_missing(true);
    let mut writer = creating.connect().await.explained()?;
    // Before WAL is on, so that the mark is in the file itself.
    mark_as_ours(&mut writer).await?;
    sqlx::query("PRAGMA journal_mode = WAL")
        .execute(&mut writer)
        .await
        .explained()?;
    migrate(&mut writer, file).await?;
    let readers = SqlitePoolOptions::new()
        .max_connections(READERS)
        .test_before_acquire(false)
        .connect_lazy_with(options.read_only(true));
    Ok(Database::new(writer, readers, clock))
}

async fn mark_as_ours(connection: &mut SqliteConnection) -> Result<()> {
    let found: i32 = sqlx::query_scalar("PRAGMA application_id")
        .fetch_one(&mut *connection)
        .await
        .explained()?;
    if found == 0 {
        let ours = i32::from_be_bytes(APPLICATION_ID);
        let statement = format!("PRAGMA application_id = {ours}");
        sqlx::query(sqlx::AssertSqlSafe(statement))
            .execute(connection)
            .await
            .explained()?;
    }
    Ok(())
}

async fn migrate(connection: &mut SqliteConnection, file: &Path) -> Result<()> {
    match sqlx::migrate!().run_direct(None, connection, false).await {
        Ok(()) => Ok(()),
        Err(MigrateError::Execute(cause) | MigrateError::ExecuteMigration(cause, _)) => {
            Err(explain(cause))
        }
        Err(cause) => {
            let message = format!(
                "{} is from a newer release. Upgrade agentloop ({cause})",
                file.display()
            );
            Err(Error::new(ErrorKind::NeedsPerson, message).with_source(cause))
        }
    }
}
