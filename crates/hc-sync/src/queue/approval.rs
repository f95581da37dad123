//! The text of a ticket that someone has approved. Its author may have rewritten the ticket since.

use hc_diff::{Attrs, Node};
use hc_provider::Error;

use crate::store::{Db, from_json, sql, to_json};
use crate::{Cause, NodeRef, Queue};

/// A ticket's text as it was approved.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Approval {
    /// The hook that it was approved for.
    pub hook: String,
    /// Each attr that the ticket's author can rewrite.
    pub text: Attrs,
}

impl Approval {
    /// Approves these attrs as `node` has them.
    pub fn of(node: &Node, attrs: &[impl AsRef<str>], hook: impl Into<String>) -> Self {
        let text = attrs.iter().filter_map(|attr| node.attrs.get_key_value(attr.as_ref()));
        Self { hook: hook.into(), text: text.map(|(attr, value)| (attr.clone(), value.clone())).collect() }
    }

    /// Gives a copy of its ticket the approved text.
    pub fn apply_to(&self, ticket: &mut Node) {
        for (attr, approved) in &self.text {
            if let Some(value) = ticket.attrs.get_mut(attr) {
                value.clone_from(approved);
            }
        }
    }

    /// For a cause whose node is the ticket. No trace is left of any other text.
    pub(super) fn apply_to_cause(&self, cause: &mut Cause) {
        match cause {
            Cause::Change(change) => {
                self.apply_to(&mut change.node);
                change.prior.iter_mut().for_each(|prior| self.apply_to(prior));
                change.changes.retain(|part| !self.text.contains_key(&part.field));
            }
            Cause::Manual(Some(node)) | Cause::Schedule(Some(node)) => self.apply_to(node),
            Cause::Manual(None) | Cause::Schedule(None) | Cause::Event(_) => {}
        }
    }

    pub(crate) async fn load<'a>(db: impl Into<Db<'a>>, ticket: NodeRef) -> Result<Option<Self>, Error> {
        let mut select = sql("SELECT hook, text FROM approvals WHERE node = $1");
        let row: Option<(String, String)> = select.bind(ticket.0).all(db).await?.pop();
        row.map(|(hook, text)| Ok(Self { hook, text: from_json(&text)? })).transpose()
    }

    pub(crate) async fn save<'a>(&self, db: impl Into<Db<'a>>, ticket: NodeRef) -> Result<(), Error> {
        let mut upsert = sql("INSERT INTO approvals (node, hook, text) VALUES ($1, $2, $3)
             ON CONFLICT (node) DO UPDATE SET hook = excluded.hook, text = excluded.text");
        upsert.bind(ticket.0).bind(&self.hook).bind(to_json(&self.text)?).execute(db).await.map(drop)
    }
}

impl Queue {
    /// The text of this ticket that has been approved, if any has.
    pub async fn approval(&self, ticket: NodeRef) -> Result<Option<Approval>, Error> {
        Approval::load(&self.store.pool, ticket).await
    }

    /// Makes this the ticket's approved text, in place of any earlier one.
    pub async fn approve(&self, ticket: NodeRef, approval: &Approval) -> Result<(), Error> {
        approval.save(&self.store.pool, ticket).await
    }
}
