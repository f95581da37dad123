//! Finds and reads the files that may have been edited.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use walkdir::{DirEntry, WalkDir};

/// Far over the 65,536 characters that GitHub takes in a body.
const MAX_FILE_BYTES: u64 = 4 << 20;

/// The paths in a view's folder, leaving out links, `.git` and the folders of other views.
pub(super) fn names(folder: &Path, views: &[PathBuf]) -> Vec<String> {
    let is_foreign = |it: &DirEntry| it.file_name() == ".git" || views.iter().any(|view| view == it.path());
    let walk = WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter().filter_entry(|it| !is_foreign(it));
    let files = walk.filter_map(Result::ok).filter(|it| it.file_type().is_file());
    files.filter_map(|it| Some(it.path().strip_prefix(folder).ok()?.to_str()?.to_owned())).collect()
}

/// Whether a file that the view did not write may be meant for it. Editors hide their own files.
pub(super) fn is_markdown_name(name: &str) -> bool {
    let is_hidden = name.split('/').any(|part| part.starts_with('.'));
    let extension = Path::new(name).extension().unwrap_or_default();
    !is_hidden && (extension.eq_ignore_ascii_case("md") || extension.eq_ignore_ascii_case("markdown"))
}

/// At most one byte past the limit, unless the view may have written it.
pub(super) fn read(path: &Path, is_recorded: bool) -> io::Result<Vec<u8>> {
    if is_recorded {
        return std::fs::read(path);
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The text, with plain line feeds.
pub(super) fn decode(bytes: &[u8]) -> io::Result<String> {
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other(format!("it is over the limit of {} MiB", MAX_FILE_BYTES >> 20)));
    }
    let decoder = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    let text = io::read_to_string(decoder)?;
    Ok(text.replace(if text.contains('\n') { "\r\n" } else { "\r" }, "\n"))
}
