//! An issue's labels and attrs.

use std::collections::BTreeSet;

use hc_diff::Attrs;
use hc_provider::http::{Method, StatusCode};
use hc_provider::{Write, WriteError, Written};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::session::Session;
use crate::providers::forge::User;

#[derive(Deserialize)]
pub(super) struct Issue {
    labels: Option<Vec<Label>>,
    #[serde(flatten)]
    attrs: Attrs,
}

#[derive(Deserialize)]
struct Label {
    #[serde(default)]
    id: u64,
    name: String,
}

#[derive(Deserialize)]
struct Milestone {
    id: u64,
    /// What GitHub's requests name it by. Gitea has none, and goes by the id.
    number: Option<u64>,
    title: String,
}

fn named<'a>(labels: &'a [Label], name: &str) -> impl Iterator<Item = &'a Label> + use<'a> {
    let name = name.to_lowercase();
    labels.iter().filter(move |label| label.name.to_lowercase() == name)
}

fn has(labels: &[Label], name: &str) -> bool {
    named(labels, name).next().is_some()
}

/// The texts in a list.
pub(super) fn names(list: &Value) -> Vec<String> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned).collect()
}

impl Issue {
    fn labels(&self) -> &[Label] {
        self.labels.as_deref().unwrap_or_default()
    }

    pub(super) fn has_labels(&self, add: &[String], remove: &[String]) -> bool {
        add.iter().all(|name| has(self.labels(), name)) && !remove.iter().any(|name| has(self.labels(), name))
    }

    /// An attr that does not have the value that `wanted` gives it.
    pub(super) fn first_difference<'a>(&self, wanted: &'a Attrs) -> Option<&'a str> {
        let logins = |people: &Value| -> BTreeSet<String> {
            let people = people.as_array().into_iter().flatten();
            people.filter_map(|person| person.as_str().or(person["login"].as_str())).map(str::to_lowercase).collect()
        };
        let text = |value: &Value| value.as_str().unwrap_or_default().trim().replace("\r\n", "\n");
        let differs = |(attr, value): &(&String, &Value)| {
            let actual = hc_diff::lookup(&self.attrs, attr);
            match attr.as_str() {
                "assignees" => logins(actual) != logins(value),
                "milestone" => text(&actual["title"]).to_lowercase() != text(value).to_lowercase(),
                _ => text(actual) != text(value),
            }
        };
        wanted.iter().find(differs).map(|(attr, _)| attr.as_str())
    }
}

impl Session {
    pub(super) async fn issue(&self) -> Result<Issue, WriteError> {
        self.get(&self.url(&["issues", &self.number])).await
    }

    pub(super) async fn set(&self, attrs: &Attrs) -> Result<Written, WriteError> {
        let mut attrs = attrs.clone();
        if let Some(assignees) = attrs.get_mut("assignees").filter(|assignees| !assignees.is_array()) {
            *assignees = assignees.as_str().filter(|login| !login.is_empty()).into_iter().collect();
        }
        let request = self.in_forges_terms(attrs.clone()).await?;
        let response = self.send(Method::PATCH, &self.url(&["issues", &self.number]), Some(request)).await?;
        if attrs.len() > 1 {
            // A forge may set one attr, and then refuse the next.
            self.api.client.context().note_write();
        }
        let issue: Issue = self.parse(self.value(response, self.flavor.issue_permission)?)?;
        match issue.first_difference(&attrs) {
            Some(attr @ ("title" | "body")) => Err(self.dropped(&format!("set `{attr}`, which may be too long"))),
            Some(attr) => Err(self.dropped(&format!("set `{attr}`"))),
            None => Ok(Written::default()),
        }
    }

    /// The body of a request that gives an issue these attrs. A name that the forge does not know is
    /// refused here, since Gitea would keep the rest of a request that fails.
    pub(super) async fn in_forges_terms(&self, mut attrs: Attrs) -> Result<Value, WriteError> {
        if let Some(logins) = attrs.get("assignees").filter(|_| self.flavor.fails_on_unknown_assignee) {
            self.require_assignable(&names(logins)).await?;
        }
        if let Some(labels) = attrs.get_mut("labels").filter(|_| self.flavor.knows_labels_by_id) {
            *labels = json!(self.label_ids(&names(labels).iter().collect::<Vec<_>>()).await?);
        }
        if let Some(milestone) = attrs.get_mut("milestone") {
            *milestone = match milestone.as_str().filter(|title| !title.is_empty()) {
                Some(title) => json!(self.milestone_number(title).await?),
                None => json!(self.flavor.no_milestone),
            };
        }
        Ok(attrs.into())
    }

