//! A write as a row of the table `writes`.

use hc_diff::Node;
use hc_provider::{Error, Outgoing, Write, WriteResult, new_marker};

use super::{Elsewhere, Target};
use crate::store::{NodeRef, damaged, from_json, sql, time, to_json};
use crate::{Run, Store};

/// Runs count from 1.
const NO_RUN: i64 = 0;

#[derive(Clone, sqlx::FromRow)]
pub(super) struct WriteRecord {
    id: i64,
    pub(super) marker: String,
    pub(super) run: i64,
    pub(super) node: i64,
    pub(super) started_by: Option<String>,
    pub(super) login: Option<String>,
    pub(super) created_at: i64,
    /// Set from just before a request until its answer is known.
    pub(super) sent_at: Option<i64>,
    pub(super) sends: i64,
    pub(super) done_at: Option<i64>,
    pub(super) remote_key: Option<String>,
    url: Option<String>,
    was_there: i64,
    partly_made: i64,
    content: String,
    elsewhere: Option<String>,
}

impl WriteRecord {
    pub(super) async fn find_or_create(
        store: &Store,
        name: &str,
        kind: &str,
        run: Option<&Run>,
        Target { node, elsewhere }: Target<'_>,
        write: &Write,
    ) -> Result<Self, Error> {
        let started_by = run.map(|run| run.started_by.clone()).unwrap_or_default();
        let hook = run.map(|run| run.hook.as_str());
        let run = run.map_or(NO_RUN, |run| run.id.0);
        // Until it has been sent, the newest text counts. After that it is whatever was sent.
        let mut upsert =
            sql("INSERT INTO writes (name, marker, kind, run, node, started_by, created_at, content, hook, elsewhere, scope)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11) ON CONFLICT (name) DO UPDATE SET content =
                 CASE WHEN coalesce(writes.sent_at, writes.done_at) IS NULL AND writes.partly_made = 0
                      THEN excluded.content ELSE writes.content END
             RETURNING *");
        upsert.bind(name).bind(new_marker()).bind(kind).bind(run).bind(node.node_ref.0);
        upsert.bind(to_json(&started_by)?).bind(store.now().as_millisecond()).bind(to_json(write)?).bind(hook);
        upsert.bind(elsewhere.map(to_json).transpose()?.as_deref()).bind(elsewhere.map(|it| it.scope.as_str()));
        upsert.all(&store.pool).await?.pop().ok_or_else(|| damaged("a write is missing"))
    }

    /// Those to a node that are no comments, oldest first.
    pub(super) async fn on_node(store: &Store, node: NodeRef) -> Result<Vec<Self>, Error> {
        let select = "SELECT * FROM writes WHERE node = $1 AND kind NOT IN ('comment', 'status') ORDER BY id";
        sql(select).bind(node.0).all(&store.pool).await
    }

    pub(super) fn write(&self) -> Result<Write, Error> {
        from_json(&self.content)
    }

    pub(super) fn elsewhere(&self) -> Result<Option<Elsewhere>, Error> {
        self.elsewhere.as_deref().map(from_json).transpose()
    }

    pub(super) fn written(&self) -> Option<WriteResult> {
        self.done_at.map(|_| WriteResult {
            key: self.remote_key.clone(),
            url: self.url.clone(),
            was_there: self.was_there == 1,
            ..WriteResult::default()
        })
    }

    /// Whether any of its requests has changed something, or may have.
    pub(super) fn may_have_acted(&self) -> bool {
        self.sent_at.or(self.done_at).is_some() || self.partly_made == 1
    }

    pub(super) fn outgoing<'a>(
        &'a self,
        node: &'a Node,
        elsewhere: Option<&'a Elsewhere>,
        write: &'a Write,
    ) -> Outgoing<'a> {
        Outgoing {
            node,
            repository: elsewhere.map(|it| it.name.as_str()),
            is_of_same_source: elsewhere.is_none_or(|it| it.is_of_same_source),
            write,
            marker: &self.marker,
            since: time(self.created_at),
            is_in_doubt: self.may_have_acted(),
            is_optional: false,
        }
    }

    pub(super) async fn begin_sending(&mut self, store: &Store, login: Option<String>) -> Result<(), Error> {
        self.login = login;
        self.set_sent_at(store, Some(store.now().as_millisecond())).await
    }

    pub(super) async fn count_doubt(&mut self, store: &Store) -> Result<(), Error> {
        self.sends += 1;
        self.set_sent_at(store, Some(store.now().as_millisecond())).await
    }

    pub(super) async fn mark_partly_made(&mut self, store: &Store) -> Result<(), Error> {
        self.partly_made = 1;
        sql("UPDATE writes SET partly_made = 1 WHERE id = $1").bind(self.id).execute(&store.pool).await.map(drop)
    }

    pub(super) async fn set_sent_at(&mut self, store: &Store, sent_at: Option<i64>) -> Result<(), Error> {
        self.sent_at = sent_at;
        let mut update = sql("UPDATE writes SET sent_at = $2, sends = $3, login = $4 WHERE id = $1");
        update.bind(self.id).bind(sent_at).bind(self.sends).bind(&self.login).execute(&store.pool).await.map(drop)
    }

    pub(super) async fn finish(&mut self, store: &Store, written: WriteResult) -> Result<WriteResult, Error> {
        if let Some(effect) = &written.effect {
            self.content = to_json(effect)?;
        }
        let mut update = sql(
            "UPDATE writes SET sent_at = NULL, done_at = $2, remote_key = $3, url = $4, was_there = $5, content = $6 WHERE id = $1",
        );
        update.bind(self.id).bind(store.now().as_millisecond()).bind(&written.key).bind(&written.url);
        update.bind(i64::from(written.was_there)).bind(&self.content).execute(&store.pool).await?;
        Ok(written)
    }

    pub(super) async fn set_content(&self, store: &Store, write: &Write) -> Result<(), Error> {
        let update = "UPDATE writes SET content = $2 WHERE id = $1";
        sql(update).bind(self.id).bind(to_json(write)?).execute(&store.pool).await.map(drop)
    }

    /// Lets the next write of this name be a new one.
    pub(super) async fn release_name(&self, store: &Store) -> Result<(), Error> {
        sql("UPDATE writes SET name = marker WHERE id = $1").bind(self.id).execute(&store.pool).await.map(drop)
    }

    /// The row stays under another name, so that the comment is still known as hardcopy's own.
    pub(super) async fn retire(&self, store: &Store) -> Result<(), Error> {
        let retire = "UPDATE writes SET name = marker, kind = 'comment' WHERE id = $1";
        sql(retire).bind(self.id).execute(&store.pool).await.map(drop)
    }
}
