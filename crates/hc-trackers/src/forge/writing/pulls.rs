use hc_provider::http::{Method, StatusCode};
use hc_provider::{Outgoing, PullRequest, Write, WriteError, WriteResult, marker_in};
use serde::Deserialize;
use serde_json::json;

use super::session::Session;
use crate::forge::User;

#[derive(Deserialize)]
pub(crate) struct Pull {
    number: u64,
    state: String,
    body: Option<String>,
    html_url: Option<String>,
    merged: Option<bool>,
    user: Option<User>,
    head: Branch,
    base: Branch,
}

#[derive(Deserialize)]
struct Branch {
    #[serde(rename = "ref")]
    name: String,
    #[serde(default)]
    sha: String,
    /// Null once a fork is deleted.
    repo: Option<RepositoryId>,
}

#[derive(Deserialize, PartialEq)]
struct RepositoryId {
    id: u64,
    default_branch: Option<String>,
}

impl Pull {
    /// A branch's name proves nothing, since a stranger's fork can have the same.
    fn is_from_fork(&self) -> bool {
        self.head.repo.is_none() || self.head.repo != self.base.repo
    }

    fn marker(&self) -> Option<&str> {
        marker_in(self.body.as_deref()?)
    }

    fn written(&self, outgoing: Outgoing<'_>) -> WriteResult {
        let was_there = self.marker() != Some(outgoing.marker);
        WriteResult {
            key: Some(self.number.to_string()),
            url: self.html_url.clone(),
            was_there,
            ..WriteResult::default()
        }
    }
}

impl Session {
    pub(crate) async fn pull_request(&self, number: &str) -> Result<PullRequest, WriteError> {
        let pull: Pull = self.get(&self.url(&["pulls", number])).await?;
        // Anyone can open a pull request from the default branch, and a closed one's branch may be gone.
        let is_from_default =
            pull.head.repo.as_ref().is_some_and(|repo| repo.default_branch.as_ref() == Some(&pull.head.name));
        let is_read_only = pull.is_from_fork() || is_from_default || pull.state != "open";
        Ok(PullRequest {
            read_only_ref: is_read_only.then(|| format!("refs/pull/{}/head", pull.number)),
            is_open: pull.state == "open",
            is_merged: pull.merged.unwrap_or(false),
            url: pull.html_url.unwrap_or_default(),
            head: pull.head.name,
            head_commit: pull.head.sha,
            base: pull.base.name,
        })
    }

    /// A forge refuses the whole request if it names the author or an app.
    pub(crate) async fn request_review(&self, number: &str, logins: &[String]) -> Result<WriteResult, WriteError> {
        let pull: Pull = self.get(&self.url(&["pulls", number])).await?;
        let is_author = |login: &str| pull.user.as_ref().is_some_and(|user| user.login.eq_ignore_ascii_case(login));
        let reviewers: Vec<&String> =
            logins.iter().filter(|login| !is_author(login) && !login.ends_with("[bot]")).collect();
        if pull.state == "open" && !reviewers.is_empty() {
            let url = self.url(&["pulls", number, "requested_reviewers"]);
            let response = self.send(Method::POST, &url, Some(json!({ "reviewers": reviewers }))).await?;
            self.value(response, self.terms.pull_request_permission)?;
        }
        Ok(WriteResult::default())
    }

    pub(crate) async fn open_pull_request(&self, outgoing: Outgoing<'_>) -> Result<WriteResult, WriteError> {
        let Write::PullRequest { title, body, draft, head, base } = outgoing.write else {
            return Ok(WriteResult::default());
        };
        // Gitea would open a second one beside a closed one, and even beside one that is being opened.
        if let Some(found) = self.find_pull_request(head, outgoing).await? {
            return Ok(found);
        }
        // This comes first, where nothing in the body can make it part of a code block.
        let body = outgoing.marked(format!("{}\n\n{body}", self.closing_line(outgoing, base).await?).trim());
        let mut request = json!({ "title": title, "body": body, "head": head, "base": base });
        if *draft {
            self.api.site.flavor.make_draft(&mut request);
        }
        let response = self.send(Method::POST, &self.url(&["pulls"]), Some(request)).await?;
        // These are also the answers for a branch that has a pull request already.
        if matches!(response.status, StatusCode::CONFLICT | StatusCode::UNPROCESSABLE_ENTITY) {
            if let Some(found) = self.find_pull_request(head, outgoing).await? {
                return Ok(found);
            }
            if outgoing.is_in_doubt {
                return Err(WriteError::InDoubt("the pull request may be there, but is not listed yet".to_owned()));
            }
        }
        let pull: Pull = self.parse(self.value(response, self.terms.pull_request_permission)?)?;
        if pull.head.name != *head {
            return Err(self.dropped("open a pull request from that branch"));
        }
        Ok(WriteResult { was_there: false, ..pull.written(outgoing) })
    }

    /// It is empty for a ticket that is not on this server.
    async fn closing_line(&self, outgoing: Outgoing<'_>, base: &str) -> Result<String, WriteError> {
        let site = &self.api.site;
        let (number, home) =
            (outgoing.node.attr("number"), outgoing.node.attr("repository").as_str().unwrap_or_default());
        match outgoing.repository {
            None => site.flavor.closing_line(self, &format!("#{number}"), base).await,
            Some(_) if outgoing.is_of_same_source => {
                site.flavor.closing_line(self, &format!("{home}#{number}"), base).await
            }
            Some(_) => Ok(String::new()),
        }
    }

    /// The one with the marker, in whatever state, or else the open one from this branch.
    pub(crate) async fn find_pull_request(
        &self,
        head: &str,
        outgoing: Outgoing<'_>,
    ) -> Result<Option<WriteResult>, WriteError> {
        let mut pulls = self.api.site.flavor.pulls_from(self, head, outgoing).await?;
        pulls.retain(|pull| !pull.is_from_fork());
        let own = pulls.iter().find(|pull| pull.marker() == Some(outgoing.marker));
        let open = pulls.iter().find(|pull| pull.state == "open" && pull.head.name == head);
        Ok(own.or(open).map(|pull| pull.written(outgoing)))
    }
}
