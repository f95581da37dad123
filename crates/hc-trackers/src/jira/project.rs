//! The issues of one project, or its comments, as a scope.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use hc_diff::Node;
use hc_provider::{Context, Edge, Ending, Error, Fate, Follower, Incomplete, Mode, Pages, People, Record, Scope};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::OnceCell;

use super::api::{Api, PAGE_SIZE};
use super::nodes::{Comment, FIELDS, Issue, Keyed, Status};
use super::{Jira, NAME};
use crate::edges;
use crate::following::Following;
use crate::following::blockers::{self, Blocker};
use crate::polling::{self, Edit, Listed, Listing, Recent};
use crate::tickets::Part;

const COMMENTS_PER_REQUEST: usize = 1000;

pub(super) struct Project {
    pub(super) api: Arc<Api>,
    project: Keyed,
    part: Part,
    following: Following,
    all: Arc<AllProjects>,
}

/// Those of the source.
struct AllProjects {
    ids: Vec<String>,
    recent: OnceCell<Result<Recent, Error>>,
}

/// An issue with only some of its fields.
#[derive(Deserialize)]
struct Partial<T> {
    id: String,
    key: String,
    fields: T,
}

#[derive(Deserialize)]
struct LastEdit {
    updated: Timestamp,
    project: Keyed,
}

#[derive(Deserialize)]
struct Discussion {
    updated: Timestamp,
    comment: Option<SomeComments>,
}

/// A search gives only some of an issue's comments, and not their properties.
#[derive(Default, Deserialize)]
struct SomeComments {
    comments: Vec<Comment>,
    total: usize,
}

#[derive(Deserialize)]
struct Links {
    #[serde(default)]
    issuelinks: Vec<Link>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Link {
    r#type: LinkType,
    /// Set if the other issue does to this one what the type says.
    inward_issue: Option<Partial<OfBlocker>>,
}

#[derive(Deserialize)]
struct LinkType {
    name: String,
    outward: String,
}

#[derive(Deserialize)]
struct OfBlocker {
    status: Status,
}

pub(super) async fn all_of(jira: &Jira, context: &Context) -> Result<Vec<Result<Arc<dyn Scope>, Error>>, Error> {
    let api = Arc::new(Api::connect(jira, context).await?);
    api.myself().await?;
    let (mut projects, mut scopes) = (Vec::new(), Vec::new());
    for key in &jira.projects {
        match api.project(key).await {
            Ok(project) => projects.push(project),
            Err(error) => scopes.push(Err(error.within(key))),
        }
    }
    let all = Arc::new(AllProjects {
        ids: projects.iter().map(|project| project.id.clone()).collect(),
        recent: OnceCell::new(),
    });
    for (project, part) in
        projects.iter().flat_map(|it| Part::all(jira.options.comments).iter().map(move |part| (it, *part)))
    {
        let scope = Project {
            api: api.clone(),
            project: project.clone(),
            part,
            following: jira.options.following(),
            all: all.clone(),
        };
        scopes.push(Ok(Arc::new(scope) as Arc<dyn Scope>));
    }
    Ok(scopes)
}

impl Api {
    /// What a key means is asked once, since a project keeps its former keys.
    pub(super) async fn project(&self, key: &str) -> Result<Keyed, Error> {
        let (context, memo) = (self.service.context(), format!("{NAME} project {} {key}", self.site.url));
        if let Some(known) = context.recall(&memo).await? {
            return Ok(known);
        }
        let found: Keyed = self.service.get(&self.url(&["project", key], &[])).await?;
        let id: u64 =
            found.id.parse().map_err(|_| Error::Source("Jira gives it an id that is no number".to_owned()))?;
        let project = Keyed { id: id.to_string(), key: key.to_owned() };
        context.remember(&memo, &project).await.map(|()| project)
    }
}

impl Project {
    async fn comments_of(
        &self,
        issues: Vec<Partial<Discussion>>,
        since: Option<Timestamp>,
    ) -> Result<Vec<Record>, Error> {
        let is_wanted =
            |comment: &Comment| comment.is_for_everyone() && since.is_none_or(|since| comment.updated >= since);
        let mut records = Vec::new();
        let mut issue_of = HashMap::new();
        for Partial { id, key, fields } in issues {
            let (issue, listed) = (Keyed { id, key }, fields.comment.unwrap_or_default());
            if listed.total > listed.comments.len() {
                let comments = self.api.comments(&issue.id).await?.unwrap_or_default().into_iter().filter(is_wanted);
                records.extend(comments.map(|comment| self.api.site.comment(comment, &issue)));
            } else {
                issue_of
                    .extend(listed.comments.into_iter().filter(is_wanted).map(|comment| (comment.id, issue.clone())));
            }
        }
        #[derive(Deserialize)]
        struct Comments {
            values: Vec<Comment>,
        }
        let ids: Vec<u64> = issue_of.keys().filter_map(|id| id.parse().ok()).collect();
        for ids in ids.chunks(COMMENTS_PER_REQUEST) {
            let response =
                self.api.post(&["comment", "list"], &[("expand", "properties")], &json!({ "ids": ids })).await?;
            for comment in self.api.service.value::<Comments>(response)?.values {
                records.extend(issue_of.get(&comment.id).map(|issue| self.api.site.comment(comment, issue)));
            }
        }
        Ok(records)
    }

