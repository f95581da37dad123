//! The values that must reach neither a tracker nor an agent.

use std::ffi::OsString;

use hc_sandbox::is_named_like_a_secret;
use hc_workspace::Secret;
use serde_json::Value;

use super::{Config, Hook, StoreLocation};

const MASK: &str = "***";
/// A shorter value is more likely a word such as `true` than a secret.
const MIN_SECRET_CHARS: usize = 6;

/// Where one source's tokens are.
#[derive(Default)]
pub(super) struct Tokens {
    pub(super) variables: Vec<String>,
    /// Those that the config spells out.
    literals: Vec<String>,
}

impl Tokens {
    /// Those in a source as it is written.
    pub(super) fn in_source(source: &Value) -> Self {
        let mut tokens = Self::default();
        tokens.collect(source, false);
        tokens
    }

    fn collect(&mut self, value: &Value, is_secret: bool) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| self.collect(item, is_secret)),
            Value::Object(entries) => {
                for (key, entry) in entries {
                    // In a request's body, `key` is more often the name of a ticket or a field.
                    self.collect(entry, key != "key" && is_named_like_a_secret(key));
                }
            }
            Value::String(text) if text.contains("${") => {
                let names = text.split("${").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
                self.variables.extend(names.filter(|name| is_secret || is_named_like_a_secret(name)).map(Into::into));
            }
            // A header has a scheme such as `Bearer` before its token.
            Value::String(text) if is_secret => self.literals.extend(text.split_whitespace().last().map(Into::into)),
            _ => {}
        }
    }

    fn values(&self) -> impl Iterator<Item = Secret> {
        let in_variables = self.variables.iter().filter_map(|name| Some(secret(name, &std::env::var(name).ok()?)));
        in_variables.chain(self.literals.iter().map(|value| secret("a source's token", value)))
    }
}

fn secret(name: &str, value: &str) -> Secret {
    Secret { name: name.to_owned(), value: value.trim().to_owned() }
}

/// Values to keep out of a text, longest first.
pub(crate) struct Secrets(Vec<Secret>);

impl Secrets {
    #[cfg(any(test, fuzzing))]
    pub(crate) fn only(value: &str) -> Self {
        Self(vec![secret("a secret", value)])
    }

    pub(crate) fn all(&self) -> &[Secret] {
        &self.0
    }

    pub(crate) fn mask(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, secret| text.replace(&secret.value, MASK))
    }

    /// Masks each key and value by itself, since JSON text spells a secret with a `"` or a `\` in another way.
    pub(crate) fn mask_json(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.mask(&text).into(),
            Value::Array(items) => items.into_iter().map(|item| self.mask_json(item)).collect(),
            Value::Object(entries) => {
                entries.into_iter().map(|(key, entry)| (self.mask(&key), self.mask_json(entry))).collect()
            }
            Value::Number(number) if self.0.iter().any(|secret| number.to_string().contains(&secret.value)) => {
                MASK.into()
            }
            other => other,
        }
    }
}

impl Config {
    /// The sources' tokens, the store's URL, the agents' logins, and each variable of this process or of `hook` that is
    /// named like a secret.
    pub(crate) fn secrets(&self, hook: Option<&Hook>) -> Secrets {
        let mut secrets: Vec<Secret> = self.sources.iter().flat_map(|source| source.tokens.values()).collect();
        for (name, value) in std::env::vars_os() {
            let (name, Some(value)) = (name.to_string_lossy(), value.to_str()) else { continue };
            secrets.extend(if is_named_like_a_secret(&name) {
                Some(secret(&name, value))
            } else {
                password_in(&name, value)
            });
        }
        let lent = std::fs::read_to_string(&self.lent_secrets_file).unwrap_or_default();
        let lent = lent.lines().filter_map(|line| serde_json::from_str::<(String, String)>(line).ok());
        secrets.extend(lent.map(|(name, value)| secret(&name, &value)));
        let own = hook.into_iter().flat_map(|hook| &hook.env).filter(|(name, _)| is_named_like_a_secret(name));
        secrets.extend(own.filter_map(|(name, value)| Some(secret(name, &value.as_ref()?.source))));
        if let StoreLocation::Postgres(url) = &self.store {
            secrets.push(secret("the store's URL", url));
        }
        secrets.retain(|secret| secret.value.chars().count() >= MIN_SECRET_CHARS);
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.value.len()));
        Secrets(secrets)
    }

    /// The name of each variable that holds a source's token, or a copy of one.
    pub(crate) fn token_variables(&self) -> Vec<OsString> {
        let tokens = || self.sources.iter().map(|source| &source.tokens);
        let values: Vec<String> = tokens().flat_map(Tokens::values).map(|token| token.value).collect();
        let is_a_token =
            |value: &str| value.len() >= MIN_SECRET_CHARS && values.iter().any(|token| value.trim() == token);
        let copies = std::env::vars_os().filter(|(_, value)| value.to_str().is_some_and(is_a_token));
        tokens().flat_map(|tokens| &tokens.variables).map(OsString::from).chain(copies.map(|(name, _)| name)).collect()
    }
}

/// The password in a URL such as `postgres://ada:hunter2@db/app`, whatever its variable is called.
fn password_in(name: &str, value: &str) -> Option<Secret> {
    let login = value.split_once("://")?.1.split('/').next()?.rsplit_once('@')?.0;
    Some(secret(&format!("the password in {name}"), login.split_once(':')?.1))
}
