//! Which of the things that people have said on a ticket a session has been given.

use hc_provider::Error;

use super::row::{TICKET, fetch_runs, select_runs};
use crate::store::sql;
use crate::{NodeRef, Queue, Run, RunId};

/// One piece of feedback that one session has been given.
#[derive(Clone, Debug, PartialEq)]
pub struct Given {
    /// What the caller knows the piece by.
    pub piece: String,
    /// It is empty for a command that has no session.
    pub session: String,
    /// The run that has to answer it.
    pub run: RunId,
    /// Where it was said, in a form of the caller's own.
    pub origin: String,
}

impl Queue {
    /// All that has been given on this ticket.
    pub async fn given(&self, ticket: NodeRef) -> Result<Vec<Given>, Error> {
        let mut select = sql("SELECT piece, session, run, origin FROM feedback WHERE ticket = $1 ORDER BY run, piece");
        let rows: Vec<(String, String, i64, String)> = select.bind(ticket.0).all(&self.store.pool).await?;
        Ok(rows
            .into_iter()
            .map(|(piece, session, run, origin)| Given { piece, session, run: RunId(run), origin })
            .collect())
    }

    /// Records all of these or none. To do so again changes nothing.
    pub async fn note_given(&self, ticket: NodeRef, given: &[Given]) -> Result<(), Error> {
        let mut tx = self.begin().await?;
        for Given { piece, session, run, origin } in given {
            let mut upsert =
                sql("INSERT INTO feedback (ticket, piece, session, run, origin) VALUES ($1, $2, $3, $4, $5)
                 ON CONFLICT (ticket, piece, session) DO UPDATE SET run = excluded.run");
            upsert.bind(ticket.0).bind(piece).bind(session).bind(run.0).bind(origin).execute(&mut tx).await?;
        }
        tx.commit().await
    }

    /// The latest run that has begun on this ticket, apart from those on events. With `only_agents`, one counts
    /// only if it had a workspace or a session, or has asked.
    pub async fn latest_work_on(&self, ticket: NodeRef, only_agents: bool) -> Result<Option<Run>, Error> {
        let agents =
            if only_agents { "AND (uses_workspace = 1 OR session IS NOT NULL OR state = 'asked')" } else { "" };
        let mut select = select_runs(&format!(
            "id = (SELECT max(id) FROM runs WHERE (node = $1 OR ticket = $1) AND {TICKET} = $1
                   AND attempt > 0 AND state <> 'skipped' AND change <> 'event' {agents})"
        ));
        Ok(fetch_runs(select.bind(ticket.0), &self.store.pool).await?.pop())
    }
}
