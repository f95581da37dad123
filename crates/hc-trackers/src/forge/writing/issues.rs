//! An issue's labels and attrs.

use std::collections::BTreeSet;

use hc_diff::Attrs;
use hc_provider::http::{Method, StatusCode};
use hc_provider::{Write, WriteError, WriteResult};
use serde::Deserialize;
use serde_json::{Value, json};

use super::session::Session;

#[derive(Deserialize)]
pub(crate) struct Issue {
    labels: Option<Vec<Label>>,
    #[serde(flatten)]
    attrs: Attrs,
}

#[derive(Deserialize)]
pub(crate) struct Label {
    #[serde(default)]
    pub(crate) id: u64,
    pub(crate) name: String,
}

#[derive(Deserialize)]
struct Milestone {
    id: u64,
    /// What GitHub's requests name it by. Gitea has none, and goes by the id.
    number: Option<u64>,
    title: String,
}

pub(crate) fn named<'a>(labels: &'a [Label], name: &str) -> impl Iterator<Item = &'a Label> + use<'a> {
    let name = name.to_lowercase();
    labels.iter().filter(move |label| label.name.to_lowercase() == name)
}

fn has(labels: &[Label], name: &str) -> bool {
    named(labels, name).next().is_some()
}

/// The texts in a list.
pub(crate) fn names(list: &Value) -> Vec<String> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned).collect()
}

impl Issue {
    fn labels(&self) -> &[Label] {
        self.labels.as_deref().unwrap_or_default()
    }

    pub(crate) fn has_labels(&self, add: &[String], remove: &[String]) -> bool {
        add.iter().all(|name| has(self.labels(), name)) && !remove.iter().any(|name| has(self.labels(), name))
    }

    /// An attr that does not have the value that `wanted` gives it.
    pub(crate) fn first_difference<'a>(&self, wanted: &'a Attrs) -> Option<&'a str> {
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
    pub(crate) async fn issue(&self) -> Result<Issue, WriteError> {
        self.get(&self.url(&["issues", &self.number])).await
    }

    pub(crate) async fn set(&self, attrs: &Attrs) -> Result<WriteResult, WriteError> {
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
        let issue: Issue = self.parse(self.value(response, self.terms.issue_permission)?)?;
        match issue.first_difference(&attrs) {
            Some(attr @ ("title" | "body")) => Err(self.dropped(&format!("set `{attr}`, which may be too long"))),
            Some(attr) => Err(self.dropped(&format!("set `{attr}`"))),
            None => Ok(WriteResult::default()),
        }
    }

    /// The body of a request that gives an issue these attrs.
    pub(crate) async fn in_forges_terms(&self, mut attrs: Attrs) -> Result<Value, WriteError> {
        self.api.site.flavor.translate_attrs(self, &mut attrs).await?;
        Ok(attrs.into())
    }

    /// What a request calls the milestone with this `title`. `None` if that is no title.
    pub(crate) async fn milestone_number(&self, title: &Value) -> Result<Option<u64>, WriteError> {
        let Some(title) = title.as_str().filter(|title| !title.is_empty()) else { return Ok(None) };
        let mut url = self.first_page(self.url(&["milestones"]));
        url.query_pairs_mut().append_pair("state", "all");
        let known: Vec<Milestone> = self.get_all(url).await?;
        let exact = known.iter().find(|milestone| milestone.title == title);
        let in_any_case = || known.iter().find(|milestone| milestone.title.to_lowercase() == title.to_lowercase());
        let unknown =
            || WriteError::Refused(format!("{} has no milestone `{title}`; create it there first", self.repository));
        exact.or_else(in_any_case).map(|milestone| milestone.number.or(Some(milestone.id))).ok_or_else(unknown)
    }

    /// Only what is missing is sent, so this is safe to call again after it was cut short.
    pub(crate) async fn change_labels(
        &self,
        add: &[String],
        remove: &[String],
        is_in_doubt: bool,
    ) -> Result<WriteResult, WriteError> {
        let issue = self.issue().await?;
        let missing: Vec<&String> = add.iter().filter(|name| !has(issue.labels(), name)).collect();
        if !missing.is_empty() {
            let request = self.in_forges_terms(Attrs::from_iter([("labels".to_owned(), json!(missing))])).await?;
            let labels: Vec<Label> =
                self.write(Method::POST, &self.url(&["issues", &self.number, "labels"]), request).await?;
            if let Some(name) = missing.iter().find(|name| !has(&labels, name)) {
                return Err(self.dropped(&format!("add the label `{name}`")));
            }
        }

        let present: Vec<&Label> = remove.iter().flat_map(|name| named(issue.labels(), name)).collect();
        for label in &present {
            let key = self.api.site.flavor.label_key(label);
            let response =
                self.send(Method::DELETE, &self.url(&["issues", &self.number, "labels", &key]), None).await?;
            // A 404 may mean that someone else has just removed it. The look below tells.
            if response.status != StatusCode::NOT_FOUND {
                self.value(response, self.terms.issue_permission)?;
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
        Ok(WriteResult { effect: (!is_in_doubt).then_some(effect), ..WriteResult::default() })
    }
}
