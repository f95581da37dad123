//! `check --online`: what the token may do in each project.

use hc_provider::http::Method;
use hc_provider::{Context, Error, Finding, FindingStatus, Needs, WriteError};
use serde_json::{Value, json};

use super::Jira;
use super::api::Api;
use super::writing::NEEDS;

/// The permissions that hardcopy's writes need, each with its name in Jira's settings.
const PERMISSIONS: [(&str, &str); 5] = [
    ("ADD_COMMENTS", "Add comments"),
    ("EDIT_OWN_COMMENTS", "Edit own comments"),
    ("EDIT_ISSUES", "Edit issues"),
    ("TRANSITION_ISSUES", "Transition issues"),
    ("LINK_ISSUES", "Link issues"),
];

impl Jira {
    pub(super) async fn probe_all(&self, context: &Context, needs: &Needs) -> Vec<Finding> {
        let sign_in = async {
            let api = Api::connect(self, context).await?;
            api.myself().await.map(|myself| (api, myself))
        };
        let (api, myself) = match sign_in.await {
            Ok(signed_in) => signed_in,
            Err(error) => return vec![Finding::new(&self.site.url, "sign in", Err(error))],
        };
        let [name, id] = [myself.display_name, myself.account_id].map(Option::unwrap_or_default);
        let mut findings = vec![Finding::noted(
            &self.site.url,
            "sign in",
            FindingStatus::Ok,
            format!("as {name}, who is `jira:{id}` in `by`"),
        )];
        for key in &self.projects {
            let project = api.project(key).await;
            findings.push(Finding::new(key, "read", project.as_ref().map(drop)));
            if project.is_ok() && needs.write {
                findings.push(Finding::new(key, "write", api.try_permissions(key).await));
            }
            for label in needs.labels.iter().filter(|label| label.contains(char::is_whitespace)) {
                findings.push(Finding::new(key, format!("label `{label}`"), Err("a label in Jira can have no space")));
            }
        }
        if needs.write {
            findings.push(Finding::new(&self.site.url, "scope", api.try_scope().await));
        }
        findings
    }
}

impl Api {
    async fn try_permissions(&self, project: &str) -> Result<(), Error> {
        let asked = PERMISSIONS.map(|(key, _)| key).join(",");
        let answer: Value = self
            .service
            .get(&self.url(&["mypermissions"], &[("projectKey", project), ("permissions", &asked)]))
            .await?;
        let lacks = |(key, _): &&(&str, &str)| answer["permissions"][key]["havePermission"] != true;
        let lacking: Vec<&str> = PERMISSIONS.iter().filter(lacks).map(|(_, name)| *name).collect();
        match lacking[..] {
            [] => Ok(()),
            _ => Err(Error::Source(format!("the token's account lacks these permissions: {}", lacking.join(", ")))),
        }
    }

    /// This edits issue 0, which cannot exist. A token that lacks the scope is refused before that is found out.
    async fn try_scope(&self) -> Result<(), WriteError> {
        let url = self.url(&["issue", "0"], &[]);
        match self.service.write::<Value>(Method::PUT, &url, &json!({}), NEEDS).await {
            Ok(_) | Err(WriteError::Gone(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }
}
