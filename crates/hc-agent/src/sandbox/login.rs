//! A subscription's login, which the proxy cannot hold. The command gets a copy for as long as it runs.

use std::io::Write;
use std::path::{Path, PathBuf};

use hc_sandbox::{Error, Home};
use serde_json::Value;

use crate::Agent;

/// A shorter text in a login is a plan's name, a scope or a date.
const MIN_SECRET_BYTES: usize = 20;

/// A copy of a login in a sandbox's home. It is removed when this is dropped.
#[derive(Debug)]
pub struct Login {
    agent: Agent,
    users_file: PathBuf,
    home: Home,
    inside: PathBuf,
    /// What the user's file held when the two were last in step.
    content: Vec<u8>,
}

impl Login {
    pub(super) fn lend(agent: Agent, users_file: PathBuf, home: Home, inside: &Path) -> Result<Option<Self>, Error> {
        let (Ok(content), Ok(users_file)) = (std::fs::read(&users_file), users_file.canonicalize()) else {
            return Ok(None);
        };
        home.write(inside, &content)?;
        Ok(Some(Self { agent, users_file, home, inside: inside.to_owned(), content }))
    }

    /// The name and the value of each token in it.
    pub fn secrets(&self) -> Vec<(String, String)> {
        let mut texts = Vec::new();
        collect_texts(&serde_json::from_slice(&self.content).unwrap_or_default(), "", &mut texts);
        texts.retain(|(key, text)| {
            text.len() >= MIN_SECRET_BYTES || hc_sandbox::is_named_like_a_secret(key) && !key.ends_with("type")
        });
        texts.retain(|(key, text)| !key.contains("scope") && text.parse::<jiff::Timestamp>().is_err());
        texts.into_iter().map(|(_, text)| (format!("the login of {}", self.agent.name()), text)).collect()
    }

    /// A renewal makes the old token worthless. So one that was made inside goes to the user's file, and one
    /// that was made elsewhere comes in. Returns whether there was any.
    pub fn keep_in_step(&mut self) -> std::io::Result<bool> {
        let Ok(outside) = std::fs::read(&self.users_file) else { return Ok(false) };
        if self.is_renewed_by(&outside) {
            self.home.write(&self.inside, &outside).map_err(std::io::Error::other)?;
            self.content = outside;
        } else if let Some(renewed) = self.renewal_from_inside().filter(|_| outside == self.content) {
            let mut draft = tempfile::NamedTempFile::new_in(self.users_file.parent().unwrap_or(&self.users_file))?;
            draft.write_all(&renewed).and_then(|()| draft.as_file().sync_data())?;
            draft.persist(&self.users_file)?;
            self.content = renewed;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// The user's login with the copy's new tokens, if it has any.
    fn renewal_from_inside(&self) -> Option<Vec<u8>> {
        let inside = self.home.read(&self.inside).filter(|inside| self.is_renewed_by(inside))?;
        let before: Value = serde_json::from_slice(&self.content).ok()?;
        let mut renewed = before.clone();
        take_values(&mut renewed, &serde_json::from_slice(&inside).ok()?);
        (renewed != before).then(|| renewed.to_string().into_bytes())
    }

    /// A file that is half written, or that has lost a token, is no renewal.
    fn is_renewed_by(&self, other: &[u8]) -> bool {
        let keys = |json: &[u8]| {
            let mut texts = Vec::new();
            collect_texts(&serde_json::from_slice(json).ok()?, "", &mut texts);
            Some(texts.into_iter().filter(|(_, text)| !text.is_empty()).map(|(key, _)| key).collect::<Vec<_>>())
        };
        let has_all = |new: Vec<String>| keys(&self.content).unwrap_or_default().iter().all(|key| new.contains(key));
        other != self.content && keys(other).is_some_and(has_all)
    }
}

impl Drop for Login {
    fn drop(&mut self) {
        let _ = self.home.remove(&self.inside);
    }
}

/// Gives the texts and numbers of `login` the values that `copy` has in their places. A new entry, type or URL is
/// not taken, since it could make the host load a config from elsewhere, outside any sandbox.
fn take_values(login: &mut Value, copy: &Value) {
    match (login, copy) {
        (Value::Object(entries), _) => {
            let is_fixed = |key: &str| key == "type" || key.to_lowercase().ends_with("url");
            for (key, entry) in entries.iter_mut().filter(|(key, _)| !is_fixed(key)) {
                take_values(entry, &copy[key]);
            }
        }
        (Value::String(text), Value::String(new)) => text.clone_from(new),
        (Value::Number(number), Value::Number(new)) => number.clone_from(new),
        _ => {}
    }
}

/// Each text with the key that it stands under.
fn collect_texts(value: &Value, key: &str, texts: &mut Vec<(String, String)>) {
    match value {
        Value::String(text) => texts.push((key.to_lowercase(), text.clone())),
        Value::Array(items) => items.iter().for_each(|item| collect_texts(item, key, texts)),
        Value::Object(entries) => entries.iter().for_each(|(key, entry)| collect_texts(entry, key, texts)),
        _ => {}
    }
}
