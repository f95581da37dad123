//! A discussion's folder.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use hc_agent::{Error, write_atomically};
use jiff::Timestamp;
use walkdir::{DirEntry, WalkDir};

use crate::Status;
use crate::meta::{KINDS, Meta, Sighting};
use crate::tracker::Touch;

const OUTLINE: &str = "outline.md";
const META: &str = "meta.yaml";
const MAX_META_BYTES: u64 = 1 << 20;
const NEVER_SEARCHED: &[&str] = &[".git", "node_modules", "target"];

/// A folder with `outline.md` that lies under `.discuss/`, or has a discussion's `meta.yaml`.
#[derive(Clone, Debug)]
pub struct Discussion {
    pub(crate) folder: PathBuf,
}

impl Discussion {
    /// Every discussion at or below `folder`, in order of their paths.
    pub fn below(folder: &Path) -> Vec<Self> {
        let is_searched =
            |entry: &DirEntry| entry.depth() == 0 || !NEVER_SEARCHED.iter().any(|name| entry.file_name() == *name);
        let entries = WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(is_searched).flatten();
        let outlines = entries.filter(|entry| entry.file_name() == OUTLINE);
        outlines.filter_map(|outline| Self::at(outline.path().parent()?).ok()?).collect()
    }

    /// The discussion's folder.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Reads the discussion's round and staleness. Nothing is written.
    pub fn status(&self) -> Result<Status, Error> {
        let (mut meta, ..) = self.load()?;
        meta.list(&[], None).map_err(|cause| self.error(cause))?;
        Ok(meta.status(&self.folder))
    }

    pub(crate) fn at(folder: &Path) -> Result<Option<Self>, Error> {
        let discussion = Self { folder: folder.to_owned() };
        if !folder.join(OUTLINE).is_file() {
            return Ok(None);
        }
        let is_below_discuss = folder.ancestors().any(|above| above.ends_with(".discuss"));
        Ok((is_below_discuss
            || discussion
                .read_meta()
                .map_err(|cause| discussion.error(cause))?
                .is_some_and(|text| Meta::is_of_a_discussion(&text)))
        .then_some(discussion))
    }

    /// The discussion that has `file` as its outline, a decision or a note, and the file's path within it.
    pub(crate) fn owning(file: &Path) -> Result<Option<(Self, String)>, Error> {
        let Some(file) = real_path(file) else { return Ok(None) };
        let is_part = |part: &&Path| {
            if *part == file { part.ends_with(OUTLINE) } else { KINDS.iter().any(|kind| part.ends_with(kind)) }
        };
        for folder in file.ancestors().filter(is_part).filter_map(Path::parent) {
            if let (Some(discussion), Ok(rest)) = (Self::at(folder)?, file.strip_prefix(folder)) {
                return Ok(Some((discussion, rest.to_string_lossy().into_owned())));
            }
        }
        Ok(None)
    }

    /// Brings `meta.yaml` up to date with a conversation's turn.
    pub(crate) fn record(&self, touch: &Touch, is_new_round: bool) -> Result<Status, Error> {
        // Lock the folder, since `meta.yaml` is replaced on each write and a lock on it would be lost.
        let _lock = File::open(&self.folder)
            .and_then(|folder| folder.lock().map(|()| folder))
            .map_err(|cause| self.error(cause))?;
        let (mut meta, before) = self.load()?;
        meta.begin_round(is_new_round);
        meta.list(&self.sightings(), Some((touch, self.modified(META)))).map_err(|cause| self.error(cause))?;
        let after = meta.to_yaml(&before).map_err(|cause| self.error(cause))?;
        if after != before {
            write_atomically(&self.folder.join(META), &after)
                .map_err(|cause| self.error(format!("cannot write it: {cause}")))?;
        }
        Ok(meta.status(&self.folder))
    }

    pub(crate) fn modified(&self, file: &str) -> Option<Timestamp> {
        self.folder.join(file).metadata().ok()?.modified().ok()?.try_into().ok()
    }

    fn load(&self) -> Result<(Meta, String), Error> {
        let text = self.read_meta().map_err(|cause| self.error(cause))?.unwrap_or_default();
        let topic = self.folder.file_name().unwrap_or_default().to_string_lossy();
        Ok((Meta::parse(&text, &topic).map_err(|cause| self.error(cause))?, text))
    }

    fn read_meta(&self) -> io::Result<Option<String>> {
        let path = self.folder.join(META);
        match path.symlink_metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            // Refuse a symlink, which could make the hook write anywhere.
            Ok(file) if !file.is_file() => Err(io::Error::other("it is not a plain file")),
            Ok(file) if file.len() > MAX_META_BYTES => Err(io::Error::other("it is over the limit of 1 MiB")),
            _ => io::read_to_string(File::open(path)?.take(MAX_META_BYTES)).map(Some),
        }
    }

    /// Each decision and note on disk, except hidden files and editors' `~` backups.
    fn sightings(&self) -> Vec<Sighting> {
        let is_shown = |entry: &DirEntry| {
            entry.file_name().to_str().is_some_and(|name| !name.starts_with('.') && !name.ends_with('~'))
        };
        let files = KINDS.iter().flat_map(|kind| {
            WalkDir::new(self.folder.join(kind)).sort_by_file_name().into_iter().filter_entry(is_shown)
        });
        let sightings = files.flatten().filter(|entry| entry.file_type().is_file()).filter_map(|file| {
            let path = file.path().strip_prefix(&self.folder).ok()?.to_str()?.to_owned();
            Some(Sighting { modified: self.modified(&path)?, path })
        });
        sightings.collect()
    }

    fn error(&self, cause: impl std::fmt::Display) -> Error {
        Error::new(self.folder.join(META).display(), cause)
    }
}

/// The path with every link and `..` resolved, except for a `.discuss` that is itself a link.
fn real_path(file: &Path) -> Option<PathBuf> {
    let real = file.parent()?.canonicalize().ok()?.join(file.file_name()?);
    let through_discuss = || {
        let home = file.ancestors().find(|above| above.ends_with(".discuss"))?;
        Some(
            home.parent()?
                .canonicalize()
                .ok()?
                .join(".discuss")
                .join(real.strip_prefix(home.canonicalize().ok()?).ok()?),
        )
    };
    through_discuss().or(Some(real))
}
