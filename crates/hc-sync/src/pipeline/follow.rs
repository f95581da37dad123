//! Completes records with what a [`Follower`] asks for, before they are compared.

use std::collections::HashMap;

use hc_diff::Node;
use hc_provider::{Error, Follower, Incomplete, Record};
use jiff::Timestamp;

use super::compare::{Comparer, version};
use crate::commit::Commit;
use crate::store::Prior;

impl Comparer<'_> {
    fn active_follower(&self) -> Option<&dyn Follower> {
        self.scope.follower().filter(|follower| !follower.settings().is_empty())
    }

    pub(super) fn is_followed(&self, node: &Node) -> bool {
        self.active_follower().is_some_and(|follower| follower.follows(node))
    }

    pub(super) fn is_followed_attr(&self, attr: &str) -> bool {
        self.scope.follower().is_some_and(|follower| follower.attrs().contains(&attr))
    }

    /// Adds the follower's attrs. A record that is as it was, and is not `is_certain` to need a look, keeps the stored ones.
    pub(super) async fn complete(
        &self,
        records: &mut [Record],
        priors: &HashMap<String, Prior>,
        is_certain: bool,
        commit: &mut Commit,
    ) -> Result<(), Error> {
        let Some(follower) = self.active_follower() else { return Ok(()) };
        let mut asked = Vec::new();
        let mut asked_records = Vec::new();
        for record in records.iter_mut().filter(|record| !record.is_complete) {
            let prior = priors.get(&record.key).filter(|prior| prior.deleted_at.is_none());
            let mut incomplete = Incomplete {
                key: record.key.clone(),
                node: record.node.clone(),
                stored: prior.map(Prior::node).transpose()?,
                is_new: prior.is_none() && self.is_newly_created(record),
                is_ours: false,
            };
            record.json = None;
            let may_have_changed = prior.is_none_or(|prior| {
                version(record) > prior.version || (version(record) == prior.version && record.may_be_stale)
            });
            if may_have_changed || is_certain {
                asked.push(incomplete);
                asked_records.push(record);
            } else {
                incomplete.keep(follower.attrs());
                record.node = incomplete.node;
            }
        }
        if !asked.is_empty() {
            let own = self.store.own_pull_requests(self.id, &asked).await?;
            asked.iter_mut().for_each(|incomplete| incomplete.is_ours = own.contains(&incomplete.key));
            match follower.complete(&mut asked).await {
                Ok(parts) => commit.parts.extend(parts),
                Err(error) => {
                    self.context.report_gap(&format!("all of {}", self.scope.name()), error)?;
                    asked.iter_mut().for_each(|incomplete| incomplete.keep(follower.attrs()));
                }
            }
        }
        for (record, complete) in asked_records.into_iter().zip(asked) {
            commit.asked.push(complete.key);
            record.node = complete.node;
        }
        Ok(())
    }

    /// A stored node as its listing would give it.
    pub(super) fn as_listed(&self, prior: &Prior) -> Result<Record, Error> {
        let mut node = prior.node()?;
        node.attrs.retain(|attr, _| !self.is_followed_attr(attr));
        let updated_at = prior.version.and_then(|version| Timestamp::from_millisecond(version).ok());
        Ok(Record { updated_at, ..Record::new(&prior.key, node) })
    }

    /// Makes `prior` agree with `node` in each followed attr that only one of them has, so that turning a
    /// setting on or off is no change.
    pub(super) fn align_followed_attrs(&self, prior: &mut Node, node: &Node) {
        for attr in self.scope.follower().iter().flat_map(|follower| follower.attrs()) {
            match node.attrs.get(*attr) {
                Some(value) => _ = prior.attrs.entry(*attr).or_insert_with(|| value.clone()),
                None => _ = prior.attrs.shift_remove(*attr),
            }
        }
    }
}
