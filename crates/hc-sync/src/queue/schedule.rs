//! How far each schedule has fired. The store knows nothing of cron lines.

use hc_provider::Error;
use jiff::Timestamp;

use super::{Subject, admit};
use crate::store::{sql, time};
use crate::{Cause, NodeRef, Queue, Request};

impl Queue {
    /// Up to when the schedule with this name has fired. One that is new begins now.
    pub async fn schedule_position(&self, name: &str) -> Result<Timestamp, Error> {
        if let Some(at) =
            sql("SELECT fired_at FROM schedules WHERE name = $1").bind(name).value(&self.store.pool).await?
        {
            return Ok(time(at));
        }
        let mut begin = sql("INSERT INTO schedules (name, fired_at) VALUES ($1, $2)
                             ON CONFLICT (name) DO UPDATE SET fired_at = schedules.fired_at RETURNING fired_at");
        begin.bind(name).bind(self.store.now().as_millisecond()).number(&self.store.pool).await.map(time)
    }

    /// Moves a schedule on and admits its runs, in one transaction. It does neither, and returns `false`,
    /// if another process has moved it since it stood at `from`.
    pub async fn fire_schedule(
        &self,
        name: &str,
        (from, to): (Timestamp, Timestamp),
        requests: &[(Request, Option<NodeRef>, Cause)],
    ) -> Result<bool, Error> {
        let mut tx = self.begin().await?;
        let mut advance = sql("UPDATE schedules SET fired_at = $3 WHERE name = $1 AND fired_at = $2");
        if advance.bind(name).bind(from.as_millisecond()).bind(to.as_millisecond()).execute(&mut tx).await? == 0 {
            return tx.rollback().await.map(|()| false);
        }
        for (request, node, cause) in requests {
            admit(&mut tx, request, &Subject::on(*node), cause, self.store.now().as_millisecond()).await?;
        }
        tx.commit_and_notify().await.map(|()| true)
    }

    /// Forgets all schedules but these, so that one that comes back is new.
    pub async fn keep_schedules(&self, names: &[String]) -> Result<(), Error> {
        sql("DELETE FROM schedules WHERE name NOT IN ").push_list(names).execute(&self.store.pool).await.map(drop)
    }
}
