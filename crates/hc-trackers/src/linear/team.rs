//! The issues of one team, or its comments, as a scope.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use hc_diff::Node;
use hc_provider::{Context, Edge, Ending, Error, Fate, Follower, Incomplete, Mode, Pages, People, Record, Scope};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::api::{Api, Connection, Team};
use super::nodes::{Comment, Issue, State, id_of};
use super::{Linear, NAME};
use crate::edges;
use crate::following::Following;
use crate::following::blockers::{self, Blocker};
use crate::polling::{self, Edit, Listed, Listing, Recent};
use crate::tickets::Part;

const RECENT: &str = "query($issues: IssueFilter, $comments: CommentFilter) {
  issues(first: 50, filter: $issues, includeArchived: true, orderBy: updatedAt) {
    pageInfo { hasNextPage } nodes { id updatedAt team { id } } }
  comments(first: 50, filter: $comments, includeArchived: true, orderBy: updatedAt) {
    pageInfo { hasNextPage } nodes { id updatedAt issue { team { id } } } } }";
const BLOCKERS: &str = "query($filter: IssueFilter) { issues(first: 25, filter: $filter, includeArchived: true) { nodes { id
  inverseRelations(first: 50) { pageInfo { hasNextPage } nodes { type issue { identifier url trashed state { name type } } } } } } }";
/// As many as that query asks for.
const ISSUES_PER_QUERY: usize = 25;

struct TeamPart {
    api: Arc<Api>,
    team: Team,
    part: Part,
    address: String,
    following: Following,
    all: Arc<AllTeams>,
}

