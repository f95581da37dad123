//! Listings, events and edits.

use std::collections::HashSet;

use async_trait::async_trait;
use hc_diff::Node;
use hc_provider::http::{Body, HttpResponse, Request, StatusCode, VisitedPages};
use hc_provider::{Error, Fate, LastEdit};
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use url::Url;

use super::Gitea;
use crate::events::Event;
use crate::forge::api::{Api, page_after, page_number};
use crate::forge::flavor::Reads;
use crate::forge::repository::Repository;
use crate::forge::{Label, User};

#[async_trait]
impl Reads for Gitea {
    async fn login(&self, api: &Api) -> Result<String, Error> {
        Ok(api.value(api.get::<User>(&api.url(["user"]), None).await?)?.login)
    }

    async fn repositories_of_person(&self, api: &Api, login: &str) -> Url {
        api.listing(["users", login, "repos"])
    }

    /// Pages are asked for by number. Gitea's links name its public address, which need not be the one that it
    /// is reached by, and some of its listings have none.
    fn next_page(&self, page: &HttpResponse<usize>) -> Result<Option<Url>, Error> {
        let total = page.header("x-total-count").filter(|_| page.header("link").is_none());
        let total: usize = total.and_then(|total| total.parse().ok()).unwrap_or_default();
        let is_short_of_total =
            matches!(page.body, Body::Value(items) if (1..total).contains(&(page_number(&page.url) * items)));
        Ok((page.next_page()?.is_some() || is_short_of_total).then(|| page_after(&page.url)))
    }

    /// An issue cannot be moved.
    fn fingerprint(&self, _created_at: Timestamp, _author: &str) -> Option<String> {
        None
    }

    fn fate_after_redirect(&self, _: &Repository, _target: &Url) -> Option<Fate> {
        Some(Fate::Unknown)
    }

    async fn was_moved(&self, _: &Repository, _node: &Node, _earlier: &Node) -> Result<bool, Error> {
        Ok(false)
    }

    async fn is_missing_issue_deleted(&self, repository: &Repository, node_type: &str) -> Result<bool, Error> {
        repository.can_list(node_type).await
    }

    /// With no `page`, some versions give the whole timeline at once. Nothing says whether more follows.
    async fn events(&self, repository: &Repository, number: &str) -> Result<Vec<Event>, Error> {
        let mut url = repository.url(&["issues", number, "timeline"]);
        let mut visited = VisitedPages::default();
        let mut ids = HashSet::new();
        let mut events = Vec::new();
        loop {
            visited.visit(&url)?;
            // Gitea gives `null` for none.
            let response = repository.api.get::<Option<Vec<WireEvent>>>(&url, None).await?;
            if matches!(response.status, StatusCode::NOT_FOUND | StatusCode::GONE) {
                return Ok(Vec::new());
            }
            let mut page = repository.api.value(response)?.unwrap_or_default();
            page.retain(|event| ids.insert(event.id));
            if page.is_empty() {
                return Ok(events);
            }
            events.extend(page.into_iter().map(Event::from));
            url = page_after(&url);
        }
    }

    /// Gitea's API has no edits, but its page asks for them here. That takes no token, and so works only on a
    /// public repository.
    async fn body_edit(
        &self,
        repository: &Repository,
        node: &Node,
        comment: Option<&str>,
    ) -> Result<Option<LastEdit>, Error> {
        let api = &repository.api;
        let clone_url = api.site.clone_url(&repository.identity.full_name);
        let site = clone_url.strip_suffix(".git").unwrap_or(&clone_url);
        let number = node.attr(if comment.is_some() { "issue" } else { "number" });
        let url = format!("{site}/issues/{number}/content-history/list?comment_id={}", comment.unwrap_or("0"));
        let Ok(url) = Url::parse(&url) else { return Ok(None) };
        let history: Value =
            api.value(api.client.clone().without_retries().send_without_redirects(Request::get(&url)).await?)?;
        let Some(entries) = history.get("results") else { return Ok(None) };
        // Entries of one second come in any order, but their ids ascend.
        Ok(match entries.as_array().into_iter().flatten().max_by_key(|entry| entry["value"].as_u64()) {
            None => Some(LastEdit::Never),
            Some(latest) => latest["name"].as_str().and_then(read_edit),
        })
    }

    async fn writes_indirectly(&self, repository: &Repository, login: &str) -> Result<bool, Error> {
        repository.writes_through_a_team(login).await
    }
}

/// Reads an entry of the history, which is HTML. The name in it may be one for show, but the avatar's address has the login.
fn read_edit(html: &str) -> Option<LastEdit> {
    let attribute = |name: &str| html.split_once(&format!(" {name}=\""))?.1.split('"').next();
    let login = attribute("src").and_then(|avatar| avatar.split_once("/user/avatar/")?.1.split('/').next());
    Some(LastEdit::Made { login: login.map(str::to_owned), at: attribute("datetime")?.parse().ok()? })
}

/// An entry of the timeline.
#[derive(Deserialize)]
struct WireEvent {
    id: u64,
    #[serde(rename = "type")]
    kind: String,
    body: Option<String>,
    user: Option<User>,
    label: Option<Label>,
    assignee: Option<User>,
    removed_assignee: Option<bool>,
    milestone: Option<IgnoredAny>,
    new_title: Option<String>,
    created_at: Option<Timestamp>,
}

impl From<WireEvent> for Event {
    fn from(wire: WireEvent) -> Self {
        let name = match wire.kind.as_str() {
            "label" if wire.body.as_deref() == Some("1") => "labeled",
            "label" => "unlabeled",
            "assignees" if wire.removed_assignee == Some(true) => "unassigned",
            "assignees" => "assigned",
            "milestone" if wire.milestone.is_some() => "milestoned",
            "milestone" => "demilestoned",
            "close" | "merge_pull" => "closed",
            "reopen" => "reopened",
            "change_title" => "renamed",
            "lock" => "locked",
            "unlock" => "unlocked",
            other => other,
        };
        let new_title = wire.new_title.filter(|_| name == "renamed");
        let item = wire.label.map(Label::into_name).or(wire.assignee.map(|user| user.login)).or(new_title);
        Self { name: name.to_owned(), item, person: wire.user.map(|user| user.login), at: wire.created_at }
    }
}
