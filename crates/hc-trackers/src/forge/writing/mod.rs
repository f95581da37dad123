//! Writing to a forge. Neither forge has idempotency keys, and a 2xx does not prove that a change was made.

pub(crate) mod account;
pub(crate) mod checks;
pub(crate) mod comments;
mod editing;
pub(crate) mod issues;
pub(crate) mod merge;
pub(crate) mod pulls;
mod session;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use hc_diff::Node;
use hc_provider::{
    Account, CodeHost, Context, Outgoing, PullRequest, Repository, Scope, Tracker, Write, WriteError, WriteResult,
    Writer,
};
use jiff::SignedDuration;
use serde::de::IgnoredAny;

pub(crate) use self::session::Session;
use super::api::Api;
use super::{Forge, discovery, is_repository};
use crate::following::is_pull_request;
use crate::names::{is_below, name_in};

/// How far the forge's clock may be behind the store's.
pub(crate) const MAX_CLOCK_SKEW: SignedDuration = SignedDuration::from_hours(24);

#[async_trait]
impl Tracker for Forge {
    fn refusal(&self, write: &Write) -> Option<String> {
        let attrs = match write {
            Write::Set(attrs) => attrs,
            Write::Link { .. } => return Some("its issues have no links".to_owned()),
            _ => return None,
        };
        let settable = self.site.flavor.terms().settable_attrs;
        let attr = attrs.keys().find(|attr| !settable.contains(&attr.as_str()))?;
        Some(format!("it cannot set `{attr}`, but only {}", settable.join(", ")))
    }

    async fn comments(&self, context: &Context, node: &Node) -> Result<Vec<Node>, WriteError> {
        Session::open(self, context, node, false).await?.comments_on(node).await
    }

    async fn attachment(
        &self,
        context: &Context,
        node: &Node,
        link: &str,
        max_bytes: usize,
    ) -> Result<Option<Vec<u8>>, WriteError> {
        let session = Session::open(self, context, node, false).await?;
        let Some(url) = self.site.flavor.attachment_url(&session, link).await? else { return Ok(None) };
        Ok(Some(session.api.client.download(&url, max_bytes).await?))
    }
}

#[async_trait]
impl Writer for Forge {
    async fn send(&self, context: &Context, outgoing: Outgoing<'_>) -> Result<WriteResult, WriteError> {
        let session = Session::for_write(self, context, outgoing).await?;
        match outgoing.write {
            Write::Comment(text) => session.comment(text, outgoing).await,
            Write::EditComment { key, text } => session.edit_comment(key, &outgoing.marked(text)).await,
            Write::Labels { add, remove } => session.change_labels(add, remove, outgoing.is_in_doubt).await,
            Write::Set(attrs) => session.set(attrs).await,
            Write::PullRequest { .. } => session.open_pull_request(outgoing).await,
            Write::Checks { key, text, passed } => session.write_checks(key, text, *passed).await,
            Write::Reply { thread, text } => self.site.flavor.reply(&session, thread, text, outgoing).await,
            Write::RequestReview { key, logins } => session.request_review(key, logins).await,
            Write::RerunJobs { commit } => {
                let has_rerun = self.site.flavor.rerun_jobs(&session, commit).await?;
                Ok(WriteResult { key: has_rerun.then(|| commit.clone()), ..WriteResult::default() })
            }
            Write::Link { .. } => Err(WriteError::Refused(self.refusal(outgoing.write).unwrap_or_default())),
            Write::Merge { key, commit, method } => session.merge(key, commit, method, outgoing).await,
        }
    }

    async fn find(&self, context: &Context, outgoing: Outgoing<'_>) -> Result<Option<WriteResult>, WriteError> {
        let session = Session::for_write(self, context, Outgoing { is_optional: false, ..outgoing }).await?;
        match outgoing.write {
            Write::Comment(_) => session.find_comment(outgoing).await,
            Write::PullRequest { head, .. } => session.find_pull_request(head, outgoing).await,
            Write::Labels { add, remove } => {
                Ok(session.issue().await?.has_labels(add, remove).then(WriteResult::default))
            }
            Write::Set(attrs) => {
                Ok(session.issue().await?.first_difference(attrs).is_none().then(WriteResult::default))
            }
            Write::Merge { key, commit, .. } => session.find_merge(key, commit).await,
            Write::Reply { .. } => self.site.flavor.find_reply(&session, outgoing).await,
            // To make one of these twice does no harm.
            Write::EditComment { .. }
            | Write::Link { .. }
            | Write::Checks { .. }
            | Write::RequestReview { .. }
            | Write::RerunJobs { .. } => Ok(None),
        }
    }

    fn settle_time(&self) -> Duration {
        self.timeout
    }

    /// GitHub takes 65,536, and a marker and a note are still to be added.
    fn max_text_chars(&self) -> usize {
        60_000
    }

    fn reads_markdown(&self) -> bool {
        true
    }

    async fn login(&self, context: &Context) -> Option<String> {
        Api::login_of(self, self.token_for_writes(), context).await.ok()?
    }
}

#[async_trait]
impl CodeHost for Forge {
    async fn repository(&self, context: &Context, node: &Node) -> Result<Option<Repository>, WriteError> {
        let (Some(name), Some(number)) = (node.attr("repository").as_str(), node.attr("number").as_u64()) else {
            return Ok(None);
        };
        let slug = format!("{}-{number}", if is_pull_request(node) { "pull" } else { "issue" });
        Ok(Some(Repository { slug, ..self.repository_named(context, name).await? }))
    }

    fn hosted(&self, written: &str) -> Option<String> {
        let name = name_in(written, &self.site.clone_url(""))?;
        let is_in_an_org = self.orgs.iter().any(|org| is_below(name, org)) && is_repository(name);
        self.repos
            .iter()
            .find(|repo| repo.eq_ignore_ascii_case(name))
            .cloned()
            .or(is_in_an_org.then(|| name.to_owned()))
    }

    async fn repository_named(&self, context: &Context, name: &str) -> Result<Repository, WriteError> {
        Ok(Repository {
            token: self.token_for_writes().get(name, self.timeout, context).await?,
            push_permission: self.site.flavor.terms().push_permission.to_owned(),
            ..Repository::new(name, self.site.clone_url(name))
        })
    }

    async fn scope_key(&self, context: &Context, repository: &str) -> Result<String, WriteError> {
        let api = Arc::new(Api::connect(self, &self.token, repository, context).await?);
        if !discovery::is_remembered(&api, repository).await? {
            // This tells a wrong name, for which it is no use to wait, from a server that is down.
            let session = Session::for_repository(self, context, repository, "", false).await?;
            session.get::<IgnoredAny>(&session.url(&[])).await?;
        }
        Ok(discovery::named(&api, repository).await?.key())
    }

    async fn pull_request(&self, context: &Context, repository: &str, key: &str) -> Result<PullRequest, WriteError> {
        Session::for_repository(self, context, repository, key, false).await?.pull_request(key).await
    }

    async fn account(&self, context: &Context, repository: &str) -> Result<Option<Account>, WriteError> {
        match self.account_for(repository, context).await {
            // A token may push and yet not be allowed to ask whose it is.
            Err(WriteError::Refused(_) | WriteError::Gone(_)) => Ok(None),
            account => account,
        }
    }
}

impl Forge {
    fn token_for_writes(&self) -> &Arc<super::Token> {
        self.write_token.as_ref().unwrap_or(&self.token)
    }
}
