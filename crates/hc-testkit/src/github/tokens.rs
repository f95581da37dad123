//! Who is asking, and what each kind of token may do.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::world::{Repository, World};
use super::{GitHub, TOKEN};
use crate::{Reply, Request};

/// The owner of every token that is a person's. She is an administrator.
const OWNER: &str = "ada";

/// A kind of token.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TokenKind {
    /// What `gh auth login` stores. It has scopes.
    GhLogin,
    /// A classic personal token. It has scopes.
    Classic,
    /// A fine-grained personal token. It has permissions, and Checks cannot be among them.
    FineGrained,
    /// An App's installation. It has permissions.
    App,
    /// A workflow's `GITHUB_TOKEN`. It has permissions.
    Actions,
}

/// Whoever sent a request.
#[derive(Clone, Default)]
pub(super) struct Caller {
    /// `None` if there is no token.
    pub(super) kind: Option<TokenKind>,
    /// Scopes such as `repo`, or permissions such as `issues=write`.
    grants: Vec<String>,
}

impl GitHub {
    /// Makes a token with these scopes, such as `repo`, or these permissions, such as `issues=write`.
    pub fn token(&self, kind: TokenKind, grants: &[&str]) -> String {
        let prefix = match kind {
            TokenKind::GhLogin => "gho",
            TokenKind::Classic => "ghp",
            TokenKind::FineGrained => "github_pat",
            TokenKind::App | TokenKind::Actions => "ghs",
        };
        let tokens = &mut self.world().tokens;
        let token = format!("{prefix}_loopback{}", tokens.len());
        tokens.insert(token.clone(), Caller::new(kind, grants));
        token
    }
}

impl Caller {
    fn new(kind: TokenKind, grants: &[impl ToString]) -> Self {
        Self { kind: Some(kind), grants: grants.iter().map(ToString::to_string).collect() }
    }

    /// `None` if the token is wrong.
    pub(super) fn of(request: &Request, world: &World) -> Option<Self> {
        let token = match request.header("authorization").and_then(|given| given.split_once(' ')) {
            None => return Some(Self::default()),
            Some(("Basic", login)) => String::from_utf8(STANDARD.decode(login).ok()?).ok()?.split_once(':')?.1.into(),
            Some((_, token)) => token.to_owned(),
        };
        if token == TOKEN {
            return Some(Self::new(TokenKind::Classic, &["repo", "workflow"]));
        }
        if world.app.accepts(&token, &format!("{} {}", request.url, String::from_utf8_lossy(&request.body))) {
            return Some(Self::new(TokenKind::App, &world.app.permissions));
        }
        world.tokens.get(&token).cloned()
    }

    pub(super) fn login(&self) -> &'static str {
        match self.kind {
            Some(TokenKind::App) => "helper[bot]",
            Some(TokenKind::Actions) => "github-actions[bot]",
            _ => OWNER,
        }
    }

    pub(super) fn is_person(&self) -> bool {
        self.kind.is_some() && self.login() == OWNER
    }

    /// What `x-oauth-scopes` says, if the token has scopes.
    pub(super) fn scopes(&self) -> Option<String> {
        matches!(self.kind, Some(TokenKind::GhLogin | TokenKind::Classic)).then(|| self.grants.join(", "))
    }

    /// Whether it has a `permission`, such as `issues=read`, on the repository.
    pub(super) fn may(&self, permission: &str, repo: &Repository) -> bool {
        let has = |grant: &str| self.grants.iter().any(|own| own == grant);
        match permission {
            _ if permission.ends_with("=read") && !repo.is_private => true,
            "workflows=write" if self.scopes().is_some() => has("workflow"),
            _ if self.scopes().is_some() => has("repo"),
            "metadata=read" => self.kind.is_some(),
            "checks=read" if self.kind == Some(TokenKind::FineGrained) => false,
            _ => has(permission) || has(&permission.replace("=read", "=write")),
        }
    }

    pub(super) fn refusal_message(&self) -> &'static str {
        match self.is_person() {
            true => "Resource not accessible by personal access token",
            false => "Resource not accessible by integration",
        }
    }

    /// The answer to a request to this path below a repository, if it may not be made.
    pub(super) fn refusal(&self, method: &str, path: &[&str], repo: &Repository) -> Option<Reply> {
        let resource = match path {
            // Whether this is refused before the issue is found to be missing is not known. It is taken not to be.
            ["issues", "0"] => return None,
            ["pulls", _, "merge"] => "contents",
            ["pulls", ..] => "pull_requests",
            ["issues" | "labels" | "milestones", ..] => "issues",
            ["actions", ..] => "actions",
            ["commits", _, "status"] => "statuses",
            ["commits", _, "check-runs"] => "checks",
            _ => "metadata",
        };
        let permission = format!("{resource}={}", if method == "GET" { "read" } else { "write" });
        match self.kind {
            None if path.first() == Some(&"collaborators") => Some(Reply::error(401, "Requires authentication")),
            _ if self.may(&permission, repo) => None,
            Some(TokenKind::FineGrained | TokenKind::App | TokenKind::Actions) => {
                Some(Reply::error(403, self.refusal_message()).header("x-accepted-github-permissions", permission))
            }
            _ => Some(Reply::error(404, "Not Found")),
        }
    }
}
