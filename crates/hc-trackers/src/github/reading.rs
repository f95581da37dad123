//! Listings, events and edits.

use async_trait::async_trait;
use hc_diff::Node;
use hc_provider::http::{HttpResponse, StatusCode, VisitedPages};
use hc_provider::{Error, Fate, LastEdit};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::GitHub;
use super::graphql::{login, text, time, variables_for};
use super::transfer::Destination;
use crate::events::Event;
use crate::forge::api::Api;
use crate::forge::flavor::Reads;
use crate::forge::repository::Repository;
use crate::forge::{Label, User};

const ISSUE_EDIT: &str = "query IssueEdit($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) {
    issueOrPullRequest(number: $number) { __typename ... on Comment { body lastEditedAt editor { __typename login } } }
  }
}";

const COMMENT_EDIT: &str = "query CommentEdit($id: ID!) {
  node(id: $id) { __typename ... on Comment { body lastEditedAt editor { __typename login } } }
}";

#[async_trait]
impl Reads for GitHub {
    async fn login(&self, api: &Api) -> Result<String, Error> {
        let response = api.get::<User>(&api.url(["user"]), None).await?;
        if response.status != StatusCode::FORBIDDEN {
            return Ok(api.value(response)?.login);
        }
        // An installation's token, such as Actions', is refused there, and yet GraphQL names its bot.
        Ok(text(&api.query_whole("query Viewer { viewer { login } }", json!({})).await?["viewer"]["login"]))
    }

    /// A person's listing has only public ones, so the token's owner has another.
    async fn repositories_of_person(&self, api: &Api, login: &str) -> Url {
        if !api.login().await.is_ok_and(|own| own.is_some_and(|own| own.eq_ignore_ascii_case(login))) {
            return api.listing(["users", login, "repos"]);
        }
        let mut url = api.url(["user", "repos"]);
        url.set_query(Some(&format!("affiliation=owner&{}", api.site.flavor.terms().paging)));
        url
    }

    fn next_page(&self, page: &HttpResponse<usize>) -> Result<Option<Url>, Error> {
        page.next_page()
    }

    /// The migration to store format 2 spells it in the same way.
    fn fingerprint(&self, created_at: Timestamp, author: &str) -> Option<String> {
        Some(format!("{created_at} {author}"))
    }

    /// A transferred issue redirects to another repository's id, and a renamed one's to its own or to a name.
    fn fate_after_redirect(&self, repository: &Repository, target: &Url) -> Option<Fate> {
        match Destination::of(target, &repository.api.site.base) {
            None => Some(Fate::Unknown),
            Some(Destination { repository_id, .. }) if repository_id == repository.identity.id => None,
            Some(Destination { repository_id, key }) => {
                Some(Fate::Moved { scope: repository.key_of(repository_id), key })
            }
        }
    }

    async fn was_moved(&self, repository: &Repository, node: &Node, earlier: &Node) -> Result<bool, Error> {
        repository.redirects_here(node, earlier).await
    }

    /// A deleted one is a 410.
    async fn is_missing_issue_deleted(&self, _: &Repository, _node_type: &str) -> Result<bool, Error> {
        Ok(false)
    }

    async fn events(&self, repository: &Repository, number: &str) -> Result<Vec<Event>, Error> {
        let mut first = repository.url(&["issues", number, "events"]);
        first.set_query(Some("per_page=100"));
        let mut next = Some(first);
        let mut visited = VisitedPages::default();
        let mut events = Vec::new();
        while let Some(url) = next {
            visited.visit(&url)?;
            let response = repository.api.get::<Vec<WireEvent>>(&url, None).await?;
            if response.status == StatusCode::GONE {
                return Ok(Vec::new());
            }
            next = response.next_page()?;
            events.extend(repository.api.value(response)?.into_iter().map(Event::from));
        }
        Ok(events)
    }

    async fn body_edit(
        &self,
        repository: &Repository,
        node: &Node,
        comment: Option<&str>,
    ) -> Result<Option<LastEdit>, Error> {
        let api = &repository.api;
        let Some(id) = comment else {
            let variables = variables_for(&repository.identity.full_name, Some(&node.attr("number").to_string()));
            return Ok(read_edit(
                &api.query_whole(ISSUE_EDIT, variables).await?["repository"]["issueOrPullRequest"],
                node,
            ));
        };
        let comment: Value = api.value(api.get(&repository.url(&["issues", "comments", id]), None).await?)?;
        Ok(read_edit(&api.query_whole(COMMENT_EDIT, json!({ "id": comment["node_id"] })).await?["node"], node))
    }

    /// A person's permission takes in what their teams grant.
    async fn writes_indirectly(&self, _: &Repository, _login: &str) -> Result<bool, Error> {
        Ok(false)
    }
}

/// `None` if the answer is about another text than `node` has, since one of the two is behind.
fn read_edit(answer: &Value, node: &Node) -> Option<LastEdit> {
    if answer["body"].as_str()?.trim() != node.attr("body").as_str()?.trim() {
        return None;
    }
    Some(match time(&answer["lastEditedAt"]) {
        Some(at) => LastEdit::Made { login: login(&answer["editor"]), at },
        None => LastEdit::Never,
    })
}

#[derive(Deserialize)]
struct WireEvent {
    event: String,
    actor: Option<User>,
    label: Option<Label>,
    assignee: Option<User>,
    assigner: Option<User>,
    rename: Option<Rename>,
    created_at: Option<Timestamp>,
}

#[derive(Deserialize)]
struct Rename {
    to: String,
}

impl From<WireEvent> for Event {
    fn from(wire: WireEvent) -> Self {
        let assignee = wire.assignee.map(|user| user.login);
        Self {
            name: wire.event,
            item: wire.label.map(Label::into_name).or(assignee).or(wire.rename.map(|rename| rename.to)),
            // In an `assigned` event, `actor` has been seen to be the assignee.
            person: wire.assigner.or(wire.actor).map(|user| user.login),
            at: wire.created_at,
        }
    }
}
