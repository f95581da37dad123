//! Records which files the views wrote, and a digest of each. The ledger is separate from the store, since a
//! store may serve many machines, and each machine has its own files.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use serde_json::json;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{ConnectOptions, SqlitePool};

use crate::Error;

/// A record of the files that views have written, so that no other file is ever touched.
#[derive(Clone, Debug)]
pub struct Ledger {
    pool: SqlitePool,
    path: PathBuf,
}

/// A file that a view wrote. The entry is saved before the file, and holds both the new and the prior
/// digest, so the view still recognises the file after a crash between the two.
#[derive(Clone, sqlx::FromRow)]
pub(super) struct Entry {
    pub(super) path: String,
    pub(super) node: i64,
    pub(super) digest: String,
    pub(super) prior: String,
}

/// How far a view was refreshed.
#[derive(sqlx::FromRow)]
pub(super) struct Progress {
    /// A digest of the store's id, the query, its parameters and the renders. A change forces a full refresh.
    pub(super) settings: String,
    pub(super) revision: i64,
    /// The time of the last full refresh, in seconds since 1970.
    pub(super) thorough_at: i64,
}

/// One view's part of the ledger.
pub(super) struct ViewLedger<'a> {
    pool: &'a SqlitePool,
    id: i64,
    _lock: File,
}

fn ledger_error(cause: impl std::fmt::Display) -> Error {
    Error::View(format!("cannot use the record of the views' files: {cause}"))
}

impl Ledger {
    /// Opens the ledger at `path`, and creates it if need be.
    pub async fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref().to_owned();
        let _lock = lock(&path).await?;
        let options =
            SqliteConnectOptions::new().filename(&path).create_if_missing(true).journal_mode(SqliteJournalMode::Wal);
        let options = options.synchronous(SqliteSynchronous::Normal).row_buffer_size(500).disable_statement_logging();
        let pool = SqlitePoolOptions::new()
            .max_connections(1)
            .idle_timeout(None)
            .max_lifetime(None)
            .connect_with(options)
            .await
            .map_err(ledger_error)?;
        sqlx::migrate!().run(&pool).await.map_err(ledger_error)?;
        Ok(Self { pool, path })
    }

    /// Waits until no other process is refreshing. With the ledger at `P/.hardcopy/views.db`, the view
    /// `P/issues` is recorded as `issues`, so that the project `P` can be moved.
    pub(super) async fn lock_view(&self, folder: &Path) -> Result<(ViewLedger<'_>, Progress), Error> {
        let file_lock = lock(&self.path).await?;
        let name = self.path.ancestors().nth(2).and_then(|root| folder.strip_prefix(root).ok()).unwrap_or(folder);
        let name = name.components().collect::<PathBuf>().to_string_lossy().into_owned();
        sqlx::query("INSERT INTO views (folder) VALUES ($1) ON CONFLICT DO NOTHING")
            .bind(&name)
            .execute(&self.pool)
            .await
            .map_err(ledger_error)?;
        let select =
            sqlx::query_as("SELECT id, settings, revision, thorough_at FROM views WHERE folder = $1").bind(&name);
        let (id, settings, revision, thorough_at) = select.fetch_one(&self.pool).await.map_err(ledger_error)?;
        Ok((ViewLedger { pool: &self.pool, id, _lock: file_lock }, Progress { settings, revision, thorough_at }))
    }
}

async fn lock(ledger: &Path) -> Result<File, Error> {
    let file = File::options().create(true).append(true).open(ledger.with_extension("lock")).map_err(ledger_error)?;
    tokio::task::spawn_blocking(|| file.lock().map(|()| file)).await.map_err(ledger_error)?.map_err(ledger_error)
}

impl ViewLedger<'_> {
    pub(super) async fn nodes(&self) -> Result<BTreeSet<i64>, Error> {
        let nodes: String = sqlx::query_scalar("SELECT json_group_array(node) FROM files WHERE view = $1")
            .bind(self.id)
            .fetch_one(self.pool)
            .await
            .map_err(ledger_error)?;
        serde_json::from_str(&nodes).map_err(ledger_error)
    }

    /// The entries of these nodes, and those at these paths.
    pub(super) async fn entries(&self, nodes: &BTreeSet<i64>, paths: &[&String]) -> Result<Vec<Entry>, Error> {
        let select =
            "SELECT * FROM files INDEXED BY files_by_node WHERE view = $1 AND node IN (SELECT value FROM json_each($2))
                      UNION SELECT * FROM files WHERE view = $1 AND path IN (SELECT value FROM json_each($3))";
        sqlx::query_as(select)
            .bind(self.id)
            .bind(json!(nodes).to_string())
            .bind(json!(paths).to_string())
            .fetch_all(self.pool)
            .await
            .map_err(ledger_error)
    }

    pub(super) async fn save_entries(&self, entries: &[Entry]) -> Result<(), Error> {
        let rows: Vec<_> =
            entries.iter().map(|entry| json!([entry.path, entry.node, entry.digest, entry.prior])).collect();
        let replace =
            "REPLACE INTO files SELECT $1, value ->> 0, value ->> 1, value ->> 2, value ->> 3 FROM json_each($2)";
        sqlx::query(replace)
            .bind(self.id)
            .bind(json!(rows).to_string())
            .execute(self.pool)
            .await
            .map_err(ledger_error)
            .map(drop)
    }

    pub(super) async fn remove_entries(&self, paths: &[&str]) -> Result<(), Error> {
        let delete = "DELETE FROM files WHERE view = $1 AND path IN (SELECT value FROM json_each($2))";
        sqlx::query(delete)
            .bind(self.id)
            .bind(json!(paths).to_string())
            .execute(self.pool)
            .await
            .map_err(ledger_error)
            .map(drop)
    }

    pub(super) async fn save_progress(&self, progress: &Progress) -> Result<(), Error> {
        let update =
            sqlx::query("UPDATE views SET settings = $2, revision = $3, thorough_at = $4 WHERE id = $1").bind(self.id);
        update
            .bind(&progress.settings)
            .bind(progress.revision)
            .bind(progress.thorough_at)
            .execute(self.pool)
            .await
            .map_err(ledger_error)
            .map(drop)
    }
}