    async fn require_assignable(&self, logins: &[String]) -> Result<(), WriteError> {
        if logins.is_empty() {
            return Ok(());
        }
        let people: Vec<User> = self.get(&self.url(&["assignees"])).await?;
        match logins.iter().find(|login| !people.iter().any(|person| person.login.eq_ignore_ascii_case(login))) {
            Some(login) => Err(WriteError::Refused(format!("{login} cannot be assigned in {}", self.repository))),
            None => Ok(()),
        }
    }

    async fn milestone_number(&self, title: &str) -> Result<u64, WriteError> {
        let mut url = self.first_page(self.url(&["milestones"]));
        url.query_pairs_mut().append_pair("state", "all");
        let known: Vec<Milestone> = self.get_all(url).await?;
        let exact = known.iter().find(|milestone| milestone.title == title);
        let in_any_case = || known.iter().find(|milestone| milestone.title.to_lowercase() == title.to_lowercase());
        let unknown =
            || WriteError::Refused(format!("{} has no milestone `{title}`; create it there first", self.repository));
        exact.or_else(in_any_case).map(|milestone| milestone.number.unwrap_or(milestone.id)).ok_or_else(unknown)
    }

    /// Only what is missing is sent, so this is safe to call again after it was cut short.
    pub(super) async fn change_labels(
        &self,
        add: &[String],
        remove: &[String],
        is_in_doubt: bool,
    ) -> Result<Written, WriteError> {
        let issue = self.issue().await?;
        let missing: Vec<&String> = add.iter().filter(|name| !has(issue.labels(), name)).collect();
        if !missing.is_empty() {
            let labels =
                if self.flavor.knows_labels_by_id { json!(self.label_ids(&missing).await?) } else { json!(missing) };
            let url = self.url(&["issues", &self.number, "labels"]);
            let labels: Vec<Label> = self.write(Method::POST, &url, json!({ "labels": labels })).await?;
            if let Some(name) = missing.iter().find(|name| !has(&labels, name)) {
                return Err(self.dropped(&format!("add the label `{name}`")));
            }
        }

        let present: Vec<&Label> = remove.iter().flat_map(|name| named(issue.labels(), name)).collect();
        for label in &present {
            let key = if self.flavor.knows_labels_by_id { label.id.to_string() } else { label.name.clone() };
            let response =
                self.send(Method::DELETE, &self.url(&["issues", &self.number, "labels", &key]), None).await?;
            // A 404 may mean that someone else has just removed it. The look below tells.
            if response.status != StatusCode::NOT_FOUND {
                self.value(response, self.flavor.issue_permission)?;
            }
        }
        if !present.is_empty() && !self.issue().await?.has_labels(&[], remove) {
            return Err(self.dropped("remove a label"));
        }
        let effect = Write::Labels {
            add: missing.into_iter().cloned().collect(),
            remove: present.iter().map(|label| label.name.clone()).collect(),
        };
        // An earlier try may have done the rest.
        Ok(Written { effect: (!is_in_doubt).then_some(effect), ..Written::default() })
    }

    /// The labels of the repository and, where they count, those of its organisation.
    pub(in crate::providers::forge) async fn known_labels<T: DeserializeOwned>(&self) -> Result<Vec<T>, WriteError> {
        let mut known: Vec<T> = self.get_all(self.first_page(self.url(&["labels"]))).await?;
        if self.flavor.knows_labels_by_id {
            let owner = self.repository.split('/').next().unwrap_or_default();
            match self.get_all::<T>(self.first_page(self.api.url(["orgs", owner, "labels"]))).await {
                Ok(labels) => known.extend(labels),
                // The owner is a person, or the token may not read the organisation.
                Err(WriteError::Gone(_) | WriteError::Refused(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(known)
    }

    async fn label_ids(&self, names: &[&String]) -> Result<Vec<u64>, WriteError> {
        let known: Vec<Label> = self.known_labels().await?;
        let id = |name: &&String| {
            let unknown =
                || WriteError::Refused(format!("{} has no label `{name}`; create it there first", self.repository));
            named(&known, name).next().map(|label| label.id).ok_or_else(unknown)
        };
        names.iter().map(id).collect()
    }
}
