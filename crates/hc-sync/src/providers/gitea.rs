//! What is Gitea's and Forgejo's own. The rest is in `forge`.

use std::time::Duration;

use hc_provider::Error;
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::forge::{Event, Flavor, Forge, Label, Token, User, WriteFlavor, api_base};

static GITEA: Flavor = Flavor {
    name: "gitea",
    title: "Gitea",
    headers: &[("accept", "application/json")],
    page_size: 50,
    size_parameter: "limit",
    paging: "limit=50&page=1",
    // With no `page`, some versions give the whole timeline at once.
    events: ("timeline", None),
    read_event,
    deleted_issue_is_404: true,
    counts_pages: true,
    own_repos: None,
    has_transfers: false,
    permission_omits_teams: true,
    token_for_permissions: "a token with the scopes read:repository and read:organization, \
                            from an owner of the repository or of its organisation",
    token_variables: &["GITEA_TOKEN"],
    graphql_url: None,
    blockers_path: &["dependencies"],
    has_apps: false,
    writing: WriteFlavor {
        merges_by_post: true,
        closes_only_on_default_branch: false,
        fails_on_unknown_assignee: true,
        interval: Duration::ZERO,
        issue_permission: "the scope write:issue, and an owner with write access",
        pull_request_permission: "the scope write:repository",
        push_permission: "the scope write:repository, and an owner with write access",
        settable_attrs: &["state", "title", "body", "assignees", "milestone"],
        no_milestone: Some(0),
        knows_labels_by_id: true,
        filters_pulls_by_head: false,
        draft_prefix: Some("WIP: "),
        pages_comments: false,
    },
};

impl Forge {
    /// Gitea or Forgejo at `api_url`, to which `/api/v1` is added if need be. Its token is `GITEA_TOKEN`.
    pub fn gitea(api_url: &str) -> Result<Self, Error> {
        let site = api_url.trim().trim_end_matches('/').trim_end_matches("/api/v1");
        let base = api_base(&format!("{site}/api/v1"));
        let base = base.ok_or_else(|| {
            Error::Source("`api_url` must be like https://HOST/api/v1, with no login or query".to_owned())
        })?;
        Ok(Self::new(&GITEA, base, Token::new(vec!["GITEA_TOKEN"], &[], "set GITEA_TOKEN".to_owned())))
    }
}

/// An entry of the timeline, under GitHub's name for it.
fn read_event(json: serde_json::Value) -> serde_json::Result<Event> {
    #[derive(Deserialize)]
    struct Wire {
        #[serde(rename = "type")]
        kind: String,
        body: Option<String>,
        user: Option<User>,
        label: Option<Label>,
        assignee: Option<User>,
        removed_assignee: Option<bool>,
        milestone: Option<IgnoredAny>,
        new_title: Option<String>,
        created_at: Option<Timestamp>,
    }
    let wire: Wire = serde_json::from_value(json)?;
    let name = match wire.kind.as_str() {
        "label" if wire.body.as_deref() == Some("1") => "labeled",
        "label" => "unlabeled",
        "assignees" if wire.removed_assignee == Some(true) => "unassigned",
        "assignees" => "assigned",
        "milestone" if wire.milestone.is_some() => "milestoned",
        "milestone" => "demilestoned",
        "close" | "merge_pull" => "closed",
        "reopen" => "reopened",
        "change_title" => "renamed",
        "lock" => "locked",
        "unlock" => "unlocked",
        other => other,
    };
    let new_title = wire.new_title.filter(|_| name == "renamed");
    let item = wire.label.map(Label::into_name).or(wire.assignee.map(|user| user.login)).or(new_title);
    Ok(Event { name: name.to_owned(), item, person: wire.user.map(|user| user.login), at: wire.created_at })
}
