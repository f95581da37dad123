//! Tracks which discussions a conversation edits, and counts a round for each when the agent stops.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::PathBuf;

use hc_agent::{Error, Event, Note, Scratch, Verdict};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Discussion;

/// The two hooks: [`track`](Self::track) after an edit, and [`check`](Self::check) at a stop.
#[derive(Clone, Debug)]
pub struct Tracker(Scratch);

#[derive(Default, Serialize, Deserialize)]
struct Conversation {
    /// The discussions edited since the last stop, by folder.
    touched: BTreeMap<PathBuf, Touch>,
    /// The discussions that the last stop counted. If the agent was sent back, the next stop checks them again.
    counted: BTreeMap<PathBuf, Touch>,
    was_reminded: bool,
    /// Identifies the last stop event, if the host provides an id, so that a duplicate is ignored.
    last_stop: Value,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Touch {
    /// When the first of the edited files was written.
    pub(crate) since: Timestamp,
    /// The edited files, relative to the discussion's folder.
    pub(crate) files: BTreeSet<String>,
}

impl Tracker {
    /// A tracker that keeps what conversations have touched in `scratch`.
    pub fn new(scratch: Scratch) -> Self {
        Self(scratch)
    }

    /// After an edit: notes the file, if it is a discussion's outline, decision or note.
    pub fn track(&self, event: &Event) -> Result<(), Error> {
        for file in event.files() {
            let Some((discussion, file)) = Discussion::owning(&event.cwd().join(file))? else { continue };
            let (note, mut conversation) = self.open(event).map_err(scratch_error)?;
            let since = discussion.modified(&file).unwrap_or_else(Timestamp::now);
            conversation
                .touched
                .entry(discussion.folder)
                .or_insert(Touch { since, files: BTreeSet::new() })
                .files
                .insert(file);
            save(&note, &conversation).map_err(scratch_error)?;
        }
        Ok(())
    }

    /// At a stop: counts a round for each discussion that was edited. If any of them is stale, the verdict is
    /// blocked, with a reminder as its reason. Errors become the verdict's warnings.
    pub fn check(&self, event: &Event) -> Verdict {
        let mut verdict = Verdict::default();
        if self.0.has(&key(event))
            && let Err(cause) = self.end_turn(event, &mut verdict)
        {
            // Drop the reminder: without a record that it was given, it could be repeated at every stop.
            verdict.blocked = false;
            verdict.reason = None;
            verdict.warnings.push(scratch_error(cause).to_string());
        }
        verdict
    }

    fn end_turn(&self, event: &Event, verdict: &mut Verdict) -> io::Result<()> {
        let (note, before) = self.open(event)?;
        // Cursor calls both its own hook and Claude Code's for one stop.
        let stop =
            event.field("generation_id").as_str().map(|id| json!([id, event.field("loop_count")])).unwrap_or_default();
        if before.touched.is_empty() && !stop.is_null() && stop == before.last_stop {
            return Ok(());
        }
        let is_continuation = before.was_reminded || event.is_continuation();
        let may_remind =
            !is_continuation && !["aborted", "error", "failed"].iter().any(|status| event.field("status") == status);
        let mut counted = if is_continuation { before.counted } else { BTreeMap::new() };
        counted.extend(before.touched);

        let mut reminders = Vec::new();
        for (folder, touch) in &counted {
            match Discussion::at(folder)
                .and_then(|found| found.map(|discussion| discussion.record(touch, !is_continuation)).transpose())
            {
                Ok(status) => reminders.extend(status.filter(|_| may_remind).and_then(|status| status.reminder())),
                Err(error) => verdict.warnings.push(error.to_string()),
            }
        }
        verdict.blocked = !reminders.is_empty();
        verdict.reason = verdict.blocked.then(|| reminders.join("\n\n"));
        for touch in counted.values_mut() {
            touch.files.clear();
        }
        save(&note, &Conversation { touched: BTreeMap::new(), counted, was_reminded: verdict.blocked, last_stop: stop })
    }

    fn open(&self, event: &Event) -> io::Result<(Note, Conversation)> {
        let note = self.0.open(&key(event))?;
        let conversation = serde_json::from_str(&note.read()?).unwrap_or_default();
        Ok((note, conversation))
    }
}

fn key(event: &Event) -> String {
    format!("discuss\0{}", event.session())
}

fn save(note: &Note, conversation: &Conversation) -> io::Result<()> {
    note.write(&serde_json::to_string(conversation)?)
}

fn scratch_error(cause: io::Error) -> Error {
    Error::new("cannot keep track of the conversation", cause)
}
