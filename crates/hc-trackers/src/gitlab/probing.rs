//! `check --online`: the token's scopes, and its role in each project.

use hc_provider::http::Method;
use hc_provider::{Context, Error, Finding, FindingStatus, Needs};
use serde::Deserialize;
use serde_json::{Value, json};

use super::api::{Api, DEVELOPER, Project};
use super::scope::projects_of;
use super::writing::NEEDS;
use super::{GitLab, TOKEN_VARIABLE};

/// Of a group, only so many are tried.
const MAX_PROJECTS: usize = 5;

#[derive(Deserialize)]
struct Token {
    scopes: Vec<String>,
}

impl GitLab {
    pub(super) async fn probe_all(&self, context: &Context, needs: &Needs) -> Vec<Finding> {
        let api = match Api::connect(self, context).await {
            Ok(api) => api,
            Err(error) => return vec![Finding::new(self.base.as_str(), "read", Err(error))],
        };
        let mut findings = Vec::new();
        let mut of_groups = 0;
        for found in projects_of(self, &api).await {
            match found {
                Ok((path, project)) => {
                    of_groups += usize::from(!self.repos.contains(&path));
                    if self.repos.contains(&path) || of_groups <= MAX_PROJECTS {
                        findings.extend(api.probe(&project, needs).await);
                    }
                }
                Err(Error::Within { place, cause }) => findings.push(Finding::new(place, "read", Err(cause))),
                Err(error) => findings.push(Finding::new(self.base.as_str(), "read", Err(error))),
            }
        }
        findings
    }
}

impl Api {
    async fn probe(&self, project: &Project, needs: &Needs) -> Vec<Finding> {
        let path = &project.path_with_namespace;
        let mut findings = vec![Finding::new(path, "read", Ok::<(), Error>(()))];
        if needs.permissions {
            let members =
                self.service.get::<Value>(&self.url(project.id, &["members", "all"], &[("per_page", "1")])).await;
            findings.push(Finding::new(path, "answer `by`", members.map(drop)));
        }
        let abilities = [("write", needs.write), ("push", needs.push), ("open pull requests", needs.pull_requests)];
        if abilities.iter().any(|(_, is_needed)| *is_needed) {
            let may_write = self.may_write(project).await;
            for (ability, _) in abilities.into_iter().filter(|(_, is_needed)| *is_needed) {
                findings.push(match &may_write {
                    Ok(true) => Finding::new(path, ability, Ok::<(), Error>(())),
                    Ok(false) => Finding::noted(
                        path,
                        ability,
                        FindingStatus::Unknown,
                        "GitLab does not tell this token's scopes; it needs `api`",
                    ),
                    Err(error) => Finding::new(path, ability, Err(error)),
                });
            }
        }
        for label in &needs.labels {
            findings.push(self.try_label(project, label, needs.creates_labels).await);
        }
        findings
    }

    /// Returns whether that is certain.
    async fn may_write(&self, project: &Project) -> Result<bool, Error> {
        let account = self.account().await?.ok_or_else(|| Error::Unset(TOKEN_VARIABLE.to_owned()))?;
        let token = self.service.get::<Token>(&self.service.url(&["personal_access_tokens", "self"], &[])).await.ok();
        if let Some(Token { scopes }) = token.as_ref().filter(|token| token.scopes.iter().all(|scope| scope != "api")) {
            return Err(Error::Source(format!("the token needs the scope `api`, and has only {}", scopes.join(", "))));
        }
        if self.access_level(project.id, &account.login).await? < DEVELOPER {
            return Err(Error::Source(format!("{} needs the role Developer in this project", account.login)));
        }
        Ok(token.is_some())
    }

    async fn try_label(&self, project: &Project, name: &str, creates: bool) -> Finding {
        let (path, ability) = (&project.path_with_namespace, format!("label `{name}`"));
        let is_it =
            |label: &Value| label["name"].as_str().is_some_and(|known| known.to_lowercase() == name.to_lowercase());
        match self.all::<Value>(self.url(project.id, &["labels"], &[("search", name)])).await {
            Ok(labels) if labels.iter().flatten().any(is_it) => Finding::new(path, ability, Ok::<(), Error>(())),
            Ok(_) if creates => {
                let request = json!({ "name": name, "color": "#6699cc" });
                let created = self
                    .service
                    .write::<Value>(Method::POST, &self.url(project.id, &["labels"], &[]), &request, NEEDS)
                    .await;
                Finding::new(path, ability, created.map(drop))
            }
            Ok(_) => Finding { is_missing_label: true, ..Finding::new(path, ability, Err("there is no such label")) },
            Err(error) => Finding::new(path, ability, Err(error)),
        }
    }
}
