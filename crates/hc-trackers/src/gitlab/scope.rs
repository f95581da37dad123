//! The issues and merge requests of one project, or its notes, as a scope.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use futures_util::future::{join_all, try_join_all};
use hc_diff::Node;
use hc_provider::{
    Context, Coverage, Edge, Ending, Error, Fate, Follower, Mode, Pages, People, Record, Scope, to_json,
};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

use super::api::{Api, PAGE_SIZE, Project};
use super::nodes::{Issue, Item, Kind, Note};
use super::{GitLab, NAME};
use crate::edges;
use crate::following::Following;
use crate::polling::{self, Edit, Listed, Listing, Recent};
use crate::tickets::Part;

const RECENT_EDITS: usize = 20;
/// A note, a label or a link moves its issue's `updated_at` only if that is over a minute old.
const TOUCH_INTERVAL: SignedDuration = SignedDuration::from_secs(70);

pub(super) struct ProjectPart {
    pub(super) api: Arc<Api>,
    pub(super) project: Project,
    pub(super) following: Following,
    /// Who may write, for the length of one sync.
    pub(super) writers: Mutex<HashMap<String, bool>>,
    part: Part,
    key: String,
    addresses: Vec<String>,
    /// Both parts go by the same.
    recent: Arc<OnceCell<Result<Recent, Error>>>,
}

/// Where a listing goes on. GitLab refuses a large offset, so this goes by the time at which the last one was made.
#[derive(Serialize, Deserialize)]
struct Position {
    kind: Kind,
    created_after: Option<Timestamp>,
    /// More than 1 only while a whole page has one time, as after an import.
    page: usize,
}

/// Each project of the source, with the path that the config knows it by.
pub(super) async fn projects_of(gitlab: &GitLab, api: &Api) -> Vec<Result<(String, Project), Error>> {
    let mut found = Vec::new();
    for group in &gitlab.groups {
        match api.projects_of(group).await {
            Ok(projects) => found.extend(projects.into_iter().map(|it| Ok((format!("{group}/{}", it.id), it)))),
            Err(error) => found.push(Err(error.within(group))),
        }
    }
    let named = gitlab
        .repos
        .iter()
        .map(async |path| Ok((path.clone(), api.project(path).await.map_err(|it| it.within(path))?)));
    found.extend(join_all(named).await);
    found
}

pub(super) async fn all_of(gitlab: &GitLab, context: &Context) -> Result<Vec<Result<Arc<dyn Scope>, Error>>, Error> {
    let api = Arc::new(Api::connect(gitlab, context).await?);
    let mut scopes = Vec::new();
    for found in projects_of(gitlab, &api).await {
        let (configured, project) = match found {
            Ok(found) => found,
            Err(error) => {
                scopes.push(Err(error));
                continue;
            }
        };
        let path = &project.path_with_namespace;
        if gitlab.repos.contains(&configured) && !configured.eq_ignore_ascii_case(path) {
            context.warn(format!("{configured} is called {path} on GitLab; update the config, and any `match` on it"));
        }
        let recent = Arc::default();
        for part in Part::all(gitlab.options.comments).iter().copied() {
            scopes.push(Ok(Arc::new(ProjectPart {
                api: api.clone(),
                project: project.clone(),
                following: gitlab.following,
                writers: Mutex::default(),
                part,
                key: gitlab.key_of_scope(part, project.id),
                addresses: [path, &configured].map(|path| gitlab.address(part, path)).into(),
                recent: Arc::clone(&recent),
            }) as Arc<dyn Scope>));
        }
    }
    Ok(scopes)
}

impl ProjectPart {
    /// Those that the project has not turned off.
    fn kinds(&self) -> impl Iterator<Item = Kind> + use<> {
        let all =
            [(Kind::Issue, self.project.issues_enabled), (Kind::MergeRequest, self.project.merge_requests_enabled)];
        all.into_iter().filter(|(_, is_on)| *is_on != Some(false)).map(|(kind, _)| kind)
    }

    /// No listing has the notes of a whole project, so each issue is asked.
    async fn notes_of(&self, kind: Kind, issues: &[Issue], since: Option<Timestamp>) -> Result<Vec<Record>, Error> {
        let is_asked = |issue: &&Issue| since.is_some() || (issue.is_open() && issue.user_notes_count != Some(0));
        let ask = async |issue: &Issue| {
            let item = Item { kind, iid: issue.iid };
            let notes =
                self.api.notes(self.project.id, item).await?.unwrap_or_default().into_iter().filter(Note::is_comment);
            Ok::<Vec<Record>, Error>(notes.map(|note| note.into_record(item, &self.project)).collect())
        };
        Ok(try_join_all(issues.iter().filter(is_asked).map(ask)).await?.concat())
    }

    fn position_after(&self, position: &Position, issues: &[Issue]) -> Option<Position> {
        let Some(last) = issues.get(PAGE_SIZE - 1).map(|issue| issue.created_at) else {
            let kind = self.kinds().skip_while(|kind| *kind != position.kind).nth(1)?;
            return Some(Position { kind, created_after: None, page: 1 });
        };
        let page = if position.created_after == Some(last) { position.page + 1 } else { 1 };
        Some(Position { kind: position.kind, created_after: Some(last), page })
    }
}

