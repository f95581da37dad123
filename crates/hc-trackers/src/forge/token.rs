use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use hc_provider::{Context, Error};
use tokio::process::Command;
use tokio::sync::Mutex;

/// A helper may wait for a keyring that no one will unlock.
const HELPER_TIMEOUT: Duration = Duration::from_secs(10);

/// An App, which makes a short-lived token for each owner. `name` is an owner, or a repository of one.
#[async_trait]
pub(crate) trait Issuer: Send + Sync {
    /// What stays the same for an owner, whatever its token.
    fn identity(&self, name: &str) -> String;

    /// A token that has at least half of its life left.
    async fn token(&self, name: &str, timeout: Duration, context: &Context) -> Result<String, Error>;

    /// Whether the last [`token`](Self::token) may write this resource.
    async fn may_write(&self, resource: &str, name: &str) -> bool;

    /// Notes that the token was refused. Returns whether it is so new that it may yet come to work.
    async fn note_refusal(&self, name: &str) -> bool;

    /// That of its bot.
    async fn login(&self, timeout: Duration, context: &Context) -> Result<String, Error>;
}

/// A token, from the first of some variables that is set, or else from a program that prints it. Or an App's.
pub(crate) struct Token {
    variables: Vec<&'static str>,
    helper: Vec<String>,
    /// The setting that gives it and its value, if the config does.
    fixed: Option<(&'static str, String)>,
    pub(crate) app: Option<Arc<dyn Issuer>>,
    /// How to give one.
    pub(crate) advice: String,
    found: Mutex<Option<String>>,
}

impl Token {
    pub(crate) fn new(variables: Vec<&'static str>, helper: &[&str], advice: String) -> Self {
        Self {
            variables,
            helper: helper.iter().map(|word| (*word).to_owned()).collect(),
            fixed: None,
            app: None,
            advice,
            found: Mutex::default(),
        }
    }

    /// The token that the source's setting `key` gives.
    pub(crate) fn fixed(token: String, key: &'static str) -> Self {
        Self { fixed: Some((key, token)), ..Self::new(Vec::new(), &[], format!("give the source another `{key}`")) }
    }

    pub(crate) fn of_app(app: Arc<dyn Issuer>) -> Self {
        Self { app: Some(app), ..Self::new(Vec::new(), &[], "check the App's installation and permissions".to_owned()) }
    }

    pub(crate) fn is_app(&self) -> bool {
        self.app.is_some()
    }

    /// The token for the owner or the repository with this `name`.
    pub(crate) async fn get(&self, name: &str, timeout: Duration, context: &Context) -> Result<Option<String>, Error> {
        match &self.app {
            Some(app) => app.token(name, timeout, context).await.map(Some),
            None => Ok(self.find().await),
        }
    }

    async fn find(&self) -> Option<String> {
        if let Some((_, fixed)) = &self.fixed {
            return non_empty(fixed);
        }
        let mut found = self.found.lock().await;
        if found.is_none() {
            *found = self.variables.iter().find_map(|name| non_empty(&std::env::var(name).ok()?));
        }
        if found.is_none() {
            *found = self.ask_helper().await;
        }
        found.clone()
    }

    /// The setting or the variable that it comes from, unless it is the helper's.
    pub(crate) fn name(&self) -> Option<String> {
        let setting = self.fixed.as_ref().map(|(key, _)| format!("`{key}`"));
        let is_set = |name: &&&str| std::env::var(name).is_ok_and(|value| !value.trim().is_empty());
        setting.or_else(|| self.variables.iter().find(is_set).map(|name| (*name).to_owned()))
    }

    /// Has the next sync look again, since the helper may have a newer one.
    pub(crate) async fn forget(&self) {
        *self.found.lock().await = None;
    }

    async fn ask_helper(&self) -> Option<String> {
        let (program, arguments) = self.helper.split_first()?;
        let output = Command::new(program).args(arguments).stdin(Stdio::null()).kill_on_drop(true).output();
        let output = tokio::time::timeout(HELPER_TIMEOUT, output).await.ok()?.ok()?;
        non_empty(&String::from_utf8_lossy(&output.stdout)).filter(|_| output.status.success())
    }
}

fn non_empty(text: &str) -> Option<String> {
    Some(text.trim().to_owned()).filter(|token| !token.is_empty())
}

impl std::fmt::Debug for Token {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Token").field("variables", &self.variables).finish_non_exhaustive()
    }
}
