use hc_provider::{Tracker, Write};
use sha2::{Digest, Sha256};

use crate::config::Secrets;
use crate::text::{Destination, TrackerText};

const MAX_LABELS: usize = 20;
const MAX_LABEL_CHARS: usize = 100;

/// The write as `tracker` may send it, with its text treated as a step's values are. An error says why it may not.
pub(crate) fn checked(write: &Write, tracker: &dyn Tracker, secrets: &Secrets) -> Result<Write, String> {
    let write = match write {
        Write::Comment(text) => Write::Comment(comment(text, tracker, secrets)?),
        Write::Labels { add, remove } if (1..=MAX_LABELS).contains(&(add.len() + remove.len())) => {
            Write::Labels { add: labels(add, secrets)?, remove: labels(remove, secrets)? }
        }
        Write::Labels { .. } => return Err(format!("name from 1 to {MAX_LABELS} labels to add or remove")),
        _ => return Err("only a comment or labels can be asked for".to_owned()),
    };
    match tracker.refusal(&write) {
        Some(refusal) => Err(format!("its source cannot do this: {refusal}")),
        None => Ok(write),
    }
}

/// The same for equal writes, in every process.
pub(crate) fn digest(write: &Write) -> String {
    hex::encode(Sha256::digest(serde_json::json!(write).to_string()))
}

fn comment(text: &str, tracker: &dyn Tracker, secrets: &Secrets) -> Result<String, String> {
    let mut comment = TrackerText::new(secrets);
    comment.push_value(text);
    match comment.into_markdown(Destination::of(Some(tracker))).trim_end() {
        "" => Err("the comment is empty".to_owned()),
        comment => Ok(comment.to_owned()),
    }
}

fn labels(names: &[String], secrets: &Secrets) -> Result<Vec<String>, String> {
    let label = |name: &String| {
        let name = name.trim();
        if !(1..=MAX_LABEL_CHARS).contains(&name.chars().count()) || name.contains(char::is_control) {
            return Err(format!("a label must be one line of up to {MAX_LABEL_CHARS} characters"));
        }
        // A label is removed through a URL that ends with its name, where these would lead elsewhere.
        if name == "." || name == ".." {
            return Err(format!("`{name}` cannot be a label"));
        }
        Ok(secrets.mask(name))
    };
    names.iter().map(label).collect()
}
