//! One statement, and one kind of transaction, for either database.

use std::borrow::Cow;

use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use hc_provider::Error;
use hc_report::Usd;
use sqlx::postgres::{PgArguments, PgRow};
use sqlx::sqlite::{SqliteArguments, SqliteRow};
use sqlx::{Arguments, AssertSqlSafe, FromRow, PgPool, Postgres, Sqlite, SqlitePool, Transaction};

use super::damaged;
use super::errors::store_error;

/// Stands in the text for the next value. SQLite is slow to look up many numbered parameters.
const NEXT_VALUE: char = '\0';

#[derive(Clone)]
pub(crate) enum Pool {
    Sqlite(SqlitePool),
    Postgres(PgPool),
}

pub(crate) enum Tx {
    Sqlite(Transaction<'static, Sqlite>),
    Postgres(Transaction<'static, Postgres>),
}

/// Where a statement runs.
pub(crate) enum Db<'a> {
    Pool(&'a Pool),
    Tx(&'a mut Tx),
}

impl<'a> From<&'a Pool> for Db<'a> {
    fn from(pool: &'a Pool) -> Self {
        Self::Pool(pool)
    }
}

impl<'a> From<&'a mut Tx> for Db<'a> {
    fn from(tx: &'a mut Tx) -> Self {
        Self::Tx(tx)
    }
}

impl Pool {
    /// Begins a transaction with these statements.
    pub(crate) async fn begin(&self, statements: &str) -> Result<Tx, Error> {
        let statements = AssertSqlSafe(statements.to_owned());
        let transaction = match self {
            Self::Sqlite(pool) => pool.begin_with(statements).await.map(Tx::Sqlite),
            Self::Postgres(pool) => pool.begin_with(statements).await.map(Tx::Postgres),
        };
        transaction.map_err(store_error)
    }
}

impl Tx {
    pub(crate) async fn commit(self) -> Result<(), Error> {
        match self {
            Tx::Sqlite(tx) => tx.commit().await.map_err(store_error),
            Tx::Postgres(tx) => run_to_completion(tx.commit()).await,
        }
    }

    pub(crate) async fn rollback(self) -> Result<(), Error> {
        match self {
            Tx::Sqlite(tx) => tx.rollback().await.map_err(store_error),
            Tx::Postgres(tx) => run_to_completion(tx.rollback()).await,
        }
    }

    /// Commits, and wakes the workers on other machines.
    pub(crate) async fn commit_and_notify(mut self) -> Result<(), Error> {
        if matches!(self, Tx::Postgres(_)) {
            sql(format!("NOTIFY {}", super::team::CHANNEL)).execute(&mut self).await?;
        }
        self.commit().await
    }
}

/// Ends a transaction even if the caller is dropped. If that were cut short, sqlx would take the transaction for
/// open and end it a second time, which PostgreSQL answers with a warning.
async fn run_to_completion(ending: impl Future<Output = sqlx::Result<()>> + Send + 'static) -> Result<(), Error> {
    tokio::spawn(ending).await.unwrap_or(Err(sqlx::Error::WorkerCrashed)).map_err(store_error)
}

pub(crate) trait Row:
    for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow> + Send + Unpin + 'static
{
}

impl<T: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow> + Send + Unpin + 'static> Row for T {}

/// Null has a type too, for PostgreSQL's sake.
#[derive(Clone, PartialEq)]
pub(crate) enum Param {
    Integer(Option<i64>),
    Text(Option<String>),
    Bytes(Vec<u8>),
}

macro_rules! params {
    ($($from:ty => |$value:ident| $param:expr;)*) => {
        $(impl From<$from> for Param {
            fn from($value: $from) -> Self {
                $param
            }
        })*
    };
}

params! {
    i64 => |number| Self::Integer(Some(number));
    u32 => |number| Self::Integer(Some(number.into()));
    Option<i64> => |number| Self::Integer(number);
    Usd => |amount| Self::Integer(Some(amount.billionths()));
    Option<Usd> => |amount| Self::Integer(amount.map(Usd::billionths));
    &str => |text| Self::Text(Some(text.to_owned()));
    &String => |text| Self::Text(Some(text.clone()));
    String => |text| Self::Text(Some(text));
    Option<&str> => |text| Self::Text(text.map(str::to_owned));
    &Option<String> => |text| Self::Text(text.clone());
}

/// A statement and its values: either `$1` and [`bind`](Self::bind), or [`push_bind`](Self::push_bind).
pub(crate) struct Sql {
    text: String,
    params: Vec<Param>,
    is_cached: bool,
}

pub(crate) fn sql(text: impl Into<String>) -> Sql {
    Sql { text: text.into(), params: Vec::new(), is_cached: true }
}

/// Expands `$run` once for each kind of connection, since sqlx's types differ for each.
macro_rules! on {
    ($sql:expr, $db:expr, |$text:ident, $values:ident, $executor:ident| $run:expr) => {{
        macro_rules! with {
            ($form:ident, $connection:expr) => {{
                let ($text, $values) = $sql.$form().map_err(store_error)?;
                let $executor = $connection;
                $run
            }};
        }
        match $db {
            Db::Pool(Pool::Sqlite(pool)) => with!(for_sqlite, pool),
            Db::Pool(Pool::Postgres(pool)) => with!(for_postgres, pool),
            Db::Tx(Tx::Sqlite(tx)) => with!(for_sqlite, &mut **tx),
            Db::Tx(Tx::Postgres(tx)) => with!(for_postgres, &mut **tx),
        }
    }};
}

impl Sql {
    pub(crate) fn bind(&mut self, value: impl Into<Param>) -> &mut Self {
        self.params.push(value.into());
        self
    }

