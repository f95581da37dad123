//! What is Gitea's and Forgejo's own. The rest is in `forge`.

mod following;
mod probing;
mod reading;
mod teams;
mod threads;
mod writing;

use std::sync::Arc;
use std::time::Duration;

use hc_provider::Error;

use crate::forge::flavor::{Flavor, Terms};
use crate::forge::token::Issuer;
use crate::forge::{Forge, Site, Token, api_base};

static TERMS: Terms = Terms {
    name: "gitea",
    title: "Gitea",
    headers: &[("accept", "application/json")],
    page_size: 50,
    size_parameter: "limit",
    paging: "limit=50&page=1",
    token_variables: &["GITEA_TOKEN"],
    token_for_permissions: "a token with the scopes read:repository and read:organization, \
                            from an owner of the repository or of its organisation",
    issue_permission: "the scope write:issue, and an owner with write access",
    pull_request_permission: "the scope write:repository",
    push_permission: "the scope write:repository, and an owner with write access",
    settable_attrs: &["state", "title", "body", "assignees", "milestone"],
    is_github_flavored: false,
    write_interval: Duration::ZERO,
};

#[derive(Debug)]
struct Gitea;

impl Flavor for Gitea {
    fn terms(&self) -> &'static Terms {
        &TERMS
    }

    fn app(&self, _id: &str, _private_key: &str, _: &Site) -> Result<Arc<dyn Issuer>, Error> {
        Err(Error::Source("Gitea has no Apps; use the token of a bot's account".to_owned()))
    }
}

impl Forge {
    /// Gitea or Forgejo at `api_url`, to which `/api/v1` is added if need be. Its token is `GITEA_TOKEN`.
    pub fn gitea(api_url: &str) -> Result<Self, Error> {
        let site = api_url.trim().trim_end_matches('/').trim_end_matches("/api/v1");
        let base = api_base(&format!("{site}/api/v1"));
        let base = base.ok_or_else(|| {
            Error::Source("`api_url` must be like https://HOST/api/v1, with no login or query".to_owned())
        })?;
        Ok(Self::new(&Gitea, base, Token::new(vec!["GITEA_TOKEN"], &[], "set GITEA_TOKEN".to_owned())))
    }
}
