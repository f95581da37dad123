//! Opening a merge request, keeping it up to date, and merging it.

use std::collections::HashSet;

use hc_provider::http::{Method, StatusCode};
use hc_provider::{ChecksSection, Outgoing, PullRequest, Write, WriteError, WriteResult, marker_in};
use serde_json::{Value, json};

use super::{NEEDS, Session};
use crate::gitlab::following::MergeRequest;
use crate::gitlab::nodes::{Item, Kind};
use crate::tickets::text;

const DRAFT_PREFIX: &str = "Draft: ";

impl MergeRequest {
    fn item(&self) -> Item {
        Item { kind: Kind::MergeRequest, iid: self.common.iid }
    }

    fn marker(&self) -> Option<&str> {
        marker_in(self.common.description.as_deref()?)
    }

    fn written(&self) -> WriteResult {
        WriteResult { key: Some(self.item().key()), url: Some(self.common.web_url.clone()), ..WriteResult::default() }
    }
}

impl Session {
    pub(super) async fn pull_request(&self, item: Item) -> Result<PullRequest, WriteError> {
        let request: MergeRequest = self.get(item).await?;
        // Anyone can open one from the default branch, and a closed one's branch may be gone.
        let is_from_default = self.project.default_branch.as_ref() == Some(&request.source_branch);
        let is_read_only = request.is_from_fork() || is_from_default || !request.common.is_open();
        Ok(PullRequest {
            read_only_ref: is_read_only.then(|| format!("refs/merge-requests/{}/head", item.iid)),
            is_open: request.common.is_open(),
            is_merged: request.common.state == "merged",
            url: request.common.web_url,
            head: request.source_branch,
            head_commit: request.sha.unwrap_or_default(),
            base: request.target_branch,
        })
    }

    pub(super) async fn open_merge_request(&self, outgoing: Outgoing<'_>) -> Result<WriteResult, WriteError> {
        let Write::PullRequest { title, body, draft, head, base } = outgoing.write else {
            return Ok(WriteResult::default());
        };
        if let Some(found) = self.find_merge_request(head, outgoing.marker).await? {
            return Ok(found);
        }
        let request = json!({
            "title": format!("{}{title}", if *draft { DRAFT_PREFIX } else { "" }),
            "description": outgoing.marked(format!("{}\n\n{body}", self.closing_line(outgoing, base)).trim()),
            "source_branch": head,
            "target_branch": base,
        });
        let service = &self.api.service;
        let response =
            service.send(Method::POST, &self.api.url(self.project.id, &["merge_requests"], &[]), &request).await?;
        if response.status == StatusCode::CONFLICT {
            let unlisted = || WriteError::InDoubt("the branch has a merge request, which is not listed yet".to_owned());
            return self.find_merge_request(head, outgoing.marker).await?.ok_or_else(unlisted);
        }
        Ok(service.parse::<MergeRequest>(service.value_for_write(response, NEEDS)?)?.written())
    }

    /// It is empty for a ticket that is no issue of this source.
    fn closing_line(&self, outgoing: Outgoing<'_>, base: &str) -> String {
        let Some(issue) = Item::of(outgoing.node).filter(|item| outgoing.is_of_same_source && item.kind == Kind::Issue)
        else {
            return String::new();
        };
        let home = if outgoing.repository.is_some() { text(outgoing.node, "repository") } else { "" };
        let is_for_default = self.project.default_branch.as_deref().is_none_or(|default| default == base);
        let caveat = if is_for_default { "" } else { " only if it is merged into the default branch." };
        format!("Closes {home}#{}{caveat}", issue.iid)
    }

    /// The one with the marker, in whatever state, or else the open one from this branch.
    pub(super) async fn find_merge_request(&self, head: &str, marker: &str) -> Result<Option<WriteResult>, WriteError> {
        let url = self.api.url(self.project.id, &["merge_requests"], &[("source_branch", head), ("scope", "all")]);
        let mut requests: Vec<MergeRequest> = self.api.all(url).await?.unwrap_or_default();
        requests.retain(|request| !request.is_from_fork());
        let own = requests.iter().find(|request| request.marker() == Some(marker)).map(MergeRequest::written);
        let open = requests.iter().find(|request| request.common.is_open());
        Ok(own.or(open.map(|request| WriteResult { was_there: true, ..request.written() })))
    }

    /// Its title and its description change in one request, so the two always agree on who has made it a draft.
    pub(super) async fn write_checks(
        &self,
        item: Item,
        text: &str,
        passed: Option<bool>,
    ) -> Result<WriteResult, WriteError> {
        let MergeRequest { common, .. } = self.get(item).await?;
        let (body, is_draft) = (common.description.as_deref().unwrap_or_default(), common.draft == Some(true));
        let section = ChecksSection::find(body);
        if passed.is_none() && section.is_none() {
            return Ok(WriteResult::default());
        }
        let had_made_draft = section.is_some_and(|section| section.has_made_draft);
        let makes_draft = passed.map_or(had_made_draft, |passed| !passed && (had_made_draft || !is_draft));
        let mut request = json!({ "description": ChecksSection::put_into(body, text, makes_draft) });
        if common.is_open() && !is_draft && passed == Some(false) {
            request["title"] = format!("{DRAFT_PREFIX}{}", common.title).into();
        } else if common.is_open() && had_made_draft && !makes_draft {
            request["title"] = common.title.trim_start_matches(DRAFT_PREFIX).into();
        }
        if request != json!({ "description": body }) {
            self.write::<Value>(Method::PUT, item, &[], request).await?;
        }
        Ok(WriteResult::default())
    }

