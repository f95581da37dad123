//! The requests of a write. Gitea answers 500 for several mistakes, which would pass for an outage, so those
//! are found beforehand.

use async_trait::async_trait;
use hc_diff::Attrs;
use hc_provider::http::Method;
use hc_provider::{Outgoing, WriteError, WriteResult};
use serde_json::{Value, json};
use url::Url;

use super::{Gitea, threads};
use crate::forge::Site;
use crate::forge::User;
use crate::forge::flavor::Writes;
use crate::forge::writing::Session;
use crate::forge::writing::account::Profile;
use crate::forge::writing::checks::Description;
use crate::forge::writing::issues::{Label, named, names};
use crate::forge::writing::merge::Merge;
use crate::forge::writing::pulls::Pull;

/// The number that takes an issue out of its milestone, where null would change nothing.
const NO_MILESTONE: u64 = 0;
/// Gitea knows a draft by its title.
const DRAFT_PREFIX: &str = "WIP: ";

#[async_trait]
impl Writes for Gitea {
    /// They come all at once.
    async fn comments(&self, session: &Session, url: Url) -> Result<Vec<Value>, WriteError> {
        session.get(&url).await
    }

    async fn reply(
        &self,
        session: &Session,
        thread: &str,
        text: &str,
        outgoing: Outgoing<'_>,
    ) -> Result<WriteResult, WriteError> {
        threads::reply(session, thread, text, outgoing).await
    }

    async fn find_reply(&self, session: &Session, outgoing: Outgoing<'_>) -> Result<Option<WriteResult>, WriteError> {
        threads::find_reply(session, outgoing).await
    }

    async fn rerun_jobs(&self, _: &Session, _commit: &str) -> Result<bool, WriteError> {
        Ok(false)
    }

    /// The token may read the attachments of any repository, so it has to be among the issue's own.
    async fn attachment_url(&self, session: &Session, link: &str) -> Result<Option<Url>, WriteError> {
        let Some((_, id)) = link.rsplit_once("attachments/") else { return Ok(None) };
        let mut texts = self.comments(session, session.url(&["issues", &session.number, "comments"])).await?;
        texts.push(session.get(&session.url(&["issues", &session.number])).await?);
        let mut attached = texts.iter().flat_map(|text| text["assets"].as_array().into_iter().flatten());
        let url = session.api.site.base.join(&format!("../attachments/{id}")).ok();
        Ok(url.filter(|_| attached.any(|file| file["uuid"] == id)))
    }

    /// Those of its organisation count too.
    async fn known_labels(&self, session: &Session) -> Result<Vec<Label>, WriteError> {
        let mut known: Vec<Label> = session.get_all(session.first_page(session.url(&["labels"]))).await?;
        let owner = session.repository.split('/').next().unwrap_or_default();
        match session.get_all::<Label>(session.first_page(session.api.url(["orgs", owner, "labels"]))).await {
            Ok(labels) => known.extend(labels),
            // The owner is a person, or the token may not read the organisation.
            Err(WriteError::Gone(_) | WriteError::Refused(_)) => {}
            Err(error) => return Err(error),
        }
        Ok(known)
    }

    fn label_key(&self, label: &Label) -> String {
        label.id.to_string()
    }

    /// A name that Gitea does not know is refused here, since it would keep the rest of a request that fails.
    async fn translate_attrs(&self, session: &Session, attrs: &mut Attrs) -> Result<(), WriteError> {
        if let Some(logins) = attrs.get("assignees") {
            require_assignable(session, &names(logins)).await?;
        }
        if let Some(labels) = attrs.get_mut("labels") {
            let known = self.known_labels(session).await?;
            let id = |name: &String| {
                let unknown = || {
                    WriteError::Refused(format!("{} has no label `{name}`; create it there first", session.repository))
                };
                named(&known, name).next().map(|label| label.id).ok_or_else(unknown)
            };
            *labels = names(labels).iter().map(id).collect::<Result<_, _>>()?;
        }
        if let Some(milestone) = attrs.get_mut("milestone") {
            *milestone = session.milestone_number(milestone).await?.unwrap_or(NO_MILESTONE).into();
        }
        Ok(())
    }

    /// Gitea cannot filter them by branch.
    async fn pulls_from(
        &self,
        session: &Session,
        _head: &str,
        outgoing: Outgoing<'_>,
    ) -> Result<Vec<Pull>, WriteError> {
        let mut url = session.url(&["pulls"]);
        let paging = session.terms.paging;
        url.set_query(Some(&format!("state=open&{paging}")));
        let mut pulls: Vec<Pull> = session.get_all(url.clone()).await?;
        if outgoing.is_in_doubt {
            // Someone may have closed it since. A repository can have very many closed ones.
            url.set_query(Some(&format!("state=closed&sort=recentupdate&{paging}")));
            pulls.extend(session.get::<Vec<Pull>>(&url).await?);
        }
        Ok(pulls)
    }

    async fn closing_line(&self, _session: &Session, issue: &str, _base: &str) -> Result<String, WriteError> {
        Ok(format!("Closes {issue}"))
    }

    fn commit_email(&self, profile: &Profile, site: &Site) -> String {
        let private = || format!("{}@noreply.{}", profile.login, site.base.host_str().unwrap_or_default());
        profile.email.clone().filter(|email| !email.is_empty()).unwrap_or_else(private)
    }

    fn make_draft(&self, request: &mut Value) {
        request["title"] = format!("{DRAFT_PREFIX}{}", request["title"].as_str().unwrap_or_default()).into();
    }

    async fn set_draft(
        &self,
        session: &Session,
        number: &str,
        pull: &Description,
        is_draft: bool,
    ) -> Result<(), WriteError> {
        let mut request = json!({ "title": pull.title.strip_prefix(DRAFT_PREFIX).unwrap_or(&pull.title) });
        if is_draft {
            self.make_draft(&mut request);
        }
        session.edit_pull_request(number, request).await
    }

    /// Its auto-merge is never used, since that also merges commits that come later.
    async fn merge(&self, session: &Session, merge: &Merge<'_>) -> Result<WriteResult, WriteError> {
        let dependencies = session.get::<Vec<Value>>(&session.url(&["issues", merge.number, "dependencies"])).await;
        if dependencies.is_ok_and(|all| all.iter().any(|dependency| dependency["state"] == "open")) {
            return Err(merge.refusal("it depends on an issue that is open"));
        }
        // Gitea says the same while it is finding out, and of a lasting conflict.
        let request = json!({ "Do": merge.method, "head_commit_id": merge.commit });
        merge.send(session, Method::POST, request, "try again later").await
    }

    async fn is_queued(&self, _: &Session, _number: &str, _commit: &str) -> Result<bool, WriteError> {
        Ok(false)
    }
}

async fn require_assignable(session: &Session, logins: &[String]) -> Result<(), WriteError> {
    if logins.is_empty() {
        return Ok(());
    }
    let people: Vec<User> = session.get(&session.url(&["assignees"])).await?;
    match logins.iter().find(|login| !people.iter().any(|person| person.login.eq_ignore_ascii_case(login))) {
        Some(login) => Err(WriteError::Refused(format!("{login} cannot be assigned in {}", session.repository))),
        None => Ok(()),
    }
}
