//! Writing to Jira. It has no idempotency keys, so a comment has its marker as a property.

use std::time::Duration;

use async_trait::async_trait;
use hc_diff::{Attrs, Node};
use hc_provider::http::{Method, StatusCode};
use hc_provider::{Context, Outgoing, Tracker, Write, WriteError, WriteResult, Writer};
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::api::Api;
use super::nodes::{Comment, Keyed, MARKER_PROPERTY, Status};
use super::{Jira, adf};
use crate::tickets::{first_difference, has_labels, names, refusal_to_set, text};

pub(super) const NEEDS: &str = "the scope write:jira-work, and the project's permission for this";
const SETTABLE: &[&str] = &["state", "status", "title", "body", "assignees"];

/// The requests of one write to one issue.
struct Session {
    api: Api,
    issue: Keyed,
    /// The issue as it is now.
    node: Node,
}

#[derive(Deserialize)]
struct Transition {
    id: String,
    to: Status,
}

impl Session {
    /// An issue that has moved is still found by its old key.
    async fn open(jira: &Jira, context: &Context, node: &Node) -> Result<Self, WriteError> {
        let api = Api::connect(jira, context).await?;
        api.service.client.require_unpaused()?;
        let Some(issue) = api.issue(text(node, "key")).await? else {
            api.myself().await?;
            return Err(WriteError::Gone(format!("Jira no longer has {}, or does not show it to the token", node.id)));
        };
        Ok(Self {
            issue: Keyed { id: issue.id.clone(), key: issue.key.clone() },
            node: api.site.issue(issue).node,
            api,
        })
    }

    async fn write<T: serde::de::DeserializeOwned>(
        &self,
        method: Method,
        below: &[&str],
        request: Value,
    ) -> Result<T, WriteError> {
        let url = self.api.url(&[&["issue", &self.issue.id], below].concat(), &[]);
        let service = &self.api.service;
        let response = service.send(method, &url, &request).await?;
        if response.status == StatusCode::CONFLICT {
            return Err(WriteError::NotNow { reason: "someone else is changing the issue".to_owned(), until: None });
        }
        service.parse(service.value_for_write(response, NEEDS)?)
    }

    async fn comment(&self, id: Option<&str>, text: &str, marker: &str) -> Result<WriteResult, WriteError> {
        let properties = json!([
            { "key": MARKER_PROPERTY, "value": { "marker": marker } },
            // Without this, a service desk shows it to its customers.
            { "key": "sd.public.comment", "value": { "internal": true } },
        ]);
        let request = json!({ "body": adf::from_markdown(text), "properties": properties });
        let comment = match id {
            Some(id) => self.write(Method::PUT, &["comment", id], request).await?,
            None => self.write(Method::POST, &["comment"], request).await?,
        };
        Ok(self.written(comment))
    }

    async fn find_comment(&self, marker: &str) -> Result<Option<WriteResult>, WriteError> {
        let comments = self.api.comments(&self.issue.id).await?.unwrap_or_default();
        Ok(comments.into_iter().find(|comment| comment.marker() == Some(marker)).map(|comment| self.written(comment)))
    }

    fn written(&self, comment: Comment) -> WriteResult {
        let record = self.api.site.comment(comment, &self.issue);
        WriteResult { url: Some(text(&record.node, "url").to_owned()), key: Some(record.key), ..WriteResult::default() }
    }

    async fn change_labels(&self, add: &[String], remove: &[String]) -> Result<WriteResult, WriteError> {
        // Jira would keep `Ready` beside `ready`.
        let add: Vec<String> =
            add.iter().filter(|name| !has_labels(&self.node, &[(*name).clone()], &[])).cloned().collect();
        let is_removed = |label: &&str| remove.iter().any(|name| name.to_lowercase() == label.to_lowercase());
        let remove: Vec<String> =
            names(self.node.attr("labels")).into_iter().filter(is_removed).map(str::to_owned).collect();
        let changes: Vec<Value> =
            add.iter().map(|it| json!({ "add": it })).chain(remove.iter().map(|it| json!({ "remove": it }))).collect();
        if !changes.is_empty() {
            self.write::<Value>(Method::PUT, &[], json!({ "update": { "labels": changes } })).await?;
        }
        Ok(WriteResult { effect: Some(Write::Labels { add, remove }), ..WriteResult::default() })
    }

    async fn set(&self, attrs: &Attrs) -> Result<WriteResult, WriteError> {
        let mut fields = Map::new();
        for (attr, value) in attrs {
            match (attr.as_str(), &names(value)[..]) {
                ("title", _) => fields.insert("summary".to_owned(), value.clone()),
                ("body", _) => {
                    fields.insert("description".to_owned(), adf::from_markdown(value.as_str().unwrap_or_default()))
                }
                ("assignees", []) => fields.insert("assignee".to_owned(), Value::Null),
                ("assignees", [account]) => fields.insert("assignee".to_owned(), json!({ "accountId": account })),
                ("assignees", _) => return Err(WriteError::Refused("an issue in Jira has one assignee".to_owned())),
                _ => None,
            };
        }
        if !fields.is_empty() {
            self.write::<Value>(Method::PUT, &[], json!({ "fields": fields })).await?;
        }
        // A transition that is made twice may lead somewhere else.
        let wanted = ["status", "state"].into_iter().find_map(|attr| Some((attr, attrs.get(attr)?.as_str()?.trim())));
        if let Some((attr, value)) =
            wanted.filter(|(attr, value)| text(&self.node, attr).to_lowercase() != value.to_lowercase())
        {
            self.move_to(attr, value).await?;
        }
        Ok(WriteResult::default())
    }

