//! Adding hooks to a host's own file and taking them out, with all else left as it is.

use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::ser::PrettyFormatter;
use serde_json::{Map, Value, json};

use crate::files::{parse_object, read_text};
use crate::{Error, Host, write_atomically};

/// The hooks that one program wants in a host's file.
#[derive(Clone, Debug)]
#[must_use]
pub struct Installation {
    host: Host,
    /// The host's name for an event, a matcher, and a handler.
    pub(crate) entries: Vec<(String, Option<String>, Value)>,
}

/// A planned change to a settings file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Edit {
    /// The file.
    pub path: PathBuf,
    /// The file's new text, or `None` if the file needs no change.
    pub text: Option<String>,
}

impl Installation {
    /// An installation with no hooks. Calling [`plan`](Self::plan) on it gives an uninstall.
    pub fn new(host: Host) -> Self {
        Self { host, entries: Vec::new() }
    }

    /// Adds a shell command for the event that the host calls `event`.
    pub fn hook(mut self, event: &str, matcher: Option<&str>, command: &str) -> Self {
        let handler = if self.host.protocol().is_flat {
            json!({ "command": command })
        } else {
            json!({ "type": "command", "command": command })
        };
        self.entries.push((event.to_owned(), matcher.map(str::to_owned), handler));
        self
    }

    /// Plans the edit of the file at `path`: these hooks replace the hooks whose command `is_ours` accepts. A
    /// file that cannot be read or parsed is an error.
    pub fn plan(&self, path: &Path, is_ours: impl Fn(&str) -> bool) -> Result<Edit, Error> {
        let refuse =
            |cause: &dyn std::fmt::Display| Error::new(path.display(), format!("{cause}; the file is left as it is"));
        let text = match File::open(path).and_then(read_text) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            read => read.map_err(|cause| refuse(&cause))?,
        };
        let before =
            if text.trim().is_empty() { Map::new() } else { parse_object(&text).map_err(|cause| refuse(&cause))? };
        let mut after = before.clone();
        self.merge(&mut after, &|handler| handler["command"].as_str().is_some_and(&is_ours))
            .map_err(|cause| refuse(&cause))?;
        let text = (after != before)
            .then(|| format_like_original(&text, &after))
            .transpose()
            .map_err(|cause| refuse(&cause))?;
        Ok(Edit { path: path.to_owned(), text })
    }

    /// These hooks alone, as the `hooks` of the host's settings.
    pub(crate) fn to_hooks(&self) -> Value {
        let mut settings = Map::new();
        // A merge fails only on malformed existing settings, and these are empty.
        let _ = self.merge(&mut settings, &|_| false);
        settings.remove("hooks").unwrap_or_default()
    }

    fn merge(&self, settings: &mut Map<String, Value>, is_ours: &dyn Fn(&Value) -> bool) -> Result<(), String> {
        let is_flat = self.host.protocol().is_flat;
        if is_flat && !self.entries.is_empty() {
            settings.entry("version").or_insert(1.into());
        }
        let was_empty = settings.get("hooks").is_some_and(|events| *events == json!({}));
        let events =
            settings.entry("hooks").or_insert(json!({})).as_object_mut().ok_or("`hooks` is not a map of events")?;

        // An entry that is already correct keeps its position in the file.
        let mut missing: Vec<_> = self.entries.iter().collect();
        events.retain(|event, entries| {
            let mut stays = |handler: &Value, matcher: Option<&str>| {
                let found = missing.iter().position(|(wanted_event, wanted_matcher, wanted)| {
                    // Keys that the user has added make no difference.
                    let has_each_key =
                        wanted.as_object().into_iter().flatten().all(|(key, value)| handler[key] == *value);
                    wanted_event == event && wanted_matcher.as_deref() == matcher && has_each_key
                });
                !is_ours(handler) || found.map(|index| missing.remove(index)).is_some()
            };
            retain(entries, |entry| {
                let matcher = entry["matcher"].as_str().map(str::to_owned);
                match entry.get_mut("hooks") {
                    Some(handlers) => retain(handlers, |handler| stays(handler, matcher.as_deref())),
                    None => stays(entry, matcher.as_deref()),
                }
            })
        });
        for (event, matcher, handler) in missing {
            let mut entry: Map<String, Value> =
                matcher.iter().map(|matcher| ("matcher".to_owned(), matcher.as_str().into())).collect();
            entry.extend(
                handler
                    .as_object()
                    .filter(|_| is_flat)
                    .cloned()
                    .unwrap_or_else(|| Map::from_iter([("hooks".to_owned(), json!([handler]))])),
            );
            let entries = events.entry(event).or_insert(json!([])).as_array_mut();
            entries.ok_or_else(|| format!("`hooks.{event}` is not a list"))?.push(entry.into());
        }
        if events.is_empty() && !was_empty && !(is_flat && settings.contains_key("version")) {
            settings.shift_remove("hooks");
        }
        Ok(())
    }
}

impl Edit {
    /// Writes the file, if it has to change.
    pub fn apply(&self) -> Result<(), Error> {
        let written = self.text.as_ref().map_or(Ok(()), |text| write_atomically(&self.path, text));
        written.map_err(|cause| Error::new(self.path.display(), format!("cannot write it: {cause}")))
    }
}

/// Filters a list. Returns false if the filter emptied the list, so that the caller removes the list too.
fn retain(list: &mut Value, keep: impl FnMut(&mut Value) -> bool) -> bool {
    let Some(items) = list.as_array_mut().filter(|items| !items.is_empty()) else { return true };
    items.retain_mut(keep);
    !items.is_empty()
}

/// The settings as text, with the indentation and line ends of `original`.
fn format_like_original(original: &str, settings: &Map<String, Value>) -> serde_json::Result<String> {
    let indent =
        original.lines().map(|line| &line[..line.len() - line.trim_start().len()]).find(|indent| !indent.is_empty());
    let mut bytes = Vec::new();
    let formatter = PrettyFormatter::with_indent(indent.unwrap_or("  ").as_bytes());
    settings.serialize(&mut serde_json::Serializer::with_formatter(&mut bytes, formatter))?;
    let text = String::from_utf8_lossy(&bytes).into_owned() + "\n";
    Ok(if original.contains("\r\n") { text.replace('\n', "\r\n") } else { text })
}
