//! Writing to GitLab. It has no idempotency keys, so a text has its marker in an HTML comment.

mod issues;
mod merge_requests;

use std::time::Duration;

use async_trait::async_trait;
use hc_diff::Node;
use hc_provider::http::Method;
use hc_provider::{
    Account, CodeHost, Context, Outgoing, PullRequest, Repository, Tracker, Write, WriteError, WriteResult, Writer,
};
use percent_encoding::percent_decode_str;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::api::{Api, Project};
use super::nodes::{Item, Kind, Note};
use super::{GitLab, NAME, TOKEN_VARIABLE, is_project};
use crate::names::{is_below, name_in};
use crate::tickets::{Part, first_difference, has_labels, refusal_to_set, text};

pub(super) const NEEDS: &str = "the scope `api`, and the role Developer";
const SETTABLE: &[&str] = &["state", "title", "body", "assignees"];

/// The requests of one write to one project.
struct Session {
    api: Api,
    project: Project,
}

impl Session {
    async fn open(gitlab: &GitLab, context: &Context, path: &str) -> Result<Self, WriteError> {
        let api = Api::connect(gitlab, context).await?;
        api.service.client.require_unpaused()?;
        Ok(Self { project: api.service.get_for_write(&api.service.url(&["projects", path], &[])).await?, api })
    }

    async fn for_write(gitlab: &GitLab, context: &Context, outgoing: Outgoing<'_>) -> Result<Self, WriteError> {
        Self::open(gitlab, context, outgoing.repository.unwrap_or(text(outgoing.node, "repository"))).await
    }

    async fn get<T: DeserializeOwned>(&self, item: Item) -> Result<T, WriteError> {
        self.api.service.get_for_write(&self.api.url_of(self.project.id, item, &[])).await
    }

    async fn write<T: DeserializeOwned>(
        &self,
        method: Method,
        item: Item,
        below: &[&str],
        request: Value,
    ) -> Result<T, WriteError> {
        self.api.service.write(method, &self.api.url_of(self.project.id, item, below), &request, NEEDS).await
    }
}

fn item_of(node: &Node) -> Result<Item, WriteError> {
    Item::of(node).ok_or_else(|| WriteError::Refused(format!("{} is no issue or merge request", node.id)))
}

fn item_with(key: &str) -> Result<Item, WriteError> {
    Item::parse(key).ok_or_else(|| WriteError::Refused(format!("`{key}` is no merge request's key")))
}

#[async_trait]
impl Writer for GitLab {
    async fn send(&self, context: &Context, outgoing: Outgoing<'_>) -> Result<WriteResult, WriteError> {
        let session = Session::for_write(self, context, outgoing).await?;
        let item = || item_of(outgoing.node);
        match outgoing.write {
            Write::Comment(text) => session.note(Method::POST, item()?, &["notes"], outgoing.marked(text)).await,
            Write::Reply { thread, text } => {
                session.note(Method::POST, item()?, &["discussions", thread, "notes"], outgoing.marked(text)).await
            }
            Write::EditComment { key, text } => {
                let note = key.rsplit('/').next().unwrap_or_default();
                session.note(Method::PUT, item()?, &["notes", note], outgoing.marked(text)).await
            }
            Write::Labels { add, remove } => session.change_labels(item()?, add, remove, outgoing.is_in_doubt).await,
            Write::Set(attrs) => session.set(item()?, attrs).await,
            Write::Link { .. } => Err(WriteError::Refused(self.refusal(outgoing.write).unwrap_or_default())),
            Write::PullRequest { .. } => session.open_merge_request(outgoing).await,
            Write::Checks { key, text, passed } => session.write_checks(item_with(key)?, text, *passed).await,
            Write::RequestReview { key, logins } => session.request_review(item_with(key)?, logins).await,
            Write::RerunJobs { commit } => session.rerun_jobs(commit).await,
            Write::Merge { key, commit, method } => session.merge(item_with(key)?, commit, method).await,
        }
    }

