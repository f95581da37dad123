//! Linear, as a tracker.

mod api;
mod nodes;
mod people;
mod probing;
mod team;
mod writing;

use std::sync::Arc;

use async_trait::async_trait;
use hc_diff::Node;
use hc_provider::{Context, Error, Finding, Hint, Needs, NodeType, Provider, Scope, Tracker, Webhook};
use serde_json::Value;
use url::Url;

use self::api::Api;
use crate::names::parent_of;
use crate::service::{Options, base_url};
use crate::signature::is_signed;
use crate::tickets::Part;

const NAME: &str = "linear";
const TOKEN_VARIABLE: &str = "LINEAR_API_KEY";
const API_URL: &str = "https://api.linear.app/graphql";

/// The `linear` provider: every issue of some teams of one workspace.
#[derive(Debug)]
pub struct Linear {
    api_url: Url,
    /// What tells its workspace from another source's, since all have one URL.
    source: String,
    teams: Vec<String>,
    selectors: Vec<String>,
    options: Options,
}

impl Linear {
    /// For the source with this name. The workspace is that of the token.
    pub fn new(source: &str, api_url: Option<&str>, options: Options) -> Result<Self, Error> {
        let api_url = base_url(api_url.unwrap_or(API_URL), "api_url")?;
        Ok(Self { api_url, source: source.to_owned(), teams: Vec::new(), selectors: Vec::new(), options })
    }

    /// Adds the team with this key.
    pub fn team(mut self, key: &str) -> Result<Self, Error> {
        if key.is_empty() || !key.chars().all(|c| c.is_ascii_alphanumeric()) {
            return Err(Error::Source(format!(
                "`{key}` is no team's key; write what its issues begin with, such as ENG"
            )));
        }
        let addresses: Vec<String> =
            Part::all(self.options.comments).iter().map(|part| self.address(*part, key)).collect();
        self.selectors.extend(addresses);
        self.teams.push(key.to_uppercase());
        Ok(self)
    }

    fn address(&self, part: Part, team: &str) -> String {
        part.of(NAME, format_args!("{}/{}/", self.source, team.to_lowercase()))
    }
}

#[async_trait]
impl Provider for Linear {
    fn selectors(&self) -> &[String] {
        &self.selectors
    }

    fn node_types(&self) -> Vec<NodeType> {
        nodes::node_types(&self.options)
    }

    fn default_ignore(&self) -> Vec<String> {
        vec!["updated_at".to_owned()]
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
        ticket.attr("key").as_str().map(str::to_owned)
    }

    fn is_closed(&self, node: &Node) -> bool {
        node.attr("state") == "closed"
    }

    fn tracker(&self) -> Option<&dyn Tracker> {
        Some(self)
    }

    fn token_variables(&self) -> Vec<String> {
        vec![TOKEN_VARIABLE.to_owned()]
    }

    fn shared_settings(&self) -> Vec<(&'static str, String)> {
        vec![("dependencies", self.options.dependencies.to_string())]
    }

    async fn probe(&self, context: &Context, needs: &Needs) -> Option<Vec<Finding>> {
        Some(self.probe_all(context, needs).await)
    }

    fn webhook(&self) -> Option<&dyn Webhook> {
        Some(self)
    }

    async fn login(&self, context: &Context) -> Result<Option<String>, Error> {
        Api::connect(self, context).await?.login().await.map(Some)
    }

    async fn scopes(&self, context: &Context) -> Vec<Result<Arc<dyn Scope>, Error>> {
        team::all_of(self, context).await.unwrap_or_else(|error| vec![Err(error)])
    }
}

impl Webhook for Linear {
    fn open(&self, secret: &str, header: &dyn Fn(&str) -> Option<String>, body: &[u8]) -> Option<Vec<Hint>> {
        header("linear-signature").filter(|signature| is_signed(body, signature, secret))?;
        let payload: Value = hc_json::parse(body).unwrap_or_default();
        let data = &payload["data"];
        let Some(team) = data["team"]["key"].as_str().filter(|_| payload["type"] == "Issue") else {
            return Some(Vec::new());
        };
        Some(vec![Hint::new(self.address(Part::Issues, team), data["id"].as_str().map(str::to_owned))])
    }
}
