//! Writes that wait to go to SQLite together.
//!
//! Each connection has a thread, and a trip there takes longer than most statements, while every
//! other writer waits. So a write whose result nobody reads is only added to a batch. The batch
//! runs before the next query, or with the commit, and that is where its error shows.

use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use futures_util::{FutureExt, StreamExt, TryFutureExt};
use sqlx::error::BoxDynError;
use sqlx::query::Query;
use sqlx::sqlite::{
    SqliteArguments, SqliteQueryResult, SqliteRow, SqliteStatement, SqliteTypeInfo,
};
use sqlx::{
    Arguments, AssertSqlSafe, Describe, Either, Encode, Execute, Executor, SqlStr, Sqlite,
    SqliteConnection, Type,
};

/// A longer batch is unlikely to come again, and would push others out of the cache.
const MAX_CACHED_STATEMENTS: usize = 8;

#[derive(Debug, Default)]
pub struct Batch {
    statements: Vec<&'static str>,
    arguments: SqliteArguments,
    failure: Option<BoxDynError>,
}

impl Batch {
    /// Its parameters must be a plain `?` each, since numbers would count from the batch's start.
    pub fn add(&mut self, statement: &'static str) -> &mut Self {
        self.statements.push(statement);
        self
    }

    pub fn bind<'a>(&mut self, value: impl Encode<'a, Sqlite> + Type<Sqlite>) -> &mut Self {
        if let Err(error) = self.arguments.add(value) {
            self.failure = Some(error);
        }
        self
    }

    /// Empties the batch. The query's rows are those of any `SELECT` in it.
    pub fn take(&mut self) -> sqlx::Result<Query<'static, Sqlite, SqliteArguments>> {
        let batch = std::mem::take(self);
        if let Some(error) = batch.failure {
            return Err(sqlx::Error::Encode(error));
        }
        let query = sqlx::query_with(AssertSqlSafe(batch.statements.join(";")), batch.arguments);
        Ok(query.persistent(batch.statements.len() <= MAX_CACHED_STATEMENTS))
    }

    pub async fn run(&mut self, connection: &mut SqliteConnection) -> sqlx::Result<()> {
        if !self.statements.is_empty() {
            self.take()?.execute(connection).await?;
        }
        Ok(())
    }
}

/// A connection that runs its batch before any query.
#[derive(Debug)]
pub struct AfterBatch<'a> {
    pub connection: &'a mut SqliteConnection,
    pub batch: &'a mut Batch,
}

impl<'a> AfterBatch<'a> {
    async fn ready(self) -> sqlx::Result<&'a mut SqliteConnection> {
        self.batch.run(self.connection).await?;
        Ok(self.connection)
    }
}

impl<'c> Executor<'c> for AfterBatch<'c> {
    type Database = Sqlite;

    fn fetch_many<'e, 'q: 'e, E: 'q + Execute<'q, Sqlite>>(
        self,
        query: E,
    ) -> BoxStream<'e, sqlx::Result<Either<SqliteQueryResult, SqliteRow>>>
    where
        'c: 'e,
    {
        let rows = self.ready().map_ok(|ready| ready.fetch_many(query));
        rows.try_flatten_stream().boxed()
    }

    fn fetch_optional<'e, 'q: 'e, E: 'q + Execute<'q, Sqlite>>(
        self,
        query: E,
    ) -> BoxFuture<'e, sqlx::Result<Option<SqliteRow>>>
    where
        'c: 'e,
    {
        async { self.ready().await?.fetch_optional(query).await }.boxed()
    }

    fn prepare_with<'e>(
        self,
        sql: SqlStr,
        parameters: &'e [SqliteTypeInfo],
    ) -> BoxFuture<'e, sqlx::Result<SqliteStatement>>
    where
        'c: 'e,
    {
        self.connection.prepare_with(sql, parameters)
    }

    fn describe<'e>(self, sql: SqlStr) -> BoxFuture<'e, sqlx::Result<Describe<Sqlite>>>
    where
        'c: 'e,
    {
        self.connection.describe(sql)
    }
}