    async fn find(&self, context: &Context, outgoing: Outgoing<'_>) -> Result<Option<WriteResult>, WriteError> {
        let session = Session::for_write(self, context, outgoing).await?;
        let present = async || session.node(item_of(outgoing.node)?).await;
        let is_made = match outgoing.write {
            Write::Comment(_) | Write::Reply { .. } => {
                return session.find_note(item_of(outgoing.node)?, outgoing.marker).await;
            }
            Write::PullRequest { head, .. } => return session.find_merge_request(head, outgoing.marker).await,
            Write::Merge { key, commit, .. } => return session.find_merge(item_with(key)?, commit).await,
            Write::Labels { add, remove } => has_labels(&present().await?, add, remove),
            Write::Set(attrs) => !attrs.contains_key("body") && first_difference(&present().await?, attrs).is_none(),
            // To make one of the others twice does no harm.
            _ => false,
        };
        Ok(is_made.then(WriteResult::default))
    }

    fn settle_time(&self) -> Duration {
        self.options.timeout()
    }

    fn max_text_chars(&self) -> usize {
        60_000
    }

    /// GitLab looks for quick actions with a pattern of its own, which need not agree with Markdown on what is code.
    fn reads_markdown(&self) -> bool {
        false
    }

    async fn login(&self, context: &Context) -> Option<String> {
        Some(Api::connect(self, context).await.ok()?.account().await.ok()??.login)
    }
}

#[async_trait]
impl Tracker for GitLab {
    fn refusal(&self, write: &Write) -> Option<String> {
        match write {
            Write::Set(attrs) => refusal_to_set(attrs, SETTABLE),
            Write::Link { .. } => Some("its issues have no links to other services".to_owned()),
            _ => None,
        }
    }

    async fn comments(&self, context: &Context, node: &Node) -> Result<Vec<Node>, WriteError> {
        let (Session { api, project }, item) =
            (Session::open(self, context, text(node, "repository")).await?, item_of(node)?);
        let notes = api.notes(project.id, item).await?.unwrap_or_default().into_iter().filter(Note::is_comment);
        Ok(notes.map(|note| note.into_record(item, &project).node).collect())
    }

    async fn attachment(
        &self,
        context: &Context,
        node: &Node,
        link: &str,
        max_bytes: usize,
    ) -> Result<Option<Vec<u8>>, WriteError> {
        let Some((secret, name)) = link.strip_prefix("/uploads/").and_then(|rest| rest.split_once('/')) else {
            return Ok(None);
        };
        let Session { api, project } = Session::open(self, context, text(node, "repository")).await?;
        let url = api.url(project.id, &["uploads", secret, &percent_decode_str(name).decode_utf8_lossy()], &[]);
        Ok(Some(api.service.client.accepting("*/*").download(&url, max_bytes).await?))
    }
}

#[async_trait]
impl CodeHost for GitLab {
    async fn repository(&self, context: &Context, node: &Node) -> Result<Option<Repository>, WriteError> {
        let Some(Item { kind, iid }) = Item::of(node) else { return Ok(None) };
        let slug = format!("{}-{iid}", if kind == Kind::Issue { "issue" } else { "pull" });
        Ok(Some(Repository { slug, ..self.repository_named(context, text(node, "repository")).await? }))
    }

    fn hosted(&self, written: &str) -> Option<String> {
        let path = name_in(written, &self.clone_url(""))?;
        let is_in_a_group = self.groups.iter().any(|group| is_below(path, group)) && is_project(path);
        self.repos
            .iter()
            .find(|repo| repo.eq_ignore_ascii_case(path))
            .cloned()
            .or(is_in_a_group.then(|| path.to_owned()))
    }

    async fn repository_named(&self, _context: &Context, name: &str) -> Result<Repository, WriteError> {
        Ok(Repository {
            token: self.options.token_from(TOKEN_VARIABLE),
            push_permission: NEEDS.to_owned(),
            ..Repository::new(name, self.clone_url(name))
        })
    }

    /// It is asked once, since each step of a run has to know it.
    async fn scope_key(&self, context: &Context, repository: &str) -> Result<String, WriteError> {
        let memo = format!("{NAME} project {}", self.address(Part::Issues, repository));
        let id = match context.recall(&memo).await? {
            Some(id) => id,
            None => {
                let id = Session::open(self, context, repository).await?.project.id;
                context.remember(&memo, &id).await.map(|()| id)?
            }
        };
        Ok(self.key_of_scope(Part::Issues, id))
    }

    async fn pull_request(&self, context: &Context, repository: &str, key: &str) -> Result<PullRequest, WriteError> {
        Session::open(self, context, repository).await?.pull_request(item_with(key)?).await
    }

    async fn account(&self, context: &Context, _repository: &str) -> Result<Option<Account>, WriteError> {
        Ok(Api::connect(self, context).await?.account().await?)
    }
}
