//! A `stdin`: a template, or the name of a file that holds one.

use std::path::{Path, PathBuf};

use hc_template::TextTemplate;
use serde::Deserialize;
use serde_json::Value;

use super::read::read_text;
use super::script::{Placed, PlacedText, ROOTS};
use super::{Place, Problem};
use crate::checkout::read_guarded;
use crate::paths::resolve;

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct RawFile {
    /// The file that holds the template.
    file: String,
}

pub(super) fn compile(written: &Value, place: Place, root: &Path) -> Result<PlacedText, Problem> {
    if !written.as_object().is_some_and(|keys| keys.keys().any(|key| hc_match::closest(key, ["file"]).is_some())) {
        return Placed::compile(place.read(written, &[])?, place, TextTemplate::parse);
    }
    let RawFile { file } = place.read(written, &[])?;
    let place = place.at("file");
    let source = read(&resolve(root, file.as_ref()));
    let source = source.map_err(|cause| place.problem(format!("cannot read {file}: {cause}")))?;
    match TextTemplate::parse(&source, ROOTS) {
        Ok(template) => Ok(Placed { template, source, place }),
        Err(error) => {
            let line = source[..error.span.start].matches('\n').count() + 1;
            Err(place.problem(format!("{file}:{line}: {}", error.message)).maybe_help(error.help))
        }
    }
}

pub(super) fn read(path: &Path) -> std::io::Result<String> {
    Ok(read_guarded(path, read_text)?.text.replace("\r\n", "\n"))
}

/// Each file that a `stdin` anywhere in `value` names.
pub(super) fn files_in(value: &Value, root: &Path) -> Vec<PathBuf> {
    match value {
        Value::Array(items) => items.iter().flat_map(|item| files_in(item, root)).collect(),
        Value::Object(entries) => {
            let own = value["stdin"]["file"].as_str().map(|file| resolve(root, file.as_ref()));
            entries.values().flat_map(|entry| files_in(entry, root)).chain(own).collect()
        }
        _ => Vec::new(),
    }
}
