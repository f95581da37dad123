//! Merging at one commit.

use hc_provider::http::{Body, Method, StatusCode};
use hc_provider::{Outgoing, WriteError, WriteResult};
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::Value;

use super::session::Session;

/// For this long, a forge that is still finding out whether it can merge is asked again.
const MERGE_RETRY_WINDOW: SignedDuration = SignedDuration::from_secs(60);
const HAS_NEW_COMMIT: &str = "it has a commit that came after the trigger";

/// A merge that is about to be asked for.
pub(crate) struct Merge<'a> {
    pub(crate) number: &'a str,
    pub(crate) commit: &'a str,
    pub(crate) method: &'a str,
    pull: Pull,
    first_tried_at: Timestamp,
}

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

impl Pull {
    fn merged_at(&self, commit: &str) -> Option<WriteResult> {
        let is_merged = self.merged == Some(true) && self.head.sha == commit;
        is_merged.then(|| WriteResult { url: self.html_url.clone(), ..WriteResult::default() })
    }

    fn queued(&self) -> WriteResult {
        WriteResult { url: self.html_url.clone(), is_queued: true, ..WriteResult::default() }
    }
}

impl Merge<'_> {
    pub(crate) fn queued(&self) -> WriteResult {
        self.pull.queued()
    }

    pub(crate) fn refusal(&self, why: &str) -> WriteError {
        WriteError::Refused(format!("#{} was not merged: {why}", self.number))
    }

    /// For a forge that is still finding out. If that goes on for too long, `doubt` is why the merge fails.
    pub(crate) fn ask_again(&self, session: &Session, doubt: &str) -> WriteError {
        if session.api.client.context().now().duration_since(self.first_tried_at) > MERGE_RETRY_WINDOW {
            return self.refusal(doubt);
        }
        let reason = format!("the forge is still finding out whether #{} can be merged", self.number);
        WriteError::NotNow { reason, until: None }
    }

    /// Sends the forge's own request. A refusal that has the words `try_again` may not last.
    pub(crate) async fn send(
        &self,
        session: &Session,
        method: Method,
        request: Value,
        try_again: &str,
    ) -> Result<WriteResult, WriteError> {
        let response = session.send(method, &session.url(&["pulls", self.number, "merge"]), Some(request)).await?;
        match (response.status, &response.body) {
            (StatusCode::METHOD_NOT_ALLOWED, Body::Refusal(said)) if said.contains(try_again) => {
                let doubt = format!("the forge keeps saying \"{said}\"; it may conflict with its base");
                return Err(self.ask_again(session, &doubt));
            }
            (StatusCode::CONFLICT | StatusCode::METHOD_NOT_ALLOWED, Body::Refusal(said)) => {
                return Err(self.refusal(if said.to_lowercase().starts_with("head ") { HAS_NEW_COMMIT } else { said }));
            }
            _ => session.value(response, session.terms.push_permission)?,
        };
        // The write has been sent, so a look that fails leaves it in doubt.
        let merged = session.find_merge(self.number, self.commit).await.ok().flatten();
        merged.ok_or_else(|| WriteError::InDoubt(format!("#{} does not show as merged yet", self.number)))
    }
}

impl Session {
    pub(super) async fn find_merge(&self, number: &str, commit: &str) -> Result<Option<WriteResult>, WriteError> {
        let pull: Pull = self.get(&self.url(&["pulls", number])).await?;
        if pull.state == "open" && self.api.site.flavor.is_queued(self, number, commit).await? {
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
    ) -> Result<WriteResult, WriteError> {
        let pull: Pull = self.get(&self.url(&["pulls", number])).await?;
        let merge = Merge { number, commit, method, pull, first_tried_at: outgoing.since };
        match merge.pull.merged_at(commit) {
            Some(written) => Ok(written),
            None if merge.pull.head.sha != commit => Err(merge.refusal(HAS_NEW_COMMIT)),
            None if merge.pull.state != "open" => Err(merge.refusal("it is closed")),
            None => self.api.site.flavor.merge(self, &merge).await,
        }
    }
}
