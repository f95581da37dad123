//! Issues, pull requests and comments, through an API like GitHub's.

pub(crate) mod api;
pub(crate) mod blockers;
mod comment;
mod delivery;
mod discovery;
mod edits;
pub(crate) mod flavor;
mod following;
mod ids;
mod issue;
mod listing;
pub(crate) mod people;
pub(crate) mod probe;
pub(crate) mod repository;
pub(crate) mod token;
pub(crate) mod writing;

use std::collections::HashSet;
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::join_all;
use hc_diff::Node;
use hc_provider::http::DEFAULT_TIMEOUT;
use hc_provider::{CodeHost, Context, Error, Finding, Needs, NodeEditor, NodeType, Provider, Scope, Tracker, Webhook};
use url::Url;

use self::api::Api;
use self::flavor::Flavor;
pub use self::ids::Mirrored;
pub(crate) use self::issue::{Label, User};
pub(crate) use self::token::Token;
use crate::edges;
use crate::following::{Following, PullRequests, review};
use crate::names::{is_name, parent_of};

/// The `github` and `gitea` providers: every issue and pull request of some repositories, open and closed.
#[derive(Debug)]
pub struct Forge {
    site: Site,
    token: Arc<Token>,
    write_token: Option<Arc<Token>>,
    write_interval: Duration,
    repos: Vec<String>,
    orgs: Vec<String>,
    parts: &'static [Part],
    selectors: Vec<String>,
    following: Following,
    timeout: Duration,
    /// The sources before it of the same kind, if any of them is on another server.
    earlier: Vec<Mirrored>,
}

#[derive(Clone, Debug)]
pub(crate) struct Site {
    pub(crate) flavor: &'static dyn Flavor,
    /// With no trailing slash.
    pub(crate) base: Url,
    requests_per_minute: Option<NonZeroU32>,
    /// The repositories and owners, in lower case, whose names belong to another server. Each sync finds them anew.
    taken_names: Arc<Mutex<HashSet<String>>>,
}

/// Each part of a repository is a scope, with a cursor and a baseline of its own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Part {
    Issues,
    Comments,
}

impl Forge {
    pub(crate) fn new(flavor: &'static dyn Flavor, base: Url, token: Token) -> Self {
        Self {
            site: Site { flavor, base, requests_per_minute: None, taken_names: Arc::default() },
            token: Arc::new(token),
            write_token: None,
            write_interval: flavor.terms().write_interval,
            repos: Vec::new(),
            orgs: Vec::new(),
            parts: &[Part::Issues],
            selectors: Vec::new(),
            following: Following::default(),
            timeout: DEFAULT_TIMEOUT,
            earlier: Vec::new(),
        }
    }

    /// Adds a repository, as `owner/name`.
    pub fn repo(mut self, name: &str) -> Result<Self, Error> {
        if !is_repository(name) {
            return Err(Error::Source(format!("`{name}` is no repository; write it as owner/name")));
        }
        self.repos.push(name.to_owned());
        Ok(self.with_selectors())
    }

    /// Adds every repository, present and future, of an organisation or a person.
    pub fn org(mut self, name: &str) -> Result<Self, Error> {
        if !is_name(name) {
            return Err(Error::Source(format!("`{name}` is no organisation; write only its login")));
        }
        self.orgs.push(name.to_owned());
        Ok(self.with_selectors())
    }

    /// Has it mirror comments too.
    #[must_use]
    pub fn with_comments(self) -> Self {
        Self { parts: &[Part::Issues, Part::Comments], ..self }.with_selectors()
    }

    /// Sets how long the server may stay silent before a request is given up: 30 seconds by default.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Caps the requests to its server, reads and writes together, from all processes that use the store.
    /// By default that is 600 on github.com and ghe.com, and there is no cap elsewhere.
    #[must_use]
    pub fn requests_per_minute(mut self, cap: NonZeroU32) -> Self {
        self.site.requests_per_minute = Some(cap);
        self
    }

    /// Has it use this token, and not look for one in the environment.
    #[must_use]
    pub fn token(self, token: impl Into<String>) -> Self {
        Self { token: Arc::new(Token::fixed(token.into(), "token")), ..self }
    }

    /// Has it sign in as the installations of this GitHub App, whose `private_key` is PEM.
    pub fn app(self, id: &str, private_key: &str) -> Result<Self, Error> {
        Ok(Self { token: Arc::new(Token::of_app(self.site.flavor.app(id, private_key, &self.site)?)), ..self })
    }

