//! Writing to Linear. A new comment gets its marker as its id, so it cannot be made twice.

use std::time::Duration;

use async_trait::async_trait;
use hc_diff::{Attrs, Node};
use hc_provider::{Context, Error, Outgoing, Tracker, Write, WriteError, WriteResult, Writer};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::api::{Api, Team, is_about_a_missing_entity};
use super::nodes::{Issue, Label, State, workspace_url};
use super::{API_URL, Linear};
use crate::tickets::{first_difference, has_labels, names, refusal_to_set, text, without_small_print_tags};

pub(super) const UPDATE: &str =
    "mutation($id: String!, $input: IssueUpdateInput!) { made: issueUpdate(id: $id, input: $input) { success } }";
const COMMENT: &str =
    "mutation($input: CommentCreateInput!) { made: commentCreate(input: $input) { success comment { id url } } }";
const EDIT_COMMENT: &str =
    "mutation($id: String!, $input: CommentUpdateInput!) { made: commentUpdate(id: $id, input: $input) { success } }";
const LINK: &str = "mutation($input: AttachmentCreateInput!) { made: attachmentCreate(input: $input) { success } }";
const LABELS: &str =
    "query($filter: IssueLabelFilter) { issueLabels(first: 50, filter: $filter) { nodes { id name team { id } } } }";
const STATES: &str = "query($filter: WorkflowStateFilter) { workflowStates(first: 100, filter: $filter) { nodes { id name type position } } }";
const SETTABLE: &[&str] = &["state", "status", "title", "body", "assignees"];
const NOT_IN_A_NAME: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
const UPLOADS: &str = "https://uploads.linear.app";

#[derive(Deserialize)]
struct Status {
    id: String,
    position: f64,
    #[serde(flatten)]
    state: State,
}

impl Api {
    /// The issue as it is now. One that has moved is still found by its old identifier.
    async fn issue_of(&self, node: &Node) -> Result<Issue, WriteError> {
        self.service.client.require_unpaused()?;
        let gone = || WriteError::Gone(format!("Linear no longer has {}, or does not show it to the token", node.id));
        let found = self
            .query::<Value>("query($id: String!) { issue(id: $id) { id } }", json!({ "id": text(node, "key") }))
            .await;
        let id = match found {
            Ok((mut data, _)) => data["issue"]["id"].take(),
            Err(Error::Source(reason)) if is_about_a_missing_entity(&reason) => return Err(gone()),
            Err(error) => return Err(error.into()),
        };
        self.issue(id.as_str().unwrap_or_default()).await?.filter(|issue| issue.trashed != Some(true)).ok_or_else(gone)
    }

    /// The team's own, or else the workspace's.
    pub(super) async fn label(&self, team: &Team, name: &str) -> Result<Option<Label>, Error> {
        #[derive(Deserialize)]
        struct Owned {
            team: Option<Value>,
            #[serde(flatten)]
            label: Label,
        }
        let mut labels: Vec<Owned> =
            self.all(LABELS, json!({ "filter": { "name": { "eqIgnoreCase": name } } }), "/issueLabels").await?;
        labels.retain(|it| it.team.as_ref().is_none_or(|owner| owner["id"] == team.id));
        Ok(labels.into_iter().max_by_key(|it| it.team.is_some()).map(|it| it.label))
    }

    async fn change_labels(&self, issue: &Issue, add: &[String], remove: &[String]) -> Result<Write, WriteError> {
        let own =
            |name: &String| issue.labels.nodes.iter().find(|label| label.name.to_lowercase() == name.to_lowercase());
        let add: Vec<String> = add.iter().filter(|name| own(name).is_none()).cloned().collect();
        let removed: Vec<&Label> = remove.iter().filter_map(own).collect();
        let mut added_ids = Vec::new();
        for name in &add {
            let unknown = || WriteError::Refused(format!("the team {} has no label `{name}`", issue.team.key));
            added_ids.push(self.label(&issue.team, name).await?.ok_or_else(unknown)?.id);
        }
        if !add.is_empty() || !removed.is_empty() {
            let input = json!({ "addedLabelIds": added_ids, "removedLabelIds": removed.iter().map(|it| &it.id).collect::<Vec<_>>() });
            self.mutate(UPDATE, json!({ "id": issue.id, "input": input })).await?;
        }
        Ok(Write::Labels { add, remove: removed.iter().map(|label| label.name.clone()).collect() })
    }

    async fn set(&self, issue: Issue, attrs: &Attrs) -> Result<(), WriteError> {
        let (id, team, node) = (issue.id.clone(), issue.team.clone(), issue.into_record().node);
        let mut input = json!({});
        for (attr, value) in attrs {
            match (attr.as_str(), &names(value)[..]) {
                ("title", _) => input["title"] = value.clone(),
                ("body", _) => input["description"] = value.clone(),
                ("assignees", []) => input["assigneeId"] = Value::Null,
                ("assignees", [login]) => {
                    let unknown = || WriteError::Refused(format!("Linear has no user `{login}`"));
                    input["assigneeId"] = self.account(login).await?.ok_or_else(unknown)?.id.into();
                }
                ("assignees", _) => return Err(WriteError::Refused("an issue in Linear has one assignee".to_owned())),
                ("state", _) if attrs.contains_key("status") || node.attr("state") == value => {}
                (_, wanted) => input["stateId"] = self.status(&team, attr, wanted.first().unwrap_or(&"")).await?.into(),
            }
        }
        self.mutate(UPDATE, json!({ "id": id, "input": input })).await.map(drop)
    }

