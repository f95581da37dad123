//! Reads and updates `meta.yaml`, in its current form and its older form. Unknown keys are kept.

use std::path::Path;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Map, Value, json};

use crate::Status;
use crate::tracker::Touch;

pub(crate) const KINDS: [&str; 2] = ["decisions", "notes"];
const DEFAULT_THRESHOLD: u64 = 3;
/// Files that one checkout or copy wrote have modification times within this span.
const MTIME_TOLERANCE: SignedDuration = SignedDuration::from_secs(2);

/// A decision or note on disk.
pub(crate) struct Sighting {
    /// Relative to the discussion's folder.
    pub(crate) path: String,
    pub(crate) modified: Timestamp,
}

pub(crate) struct Meta {
    fields: Value,
    round: u64,
    /// Set if the file had the older form, which records one round for all decisions and one for all notes.
    older_rounds: Option<[u64; 2]>,
}

impl Meta {
    pub(crate) fn is_of_a_discussion(text: &str) -> bool {
        text.trim_start_matches('\u{feff}')
            .lines()
            .any(|line| line.starts_with("current_round:") || line.starts_with("current_run:"))
    }

    pub(crate) fn parse(text: &str, topic: &str) -> Result<Self, String> {
        let mut fields = match hc_yaml::parse(text.trim_start_matches('\u{feff}'))
            .map_err(|error| format!("invalid YAML: {error}"))?
        {
            Value::Null => {
                json!({ "topic": topic, "created": Timestamp::now().strftime("%F").to_string(), "current_round": 0, "config": { "stale_threshold": DEFAULT_THRESHOLD } })
            }
            fields @ Value::Object(_) => fields,
            _ => return Err("it is not a map of keys".to_owned()),
        };
        let older_rounds = fields
            .as_object_mut()
            .filter(|fields| fields.contains_key("current_run"))
            .map(|fields| convert(fields, topic))
            .transpose()?;
        if !fields["config"].is_object() && !fields["config"].is_null() {
            return Err("`config` is not a map of keys".to_owned());
        }
        for key in ["stale_threshold", "force_threshold"] {
            if count(&fields["config"], key)? == Some(0) {
                return Err(format!("`{key}` must be at least 1"));
            }
        }
        Ok(Self { round: count(&fields, "current_round")?.unwrap_or(0), fields, older_rounds })
    }

    /// Advances the round if `is_new`. Rounds count from 1, so round 0 always advances.
    pub(crate) fn begin_round(&mut self, is_new: bool) {
        self.round = self.round.saturating_add(u64::from(is_new)).max(1);
        self.fields["current_round"] = self.round.into();
    }

    /// Adds or updates an entry for each file, and marks the files that the turn wrote with the current
    /// round. `turn` holds the turn's edits and the time when `meta.yaml` was last written. Without it, no
    /// entry is added or updated.
    pub(crate) fn list(&mut self, files: &[Sighting], turn: Option<(&Touch, Option<Timestamp>)>) -> Result<(), String> {
        for (index, kind) in KINDS.into_iter().enumerate() {
            let older_round = self.older_rounds.map(|rounds| rounds[index]);
            let mut entries = match self.fields[kind].take() {
                Value::Null => Vec::new(),
                Value::Array(entries) if entries.iter().all(Value::is_object) => entries,
                _ => return Err(format!("`{kind}` is not a list of files with `path` and `last_updated_round`")),
            };
            entries.iter().try_for_each(|entry| count(entry, "last_updated_round").map(drop))?;
            for (file, (touch, recorded_at)) in
                files.iter().filter(|file| file.path.starts_with(kind)).filter_map(|file| Some((file, turn?)))
            {
                let name = file.path.rsplit('/').next().unwrap_or_default();
                let stamp = format!("{:.9}", file.modified);
                let is_entry_for_file = |entry: &Value| {
                    entry["path"].as_str().is_some_and(|path| path == name || Path::new(path).ends_with(&file.path))
                };
                let place = entries.iter().position(is_entry_for_file);
                let was_written = touch.files.contains(&file.path)
                    || match place.map(|place| entries[place]["last_modified"].as_str().unwrap_or_default()) {
                        Some(known) if known.len() == stamp.len() && known.ends_with('Z') => known != stamp,
                        None if older_round.is_none() => true,
                        // No exact time is recorded, so the file counts as changed only if it is clearly newer than the record.
                        _ => {
                            file.modified > touch.since
                                || recorded_at.is_some_and(|at| file.modified.duration_since(at) > MTIME_TOLERANCE)
                        }
                    };
                let place = place.unwrap_or_else(|| {
                    entries.push(json!({ "path": file.path, "name": name, "last_modified": null, "last_updated_round": older_round }));
                    entries.len() - 1
                });
                entries[place]["last_modified"] = stamp.into();
                if was_written {
                    entries[place]["last_updated_round"] = self.round.into();
                }
            }
            if let Some(round) = older_round.filter(|round| entries.is_empty() && *round > self.last_updated_round()) {
                // No file entry can hold the older form's round, so keep it at the top level.
                self.fields["last_updated_round"] = round.into();
            }
            self.fields[kind] = entries.into();
        }
        Ok(())
    }

    pub(crate) fn status(&self, folder: &Path) -> Status {
        let setting = |key| count(&self.fields["config"], key).ok().flatten();
        let stale_threshold = setting("stale_threshold").unwrap_or(DEFAULT_THRESHOLD);
        Status {
            folder: folder.to_owned(),
            round: self.round,
            idle_rounds: self.round.saturating_sub(self.last_updated_round()),
            firm_threshold: setting("force_threshold").unwrap_or(stale_threshold.saturating_mul(2)),
            stale_threshold,
        }
    }

    pub(crate) fn to_yaml(&self, original: &str) -> Result<String, hc_yaml::Error> {
        hc_yaml::rewrite(original, &self.fields)
    }

    fn last_updated_round(&self) -> u64 {
        let entries = KINDS.iter().filter_map(|kind| self.fields[kind].as_array()).flatten();
        entries.chain([&self.fields]).filter_map(|entry| count(entry, "last_updated_round").ok()?).max().unwrap_or(0)
    }
}

/// Brings the older form's keys up to date, and returns the round of its decisions and of its notes.
fn convert(fields: &mut Map<String, Value>, topic: &str) -> Result<[u64; 2], String> {
    let status = fields.shift_remove("file_status").unwrap_or_default();
    rename(fields, &[("current_run", "current_round"), ("created_at", "created")]);
    fields.entry("topic").or_insert(topic.into());
    if let Some(config) = fields.get_mut("config").and_then(Value::as_object_mut) {
        rename(config, &[("suggest_update_runs", "stale_threshold"), ("force_update_runs", "force_threshold")]);
    }
    let [decisions, notes] = KINDS.map(|kind| count(&status[kind], "last_modified_run"));
    Ok([decisions?.unwrap_or(0), notes?.unwrap_or(0)])
}

fn rename(fields: &mut Map<String, Value>, names: &[(&str, &str)]) {
    for (old, new) in names {
        if let Some(value) = fields.shift_remove(*old) {
            fields.entry(*new).or_insert(value);
        }
    }
}

fn count(map: &Value, key: &str) -> Result<Option<u64>, String> {
    let value = &map[key];
    match value.as_u64().or_else(|| value.as_str()?.trim().parse().ok()) {
        None if !value.is_null() => Err(format!("`{key}` is {value}, and not a whole number")),
        count => Ok(count),
    }
}
