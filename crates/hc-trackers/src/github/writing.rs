//! The requests of a write. GitHub knows labels and people by name.

use async_trait::async_trait;
use hc_diff::Attrs;
use hc_provider::http::Method;
use hc_provider::{Outgoing, WriteError, WriteResult};
use serde_json::{Value, json};
use url::Url;

use super::{GitHub, attachments};
use crate::forge::Site;
use crate::forge::flavor::Writes;
use crate::forge::writing::account::Profile;
use crate::forge::writing::checks::Description;
use crate::forge::writing::comments::Comment;
use crate::forge::writing::issues::Label;
use crate::forge::writing::merge::Merge;
use crate::forge::writing::pulls::Pull;
use crate::forge::writing::{MAX_CLOCK_SKEW, Session};

#[async_trait]
impl Writes for GitHub {
    async fn comments(&self, session: &Session, mut url: Url) -> Result<Vec<Value>, WriteError> {
        url.query_pairs_mut().append_pair("per_page", "100");
        session.get_all(url).await
    }

    async fn reply(
        &self,
        session: &Session,
        thread: &str,
        text: &str,
        outgoing: Outgoing<'_>,
    ) -> Result<WriteResult, WriteError> {
        let url = session.url(&["pulls", &session.number, "comments", thread, "replies"]);
        let response = session.send(Method::POST, &url, Some(json!({ "body": outgoing.marked(text) }))).await?;
        let comment: Comment = session.parse(session.value(response, session.terms.pull_request_permission)?)?;
        Ok(comment.written())
    }

    async fn find_reply(&self, session: &Session, outgoing: Outgoing<'_>) -> Result<Option<WriteResult>, WriteError> {
        let mut url = session.first_page(session.url(&["pulls", &session.number, "comments"]));
        url.query_pairs_mut().append_pair("since", &format!("{:.0}", outgoing.since - MAX_CLOCK_SKEW));
        let comments: Vec<Comment> = session.get_all(url).await?;
        Ok(comments.iter().find(|comment| comment.marker() == Some(outgoing.marker)).map(Comment::written))
    }

    /// A workflow's own count of its attempts keeps this from being done twice.
    async fn rerun_jobs(&self, session: &Session, commit: &str) -> Result<bool, WriteError> {
        let mut url = session.first_page(session.url(&["actions", "runs"]));
        url.query_pairs_mut().append_pair("head_sha", commit);
        let listing: Value = session.get(&url).await?;
        let is_first_failure = |run: &&Value| {
            (run["conclusion"] == "failure" || run["conclusion"] == "timed_out") && run["run_attempt"] == 1
        };
        let failed: Vec<&Value> =
            listing["workflow_runs"].as_array().into_iter().flatten().filter(is_first_failure).collect();
        for run in &failed {
            let url = session.url(&["actions", "runs", &run["id"].to_string(), "rerun-failed-jobs"]);
            session.value(session.send(Method::POST, &url, Some(json!({}))).await?, "Actions: write")?;
        }
        Ok(!failed.is_empty())
    }

    async fn attachment_url(&self, session: &Session, link: &str) -> Result<Option<Url>, WriteError> {
        attachments::signed_url(session, link).await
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
    async fn closing_line(&self, session: &Session, issue: &str, base: &str) -> Result<String, WriteError> {
        let repository: Value = session.get(&session.url(&[])).await?;
        let line = format!("Closes {issue}");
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
