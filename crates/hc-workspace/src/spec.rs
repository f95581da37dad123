//! What a workspace should be.

use sha2::{Digest, Sha256};

use crate::{Account, Rules};

const MAX_NAME_CHARS: usize = 60;

/// The repository that workspaces fetch from and push to.
#[derive(Clone)]
#[non_exhaustive]
pub struct Remote {
    /// A URL or a path.
    pub url: String,
    /// What stays the same if the repository is renamed. Workspaces with the same share a clone.
    pub identity: String,
    /// A URL, and the password for that URL's origin. It reaches git through its environment alone.
    pub token: Option<(String, String)>,
}

impl Remote {
    /// One that is known by its URL, and needs no token.
    pub fn new(url: impl Into<String>) -> Self {
        let url = url.into();
        Self { identity: url.clone(), url, token: None }
    }

    /// Whether its token is for the origin that it is at.
    pub fn has_token(&self) -> bool {
        self.credential().is_some()
    }

    /// That origin, and the token.
    pub(crate) fn credential(&self) -> Option<(String, &str)> {
        let (token_url, token) = self.token.as_ref()?;
        let origin = url::Url::parse(token_url).ok()?.origin();
        (url::Url::parse(&self.url).ok()?.origin() == origin).then(|| (origin.ascii_serialization(), token.as_str()))
    }
}

impl std::fmt::Debug for Remote {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Remote").field("identity", &self.identity).finish_non_exhaustive()
    }
}

/// What a workspace should be.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Spec {
    /// Its repository.
    pub remote: Remote,
    /// What tells it from the repository's other workspaces. Any text will do.
    pub name: String,
    /// Its branch. If another branch of the remote is in the way of this name, it is its [`flat_branch_name`].
    pub branch: String,
    /// The branch that new work begins from: the repository's default branch unless set.
    pub base: Option<String>,
    /// A ref of the remote to follow in place of the branch, as for a fork's pull request. Nothing is pushed then.
    pub read_only_ref: Option<String>,
    /// Whose token it is. Commits are made in that name, unless it is the account of git's own user.
    pub account: Option<Account>,
    /// What a push has to keep to.
    pub rules: Rules,
    /// Anything that the caller wants to keep with it.
    pub owner: serde_json::Value,
}

impl Spec {
    /// One that begins from the default branch.
    pub fn new(remote: Remote, name: impl Into<String>, branch: impl Into<String>) -> Self {
        Self {
            remote,
            name: name.into(),
            branch: branch.into(),
            base: None,
            read_only_ref: None,
            account: None,
            rules: Rules::default(),
            owner: serde_json::Value::Null,
        }
    }
}

/// Git cannot have both a branch `a` and a branch `a/b`. The second then becomes `a-b`.
pub fn flat_branch_name(name: &str) -> String {
    name.replace('/', "-")
}

/// `text` as the name of a folder or of a part of a branch. Different texts give different names,
/// also where the disk ignores letter case.
pub fn safe_name(text: &str) -> String {
    let readable = readable_name(text);
    if readable == text { readable } else { format!("{readable}-{}", short_digest(text)) }
}

pub(crate) fn readable_name(text: &str) -> String {
    let lowercase = text.to_ascii_lowercase();
    let words: Vec<&str> =
        lowercase.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    if words.is_empty() { "x".to_owned() } else { words.join("-").chars().take(MAX_NAME_CHARS).collect() }
}

pub(crate) fn short_digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..6])
}