    /// Which transitions there are, and their ids, depend on the status that the issue has.
    async fn move_to(&self, attr: &str, value: &str) -> Result<(), WriteError> {
        #[derive(Deserialize)]
        struct Offered {
            transitions: Vec<Transition>,
        }
        let Offered { mut transitions } =
            self.api.service.get_for_write(&self.api.url(&["issue", &self.issue.id, "transitions"], &[])).await?;
        // "Done" is meant before "Won't do", and "To do" before "In progress".
        transitions.sort_by_key(|it| (!it.to.name.eq_ignore_ascii_case("done"), it.to.status_category.key != "new"));
        let leads_there = |it: &&Transition| match attr {
            "status" => it.to.name.to_lowercase() == value.to_lowercase(),
            _ => it.to.is_open() == (value == "open"),
        };
        let Some(transition) = transitions.iter().find(leads_there) else {
            let targets: Vec<&str> = transitions.iter().map(|it| it.to.name.as_str()).collect();
            let (key, status) = (&self.issue.key, text(&self.node, "status"));
            return Err(WriteError::Refused(format!(
                "{key} cannot go from {status} to {value}, but only to: {}",
                targets.join(", ")
            )));
        };
        self.write::<Value>(Method::POST, &["transitions"], json!({ "transition": { "id": transition.id } }))
            .await
            .map(drop)
    }
}

#[async_trait]
impl Writer for Jira {
    async fn send(&self, context: &Context, outgoing: Outgoing<'_>) -> Result<WriteResult, WriteError> {
        let session = Session::open(self, context, outgoing.node).await?;
        match outgoing.write {
            Write::Comment(text) => session.comment(None, text, outgoing.marker).await,
            Write::EditComment { key, text } => session.comment(key.rsplit('/').next(), text, outgoing.marker).await,
            Write::Labels { add, remove } => {
                let written = session.change_labels(add, remove).await?;
                // An earlier try may have made a part of it.
                Ok(if outgoing.is_in_doubt { WriteResult::default() } else { written })
            }
            Write::Set(attrs) => session.set(attrs).await,
            Write::Link { url, title } => {
                let request = json!({ "globalId": url, "object": { "url": url, "title": title } });
                session.write::<Value>(Method::POST, &["remotelink"], request).await.map(|_| WriteResult::default())
            }
            _ => Err(WriteError::Refused("Jira has no pull requests".to_owned())),
        }
    }

    async fn find(&self, context: &Context, outgoing: Outgoing<'_>) -> Result<Option<WriteResult>, WriteError> {
        let session = Session::open(self, context, outgoing.node).await?;
        let is_made = match outgoing.write {
            Write::Comment(_) => return session.find_comment(outgoing.marker).await,
            Write::Labels { add, remove } => has_labels(&session.node, add, remove),
            Write::Set(attrs) => !attrs.contains_key("body") && first_difference(&session.node, attrs).is_none(),
            _ => false,
        };
        Ok(is_made.then(WriteResult::default))
    }

    fn settle_time(&self) -> Duration {
        self.options.timeout()
    }

    /// Jira takes 32,767 characters, and may count those of the document's JSON.
    fn max_text_chars(&self) -> usize {
        12_000
    }

    /// Its text is made into a document here, in which code stays code.
    fn reads_markdown(&self) -> bool {
        true
    }

    async fn login(&self, context: &Context) -> Option<String> {
        Api::connect(self, context).await.ok()?.login().await.ok()
    }
}

#[async_trait]
impl Tracker for Jira {
    fn refusal(&self, write: &Write) -> Option<String> {
        if let Write::Set(attrs) = write { refusal_to_set(attrs, SETTABLE) } else { None }
    }

    fn mention(&self, login: &str, _node: &Node) -> String {
        adf::mention(login)
    }

    async fn comments(&self, context: &Context, node: &Node) -> Result<Vec<Node>, WriteError> {
        let Session { api, issue, .. } = Session::open(self, context, node).await?;
        let comments = api.comments(&issue.id).await?.unwrap_or_default().into_iter().filter(Comment::is_for_everyone);
        Ok(comments.map(|comment| api.site.comment(comment, &issue).node).collect())
    }

    /// A document knows an attachment only by its name.
    async fn attachment(
        &self,
        context: &Context,
        node: &Node,
        link: &str,
        max_bytes: usize,
    ) -> Result<Option<Vec<u8>>, WriteError> {
        let Some(name) = link.strip_prefix(adf::ATTACHMENT) else { return Ok(None) };
        let name = percent_decode_str(name).decode_utf8_lossy();
        let api = Api::connect(self, context).await?;
        let issue: Value =
            api.service.get_for_write(&api.url(&["issue", text(node, "key")], &[("fields", "attachment")])).await?;
        let attachments = issue["fields"]["attachment"].as_array().into_iter().flatten();
        // Anyone may add a later file of the same name.
        let first = attachments
            .filter(|it| it["filename"] == *name)
            .filter_map(|it| it["id"].as_str()?.parse::<u64>().ok())
            .min();
        let Some(id) = first else { return Ok(None) };
        let url = api.url(&["attachment", "content", &id.to_string()], &[("redirect", "false")]);
        Ok(Some(api.service.client.accepting("*/*").download(&url, max_bytes).await?))
    }
}