fn edit_of(kind: Kind, issue: &Issue) -> Edit {
    Edit { key: Item { kind, iid: issue.iid }.key(), at: issue.updated_at }
}

#[async_trait]
impl Listing for ProjectPart {
    async fn page(&self, since: Option<Timestamp>, after: Option<&str>) -> Result<Listed, Error> {
        let first = self.kinds().next().map(|kind| Position { kind, created_after: None, page: 1 });
        let Some(position) = after.and_then(|json| serde_json::from_str(json).ok()).or(first) else {
            return Ok(Listed { now: self.api.service.context().now(), ..Listed::default() });
        };
        let (size, page) = (PAGE_SIZE.to_string(), position.page.to_string());
        let query =
            [("scope", "all"), ("order_by", "created_at"), ("sort", "asc"), ("per_page", &size), ("page", &page)];
        let mut url = self.api.url(self.project.id, &[position.kind.path()], &query);
        let times = [("updated_after", since), ("created_after", position.created_after)];
        url.query_pairs_mut()
            .extend_pairs(times.into_iter().filter_map(|(name, time)| Some((name, format!("{:.3}", time?)))));
        let response = self.api.service.ask(&url).await?;
        let now = response.date();
        let issues: Vec<Issue> = self.api.service.value(response)?;

        let next = self.position_after(&position, &issues).map(|next| to_json(&next)).transpose()?;
        let edits = issues.iter().map(|issue| edit_of(position.kind, issue)).collect();
        let records = match self.part {
            Part::Issues => {
                let may_be_stale = since.is_some() && position.kind == Kind::Issue;
                let record = |issue: Issue| Record { may_be_stale, ..issue.into_record(position.kind, &self.project) };
                issues.into_iter().map(record).collect()
            }
            Part::Comments => self.notes_of(position.kind, &issues, since).await?,
        };
        Ok(Listed { records, edits, next, now, ..Listed::default() })
    }

    async fn recent(&self) -> Result<Recent, Error> {
        let ask = async || {
            let mut recent = Recent::new(Vec::new(), false);
            for kind in self.kinds() {
                let query = [
                    ("scope", "all"),
                    ("order_by", "updated_at"),
                    ("sort", "desc"),
                    ("per_page", &RECENT_EDITS.to_string()),
                ];
                let issues: Vec<Issue> =
                    self.api.service.get(&self.api.url(self.project.id, &[kind.path()], &query)).await?;
                let edits = issues.iter().map(|issue| (String::new(), edit_of(kind, issue))).collect();
                recent = recent.and(Recent::new(edits, issues.len() >= RECENT_EDITS));
            }
            Ok(recent)
        };
        self.recent.get_or_init(ask).await.clone()
    }

    fn settle_time(&self) -> SignedDuration {
        TOUCH_INTERVAL
    }

    /// A full pass leaves out the notes of what is closed.
    fn coverage(&self) -> Coverage {
        if self.part == Part::Comments { Coverage::Changes } else { Coverage::Listing }
    }
}

#[async_trait]
impl Scope for ProjectPart {
    fn key(&self) -> String {
        self.key.clone()
    }

    fn name(&self) -> String {
        self.project.path_with_namespace.clone()
    }

    fn addresses(&self) -> Vec<String> {
        self.addresses.clone()
    }

    fn naming_attrs(&self) -> &[&str] {
        &["repository", "url"]
    }

    fn has_parents(&self) -> bool {
        self.part == Part::Comments
    }

    async fn read(&self, mode: Mode, cursor: Option<String>, pages: Pages) -> Result<Ending, Error> {
        polling::read(self, mode, cursor, &pages).await
    }

    async fn reread(&self, key: &str, _stored_type: Option<&str>) -> Result<Fate, Error> {
        // A review has no key of this form, and is read with its merge request.
        let Some(item) = Item::parse(key).filter(|item| self.kinds().any(|kind| kind == item.kind)) else {
            return Ok(Fate::Unknown);
        };
        let Self { api, project, .. } = self;
        let record = match key.split_once('/') {
            None => api
                .service
                .find::<Issue>(&api.url_of(project.id, item, &[]))
                .await?
                .map(|it| it.into_record(item.kind, project)),
            Some((_, note)) => {
                let note = api.service.find(&api.url_of(project.id, item, &["notes", note])).await?;
                note.filter(Note::is_comment).map(|note| note.into_record(item, project))
            }
        };
        Ok(record.map_or(Fate::Gone, |record| Fate::Present(Box::new(record))))
    }

    fn edges(&self, node: &Node) -> Vec<Edge> {
        let path = &self.project.path_with_namespace;
        let mut edges = edges::of(node, NAME, path, path);
        edges.extend(edges::references(node, NAME, |path, iid| Item { kind: Kind::Issue, iid }.id_in(path)));
        edges
    }

    fn follower(&self) -> Option<&dyn Follower> {
        (self.part == Part::Issues).then_some(self)
    }

    fn people(&self) -> Option<&dyn People> {
        Some(self)
    }
}