    async fn blockers_of(&self, ids: Vec<&str>) -> Result<HashMap<String, Vec<Blocker>>, Error> {
        #[derive(Deserialize)]
        struct Fetched {
            issues: Vec<Partial<Links>>,
        }
        let request = json!({ "issueIdsOrKeys": ids, "fields": ["issuelinks"] });
        let Fetched { issues } =
            self.api.service.value(self.api.post(&["issue", "bulkfetch"], &[], &request).await?)?;
        // An administrator can rename the type, or its words.
        let blocks =
            |link: &Link| [&link.r#type.name, &link.r#type.outward].iter().any(|it| it.eq_ignore_ascii_case("blocks"));
        let blocker = |other: Partial<OfBlocker>| Blocker {
            id: Some(self.api.site.id_of(&other.key)),
            is_open: other.fields.status.is_open(),
        };
        let of_issue = |links: Links| {
            links.issuelinks.into_iter().filter(blocks).filter_map(|link| link.inward_issue).map(blocker).collect()
        };
        Ok(issues.into_iter().map(|issue| (issue.id, of_issue(issue.fields))).collect())
    }
}

#[async_trait]
impl Listing for Project {
    async fn page(&self, since: Option<Timestamp>, after: Option<&str>) -> Result<Listed, Error> {
        // A number is milliseconds. A date would be read in the time zone of the token's owner.
        let edited = since.map(|since| format!(" AND updated >= {}", since.as_millisecond())).unwrap_or_default();
        let jql = format!("project = {}{edited} ORDER BY created ASC, key ASC", self.project.id);
        if self.part == Part::Issues {
            let found = self.api.search::<Issue>(&jql, FIELDS, after).await?;
            let edits = found.issues.iter().map(|it| Edit { key: it.id.clone(), at: it.fields.updated }).collect();
            let records = found.issues.into_iter().map(|issue| self.api.site.issue(issue)).collect();
            return Ok(Listed { records, edits, next: found.next_page_token, now: found.now, ..Listed::default() });
        }
        let found = self.api.search::<Partial<Discussion>>(&jql, &["updated", "comment"], after).await?;
        let edits = found.issues.iter().map(|it| Edit { key: it.id.clone(), at: it.fields.updated }).collect();
        let records = self.comments_of(found.issues, since).await?;
        Ok(Listed { records, edits, next: found.next_page_token, now: found.now, ..Listed::default() })
    }

