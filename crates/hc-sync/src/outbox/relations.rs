//! What a node belongs to, and what hardcopy itself has done to it.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use hc_diff::{Change, ChangeType, Node};
use hc_provider::{Error, Incomplete, Provider, Write, marker_in};
use jiff::Timestamp;
use serde_json::Value;

use super::record::WriteRecord;
use crate::store::{NodeRef, SCOPE_OF_PULL_REQUEST, ScopeId, from_json, sql, time};
use crate::{Approval, RunId, Starter, Store, StoredChange, StoredNode};

/// How long a new comment waits for its issue to be listed.
const MAX_PARENT_DELAY: Duration = Duration::from_secs(10 * 60);
/// How far back among a node's changes to look for those of a write.
const CHANGES_SEARCHED: u32 = 50;
/// Well below any database's limit on parameters.
const NODES_PER_READ: usize = 400;

/// Answers questions about one node, which need not be stored yet.
#[derive(Clone, Copy)]
pub struct Relations<'a> {
    pub(crate) store: &'a Store,
    pub(crate) provider: &'a dyn Provider,
    pub(crate) scope: ScopeId,
    pub(crate) key: &'a str,
    pub(crate) node: &'a Node,
    /// When the node was last edited, if a sync is about to store it.
    pub(crate) version: Option<i64>,
}

/// A write of one of hardcopy's runs, which has been made or may have been.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OwnWrite {
    /// The run, or 0 for a write that belongs to none.
    pub run: RunId,
    /// Who is behind that run.
    pub started_by: Starter,
    /// Whose token it was made with, if that is known.
    pub login: Option<String>,
    /// What was written.
    pub write: Write,
    created_at: i64,
}

impl Store {
    /// The relations of a stored node of this provider's.
    pub fn relations<'a>(&'a self, stored: &'a StoredNode, provider: &'a dyn Provider) -> Relations<'a> {
        Relations { store: self, provider, scope: stored.scope, key: &stored.key, node: &stored.node, version: None }
    }
}

