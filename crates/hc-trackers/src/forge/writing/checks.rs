//! Keeping a pull request's section on checks up to date, and the pull request a draft while they fail.

use hc_provider::http::Method;
use hc_provider::{ChecksSection, WriteError, WriteResult};
use serde::Deserialize;
use serde_json::{Value, json};

use super::session::Session;

#[derive(Deserialize)]
pub(crate) struct Description {
    pub(crate) title: String,
    body: Option<String>,
    state: String,
    #[serde(default)]
    draft: bool,
}

impl Session {
    /// The description says that hardcopy has made the draft for all of the time that this is so. So after a crash
    /// between two requests, the same call does the rest.
    pub(crate) async fn write_checks(
        &self,
        number: &str,
        text: &str,
        passed: Option<bool>,
    ) -> Result<WriteResult, WriteError> {
        let pull: Description = self.get(&self.url(&["pulls", number])).await?;
        let body = pull.body.as_deref().unwrap_or_default();
        let section = ChecksSection::find(body);
        if passed.is_none() && section.is_none() {
            return Ok(WriteResult::default());
        }
        let had_made_draft = section.is_some_and(|section| section.has_made_draft);
        let makes_draft = passed.map_or(had_made_draft, |passed| !passed && (had_made_draft || !pull.draft));
        let is_open = pull.state == "open";
        let flavor = self.api.site.flavor;

        if is_open && pull.draft && had_made_draft && !makes_draft {
            flavor.set_draft(self, number, &pull, false).await?;
        }
        let new_body = ChecksSection::put_into(body, text, makes_draft);
        if new_body != body {
            self.edit_pull_request(number, json!({ "body": new_body })).await?;
        }
        if is_open && !pull.draft && passed == Some(false) {
            flavor.set_draft(self, number, &pull, true).await?;
        }
        Ok(WriteResult::default())
    }

    pub(crate) async fn edit_pull_request(&self, number: &str, attrs: Value) -> Result<(), WriteError> {
        let response = self.send(Method::PATCH, &self.url(&["pulls", number]), Some(attrs)).await?;
        self.value(response, self.terms.pull_request_permission).map(drop)
    }
}
