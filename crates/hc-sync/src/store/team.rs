//! What only a store for many machines needs: one clock, leases, and word of changes to the queue.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use hc_provider::{Error, lock};
use jiff::Timestamp;
use sqlx::PgPool;
use sqlx::postgres::PgListener;
use tokio::sync::{Notify, OnceCell, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::{Identity, Pool, millis, sql, time};
use crate::Store;

pub(super) const CHANNEL: &str = "hardcopy";
/// The lock is named for the schema, since one database may hold several stores.
pub(super) const BEGIN_WRITING: &str = "BEGIN; SELECT pg_advisory_xact_lock(hashtext(current_schema()), 0)";

/// A busy queue changes hundreds of times a second, and each process that wakes asks the database several things.
const MIN_TIME_BETWEEN_WAKES: Duration = Duration::from_millis(50);
const EXPIRED_LEASE_RETENTION: Duration = Duration::from_secs(24 * 60 * 60);

pub(crate) struct Team {
    pub(super) name: String,
    pub(super) pool: Pool,
    lease: Arc<Lease>,
    queue_changed: Arc<Notify>,
    next_wake: Mutex<Instant>,
    /// Each task ends when its set is dropped.
    renewing: OnceCell<JoinSet<()>>,
    listening: OnceLock<JoinSet<()>>,
}

struct Lease {
    pool: Pool,
    holder: Arc<Identity>,
    length: watch::Sender<Duration>,
    /// How far the server's clock is ahead of this machine's, in milliseconds.
    clock_skew: AtomicI64,
}

impl Lease {
    async fn renew(&self) -> Result<(), Error> {
        let upsert =
            "INSERT INTO workers VALUES ($1, $2, $3, $4, millis(now()), millis(now()) + $5) ON CONFLICT (process)
                      DO UPDATE SET seen_at = excluded.seen_at, expires_at = excluded.expires_at RETURNING seen_at";
        let holder = &self.holder;
        let pid = std::process::id();
        let mut upsert = sql(upsert);
        upsert
            .bind(&holder.process)
            .bind(&holder.site)
            .bind(holder.label(pid))
            .bind(pid)
            .bind(millis(*self.length.borrow()));
        upsert.number(&self.pool).await.map(|now| self.set_clock(now))
    }

    fn set_clock(&self, now: i64) {
        self.clock_skew.store(now - Timestamp::now().as_millisecond(), Relaxed);
    }
}

impl Team {
    pub(super) fn new(pool: PgPool, holder: Arc<Identity>, length: Duration, name: &str) -> Self {
        let lease = Arc::new(Lease {
            pool: Pool::Postgres(pool.clone()),
            holder,
            length: watch::Sender::new(length),
            clock_skew: 0.into(),
        });
        Self {
            name: name.to_owned(),
            pool: Pool::Postgres(pool),
            lease,
            queue_changed: Arc::default(),
            next_wake: Mutex::new(Instant::now()),
            renewing: OnceCell::new(),
            listening: OnceLock::new(),
        }
    }

    pub(super) async fn set_clock(&self) -> Result<(), Error> {
        sql("SELECT millis(now())").number(&self.lease.pool).await.map(|now| self.lease.set_clock(now))
    }

    pub(super) fn now(&self) -> Timestamp {
        time(Timestamp::now().as_millisecond() + self.lease.clock_skew.load(Relaxed))
    }

    /// Takes a lease for this process, and keeps renewing it.
    pub(crate) async fn join(&self) -> Result<(), Error> {
        let start = async {
            self.lease.renew().await?;
            let lease = self.lease.clone();
            Ok(JoinSet::from_iter([async move {
                let mut lengths = lease.length.subscribe();
                loop {
                    let length = *lengths.borrow_and_update();
                    // On a connection that is dead without knowing it, an answer would never come.
                    let _ = timeout(length / 2, lease.renew()).await;
                    let _ = timeout(length / 4, lengths.changed()).await;
                }
            }]))
        };
        self.renewing.get_or_try_init(|| start).await.map(drop)
    }
}

impl Store {
    /// Changes the `lease` that [`connect`](Self::connect) was given, for every clone. SQLite has no leases.
    pub fn set_lease(&self, lease: Duration) {
        if let Some(team) = &self.team {
            team.lease.length.send_if_modified(|length| std::mem::replace(length, lease) != lease);
        }
    }

    /// Completes when a process on any machine may have queued, cancelled or ended a run. With
    /// SQLite it never does.
    pub async fn queue_changed(&self) {
        let (Some(team), Pool::Postgres(pool)) = (&self.team, &self.pool) else { return std::future::pending().await };
        team.listening.get_or_init(|| JoinSet::from_iter([listen(pool.clone(), team.queue_changed.clone())]));
        let next_wake = *lock(&team.next_wake);
        sleep_until(next_wake).await;
        team.queue_changed.notified().await;
        *lock(&team.next_wake) = Instant::now() + MIN_TIME_BETWEEN_WAKES;
    }

    /// Whether another process has failed to renew its lease. After a restart of the server, each has time to.
    pub(crate) async fn has_lease_expired(&self, process: &str) -> Result<bool, Error> {
        if !self.is_shared() || process == self.identity.process {
            return Ok(false);
        }
        let valid = "SELECT count(*) FROM workers WHERE process = $1
                     AND greatest(expires_at, millis(pg_postmaster_start_time()) + expires_at - seen_at) > millis(now())";
        Ok(sql(valid).bind(process).number(&self.pool).await? == 0)
    }

    pub(crate) async fn forget_old_leases(&self) -> Result<(), Error> {
        if self.is_shared() {
            let cutoff = self.now().as_millisecond() - millis(EXPIRED_LEASE_RETENTION);
            sql("DELETE FROM workers WHERE expires_at < $1").bind(cutoff).execute(&self.pool).await?;
        }
        Ok(())
    }
}

async fn listen(pool: PgPool, queue_changed: Arc<Notify>) {
    loop {
        if let Ok(mut listener) = PgListener::connect_with(&pool).await
            && listener.listen(CHANNEL).await.is_ok()
        {
            // Once at the start too, for what was missed while there was no connection.
            queue_changed.notify_one();
            while listener.try_recv().await.is_ok() {
                queue_changed.notify_one();
            }
        }
        sleep(Duration::from_secs(1)).await;
    }
}