    async fn recent(&self) -> Result<Recent, Error> {
        let AllProjects { ids, recent } = &*self.all;
        let ask = async || {
            let jql = format!("project IN ({}) ORDER BY updated DESC", ids.join(", "));
            let found = self.api.search::<Partial<LastEdit>>(&jql, &["updated", "project"], None).await?;
            let edits =
                found.issues.into_iter().map(|it| (it.fields.project.id, Edit { key: it.id, at: it.fields.updated }));
            Ok(Recent::new(edits.collect(), found.next_page_token.is_some()))
        };
        recent.get_or_init(ask).await.as_ref().map(|all| all.of_project(&self.project.id)).map_err(Error::clone)
    }
}

#[async_trait]
impl Scope for Project {
    fn key(&self) -> String {
        self.api.site.scope_key(self.part, &self.project.id)
    }

    fn name(&self) -> String {
        self.project.key.clone()
    }

    fn addresses(&self) -> Vec<String> {
        vec![self.api.site.address(self.part, &self.project.key)]
    }

    fn naming_attrs(&self) -> &[&str] {
        if self.part == Part::Issues { &["key", "url", "project"] } else { &["issue", "url"] }
    }

    fn has_parents(&self) -> bool {
        self.part == Part::Comments
    }

    async fn read(&self, mode: Mode, cursor: Option<String>, pages: Pages) -> Result<Ending, Error> {
        polling::read(self, mode, cursor, &pages).await
    }

    /// The key of a comment is its issue's id and its own.
    async fn reread(&self, key: &str, _stored_type: Option<&str>) -> Result<Fate, Error> {
        let Api { service, site } = &*self.api;
        let (id, comment) = key.split_once('/').map_or((key, None), |(id, comment)| (id, Some(comment)));
        let Some(issue) = self.api.issue(id).await? else {
            // Jira says the same of an issue whose project the token may no longer see.
            let project = service.find::<Keyed>(&self.api.url(&["project", &self.project.id], &[])).await?;
            return Ok(if project.is_some() { Fate::Gone } else { Fate::Unknown });
        };
        if issue.fields.project.id != self.project.id {
            return Ok(Fate::Moved { scope: site.scope_key(self.part, &issue.fields.project.id), key: key.to_owned() });
        }
        let Some(comment) = comment else { return Ok(Fate::Present(Box::new(site.issue(issue)))) };
        let found =
            service.find(&self.api.url(&["issue", id, "comment", comment], &[("expand", "properties")])).await?;
        let issue = Keyed { id: issue.id, key: issue.key };
        Ok(found
            .filter(Comment::is_for_everyone)
            .map_or(Fate::Gone, |it| Fate::Present(Box::new(site.comment(it, &issue)))))
    }

    /// A fingerprint is an id that Jira gives only once.
    async fn was_moved_from(&self, _node: &Node, _earlier: &Node) -> Result<bool, Error> {
        Ok(true)
    }

    fn edges(&self, node: &Node) -> Vec<Edge> {
        edges::of(node, NAME, &self.project.key, &self.project.key)
    }

    fn follower(&self) -> Option<&dyn Follower> {
        (self.part == Part::Issues).then_some(self)
    }

    fn people(&self) -> Option<&dyn People> {
        Some(&*self.api)
    }
}

#[async_trait]
impl Follower for Project {
    fn attrs(&self) -> &[&str] {
        blockers::ATTRS
    }

    fn settings(&self) -> String {
        self.following.settings()
    }

    fn follows(&self, node: &Node) -> bool {
        self.following.follows(node)
    }

    async fn complete(&self, nodes: &mut [Incomplete]) -> Result<Vec<Record>, Error> {
        for issues in blockers::open_among(nodes).chunks_mut(PAGE_SIZE) {
            let found = self.blockers_of(issues.iter().map(|issue| issue.key.as_str()).collect()).await;
            blockers::set_all(issues, found, self.api.service.context())?;
        }
        Ok(Vec::new())
    }
}
