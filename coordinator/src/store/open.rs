//! Opening, creating and migrating the database.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use agentloop_disk as disk;
use agentloop_proto::{Error, ErrorKind, Result};
use sqlx::migrate::MigrateError;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{ConnectOptions, SqliteConnection};

use crate::clock::Clock;
use crate::mode::Mode;
use crate::store::database::Database;
use crate::store::errors::{Explained, explain};

/// Marks a SQLite file as ours.
const APPLICATION_ID: [u8; 4] = *b"AgLp";
/// Where SQLite's header has that mark.
const APPLICATION_ID_OFFSET: usize = 68;
/// With that mark, and every migration applied. The build script makes it.
const EMPTY_DATABASE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/empty.db"));
/// For a service. Each costs a thread, memory and a reading of the schema.
const READERS: u32 = 4;
/// In pages. Every commit empties a reader's cache, and the system has the file's pages anyway.
const READER_CACHE: &str = "64";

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

pub async fn open(file: &Path, clock: Clock, mode: Mode) -> Result<Database> {
    if holds_nothing(file) {
        create(file)?;
    }
    let options = SqliteConnectOptions::new()
        .filename(file)
        .synchronous(SqliteSynchronous::Full)
        .disable_statement_logging();
    let for_writer = options
        .clone()
        .journal_mode(SqliteJournalMode::Wal)
        // What undoes one member of a group would otherwise go to a temporary file.
        .pragma("temp_store", "MEMORY");
    let mut writer = for_writer.connect().await.explained()?;
    migrate(&mut writer, file).await?;
    let readers = SqlitePoolOptions::new()
        .max_connections(if mode == Mode::Service { READERS } else { 1 })
        .test_before_acquire(false)
        .connect_lazy_with(options.read_only(true).pragma("cache_size", READER_CACHE));
    Ok(Database::new(writer, readers, clock))
}

fn holds_nothing(file: &Path) -> bool {
    match file.metadata() {
        Ok(found) => found.len() == 0,
        Err(error) => error.kind() == io::ErrorKind::NotFound,
    }
}

fn create(file: &Path) -> Result<()> {
    // SQLite would replay the log of a database that was deleted into the new one.
    for ending in ["db-wal", "db-shm", "db-journal"] {
        disk::remove(&file.with_extension(ending))?;
    }
    disk::replace_durably(file, EMPTY_DATABASE)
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
