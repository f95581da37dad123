//! The requests of a write. GitHub knows labels and people by name.

use async_trait::async_trait;
use hc_diff::Attrs;
use hc_provider::{Outgoing, WriteError, WriteResult};
use serde_json::{Value, json};
use url::Url;

use super::GitHub;
use crate::forge::Site;
use crate::forge::flavor::Writes;
use crate::forge::writing::Session;
use crate::forge::writing::account::Profile;
use crate::forge::writing::checks::Description;
use crate::forge::writing::comments::Comment;
use crate::forge::writing::issues::Label;
use crate::forge::writing::merge::Merge;
use crate::forge::writing::pulls::Pull;

#[async_trait]
impl Writes for GitHub {
    async fn comments(&self, session: &Session, mut url: Url) -> Result<Vec<Comment>, WriteError> {
        url.query_pairs_mut().append_pair("per_page", "100");
        session.get_all(url).await
    }

    async fn known_labels(&self, session: &Session) -> Result<Vec<Label>, WriteError> {
        session.get_all(session.first_page(session.url(&["labels"]))).await
    }

    fn label_key(&self, label: &Label) -> String {
        label.name.clone()
    }

    async fn translate_attrs(&self, session: &Session, attrs: &mut Attrs) -> Result<(), WriteError> {
        if let Some(milestone) = attrs.get_mut("milestone") {
            *milestone = json!(session.milestone_number(milestone).await?);
        }
        Ok(())
    }

    async fn pulls_from(&self, session: &Session, head: &str, _: Outgoing<'_>) -> Result<Vec<Pull>, WriteError> {
        let owner = session.repository.split('/').next().unwrap_or_default();
        let mut url = session.url(&["pulls"]);
        url.query_pairs_mut().extend_pairs([
            ("state", "all"),
            ("per_page", "100"),
            ("head", &format!("{owner}:{head}")),
        ]);
        session.get_all(url).await
    }

    /// GitHub ignores the keyword in a pull request into any branch but the default one.
    async fn closing_line(&self, session: &Session, base: &str) -> Result<String, WriteError> {
        let repository: Value = session.get(&session.url(&[])).await?;
        let line = format!("Closes #{}", session.number);
        if repository["default_branch"] == base {
            return Ok(line);
        }
        Ok(format!(
            "{line} only if it is merged into the default branch. A merge into its present base leaves that open."
        ))
    }

    /// The private one, which a bot has too.
    fn commit_email(&self, profile: &Profile, site: &Site) -> String {
        let host = site.base.host_str().unwrap_or_default().trim_start_matches("api.");
        format!("{}+{}@users.noreply.{host}", profile.id, profile.login)
    }

    fn make_draft(&self, request: &mut Value) {
        request["draft"] = true.into();
    }

    /// Only GraphQL can do this.
    async fn set_draft(
        &self,
        session: &Session,
        number: &str,
        _: &Description,
        is_draft: bool,
    ) -> Result<(), WriteError> {
        let name = if is_draft { "convertPullRequestToDraft" } else { "markPullRequestReadyForReview" };
        let mutation =
            format!("mutation Draft($id: ID!) {{ {name}(input: {{ pullRequestId: $id }}) {{ clientMutationId }} }}");
        let variables = json!({ "id": session.standing(number).await?.id });
        session.mutate(&mutation, variables, session.terms.pull_request_permission).await.map(drop)
    }

    async fn merge(&self, session: &Session, merge: &Merge<'_>) -> Result<WriteResult, WriteError> {
        session.merge_by_the_rules(merge).await
    }

    async fn is_queued(&self, session: &Session, number: &str, commit: &str) -> Result<bool, WriteError> {
        Ok(session.standing(number).await?.is_queued_at(commit))
    }
}