    /// Has it ask for the checks, conflicts and reviews of these pull requests.
    #[must_use]
    pub fn follow_pull_requests(self, which: PullRequests) -> Self {
        Self { following: Following { pull_requests: Some(which), ..self.following }, ..self }
    }

    /// Sets how long checks must have been quiet before they count as a success: 20 seconds by default.
    #[must_use]
    pub fn settle_time(self, settle_time: Duration) -> Self {
        Self { following: Following { settle_time, ..self.following }, ..self }
    }

    /// Has it ask what each open issue is blocked by.
    #[must_use]
    pub fn with_dependencies(self) -> Self {
        Self { following: Following { dependencies: true, ..self.following }, ..self }
    }

    /// Has it write and push with this token, and use the other only to read.
    #[must_use]
    pub fn write_token(self, token: impl Into<String>) -> Self {
        Self { write_token: Some(Arc::new(Token::fixed(token.into(), "write_token"))), ..self }
    }

    /// Sets the least time between two writes: a second for GitHub by default. Zero lifts the hourly limit too.
    #[must_use]
    pub fn write_interval(self, write_interval: Duration) -> Self {
        Self { write_interval, ..self }
    }

    fn with_selectors(self) -> Self {
        let of_name = |name: &String| self.parts.iter().map(|part| self.site.address(*part, name)).collect::<Vec<_>>();
        Self { selectors: self.repos.iter().chain(&self.orgs).flat_map(of_name).collect(), ..self }
    }
}

impl Site {
    /// A forge's names ignore letter case.
    fn address(&self, part: Part, name: &str) -> String {
        format!("{}:{}/{}/", self.prefix(part), self.base.as_str().trim_end_matches('/'), name.to_lowercase())
    }

    fn prefix(&self, part: Part) -> String {
        format!("{}{}", self.flavor.terms().name, if part == Part::Comments { "-comments" } else { "" })
    }
}

pub(crate) fn api_base(written: &str) -> Option<Url> {
    let url = Url::parse(written.trim().trim_end_matches('/')).ok()?;
    let is_plain = url.username().is_empty() && url.password().is_none() && url.query().is_none();
    (["http", "https"].contains(&url.scheme()) && is_plain).then_some(url)
}

fn is_repository(name: &str) -> bool {
    name.split_once('/').is_some_and(|(owner, repo)| is_name(owner) && is_name(repo))
}

#[async_trait]
impl Provider for Forge {
    fn selectors(&self) -> &[String] {
        &self.selectors
    }

    fn node_types(&self) -> Vec<NodeType> {
        let terms = self.site.flavor.terms();
        let comment = self.parts.contains(&Part::Comments).then(|| comment::node_type(&self.site));
        let review = self.following.pull_requests.map(|_| review::node_type(terms.name, terms.is_github_flavored));
        issue::node_types(&self.site, self.following).into_iter().chain(comment).chain(review).collect()
    }

    fn default_ignore(&self) -> Vec<String> {
        vec!["updated_at".to_owned(), "comments".to_owned()]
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

    fn editor(&self) -> Option<&dyn NodeEditor> {
        Some(self)
    }

    fn token_variables(&self) -> Vec<String> {
        self.site.flavor.terms().token_variables.iter().map(|name| (*name).to_owned()).collect()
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
        Api::login_of(self, &self.token, context).await
    }

    fn listing_may_be_wrong(&self) -> bool {
        true
    }

    async fn scopes(&self, context: &Context) -> Vec<Result<Arc<dyn Scope>, Error>> {
        if let Err(error) = self.find_taken_names(context).await {
            return vec![Err(error)];
        }
        // An App has a token for each owner.
        let connect = async |name: &str| Api::connect(self, &self.token, name, context).await.map(Arc::new);
        // Owners come first: their listings are fresher than the memo of a named repository.
        let mut found = Vec::new();
        for owned in
            join_all(self.orgs.iter().map(async |org| discovery::owned_by(&connect(org).await?, org).await)).await
        {
            match owned {
                Ok(repositories) => found.extend(repositories.into_iter().map(Ok)),
                Err(error) => found.push(Err(error)),
            }
        }
        found.extend(
            join_all(self.repos.iter().map(async |name| discovery::named(&connect(name).await?, name).await)).await,
        );
        let each_part = |repository: &Result<repository::Repository, Error>| {
            let scope =
                |part: &Part| Ok(Arc::new(repository.as_ref().map_err(Clone::clone)?.part(*part)) as Arc<dyn Scope>);
            self.parts.iter().map(scope).collect::<Vec<_>>()
        };
        found.iter().flat_map(each_part).collect()
    }
}
