use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use hc_provider::Error;
use sqlx::migrate::{MigrateError, Migrator};
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{ConnectOptions, Connection};

use super::copy::MOVED;
use super::errors::store_error;
use super::slow_read::DEFAULT_QUERY_TIMEOUT;
use super::{Identity, Pool, Team, sql};
use crate::Store;

static SQLITE_MIGRATIONS: Migrator = sqlx::migrate!("migrations/sqlite");
static POSTGRES_MIGRATIONS: Migrator = sqlx::migrate!("migrations/postgres");

/// This crate's transactions are far shorter, so a longer wait means that another program has the lock.
const LOCK_TIMEOUT: Duration = Duration::from_secs(15);
/// How long a task may queue for one of SQLite's connections.
const CONNECTION_WAIT_TIMEOUT: Duration = Duration::from_secs(5 * 60);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_SQLITE_READERS: u32 = 8;
/// A client that is frozen or cut off must not keep the write lock, or a source, from the others.
const SESSION_SETTINGS: &str = "SET idle_in_transaction_session_timeout = '15s'; SET tcp_keepalives_idle = 10;
    SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3; SET client_min_messages = warning; SET jit = off;
    SET default_transaction_isolation = 'read committed'";

impl Store {
    /// Opens the SQLite store at `path`, and creates or migrates it as needed.
    ///
    /// A store from a newer release, or another program's database, is refused untouched.
    pub async fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        Self::open_sqlite(path).await.map_err(|error| Error::Store(format!("{}: {error}", path.display())))
    }

    /// As [`open`](Self::open), for a `postgres://` URL. Workers that have the same `folder` on one
    /// machine take over each other's runs. Any other's are lost once it has been silent for `lease`.
    pub async fn connect(url: &str, folder: impl Into<PathBuf>, lease: Duration) -> Result<Self, Error> {
        let options: PgConnectOptions = url
            .parse()
            .map_err(|_| Error::Store("the store's URL is not like postgres://USER@HOST/DATABASE".to_owned()))?;
        let name = format!(
            "postgres://{}:{}/{}",
            options.get_host(),
            options.get_port(),
            options.get_database().unwrap_or_default()
        );
        let opened = Self::open_postgres(
            // PgBouncer refuses a connection that sets `extra_float_digits`, which sqlx does by default.
            options.application_name("hardcopy").extra_float_digits(None).disable_statement_logging(),
            folder.into(),
            lease,
            &name,
        );
        opened.await.map_err(|error| Error::Store(format!("{name}: {error}")))
    }

    /// Ends the use of an SQLite store by every clone. Nothing is lost without this, but the next
    /// process to open it has to read its whole log first.
    pub async fn close(&self) {
        // The writer goes last, since the last connection to close folds the log into the database.
        for pool in [&self.readers, &self.pool] {
            if let Pool::Sqlite(pool) = pool {
                // A statement that was given up on may still be running.
                let _ = tokio::time::timeout(Duration::from_secs(2), pool.close()).await;
            }
        }
    }

    async fn open_sqlite(path: &Path) -> Result<Self, Error> {
        let mut locks = path.canonicalize().unwrap_or_else(|_| path.to_owned()).into_os_string();
        locks.push("-locks");
        let options = SqliteConnectOptions::new()
            .filename(path)
            .create_if_missing(true)
            .page_size(16 << 10)
            // 4 MiB. A log that is written over costs less to flush than one that grows.
            .pragma("wal_autocheckpoint", "256")
            .busy_timeout(LOCK_TIMEOUT)
            // A claim that a power cut undid would start its command a second time.
            .synchronous(SqliteSynchronous::Full)
            // On macOS, a plain `fsync` leaves the data in the drive's cache.
            .pragma("fullfsync", "ON")
            .statement_cache_capacity(64)
            .row_buffer_size(500)
            .disable_statement_logging();
        let readers = SqlitePoolOptions::new()
            .max_connections(MAX_SQLITE_READERS)
            .acquire_timeout(CONNECTION_WAIT_TIMEOUT)
            .after_release(|connection, _| {
                // The time limit of the last query must not end the next one.
                Box::pin(async {
                    connection.lock_handle().await.map(|mut handle| handle.remove_progress_handler()).map(|()| true)
                })
            })
            .connect_lazy_with(options.clone().create_if_missing(false).pragma("query_only", "ON"));
        // SQLite has one writer anyway, and tasks queue for a connection more fairly than for its lock.
        let pool = SqlitePoolOptions::new()
            .max_connections(1)
            .test_before_acquire(false)
            .acquire_timeout(CONNECTION_WAIT_TIMEOUT)
            .idle_timeout(None)
            .max_lifetime(None)
            .connect_lazy_with(options);

        let store = Self {
            pool: Pool::Sqlite(pool.clone()),
            readers: Pool::Sqlite(readers),
            query_timeout: DEFAULT_QUERY_TIMEOUT,
            locks: folder(locks.into())?,
            identity: Arc::new(Identity::new()),
            team: None,
        };
        // SQLite does not wait for its lock while it switches a new file to WAL.
        let _lock = store.lock("open").await?;
        let needs_migration =
            store.needs_migration("SELECT name FROM sqlite_schema WHERE type = 'table'", &SQLITE_MIGRATIONS).await?;
        sql("PRAGMA journal_mode = WAL").execute(&store.pool).await?;
        if needs_migration {
            SQLITE_MIGRATIONS.run(&pool).await.map_err(cannot_migrate)?;
        }
        hc_provider::Memory::get(&store, MOVED).await?.map_or(Ok(store.clone()), |notice| Err(Error::Store(notice)))
    }

    async fn open_postgres(
        options: PgConnectOptions,
        locks: PathBuf,
        lease: Duration,
        name: &str,
    ) -> Result<Self, Error> {
        // One connection is tried first, since a pool would keep trying and then not say what went wrong.
        let first = tokio::time::timeout(CONNECT_TIMEOUT, options.connect()).await;
        let first = first.unwrap_or(Err(sqlx::Error::PoolTimedOut)).map_err(store_error)?;
        first.close().await.map_err(store_error)?;
        // Each scope that is being read and each source that is being watched takes one.
        let pool = PgPoolOptions::new()
            .max_connections(200)
            .acquire_timeout(CONNECT_TIMEOUT)
            .idle_timeout(Duration::from_secs(60))
            .after_connect(|connection, _| {
                Box::pin(async move { sqlx::Executor::execute(connection, SESSION_SETTINGS).await.map(drop) })
            })
            .connect_lazy_with(options);

        let locks = folder(locks)?;
        let identity = Arc::new(Identity::at(&locks).map_err(cannot_create)?);
        let team = Arc::new(Team::new(pool.clone(), identity.clone(), lease, name));
        let store = Self {
            pool: Pool::Postgres(pool.clone()),
            readers: Pool::Postgres(pool.clone()),
            query_timeout: DEFAULT_QUERY_TIMEOUT,
            locks,
            identity,
            team: Some(team.clone()),
        };
        let tables = "SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema()";
        if store.needs_migration(tables, &POSTGRES_MIGRATIONS).await? {
            POSTGRES_MIGRATIONS.run(&pool).await.map_err(cannot_migrate)?;
        }
        team.set_clock().await?;
        Ok(store)
    }

    async fn needs_migration(&self, list_tables: &str, migrations: &Migrator) -> Result<bool, Error> {
        let tables: Vec<String> = sql(list_tables).column(&self.pool).await?;
        let applied: Vec<(i64, Vec<u8>)> = match tables.iter().any(|table| table == "_sqlx_migrations") {
            true => sql("SELECT version, checksum FROM _sqlx_migrations ORDER BY version").all(&self.pool).await?,
            false => Vec::new(),
        };
        let is_ours = match applied.first() {
            Some((_, checksum)) => migrations.iter().any(|migration| migration.checksum == *checksum),
            None => tables.iter().all(|table| table == "_sqlx_migrations"),
        };
        if !is_ours {
            return Err(Error::Store("this is another program's database; choose another `store`".to_owned()));
        }
        if applied.iter().any(|(version, _)| !migrations.version_exists(*version)) {
            return Err(Error::Store(
                "the store was written by a newer release of hardcopy; upgrade to use it".to_owned(),
            ));
        }
        Ok(applied.len() < migrations.iter().count())
    }
}

fn folder(path: PathBuf) -> Result<PathBuf, Error> {
    std::fs::create_dir_all(&path).map(|()| path).map_err(cannot_create)
}

fn cannot_create(cause: std::io::Error) -> Error {
    Error::Store(format!("cannot create the store: {cause}"))
}

fn cannot_migrate(error: MigrateError) -> Error {
    match error {
        MigrateError::Execute(cause) | MigrateError::ExecuteMigration(cause, _) => store_error(cause),
        other => Error::Store(format!("cannot migrate the store: {other}")),
    }
}
