//! Records which files the views wrote, and a digest of each. The ledger is separate from the store, since a
//! store may serve many machines, and each machine has its own files.

mod bases;
mod pushes;

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use serde_json::json;
use sqlx::migrate::Migrator;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{AssertSqlSafe, ConnectOptions, SqlitePool};

pub(super) use self::bases::Base;
pub(super) use self::pushes::PushState;
use crate::Error;

static MIGRATIONS: Migrator = sqlx::migrate!();

/// The `node` of an entry whose node a push has created, and the store may not have yet.
pub(super) const NOT_STORED: i64 = 0;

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
    /// Whether the text with that `digest` is kept as a [`Base`].
    pub(super) has_base: bool,
}

const SELECT_ENTRIES: &str = "SELECT path, node, digest, prior, EXISTS (SELECT 1 FROM bases WHERE bases.digest = files.digest) AS has_base FROM files";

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
    _lock: Option<File>,
}

fn ledger_error(cause: impl std::fmt::Display) -> Error {
    Error::View(format!("cannot use the record of the views' files: {cause}"))
}

impl Ledger {
    /// Opens the ledger at `path`, and creates it if need be.
    pub async fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref().to_owned();
        // A refresh may hold the lock for long, so it is taken only to create or migrate the ledger.
        let creating = if path.exists() { None } else { Some(lock(&path, "lock").await?) };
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
        drop(creating);
        let applied = sqlx::query_scalar::<_, u32>("SELECT count(*) FROM _sqlx_migrations").fetch_one(&pool).await;
        if !applied.is_ok_and(|applied| applied as usize == MIGRATIONS.iter().count()) {
            let _lock = lock(&path, "lock").await?;
            MIGRATIONS.run(&pool).await.map_err(ledger_error)?;
        }
        Ok(Self { pool, path })
    }

    /// Waits until no other process is pushing. Hold the result from finding the edits until they are pushed.
    pub async fn lock_for_push(&self) -> Result<impl Send + Sync + use<>, Error> {
        lock(&self.path, "push-lock").await
    }

    /// As [`view`](Self::view), once no other process is changing any view's files.
    pub(super) async fn lock_view(&self, folder: &Path) -> Result<ViewLedger<'_>, Error> {
        let file_lock = lock(&self.path, "lock").await?;
        Ok(ViewLedger { _lock: Some(file_lock), ..self.view(folder).await? })
    }

    /// With the ledger at `P/.hardcopy/views.db`, the view `P/issues` is recorded as `issues`, so that the
    /// project `P` can be moved.
    pub(super) async fn view(&self, folder: &Path) -> Result<ViewLedger<'_>, Error> {
        let name = folder.strip_prefix(self.root()).unwrap_or(folder);
        let name = name.components().collect::<PathBuf>().to_string_lossy().into_owned();
        let select = sqlx::query_scalar("SELECT id FROM views WHERE folder = $1").bind(&name);
        let id = match select.fetch_optional(&self.pool).await.map_err(ledger_error)? {
            Some(id) => id,
            None => {
                let insert =
                    "INSERT INTO views (folder) VALUES ($1) ON CONFLICT DO UPDATE SET folder = $1 RETURNING id";
                let mut ids =
                    sqlx::query_scalar(insert).bind(&name).fetch_all(&self.pool).await.map_err(ledger_error)?;
                ids.pop().unwrap_or_default()
            }
        };
        Ok(ViewLedger { pool: &self.pool, id, _lock: None })
    }

    /// The folders of all views that it knows.
    pub(super) async fn folders(&self) -> Result<Vec<PathBuf>, Error> {
        let names = sqlx::query_scalar::<_, String>("SELECT folder FROM views").fetch_all(&self.pool).await;
        Ok(names.map_err(ledger_error)?.iter().map(|name| self.root().join(name)).collect())
    }

    fn root(&self) -> &Path {
        self.path.ancestors().nth(2).unwrap_or(Path::new(""))
    }
}

async fn lock(ledger: &Path, extension: &str) -> Result<File, Error> {
    let file =
        File::options().create(true).append(true).open(ledger.with_extension(extension)).map_err(ledger_error)?;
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
        let select = format!(
            "{SELECT_ENTRIES} INDEXED BY files_by_node WHERE view = $1 AND node IN (SELECT value FROM json_each($2))
             UNION {SELECT_ENTRIES} WHERE view = $1 AND path IN (SELECT value FROM json_each($3))"
        );
        sqlx::query_as(AssertSqlSafe(select))
            .bind(self.id)
            .bind(json!(nodes).to_string())
            .bind(json!(paths).to_string())
            .fetch_all(self.pool)
            .await
            .map_err(ledger_error)
    }

    pub(super) async fn all_entries(&self) -> Result<Vec<Entry>, Error> {
        let select = sqlx::query_as(AssertSqlSafe(format!("{SELECT_ENTRIES} WHERE view = $1"))).bind(self.id);
        select.fetch_all(self.pool).await.map_err(ledger_error)
    }

    /// The entries of the files that a refresh has had to leave as they were.
    pub(super) async fn entries_behind(&self) -> Result<Vec<Entry>, Error> {
        let select = format!("{SELECT_ENTRIES} INDEXED BY files_behind WHERE view = $1 AND is_behind = 1");
        sqlx::query_as(AssertSqlSafe(select)).bind(self.id).fetch_all(self.pool).await.map_err(ledger_error)
    }

    /// With `is_all`, no other file is behind.
    pub(super) async fn mark_behind(&self, paths: &[&str], is_all: bool) -> Result<(), Error> {
        let clear = "UPDATE files INDEXED BY files_behind SET is_behind = 0 WHERE view = $1 AND is_behind = 1";
        let mark = "UPDATE files SET is_behind = 1 WHERE view = $1 AND path IN (SELECT value FROM json_each($2))";
        for update in is_all.then_some(clear).into_iter().chain((!paths.is_empty()).then_some(mark)) {
            let update = sqlx::query(update).bind(self.id).bind(json!(paths).to_string());
            update.execute(self.pool).await.map_err(ledger_error)?;
        }
        Ok(())
    }

    /// Whether some file of the view was written with this digest.
    pub(super) async fn has_digest(&self, digest: &str) -> Result<bool, Error> {
        let select = "SELECT EXISTS (SELECT 1 FROM files WHERE view = $1 AND $2 IN (digest, prior))";
        sqlx::query_scalar(select).bind(self.id).bind(digest).fetch_one(self.pool).await.map_err(ledger_error)
    }

    pub(super) async fn save_entries(&self, entries: &[Entry]) -> Result<(), Error> {
        let rows: Vec<_> =
            entries.iter().map(|entry| json!([entry.path, entry.node, entry.digest, entry.prior])).collect();
        let replace = "REPLACE INTO files (view, path, node, digest, prior)
             SELECT $1, value ->> 0, value ->> 1, value ->> 2, value ->> 3 FROM json_each($2)";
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

    pub(super) async fn progress(&self) -> Result<Progress, Error> {
        let select = sqlx::query_as("SELECT settings, revision, thorough_at FROM views WHERE id = $1").bind(self.id);
        select.fetch_one(self.pool).await.map_err(ledger_error)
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