/// Those of the source.
struct AllTeams {
    ids: Vec<String>,
    /// Of their issues, and of their comments.
    recent: OnceCell<Result<[Recent; 2], Error>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LastEdit {
    id: String,
    updated_at: Timestamp,
    #[serde(flatten)]
    rest: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Related {
    id: String,
    inverse_relations: Connection<Relation>,
}

/// What another issue does to this one.
#[derive(Deserialize)]
struct Relation {
    r#type: String,
    issue: Other,
}

#[derive(Deserialize)]
struct Other {
    identifier: String,
    url: String,
    trashed: Option<bool>,
    state: State,
}

pub(super) async fn all_of(linear: &Linear, context: &Context) -> Result<Vec<Result<Arc<dyn Scope>, Error>>, Error> {
    let api = Arc::new(Api::connect(linear, context).await?);
    let (mut teams, mut scopes) = (Vec::new(), Vec::new());
    for key in &linear.teams {
        match api.team(key).await {
            Ok(team) => teams.push(team),
            Err(error) => scopes.push(Err(error.within(key))),
        }
    }
    let all = Arc::new(AllTeams { ids: teams.iter().map(|team| team.id.clone()).collect(), recent: OnceCell::new() });
    for (team, part) in
        teams.iter().flat_map(|it| Part::all(linear.options.comments).iter().map(move |part| (it, *part)))
    {
        let (address, following) = (linear.address(part, &team.key), linear.options.following());
        let scope = TeamPart { api: api.clone(), team: team.clone(), part, address, following, all: all.clone() };
        scopes.push(Ok(Arc::new(scope) as Arc<dyn Scope>));
    }
    Ok(scopes)
}

fn scope_key(part: Part, team: &Team) -> String {
    part.of(NAME, format_args!("team/{}", team.id))
}

impl TeamPart {
    async fn blockers_of(&self, ids: Vec<&str>) -> Result<HashMap<String, Vec<Blocker>>, Error> {
        let of_issue = |Related { id, inverse_relations }| {
            // One that is not listed may block it.
            let unlisted = inverse_relations.has_more().then_some(Blocker { id: None, is_open: true });
            let others = inverse_relations.nodes.into_iter().filter(|it| it.r#type == "blocks").map(|it| it.issue);
            let blocker = |it: Other| Blocker { id: Some(id_of(&it.identifier, &it.url)), is_open: it.state.is_open() };
            (id, others.filter(|it| it.trashed != Some(true)).map(blocker).chain(unlisted).collect())
        };
        let issues = self.api.all(BLOCKERS, json!({ "filter": { "id": { "in": ids } } }), "/issues").await?;
        Ok(issues.into_iter().map(of_issue).collect())
    }

    /// For a record that is there.
    fn fate(&self, team: &Team, is_trashed: Option<bool>, record: Record) -> Fate {
        match is_trashed {
            Some(true) => Fate::Gone,
            _ if team.id != self.team.id => Fate::Moved { scope: scope_key(self.part, team), key: record.key },
            _ => Fate::Present(Box::new(record)),
        }
    }
}

#[async_trait]
impl Listing for TeamPart {
    async fn page(&self, since: Option<Timestamp>, after: Option<&str>) -> Result<Listed, Error> {
        let of_team = json!({ "team": { "id": { "eq": self.team.id } } });
        let mut filter = if self.part == Part::Issues { of_team } else { json!({ "issue": of_team }) };
        if let Some(since) = since {
            filter["updatedAt"] = json!({ "gte": format!("{since:.3}") });
        }
        let (all, next, now): (Vec<_>, _, _) = if self.part == Part::Issues {
            let (page, now) = self.api.issues(filter, after).await?;
            let (next, item) = (page.next(), |it: Issue| (it.trashed, it.updated_at, it.into_record()));
            (page.nodes.into_iter().map(item).collect(), next, now)
        } else {
            let (page, now) = self.api.comments(filter, after).await?;
            let (next, item) = (page.next(), |it: Comment| (it.issue.trashed, it.updated_at, it.into_record()));
            (page.nodes.into_iter().map(item).collect(), next, now)
        };
        let mut listed = Listed { next, now, ..Listed::default() };
        for (is_trashed, at, record) in all {
            listed.edits.push(Edit { key: record.key.clone(), at });
            if is_trashed == Some(true) { listed.gone.push(record.key) } else { listed.records.push(record) }
        }
        Ok(listed)
    }

    async fn recent(&self) -> Result<Recent, Error> {
        #[derive(Deserialize)]
        struct Data {
            issues: Connection<LastEdit>,
            comments: Connection<LastEdit>,
        }
        let AllTeams { ids, recent } = &*self.all;
        let ask = async || {
            let of_teams = json!({ "team": { "id": { "in": ids } } });
            let variables = json!({ "issues": of_teams, "comments": { "issue": of_teams } });
            let (Data { issues, comments }, _) = self.api.query(RECENT, variables).await?;
            let edit = |LastEdit { id, updated_at, rest }| {
                let team = rest.get("issue").unwrap_or(&rest)["team"]["id"].as_str().unwrap_or_default();
                (team.to_owned(), Edit { key: id, at: updated_at })
            };
            Ok([issues, comments].map(|list| {
                let has_more = list.has_more();
                Recent::new(list.nodes.into_iter().map(edit).collect(), has_more)
            }))
        };
        let [of_issues, of_comments] = recent.get_or_init(ask).await.as_ref().map_err(Error::clone)?;
        Ok(if self.part == Part::Issues { of_issues } else { of_comments }.of_project(&self.team.id))
    }
}

#[async_trait]
impl Scope for TeamPart {
    fn key(&self) -> String {
        scope_key(self.part, &self.team)
    }

    fn name(&self) -> String {
        self.team.key.clone()
    }

    fn addresses(&self) -> Vec<String> {
        vec![self.address.clone()]
    }

    fn naming_attrs(&self) -> &[&str] {
        if self.part == Part::Issues { &["key", "url", "team"] } else { &["issue", "url"] }
    }

    fn has_parents(&self) -> bool {
        self.part == Part::Comments
    }

    async fn read(&self, mode: Mode, cursor: Option<String>, pages: Pages) -> Result<Ending, Error> {
        polling::read(self, mode, cursor, &pages).await
    }

    async fn reread(&self, key: &str, _stored_type: Option<&str>) -> Result<Fate, Error> {
        let fate = if self.part == Part::Issues {
            self.api.issue(key).await?.map(|it| self.fate(&it.team.clone(), it.trashed, it.into_record()))
        } else {
            let comment = self.api.all_comments(json!({ "id": { "eq": key } })).await?.pop();
            comment.map(|it| self.fate(&it.issue.team.clone(), it.issue.trashed, it.into_record()))
        };
        match fate {
            Some(fate) => Ok(fate),
            // Linear says the same of all in a team that the token may no longer see.
            None if self.api.find_team(json!({ "id": { "eq": self.team.id } })).await?.is_some() => Ok(Fate::Gone),
            None => Ok(Fate::Unknown),
        }
    }

    /// A fingerprint is an id that Linear gives only once.
    async fn was_moved_from(&self, _node: &Node, _earlier: &Node) -> Result<bool, Error> {
        Ok(true)
    }

    fn edges(&self, node: &Node) -> Vec<Edge> {
        edges::of(node, NAME, &self.team.key, &self.team.key)
    }

    fn follower(&self) -> Option<&dyn Follower> {
        (self.part == Part::Issues).then_some(self)
    }

    fn people(&self) -> Option<&dyn People> {
        Some(&*self.api)
    }
}

#[async_trait]
impl Follower for TeamPart {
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
        for issues in blockers::open_among(nodes).chunks_mut(ISSUES_PER_QUERY) {
            let found = self.blockers_of(issues.iter().map(|issue| issue.key.as_str()).collect()).await;
            blockers::set_all(issues, found, self.api.service.context())?;
        }
        Ok(Vec::new())
    }
}
