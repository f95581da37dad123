//! Merging at one commit. Gitea's auto-merge is never used, since it also merges commits that come later.

use hc_provider::http::{Body, Method, StatusCode};
use hc_provider::{Outgoing, WriteError, Written};
use jiff::SignedDuration;
use serde::Deserialize;
use serde_json::json;

use super::merge_rules::Ruling;
use super::session::Session;

/// For this long, a forge that is still finding out whether it can merge is asked again.
const MERGE_RETRY_WINDOW: SignedDuration = SignedDuration::from_secs(60);
/// What Gitea and GitHub say then. Gitea says the same of a lasting conflict.
const TRY_AGAIN: [&str; 2] = ["try again later", "Base branch was modified"];

#[derive(Deserialize)]
struct Pull {
    state: String,
    merged: Option<bool>,
    html_url: Option<String>,
    head: Head,
}

#[derive(Deserialize)]
struct Head {
    sha: String,
}

#[derive(Deserialize)]
struct Dependency {
    state: String,
}

impl Pull {
    fn merged_at(&self, commit: &str) -> Option<Written> {
        let is_merged = self.merged == Some(true) && self.head.sha == commit;
        is_merged.then(|| Written { url: self.html_url.clone(), ..Written::default() })
    }

    fn queued(&self) -> Written {
        Written { url: self.html_url.clone(), is_queued: true, ..Written::default() }
    }
}

impl Session {
    pub(super) async fn find_merge(&self, number: &str, commit: &str) -> Result<Option<Written>, WriteError> {
        let pull: Pull = self.get(&self.url(&["pulls", number])).await?;
        let may_be_queued = pull.state == "open" && self.api.graphql_url().is_some();
        if may_be_queued && self.standing(number).await?.is_queued_at(commit) {
            return Ok(Some(pull.queued()));
        }
        Ok(pull.merged_at(commit))
    }

    pub(super) async fn merge(
        &self,
        number: &str,
        commit: &str,
        method: &str,
        outgoing: Outgoing<'_>,
    ) -> Result<Written, WriteError> {
        let refuse = |why: &str| Err(WriteError::Refused(format!("#{number} was not merged: {why}")));
        let has_new_commit = "it has a commit that came after the trigger";
        let pull: Pull = self.get(&self.url(&["pulls", number])).await?;
        match pull.merged_at(commit) {
            Some(written) => return Ok(written),
            None if pull.head.sha != commit => return refuse(has_new_commit),
            None if pull.state != "open" => return refuse("it is closed"),
            None => {}
        }
        let ask_again = |doubt: &str| {
            if self.api.client.context().now().duration_since(outgoing.since) > MERGE_RETRY_WINDOW {
                return refuse(doubt);
            }
            let reason = format!("the forge is still finding out whether #{number} can be merged");
            Err(WriteError::NotNow { reason, until: None })
        };
        if let Some(graphql_url) = self.api.graphql_url() {
            let standing = self.standing(number).await?;
            if standing.is_merge_queue_enabled {
                if !standing.is_queued_at(commit) {
                    self.enqueue(&graphql_url, &standing, commit).await?;
                }
                return Ok(pull.queued());
            }
            match standing.ruling() {
                Ruling::Allowed => {}
                Ruling::Undecided => {
                    return ask_again("GitHub has not found out whether the rules of its base allow it");
                }
                Ruling::Refused(why) => return refuse(why),
            }
        }
        let (verb, request) = if self.flavor.merges_by_post {
            // Gitea answers 500 for a pull request that is blocked, which would pass for an outage.
            let dependencies = self.get::<Vec<Dependency>>(&self.url(&["issues", number, "dependencies"])).await;
            if dependencies.is_ok_and(|all| all.iter().any(|dependency| dependency.state == "open")) {
                return refuse("it depends on an issue that is open");
            }
            (Method::POST, json!({ "Do": method, "head_commit_id": commit }))
        } else {
            (Method::PUT, json!({ "merge_method": method, "sha": commit }))
        };
        let response = self.send(verb, &self.url(&["pulls", number, "merge"]), Some(request)).await?;
        match (response.status, &response.body) {
            (StatusCode::METHOD_NOT_ALLOWED, Body::Refusal(said))
                if TRY_AGAIN.iter().any(|words| said.contains(words)) =>
            {
                return ask_again(&format!("the forge keeps saying \"{said}\"; it may conflict with its base"));
            }
            (StatusCode::CONFLICT | StatusCode::METHOD_NOT_ALLOWED, Body::Refusal(said)) => {
                return refuse(if said.to_lowercase().starts_with("head ") { has_new_commit } else { said });
            }
            _ => self.value(response, self.flavor.push_permission)?,
        };
        // The write has been sent, so a look that fails leaves it in doubt.
        let merged = self.find_merge(number, commit).await.ok().flatten();
        merged.ok_or_else(|| WriteError::InDoubt(format!("#{number} does not show as merged yet")))
    }
}
