//! What is GitHub's own. The rest is in `forge`.

mod app;
mod attachments;
mod following;
mod graphql;
mod merging;
mod probing;
mod reading;
mod transfer;
mod writing;

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use hc_provider::Error;
use hc_provider::http::is_loopback;
use url::Url;

use self::app::App;
use crate::forge::flavor::{Flavor, Terms};
use crate::forge::token::Issuer;
use crate::forge::{Forge, Site, Token, api_base};

const PUBLIC_API: &str = "https://api.github.com";
/// GitHub allows 900, which the token's other users share.
const REQUESTS_PER_MINUTE: NonZeroU32 = NonZeroU32::new(600).expect("it is not zero");
const CLOUD_VARIABLES: [&str; 2] = ["GH_TOKEN", "GITHUB_TOKEN"];
const SERVER_VARIABLES: [&str; 2] = ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"];
/// Enterprise Server sends this with every answer, and github.com does not.
pub(crate) const VERSION_HEADER: &str = "x-github-enterprise-version";
const FIRST_VERSION_WITH_DEPENDENCIES: (u32, u32) = (3, 19);

static TERMS: Terms = Terms {
    name: "github",
    title: "GitHub",
    headers: &[("accept", "application/vnd.github+json"), ("x-github-api-version", "2022-11-28")],
    page_size: 100,
    size_parameter: "per_page",
    // What is new goes to the end, and leaves the other pages' ETags alone.
    paging: "sort=created&direction=asc&per_page=100",
    token_variables: &[CLOUD_VARIABLES[0], CLOUD_VARIABLES[1], SERVER_VARIABLES[0], SERVER_VARIABLES[1]],
    token_for_permissions: "a token that may read the repository's metadata, from someone with write access to it",
    issue_permission: "write access to Issues and Pull requests",
    pull_request_permission: "write access to Pull requests",
    push_permission: "write access to Contents",
    settable_attrs: &["state", "state_reason", "title", "body", "assignees", "milestone"],
    is_github_flavored: true,
    write_interval: Duration::from_secs(1),
};

#[derive(Debug)]
struct GitHub;

impl Flavor for GitHub {
    fn terms(&self) -> &'static Terms {
        &TERMS
    }

    fn app(&self, id: &str, private_key: &str, site: &Site) -> Result<Arc<dyn Issuer>, Error> {
        Ok(Arc::new(App::new(id, private_key, site.clone())?))
    }
}

impl Forge {
    /// GitHub, at `api_url`, else at `GITHUB_API_URL`, else at github.com. It finds a token as `gh`
    /// does, and reads public repositories without one.
    pub fn github(api_url: Option<&str>) -> Result<Self, Error> {
        let ambient = std::env::var("GITHUB_API_URL").ok().filter(|url| !url.is_empty());
        let base = api_base(api_url.or(ambient.as_deref()).unwrap_or(PUBLIC_API)).ok_or_else(|| {
            let origin = if api_url.is_some() { "`api_url`" } else { "GITHUB_API_URL" };
            Error::Source(format!("{origin} must be like https://HOST/api/v3, with no login or query"))
        })?;
        let token = token(&base, ambient.as_deref().and_then(api_base).as_ref() == Some(&base));
        let has_cap = is_cloud(&base);
        let github = Self::new(&GitHub, base, token);
        Ok(if has_cap { github.requests_per_minute(REQUESTS_PER_MINUTE) } else { github })
    }
}

fn is_cloud(api_url: &Url) -> bool {
    api_url.authority() == "api.github.com" || api_url.authority().ends_with(".ghe.com")
}

/// A token for github.com goes to another host only if that is this machine, or if the URL
/// `is_ambient`: from the same environment as the token, as in GitHub Actions.
fn token(api_url: &Url, is_ambient: bool) -> Token {
    let host = api_url.authority();
    let is_cloud = is_cloud(api_url);
    let variables = match (is_cloud, is_ambient || is_loopback(api_url)) {
        (true, _) => CLOUD_VARIABLES.to_vec(),
        (false, true) => [SERVER_VARIABLES, CLOUD_VARIABLES].concat(),
        (false, false) => SERVER_VARIABLES.to_vec(),
    };
    let host = host.strip_prefix("api.").filter(|_| is_cloud).unwrap_or(host);
    let advice = format!("set {} or run `gh auth login`", variables[variables.len() - 2..].join(" or "));
    Token::new(variables, &["gh", "auth", "token", "--hostname", host], advice)
}

/// `version` is Enterprise Server's, as in `3.19.2` or `enterprise-server@3.19.2`.
pub(crate) fn has_dependencies(version: &str) -> bool {
    let mut numbers = version.split(|c: char| !c.is_ascii_digit()).filter_map(|number| number.parse().ok());
    numbers.next().zip(numbers.next()).is_some_and(|version| version >= FIRST_VERSION_WITH_DEPENDENCIES)
}
