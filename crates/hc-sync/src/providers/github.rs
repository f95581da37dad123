//! What is GitHub's own. The rest is in `forge`.

use std::num::NonZeroU32;
use std::time::Duration;

use hc_provider::Error;
use hc_provider::http::is_loopback;
use jiff::Timestamp;
use serde::Deserialize;
use url::Url;

use super::forge::{Event, Flavor, Forge, Label, Token, User, WriteFlavor, api_base, graphql_url};

const PUBLIC_API: &str = "https://api.github.com";
/// GitHub allows 900, which the token's other users share.
const REQUESTS_PER_MINUTE: NonZeroU32 = NonZeroU32::new(600).expect("it is not zero");
const CLOUD_VARIABLES: [&str; 2] = ["GH_TOKEN", "GITHUB_TOKEN"];
const SERVER_VARIABLES: [&str; 2] = ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"];

static GITHUB: Flavor = Flavor {
    name: "github",
    title: "GitHub",
    headers: &[("accept", "application/vnd.github+json"), ("x-github-api-version", "2022-11-28")],
    page_size: 100,
    size_parameter: "per_page",
    // What is new goes to the end, and leaves the other pages' ETags alone.
    paging: "sort=created&direction=asc&per_page=100",
    events: ("events", Some("per_page=100")),
    read_event,
    deleted_issue_is_404: false,
    counts_pages: false,
    own_repos: Some("affiliation=owner"),
    has_transfers: true,
    permission_omits_teams: false,
    token_for_permissions: "a token that may read the repository's metadata, from someone with write access to it",
    token_variables: &[CLOUD_VARIABLES[0], CLOUD_VARIABLES[1], SERVER_VARIABLES[0], SERVER_VARIABLES[1]],
    graphql_url: Some(graphql_url),
    blockers_path: &["dependencies", "blocked_by"],
    has_apps: true,
    writing: WriteFlavor {
        merges_by_post: false,
        closes_only_on_default_branch: true,
        fails_on_unknown_assignee: false,
        interval: Duration::from_secs(1),
        issue_permission: "write access to Issues and Pull requests",
        pull_request_permission: "write access to Pull requests",
        push_permission: "write access to Contents",
        settable_attrs: &["state", "state_reason", "title", "body", "assignees", "milestone"],
        no_milestone: None,
        knows_labels_by_id: false,
        filters_pulls_by_head: true,
        draft_prefix: None,
        pages_comments: true,
    },
};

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
        let github = Self::new(&GITHUB, base, token);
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

fn read_event(json: serde_json::Value) -> serde_json::Result<Event> {
    #[derive(Deserialize)]
    struct Wire {
        event: String,
        actor: Option<User>,
        label: Option<Label>,
        assignee: Option<User>,
        assigner: Option<User>,
        rename: Option<Rename>,
        created_at: Option<Timestamp>,
    }
    #[derive(Deserialize)]
    struct Rename {
        to: String,
    }
    let wire: Wire = serde_json::from_value(json)?;
    Ok(Event {
        name: wire.event,
        item: wire
            .label
            .map(Label::into_name)
            .or(wire.assignee.map(|user| user.login))
            .or(wire.rename.map(|rename| rename.to)),
        at: wire.created_at,
        // In an `assigned` event, `actor` has been seen to be the assignee.
        person: wire.assigner.or(wire.actor).map(|user| user.login),
    })
}