impl Relations<'_> {
    /// The node that work on this one is about, unless that is this one. A comment belongs to its issue or
    /// pull request, and a pull request that hardcopy opened belongs to the issue that it was opened for.
    pub async fn ticket(&self) -> Result<Option<StoredNode>, Error> {
        let Some(parent_id) = self.provider.parent_of(self.node) else { return self.opened_for().await };
        match self.store.node_with_id(&parent_id).await? {
            Some(parent) => Ok(self.store.relations(&parent, self.provider).opened_for().await?.or(Some(parent))),
            None if self.is_recent() => Err(Error::NotListedYet(parent_id)),
            None => Ok(None),
        }
    }

    /// The write that made this comment or pull request, if hardcopy did.
    pub async fn origin(&self) -> Result<Option<OwnWrite>, Error> {
        self.origin_record().await?.as_ref().map(OwnWrite::of).transpose()
    }

    /// Whether a run has opened a pull request for this node, or has pushed to one.
    pub async fn has_pull_request(&self) -> Result<bool, Error> {
        let Some(node) = self.node_ref().await? else { return Ok(false) };
        let mut select = sql("SELECT id FROM writes WHERE node = $1 AND kind = 'pull_request' LIMIT 1");
        Ok(select.bind(node.0).value::<i64>(&self.store.pool).await?.is_some())
    }

    /// The writes that have changed this node, oldest first: of labels, of attrs, and merges.
    pub async fn edits(&self) -> Result<Vec<OwnWrite>, Error> {
        if self.provider.tracker().is_none() && self.provider.code_host().is_none() {
            return Ok(Vec::new());
        }
        let Some(node) = self.node_ref().await? else { return Ok(Vec::new()) };
        let mut edits = self.store.own_edits(node).await?;
        // The merge of a pull request is recorded with its ticket, which it closes too.
        if let Some(ticket) = self.opened_for().await? {
            let is_its_merge = |edit: &OwnWrite| matches!(&edit.write, Write::Merge { key, .. } if key == self.key);
            edits.extend(self.store.own_edits(ticket.node_ref).await?.into_iter().filter(is_its_merge));
        }
        Ok(edits)
    }

    /// The writes that explain some of `part` of a change that is about to be stored. A write explains
    /// only the first change that shows it, since a person may do the same thing later.
    pub async fn causes_of(&self, part: &Change) -> Result<Vec<OwnWrite>, Error> {
        let mut causes = self.edits().await?;
        causes.retain(|edit| explains(&edit.write, part));
        if causes.is_empty() {
            return Ok(causes);
        }
        let Some(node) = self.node_ref().await? else { return Ok(Vec::new()) };
        let history = self.store.history(node, CHANGES_SEARCHED).await?;
        causes.retain(|edit| {
            let seen_since = history.iter().filter(|seen| seen.at >= time(edit.created_at));
            let seen: Vec<&Change> =
                seen_since.flat_map(|seen| &seen.changes).filter(|it| it.field == part.field).collect();
            // A write of several requests may show in several changes.
            edit.parts().iter().any(|own| explains(own, part) && !seen.iter().any(|seen| explains(own, seen)))
        });
        Ok(causes)
    }

    /// The latest write that gave this attr the text that it has, if hardcopy did.
    pub async fn write_behind(&self, attr: &str) -> Result<Option<OwnWrite>, Error> {
        let has_set_it = |edit: &OwnWrite| match &edit.write {
            Write::Set(attrs) => attrs.get(attr).is_some_and(|value| is_same_value(value, self.node.attr(attr))),
            _ => false,
        };
        Ok(self.edits().await?.into_iter().rfind(has_set_it))
    }

    /// Whether the store has had this node since before `time`, and has seen no change to this attr from then on.
    pub async fn has_been_unchanged_since(&self, attr: &str, time: Timestamp) -> Result<bool, Error> {
        let Some(node) = self.node_ref().await? else { return Ok(false) };
        let history = self.store.history(node, CHANGES_SEARCHED).await?;
        let since: Vec<&StoredChange> = history.iter().filter(|seen| seen.at >= time).collect();
        let leaves_it_alone = |seen: &&StoredChange| {
            seen.change_type == ChangeType::Updated && seen.changes.iter().all(|part| part.field != attr)
        };
        Ok(since.len() < CHANGES_SEARCHED as usize && since.iter().all(leaves_it_alone))
    }

    /// The text of this node that has been approved, if any has.
    pub async fn approval(&self) -> Result<Option<Approval>, Error> {
        let Some(node) = self.node_ref().await? else { return Ok(None) };
        Approval::load(&self.store.pool, node).await
    }

    /// The relations of another stored node of the same provider, such as its ticket.
    pub fn of<'b>(&'b self, other: &'b StoredNode) -> Relations<'b> {
        self.store.relations(other, self.provider)
    }

    fn is_recent(&self) -> bool {
        self.version.is_some_and(|at| self.store.now().duration_since(time(at)).unsigned_abs() < MAX_PARENT_DELAY)
    }

    async fn node_ref(&self) -> Result<Option<NodeRef>, Error> {
        let mut select = sql("SELECT ref FROM nodes WHERE scope = $1 AND key = $2");
        Ok(select.bind(self.scope.0).bind(self.key).value(&self.store.pool).await?.map(NodeRef))
    }

    async fn opened_for(&self) -> Result<Option<StoredNode>, Error> {
        match self.origin_record().await? {
            Some(record) if matches!(record.write()?, Write::PullRequest { .. }) => {
                self.store.node(NodeRef(record.node)).await
            }
            _ => Ok(None),
        }
    }

    /// Anyone can copy a marker, so the marker counts only until the write knows the key of what it made.
    async fn origin_record(&self) -> Result<Option<WriteRecord>, Error> {
        if self.provider.tracker().is_none() && self.provider.code_host().is_none() {
            return Ok(None);
        }
        let mut select = sql(format!(
            "SELECT writes.* FROM writes LEFT JOIN nodes AS ticket ON ticket.ref = writes.node
             WHERE marker = $1 AND coalesce(remote_key, $2) = $2 AND (kind <> 'pull_request' OR {SCOPE_OF_PULL_REQUEST} = $3)
             UNION ALL
             SELECT writes.* FROM writes JOIN nodes AS ticket ON ticket.ref = writes.node
             WHERE kind = 'pull_request' AND remote_key = $2 AND {SCOPE_OF_PULL_REQUEST} = $3"
        ));
        select.bind(self.node.attr("body").as_str().and_then(marker_in)).bind(self.key).bind(self.scope.0);
        let records: Vec<WriteRecord> = select.all(&self.store.pool).await?;
        let is_by_its_token =
            |record: &WriteRecord| record.login.as_ref().is_none_or(|login| is_author(login, self.node));
        Ok(records.into_iter().find(|record| record.remote_key.is_some() || is_by_its_token(record)))
    }
}

