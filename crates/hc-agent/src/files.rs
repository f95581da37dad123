//! Reading and replacing files that belong to someone else.

use std::fs;
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

const MAX_BYTES: u64 = 64 << 20;
const MAX_LINKS: usize = 40;

/// Reads a JSON object of up to 64 MiB, as hosts write one: it may begin with a byte order mark.
pub fn read_json(reader: impl Read) -> io::Result<Map<String, Value>> {
    parse_object(&read_text(reader)?)
}

pub(crate) fn read_text(reader: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    if reader.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(io::Error::other(format!("it is over the limit of {} MiB", MAX_BYTES >> 20)));
    }
    String::from_utf8(bytes).map_err(|_| io::Error::other("it is not UTF-8"))
}

pub(crate) fn parse_object(text: &str) -> io::Result<Map<String, Value>> {
    match hc_json::parse(text.trim_start_matches('\u{feff}').as_bytes()) {
        Ok(Value::Object(object)) => Ok(object),
        Ok(_) => Err(io::Error::other("it is not a JSON object")),
        Err(error) => Err(io::Error::other(format!("invalid JSON: {error}"))),
    }
}

/// JSON that may have comments, and a comma after its last item.
pub(crate) fn parse_commented(text: &str) -> Option<Value> {
    let mut text = text.trim_start_matches('\u{feff}').to_owned();
    json_strip_comments::strip(&mut text).ok()?;
    hc_json::parse(text.as_bytes()).ok()
}

/// Objects are merged key by key, and anything else is replaced.
pub(crate) fn merge_json(base: &mut Value, added: Value) {
    match (base, added) {
        (Value::Object(base), Value::Object(added)) => {
            added.into_iter().for_each(|(key, value)| merge_json(base.entry(key).or_insert(Value::Null), value));
        }
        (base, added) => *base = added,
    }
}

/// Replaces a file in one step, through any symbolic link, and keeps its permissions.
pub fn write_atomically(path: &Path, content: &str) -> io::Result<()> {
    let target = std::iter::successors(Some(path.to_owned()), |link| Some(link.parent()?.join(link.read_link().ok()?)));
    let target: PathBuf = target.take(MAX_LINKS).last().unwrap_or_default();
    let folder = target.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(folder)?;
    if let Ok(existing) = target.metadata() {
        if existing.permissions().readonly() {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        draft.as_file().set_permissions(existing.permissions())?;
    }
    draft.write_all(content.as_bytes())?;
    draft.as_file().sync_data()?;
    draft.persist(target).map(drop).map_err(|error| error.error)
}
