//! Jira Cloud, as a tracker.

pub(crate) mod adf;
mod api;
mod nodes;
mod people;
mod probing;
mod project;
mod writing;

use std::sync::Arc;

use async_trait::async_trait;
use hc_diff::Node;
use hc_provider::{Context, Error, Finding, Hint, Needs, NodeType, Provider, Scope, Tracker, Webhook};
use serde_json::Value;
use url::Url;

use self::api::Api;
use self::nodes::Site;
use crate::names::parent_of;
use crate::service::{Options, base_url};
use crate::signature::is_signed;
use crate::tickets::Part;

const NAME: &str = "jira";
const TOKEN_VARIABLE: &str = "JIRA_API_TOKEN";

/// The `jira` provider: every issue of some projects of one site.
#[derive(Debug)]
pub struct Jira {
    site: Site,
    /// Where the requests go, which for a token with scopes is not the site.
    api_base: Url,
    email: Option<String>,
    projects: Vec<String>,
    selectors: Vec<String>,
    options: Options,
}

impl Jira {
    /// For the site at this URL, such as `https://acme.atlassian.net`.
    pub fn new(url: &str, options: Options) -> Result<Self, Error> {
        let url = base_url(url, "url")?;
        Ok(Self {
            api_base: url.clone(),
            site: Site::new(url),
            email: None,
            projects: Vec::new(),
            selectors: Vec::new(),
            options,
        })
    }

    /// Adds the project with this key.
    pub fn project(mut self, key: &str) -> Result<Self, Error> {
        if !key.starts_with(|c: char| c.is_ascii_alphabetic())
            || !key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        {
            return Err(Error::Source(format!(
                "`{key}` is no project's key; write what its issues begin with, such as HUM"
            )));
        }
        self.selectors.extend(Part::all(self.options.comments).iter().map(|part| self.site.address(*part, key)));
        self.projects.push(key.to_uppercase());
        Ok(self)
    }

    /// Has it sign in with this address, in place of the one in `JIRA_EMAIL`.
    #[must_use]
    pub fn email(self, email: impl Into<String>) -> Self {
        Self { email: Some(email.into()), ..self }
    }

    /// Has its requests go to `https://api.atlassian.com/ex/jira/CLOUD_ID`, as those of a token with scopes must.
    pub fn api_url(self, url: &str) -> Result<Self, Error> {
        Ok(Self { api_base: base_url(url, "api_url")?, ..self })
    }
}

#[async_trait]
impl Provider for Jira {
    fn selectors(&self) -> &[String] {
        &self.selectors
    }

    fn node_types(&self) -> Vec<NodeType> {
        self.site.node_types(&self.options)
    }

    fn default_ignore(&self) -> Vec<String> {
        ["updated_at", "author_name"].map(str::to_owned).into()
    }

    fn listing_may_be_wrong(&self) -> bool {
        true
    }

    fn knows_people(&self) -> bool {
        true
    }

    /// Only an administrator may ask what others may do.
    fn knows_writers(&self) -> bool {
        false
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
        project::all_of(self, context).await.unwrap_or_else(|error| vec![Err(error)])
    }
}

impl Webhook for Jira {
    fn open(&self, secret: &str, header: &dyn Fn(&str) -> Option<String>, body: &[u8]) -> Option<Vec<Hint>> {
        header("x-hub-signature").filter(|signature| is_signed(body, signature, secret))?;
        let payload: Value = hc_json::parse(body).unwrap_or_default();
        let issue = &payload["issue"];
        let Some((id, (project, _))) =
            issue["id"].as_str().zip(issue["key"].as_str().and_then(|key| key.rsplit_once('-')))
        else {
            return Some(Vec::new());
        };
        let hint = |part: &Part| {
            let key = match part {
                Part::Issues => Some(id.to_owned()),
                Part::Comments => payload["comment"]["id"].as_str().map(|comment| format!("{id}/{comment}")),
            };
            Hint::new(self.site.address(*part, project), key)
        };
        Some(Part::all(self.options.comments).iter().map(hint).collect())
    }
}