impl Store {
    /// The keys of those of a scope's nodes that are pull requests which a run has opened. Until the forge's answer
    /// has given its key, one is known by its marker together with its author.
    pub(crate) async fn own_pull_requests(
        &self,
        scope: ScopeId,
        nodes: &[Incomplete],
    ) -> Result<HashSet<String>, Error> {
        let mut own = HashSet::new();
        for chunk in nodes.chunks(NODES_PER_READ) {
            let marker_of = |it: &Incomplete| it.node.attr("body").as_str().and_then(marker_in).map(str::to_owned);
            // `CROSS` keeps SQLite from starting with all the nodes of the scope.
            let mut select = sql("SELECT writes.* FROM writes CROSS JOIN nodes AS ticket WHERE writes.id IN (
                                      SELECT id FROM writes WHERE kind = 'pull_request' AND remote_key IN ");
            select.push_list(chunk.iter().map(|it| &it.key)).push(" UNION SELECT id FROM writes WHERE marker IN ");
            select.push_list(chunk.iter().filter_map(marker_of)).push(") AND kind = 'pull_request' AND was_there = 0");
            select
                .push(" AND ticket.ref = writes.node AND ")
                .push(SCOPE_OF_PULL_REQUEST)
                .push(" = ")
                .push_bind(scope.0)
                .cached_if(false);
            for record in select.all::<WriteRecord>(&self.pool).await? {
                let has_its_marker = |it: &&Incomplete| {
                    let is_by_its_token = record.login.as_ref().is_some_and(|login| is_author(login, &it.node));
                    is_by_its_token && marker_of(it).as_ref() == Some(&record.marker)
                };
                own.extend(record.remote_key.clone().or_else(|| Some(chunk.iter().find(has_its_marker)?.key.clone())));
            }
        }
        Ok(own)
    }

    /// The writes of labels and attrs to a node, and the merges that close it, oldest first.
    pub async fn own_edits(&self, node: NodeRef) -> Result<Vec<OwnWrite>, Error> {
        let records = WriteRecord::on_node(self, node).await?;
        let sent = records.iter().filter(|record| record.may_have_acted());
        let mut edits = sent.map(OwnWrite::of).collect::<Result<Vec<_>, _>>()?;
        edits.retain(|edit| matches!(edit.write, Write::Labels { .. } | Write::Set(_) | Write::Merge { .. }));
        Ok(edits)
    }
}

impl OwnWrite {
    fn of(record: &WriteRecord) -> Result<Self, Error> {
        Ok(Self {
            run: RunId(record.run),
            started_by: record.started_by.as_deref().map(from_json).transpose()?.unwrap_or_default(),
            login: record.login.clone(),
            write: record.write()?,
            created_at: record.created_at,
        })
    }

    /// The write, with each label as a write of its own.
    fn parts(&self) -> Vec<Write> {
        let Write::Labels { add, remove } = &self.write else { return vec![self.write.clone()] };
        let added = add.iter().map(|name| Write::Labels { add: vec![name.clone()], remove: Vec::new() });
        let removed = remove.iter().map(|name| Write::Labels { add: Vec::new(), remove: vec![name.clone()] });
        added.chain(removed).collect()
    }
}

/// Whether `write` would bring about some of `part`.
fn explains(write: &Write, part: &Change) -> bool {
    match write {
        Write::Labels { add, remove } if part.field == "labels" => {
            let old = lowercase_names(&part.old_value);
            let new = lowercase_names(&part.new_value);
            let add: Vec<String> = add.iter().map(|name| name.to_lowercase()).collect();
            // On Gitea, adding `status/done` can take `status/new` away.
            let is_displaced =
                |name: &str| scope_of(name).is_some() && add.iter().any(|it| scope_of(it) == scope_of(name));
            let is_removed = |name: &str| remove.iter().any(|it| it.to_lowercase() == name) || is_displaced(name);
            new.difference(&old).any(|name| add.contains(name)) || old.difference(&new).any(|name| is_removed(name))
        }
        Write::Set(attrs) => attrs.iter().any(|(attr, value)| {
            // A tracker has its own spelling and order for names, so only plain values are compared.
            let is_comparable = *attr == part.field && !part.new_value.is_array();
            Write::attrs_moved_by(attr).contains(&part.field.as_str())
                && (!is_comparable || is_same_value(value, &part.new_value))
        }),
        Write::Merge { .. } => part.field == "merged" || Write::attrs_moved_by("state").contains(&part.field.as_str()),
        _ => false,
    }
}

/// A tracker may trim a text, change its line ends or its letter case, and give null for an empty one.
fn is_same_value(sent: &Value, stored: &Value) -> bool {
    let normal = |value: &Value| match value {
        Value::Null => String::new(),
        Value::String(text) => text.trim().replace("\r\n", "\n").to_lowercase(),
        other => other.to_string(),
    };
    normal(sent) == normal(stored)
}

fn scope_of(label: &str) -> Option<&str> {
    label.rsplit_once('/').map(|(scope, _)| scope)
}

fn is_author(login: &str, node: &Node) -> bool {
    node.attr("author").as_str().is_some_and(|author| author.eq_ignore_ascii_case(login))
}

fn lowercase_names(names: &Value) -> BTreeSet<String> {
    names.as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_lowercase).collect()
}

impl std::fmt::Debug for Relations<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Relations").field(&self.node.id).finish()
    }
}