    /// The id of the team's status with this name, or of its first that stands for this state.
    async fn status(&self, team: &Team, attr: &str, value: &str) -> Result<String, WriteError> {
        let mut all: Vec<Status> =
            self.all(STATES, json!({ "filter": { "team": { "id": { "eq": team.id } } } }), "/workflowStates").await?;
        all.sort_by(|a, b| a.position.total_cmp(&b.position));
        let is_meant = |it: &&Status| match attr {
            "status" => it.state.name.to_lowercase() == value.trim().to_lowercase(),
            _ => it.state.r#type == if value == "open" { "unstarted" } else { "completed" },
        };
        all.iter().find(is_meant).map(|it| it.id.clone()).ok_or_else(|| {
            let known: Vec<&str> = all.iter().map(|it| it.state.name.as_str()).collect();
            WriteError::Refused(format!("the team {} has no status {value}, but only: {}", team.key, known.join(", ")))
        })
    }

    async fn find_comment(&self, id: &str) -> Result<Option<WriteResult>, WriteError> {
        let comment = self.all_comments(json!({ "id": { "eq": id } })).await?.pop();
        Ok(comment.map(|it| WriteResult { key: Some(it.id), url: Some(it.url), ..WriteResult::default() }))
    }
}

#[async_trait]
impl Writer for Linear {
    async fn send(&self, context: &Context, outgoing: Outgoing<'_>) -> Result<WriteResult, WriteError> {
        let api = Api::connect(self, context).await?;
        let issue = api.issue_of(outgoing.node).await?;
        let mut written = WriteResult::default();
        match outgoing.write {
            Write::Comment(text) => {
                let input =
                    json!({ "id": outgoing.marker, "issueId": issue.id, "body": without_small_print_tags(text) });
                let made = match api.mutate(COMMENT, json!({ "input": input })).await {
                    // An earlier try has taken the id.
                    Err(refusal @ WriteError::Refused(_)) if outgoing.is_in_doubt => {
                        return api.find_comment(outgoing.marker).await?.ok_or(refusal);
                    }
                    made => made?,
                };
                written.key = Some(outgoing.marker.to_owned());
                written.url = made["comment"]["url"].as_str().map(str::to_owned);
            }
            Write::EditComment { key, text } => {
                api.mutate(EDIT_COMMENT, json!({ "id": key, "input": { "body": without_small_print_tags(text) } }))
                    .await?;
            }
            Write::Labels { add, remove } => {
                // An earlier try may have made a part of it.
                written.effect = Some(api.change_labels(&issue, add, remove).await?).filter(|_| !outgoing.is_in_doubt);
            }
            Write::Set(attrs) => api.set(issue, attrs).await?,
            Write::Link { url, title } => {
                _ = api.mutate(LINK, json!({ "input": { "issueId": issue.id, "url": url, "title": title } })).await?
            }
            _ => return Err(WriteError::Refused("Linear has no pull requests".to_owned())),
        }
        Ok(written)
    }

    async fn find(&self, context: &Context, outgoing: Outgoing<'_>) -> Result<Option<WriteResult>, WriteError> {
        let api = Api::connect(self, context).await?;
        let present = async || Ok::<_, WriteError>(api.issue_of(outgoing.node).await?.into_record().node);
        let is_made = match outgoing.write {
            Write::Comment(_) => return api.find_comment(outgoing.marker).await,
            Write::Labels { add, remove } => has_labels(&present().await?, add, remove),
            Write::Set(attrs) => !attrs.contains_key("body") && first_difference(&present().await?, attrs).is_none(),
            _ => false,
        };
        Ok(is_made.then(WriteResult::default))
    }

    /// No write of it does harm if it is sent again.
    fn settle_time(&self) -> Duration {
        Duration::ZERO
    }

    async fn login(&self, context: &Context) -> Option<String> {
        Api::connect(self, context).await.ok()?.login().await.ok()
    }
}

#[async_trait]
impl Tracker for Linear {
    fn refusal(&self, write: &Write) -> Option<String> {
        if let Write::Set(attrs) = write { refusal_to_set(attrs, SETTABLE) } else { None }
    }

    fn mention(&self, login: &str, node: &Node) -> String {
        let name = utf8_percent_encode(login, NOT_IN_A_NAME);
        format!("{}/profiles/{name}", workspace_url(text(node, "url")))
    }

    async fn comments(&self, context: &Context, node: &Node) -> Result<Vec<Node>, WriteError> {
        let api = Api::connect(self, context).await?;
        let mut comments =
            api.all_comments(json!({ "issue": { "id": { "eq": api.issue_of(node).await?.id } } })).await?;
        comments.sort_by_key(|comment| comment.created_at);
        Ok(comments.into_iter().map(|comment| comment.into_record().node).collect())
    }

    /// Its files are on another host, which takes the same token.
    async fn attachment(
        &self,
        context: &Context,
        _node: &Node,
        link: &str,
        max_bytes: usize,
    ) -> Result<Option<Vec<u8>>, WriteError> {
        let host = if self.api_url.as_str() == API_URL {
            UPLOADS.to_owned()
        } else {
            self.api_url.origin().ascii_serialization()
        };
        let Some(url) = Url::parse(link).ok().filter(|url| url.origin().ascii_serialization() == host) else {
            return Ok(None);
        };
        let (token, authorization) = self.authorization()?;
        let http = self.options.http(&url).header("authorization", authorization).header("accept", "*/*").secret(token);
        Ok(Some(context.http_client(http).await?.download(&url, max_bytes).await?))
    }
}
