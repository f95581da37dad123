//! A person's edits to an issue, and a person's new issue.

use std::time::Duration;

use async_trait::async_trait;
use hc_diff::{Attrs, Change, Node};
use hc_provider::http::Method;
use hc_provider::{Context, Hint, NewNode, NodeEditor, WriteError, marked, marker_in};
use serde_json::Value;

use super::MAX_CLOCK_SKEW;
use super::issues::names;
use super::session::Session;
use crate::forge::issue::Issue;
use crate::forge::{Forge, Part, is_repository};

/// What both forges take in the request that opens an issue, beside its body.
const ATTRS_AT_CREATION: [&str; 4] = ["title", "labels", "assignees", "milestone"];

#[async_trait]
impl NodeEditor for Forge {
    async fn read(&self, context: &Context, node: &Node) -> Result<Node, WriteError> {
        let session = Session::open(self, context, node, false).await?;
        let url = session.url(&["issues", &session.number]);
        let response = session.api.get::<Issue>(&url, None).await?;
        let was_redirected = response.url != url;
        let fresh = session.node_of(session.value(response, "read access to the repository")?);
        // A repository that has taken the name of a deleted one has other issues under the same numbers.
        if was_redirected || fresh.attr("created_at") != node.attr("created_at") {
            return Err(WriteError::Refused(format!("{} has moved since the last sync; sync first", node.id)));
        }
        // The attrs that only a sync asks for, such as `checks`, stay as they are stored.
        let mut node = node.clone();
        node.attrs.extend(fresh.attrs);
        Ok(node)
    }

    async fn update(&self, context: &Context, node: &Node, changes: &[Change]) -> Result<(), WriteError> {
        let session = Session::open(self, context, node, false).await?;
        let (labels, others): (Vec<&Change>, Vec<&Change>) = changes.iter().partition(|it| it.field == "labels");
        let attrs: Attrs = others.iter().map(|change| (change.field.clone(), change.new_value.clone())).collect();
        if !attrs.is_empty() {
            session.set(&attrs).await?;
        }
        // Labels go last, so that a hook which one of them starts gets the new text.
        for Change { old_value, new_value, .. } in labels {
            session.change_labels(&only_in(new_value, old_value), &only_in(old_value, new_value), false).await?;
        }
        Ok(())
    }

    async fn create(&self, context: &Context, new: &NewNode) -> Result<Node, WriteError> {
        let session = self.session_for(context, new).await?;
        let mut attrs = new.attrs.clone();
        let body = marked(hc_diff::lookup(&attrs, "body").as_str().unwrap_or_default(), &new.marker);
        attrs.retain(|attr, value| ATTRS_AT_CREATION.contains(&attr.as_str()) && !value.is_null());
        attrs.insert("body".to_owned(), body.trim_start_matches('\n').into());
        let request = session.in_forges_terms(attrs).await?;
        Ok(session.node_of(session.write(Method::POST, &session.url(&["issues"]), request).await?))
    }

    async fn find_created(&self, context: &Context, new: &NewNode) -> Result<Option<Node>, WriteError> {
        let session = self.session_for(context, new).await?;
        let mut url = session.first_page(session.url(&["issues"]));
        let since = format!("{:.0}", new.since - MAX_CLOCK_SKEW);
        url.query_pairs_mut().append_pair("state", "all").append_pair("since", &since);
        let issues: Vec<Issue> = session.get_all(url).await?;
        let nodes = issues.into_iter().map(|issue| session.node_of(issue));
        // Someone may have added text below the marker, or copied it into an issue of their own.
        let has_marker = |node: &Node| {
            node.attr("body").as_str().unwrap_or_default().lines().any(|line| marker_in(line) == Some(&new.marker))
        };
        let login = Value::from(hc_provider::Writer::login(self, context).await);
        Ok(nodes.filter(has_marker).min_by_key(|node| (*node.attr("author") != login, node.attr("number").as_u64())))
    }

    fn settle_time(&self) -> Duration {
        self.timeout
    }

    fn covers(&self, repository: &str) -> bool {
        let address = self.site.address(Part::Issues, repository);
        is_repository(repository) && self.selectors.iter().any(|selector| address.starts_with(selector))
    }

    fn only_container(&self) -> Option<&str> {
        match (&self.repos[..], &self.orgs[..]) {
            ([repository], []) => Some(repository),
            _ => None,
        }
    }

    fn hint(&self, node: &Node) -> Hint {
        let address = self.site.address(Part::Issues, node.attr("repository").as_str().unwrap_or_default());
        Hint::new(address, node.attr("number").as_u64().map(|number| number.to_string()))
    }
}

impl Forge {
    async fn session_for(&self, context: &Context, new: &NewNode) -> Result<Session, WriteError> {
        let repository = hc_diff::lookup(&new.attrs, "repository").as_str().unwrap_or_default();
        Session::for_repository(self, context, repository, "", false).await
    }
}

impl Session {
    fn node_of(&self, issue: Issue) -> Node {
        issue.into_record(&self.api.site, &self.repository).node
    }
}

/// The names in `list` that `other` lacks.
fn only_in(list: &Value, other: &Value) -> Vec<String> {
    let other = names(other);
    names(list).into_iter().filter(|name| !other.contains(name)).collect()
}
