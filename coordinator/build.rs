//! Makes an empty database with every migration applied. A new root starts as a copy of it, which
//! takes one write and one sync.

use std::path::{Path, PathBuf};
use std::{env, error::Error, fs};

use sqlx::migrate::Migrator;
use sqlx::sqlite::{SqliteConnectOptions, SqliteSynchronous};
use sqlx::{ConnectOptions, Connection};

/// The application id is "AgLp". The times would make each build differ.
const FINISH: &str = "
    PRAGMA application_id = 0x41674c70;
    UPDATE _sqlx_migrations SET installed_on = '1970-01-01 00:00:00', execution_time = 0;
    VACUUM;
    PRAGMA journal_mode = WAL";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=migrations");
    let file = PathBuf::from(env::var("OUT_DIR")?).join("empty.db");
    // SQLite takes an empty file for a new database.
    fs::write(&file, "")?;
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    runtime.block_on(fill(&file))
}

async fn fill(file: &Path) -> Result<(), Box<dyn Error>> {
    let options = SqliteConnectOptions::new()
        .filename(file)
        .synchronous(SqliteSynchronous::Off);
    let mut connection = options.connect().await?;
    let migrations = Migrator::new(Path::new("migrations")).await?;
    migrations.run_direct(None, &mut connection, false).await?;
    sqlx::raw_sql(FINISH).execute(&mut connection).await?;
    Ok(connection.close().await?)
}