    pub(crate) fn push(&mut self, text: &str) -> &mut Self {
        self.text.push_str(text);
        self
    }

    pub(crate) fn push_bind(&mut self, value: impl Into<Param>) -> &mut Self {
        self.text.push(NEXT_VALUE);
        self.bind(value)
    }

    /// Appends `(a, b, …)`. An empty list is `('')`, which no name is in.
    pub(crate) fn push_list(&mut self, items: impl IntoIterator<Item = impl Into<Param>>) -> &mut Self {
        let mut before = "(";
        for item in items {
            self.push(std::mem::replace(&mut before, ", ")).push_bind(item);
        }
        self.push(if before == "(" { "('')" } else { ")" })
    }

    /// Appends `VALUES (…), (…)` for at least one row.
    pub(crate) fn push_rows<R: IntoIterator<Item = Param>>(&mut self, rows: impl IntoIterator<Item = R>) -> &mut Self {
        for (index, row) in rows.into_iter().enumerate() {
            self.push(if index == 0 { " VALUES " } else { ", " }).push_list(row);
        }
        self
    }

    /// A statement whose text seldom recurs should not crowd out those that do.
    pub(crate) fn cached_if(&mut self, is_cached: bool) -> &mut Self {
        self.is_cached = is_cached;
        self
    }

    pub(crate) fn rows<'a, T: Row>(&mut self, db: impl Into<Db<'a>>) -> Result<BoxStream<'a, Result<T, Error>>, Error> {
        let is_cached = self.is_cached;
        Ok(on!(self, db.into(), |text, values, db| sqlx::query_as_with(text, values).persistent(is_cached).fetch(db))
            .map_err(store_error)
            .boxed())
    }

    pub(crate) async fn all<'a, T: Row>(&mut self, db: impl Into<Db<'a>>) -> Result<Vec<T>, Error> {
        self.rows(db)?.try_collect().await
    }

    /// The only column of each row.
    pub(crate) async fn column<'a, T>(&mut self, db: impl Into<Db<'a>>) -> Result<Vec<T>, Error>
    where
        (T,): Row,
    {
        Ok(self.all(db).await?.into_iter().map(|(value,)| value).collect())
    }

    /// The only column of the only row, if there is one.
    pub(crate) async fn value<'a, T>(&mut self, db: impl Into<Db<'a>>) -> Result<Option<T>, Error>
    where
        (T,): Row,
    {
        Ok(self.column(db).await?.pop())
    }

    /// The count or the id that the statement always gives.
    pub(crate) async fn number<'a>(&mut self, db: impl Into<Db<'a>>) -> Result<i64, Error> {
        self.value(db).await?.ok_or_else(|| damaged("a row is missing"))
    }

    /// Returns how many rows it changed.
    pub(crate) async fn execute<'a>(&mut self, db: impl Into<Db<'a>>) -> Result<u64, Error> {
        let is_cached = self.is_cached;
        Ok(on!(self, db.into(), |text, values, db| sqlx::query_with(text, values)
            .persistent(is_cached)
            .execute(db)
            .await
            .map_err(store_error)?
            .rows_affected()))
    }

    fn for_sqlite(&mut self) -> sqlx::Result<(AssertSqlSafe<String>, SqliteArguments)> {
        let mut values = SqliteArguments::default();
        let added = self.params.drain(..).try_for_each(|param| match param {
            Param::Integer(number) => values.add(number),
            Param::Text(text) => values.add(text),
            Param::Bytes(bytes) => values.add(bytes),
        });
        added.map(|()| (AssertSqlSafe(self.text.replace(NEXT_VALUE, "?")), values)).map_err(sqlx::Error::Encode)
    }

    fn for_postgres(&mut self) -> sqlx::Result<(AssertSqlSafe<String>, PgArguments)> {
        let mut values = PgArguments::default();
        let added = self.params.drain(..).try_for_each(|param| match param {
            Param::Integer(number) => values.add(number),
            Param::Text(text) => values.add(text.as_deref().map(without_nul)),
            Param::Bytes(bytes) => values.add(bytes),
        });
        let mut text = String::new();
        for (number, piece) in self.text.split(NEXT_VALUE).enumerate() {
            if number > 0 {
                text.push_str(&format!("${number}"));
            }
            text.push_str(piece);
        }
        added.map(|()| (AssertSqlSafe(text), values)).map_err(sqlx::Error::Encode)
    }
}

/// PostgreSQL's text cannot hold a NUL. Attrs lose nothing by this, since JSON writes a NUL as an escape.
fn without_nul(text: &str) -> Cow<'_, str> {
    if text.contains('\0') { text.replace('\0', "\u{fffd}").into() } else { text.into() }
}