    /// The list is replaced as a whole, so those who are on it stay.
    pub(super) async fn request_review(&self, item: Item, logins: &[String]) -> Result<WriteResult, WriteError> {
        let MergeRequest { common, reviewers, .. } = self.get(item).await?;
        let reviewers = reviewers.unwrap_or_default();
        let is_new = |login: &&str| {
            !reviewers.iter().chain(&common.author).any(|user| user.username.eq_ignore_ascii_case(login))
        };
        let new: Vec<&str> = logins.iter().map(String::as_str).filter(is_new).collect();
        if common.is_open() && !new.is_empty() {
            let ids: Vec<u64> = reviewers.iter().map(|user| user.id).chain(self.ids_of(&new).await?).collect();
            self.write::<Value>(Method::PUT, item, &[], json!({ "reviewer_ids": ids })).await?;
        }
        Ok(WriteResult::default())
    }

    /// A job that is listed twice has been run again already.
    pub(super) async fn rerun_jobs(&self, commit: &str) -> Result<WriteResult, WriteError> {
        let Self { api, project } = self;
        let url = api.url(project.id, &["repository", "commits", commit, "merge_requests"], &[]);
        let requests: Vec<MergeRequest> = api.all(url).await?.unwrap_or_default();
        let Some(request) = requests.iter().find(|it| it.sha.as_deref() == Some(commit) && !it.is_from_fork()) else {
            return Ok(WriteResult::default());
        };
        let pipeline = self.get::<MergeRequest>(request.item()).await?.head_pipeline;
        let Some(pipeline) = pipeline.filter(|pipeline| pipeline.status == "failed") else {
            return Ok(WriteResult::default());
        };
        let jobs = api.jobs(project.id, pipeline.id, "jobs", &[("include_retried", "true")]).await?;
        if jobs.iter().map(|job| &job.name).collect::<HashSet<_>>().len() < jobs.len() {
            return Ok(WriteResult::default());
        }
        let url = api.url(project.id, &["pipelines", &pipeline.id.to_string(), "retry"], &[]);
        api.service.write::<Value>(Method::POST, &url, &json!({}), NEEDS).await?;
        Ok(WriteResult { key: Some(commit.to_owned()), ..WriteResult::default() })
    }

    pub(super) async fn find_merge(&self, item: Item, commit: &str) -> Result<Option<WriteResult>, WriteError> {
        let request: MergeRequest = self.get(item).await?;
        if request.sha.as_deref() != Some(commit) {
            return Ok(None);
        }
        let train = self.api.url(self.project.id, &["merge_trains", "merge_requests", &item.iid.to_string()], &[]);
        let is_queued =
            self.has_trains() && request.common.is_open() && self.api.service.find::<Value>(&train).await?.is_some();
        Ok((is_queued || request.common.state == "merged").then(|| WriteResult { is_queued, ..request.written() }))
    }

    /// Whether it rebases is the project's setting, and no request's.
    pub(super) async fn merge(&self, item: Item, commit: &str, method: &str) -> Result<WriteResult, WriteError> {
        if let Some(merged) = self.find_merge(item, commit).await? {
            return Ok(merged);
        }
        let request: MergeRequest = self.get(item).await?;
        let refuse = |why: &str| Err(WriteError::Refused(format!("!{} was not merged: {why}", item.iid)));
        match request.detailed_merge_status.as_deref() {
            _ if request.sha.as_deref() != Some(commit) => {
                return refuse("its head is a commit that came after the trigger");
            }
            _ if request.is_being_checked() => {
                let reason = format!("GitLab is still finding out whether !{} can be merged", item.iid);
                return Err(WriteError::NotNow { reason, until: None });
            }
            None | Some("mergeable") => {}
            Some(status) => return refuse(&format!("GitLab says `{}`", self.api.service.client.sanitize(status))),
        }
        let wish = json!({ "sha": commit, "squash": method == "squash" });
        if self.has_trains() {
            let train = self.api.url(self.project.id, &["merge_trains", "merge_requests", &item.iid.to_string()], &[]);
            self.api.service.write::<Value>(Method::POST, &train, &wish, NEEDS).await?;
            return Ok(WriteResult { is_queued: true, ..request.written() });
        }
        let merged: MergeRequest = self.write(Method::PUT, item, &["merge"], wish).await?;
        let is_merged = merged.common.state == "merged";
        is_merged
            .then(|| merged.written())
            .ok_or_else(|| WriteError::InDoubt(format!("!{} does not show as merged yet", item.iid)))
    }

    fn has_trains(&self) -> bool {
        self.project.merge_trains_enabled == Some(true)
    }
}
