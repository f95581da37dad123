//! GitLab, hosted or one's own, as a tracker and a code host. A merge request is a `gitlab.PullRequest`.

mod api;
mod following;
mod nodes;
mod people;
mod pipelines;
mod probing;
mod reviews;
mod scope;
mod writing;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use hc_diff::Node;
use hc_provider::{CodeHost, Context, Error, Finding, Hint, Needs, NodeType, Provider, Scope, Tracker, Webhook};
use serde_json::Value;
use url::Url;

use self::api::Api;
use self::nodes::{Item, Kind};
use crate::edges;
use crate::following::{Following, PullRequests};
use crate::names::{is_name, parent_of};
use crate::service::{Options, base_url};
use crate::signature::is_same;
use crate::tickets::Part;

const NAME: &str = "gitlab";
const TOKEN_VARIABLE: &str = "GITLAB_TOKEN";
const API_URL: &str = "https://gitlab.com/api/v4";
const API_PATH: &str = "/api/v4";

/// The `gitlab` provider: every issue and merge request of some projects.
#[derive(Debug)]
pub struct GitLab {
    base: Url,
    repos: Vec<String>,
    groups: Vec<String>,
    selectors: Vec<String>,
    following: Following,
    options: Options,
}

impl GitLab {
    /// For the server at this URL, with or without `/api/v4`, or else for gitlab.com.
    pub fn new(api_url: Option<&str>, options: Options) -> Result<Self, Error> {
        let site = api_url.unwrap_or(API_URL).trim().trim_end_matches('/').trim_end_matches(API_PATH);
        let base = base_url(&format!("{site}{API_PATH}"), "api_url")?;
        Ok(Self {
            base,
            repos: Vec::new(),
            groups: Vec::new(),
            selectors: Vec::new(),
            following: options.following(),
            options,
        })
    }

    /// Adds a project, by its whole path.
    pub fn repo(mut self, path: &str) -> Result<Self, Error> {
        if !is_project(path) {
            return Err(Error::Source(format!("`{path}` is no project; write its whole path, as group/name")));
        }
        self.repos.push(path.to_owned());
        Ok(self.selecting(path))
    }

    /// Adds every project, present and future, of a group and of the groups in it.
    pub fn group(mut self, path: &str) -> Result<Self, Error> {
        if !path.split('/').all(is_name) {
            return Err(Error::Source(format!("`{path}` is no group; write only its path")));
        }
        self.groups.push(path.to_owned());
        Ok(self.selecting(path))
    }

    /// Has it ask for the pipelines, conflicts and reviews of these merge requests.
    #[must_use]
    pub fn follow_pull_requests(self, which: PullRequests) -> Self {
        Self { following: Following { pull_requests: Some(which), ..self.following }, ..self }
    }

    /// Sets how long checks must have been quiet before they count as a success: 20 seconds by default.
    #[must_use]
    pub fn settle_time(self, settle_time: Duration) -> Self {
        Self { following: Following { settle_time, ..self.following }, ..self }
    }

    fn selecting(mut self, path: &str) -> Self {
        let addresses: Vec<String> =
            Part::all(self.options.comments).iter().map(|part| self.address(*part, path)).collect();
        self.selectors.extend(addresses);
        self
    }

    fn address(&self, part: Part, path: &str) -> String {
        part.of(NAME, format_args!("{}/{}/", self.base, path.to_lowercase()))
    }

    fn key_of_scope(&self, part: Part, project: u64) -> String {
        part.of(NAME, format_args!("{}/projects/{project}", self.base))
    }

    /// This follows from the config alone, so no answer can lead the token elsewhere.
    fn clone_url(&self, path: &str) -> String {
        format!("{}/{path}.git", self.base.as_str().trim_end_matches(API_PATH))
    }
}

fn is_project(path: &str) -> bool {
    path.contains('/') && path.split('/').all(is_name)
}

#[async_trait]
impl Provider for GitLab {
    fn selectors(&self) -> &[String] {
        &self.selectors
    }

    fn node_types(&self) -> Vec<NodeType> {
        nodes::node_types(self.following, self.options.comments)
    }

    fn default_ignore(&self) -> Vec<String> {
        vec!["updated_at".to_owned(), "comments".to_owned()]
    }

    fn listing_may_be_wrong(&self) -> bool {
        true
    }

    fn knows_people(&self) -> bool {
        true
    }

    fn parent_of(&self, node: &Node) -> Option<String> {
        parent_of(node)
    }

    fn key_of(&self, ticket: &Node) -> Option<String> {
        Some(ticket.id.split_once(':')?.1.to_owned())
    }

    fn is_closed(&self, node: &Node) -> bool {
        node.attr("state") == "closed"
    }

    fn would_close(&self, pull_request: &Node, ticket: &Node) -> bool {
        edges::would_close(pull_request, ticket)
    }

    fn tracker(&self) -> Option<&dyn Tracker> {
        Some(self)
    }

    fn code_host(&self) -> Option<&dyn CodeHost> {
        Some(self)
    }

    fn token_variables(&self) -> Vec<String> {
        vec![TOKEN_VARIABLE.to_owned()]
    }

    fn shared_settings(&self) -> Vec<(&'static str, String)> {
        let Following { pull_requests, dependencies, .. } = self.following;
        vec![("follow_pull_requests", format!("{pull_requests:?}")), ("dependencies", dependencies.to_string())]
    }

    async fn probe(&self, context: &Context, needs: &Needs) -> Option<Vec<Finding>> {
        Some(self.probe_all(context, needs).await)
    }

    fn webhook(&self) -> Option<&dyn Webhook> {
        Some(self)
    }

    async fn login(&self, context: &Context) -> Result<Option<String>, Error> {
        Ok(Api::connect(self, context).await?.account().await?.map(|account| account.login))
    }

    async fn scopes(&self, context: &Context) -> Vec<Result<Arc<dyn Scope>, Error>> {
        scope::all_of(self, context).await.unwrap_or_else(|error| vec![Err(error)])
    }
}

impl Webhook for GitLab {
    fn open(&self, secret: &str, header: &dyn Fn(&str) -> Option<String>, body: &[u8]) -> Option<Vec<Hint>> {
        header("x-gitlab-token").filter(|sent| is_same(sent, secret))?;
        let payload: Value = hc_json::parse(body).unwrap_or_default();
        let Some(path) = payload["project"]["path_with_namespace"].as_str() else { return Some(Vec::new()) };
        let about = &payload["object_attributes"];
        let item_of = |(name, kind): (&str, Kind)| {
            let object = if payload["object_kind"] == name { about } else { &payload[name] };
            Some(Item { kind, iid: object["iid"].as_u64()? })
        };
        let item = [("issue", Kind::Issue), ("merge_request", Kind::MergeRequest)].into_iter().find_map(item_of);
        let note = about["id"].as_u64().filter(|_| payload["object_kind"] == "note");
        let hint = |part: &Part| {
            let key = if *part == Part::Issues {
                item.map(Item::key)
            } else {
                item.zip(note).map(|(item, note)| item.key_of_note(note))
            };
            Hint::new(self.address(*part, path), key)
        };
        Some(Part::all(self.options.comments).iter().map(hint).collect())
    }
}
