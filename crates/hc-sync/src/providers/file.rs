//! Records in local JSON, JSON Lines and YAML files.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use hc_provider::{Coverage, Ending, Error, Mode, Pages, Scope};
use jiff::Timestamp;

use super::documents::Format;
use super::snapshot::{Snapshot, run_blocking};
use super::snapshot_source::{SnapshotSource, impl_provider};
use crate::Mapping;

/// A file written this recently could be written again with no change to its times.
const SETTLING_SECS: i64 = 2;
/// How often files that change meanwhile are read in one sync.
const MAX_READS: usize = 3;

/// The `file` provider. Each sync is a snapshot: a record that is no longer there is deleted.
///
/// A file that is missing, empty or half-written, or that repeats an id, is an error that changes
/// nothing.
#[derive(Clone, Debug)]
pub struct Files {
    source: SnapshotSource,
    root: PathBuf,
    pattern: String,
}

/// What the files' metadata says of their content.
#[derive(PartialEq)]
struct Stamp {
    digest: u64,
    last_written: i64,
}

impl Files {
    /// The files that the glob `pattern` finds from `root`. A node's id is `{source}:{id}`.
    pub fn new(source: &str, root: impl Into<PathBuf>, pattern: &str, mapping: Mapping) -> Result<Self, Error> {
        glob::Pattern::new(pattern).map_err(|error| Error::Source(format!("invalid glob: {}", error.msg)))?;
        let source = SnapshotSource::new("file", source, mapping);
        Ok(Self { source, root: root.into(), pattern: pattern.to_owned() })
    }

    /// The records unless `cursor` shows that they are the same, and the next cursor.
    fn read_all(&self, cursor: Option<String>) -> Result<(Option<Snapshot>, Option<String>), Error> {
        for _ in 0..MAX_READS {
            let paths = self.paths()?;
            let stamp = self.stamp(&paths)?;
            let digest = format!("{:016x}", stamp.digest);
            if cursor.as_ref() == Some(&digest) {
                return Ok((None, cursor));
            }
            let is_settled = Timestamp::now().as_second() - stamp.last_written > SETTLING_SECS;
            let snapshot = self.snapshot(&paths);
            if self.stamp(&self.paths()?)? == stamp {
                return Ok((Some(snapshot?), is_settled.then_some(digest)));
            }
        }
        Err(Error::Source("a file kept changing while it was read; the next sync tries again".to_owned()))
    }

    fn snapshot(&self, paths: &[PathBuf]) -> Result<Snapshot, Error> {
        let mut snapshot = Snapshot::new(&self.source.mapping)?;
        for path in paths {
            let file = File::open(path).map_err(|cause| self.error_in(path, cause))?;
            format(path).read(file, &mut snapshot).map_err(|cause| self.error_in(path, cause))?;
        }
        Ok(snapshot)
    }

    fn paths(&self) -> Result<Vec<PathBuf>, Error> {
        let pattern = Path::new(&glob::Pattern::escape(&self.root.to_string_lossy())).join(&self.pattern);
        // As in a shell, `*` passes over the hidden files that editors leave.
        let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
        let found =
            glob::glob_with(&pattern.to_string_lossy(), options).map_err(|error| Error::Source(error.to_string()))?;
        let mut paths =
            found.collect::<Result<Vec<_>, _>>().map_err(|error| self.error_in(error.path(), error.error()))?;
        paths.retain(|path| !path.is_dir());
        if paths.is_empty() {
            return Err(Error::Source(format!("no such file in {}", self.root.display())));
        }
        Ok(paths)
    }

    fn stamp(&self, paths: &[PathBuf]) -> Result<Stamp, Error> {
        let mut digest = DefaultHasher::new();
        (&self.source.mapping.node_type, &self.source.mapping.id, &self.source.mapping.items).hash(&mut digest);
        let mut last_written = 0;
        for path in paths {
            let file = path.metadata().map_err(|error| self.error_in(path, error))?;
            (path, file.ino(), file.len(), file.ctime(), file.ctime_nsec()).hash(&mut digest);
            last_written = last_written.max(file.ctime());
        }
        Ok(Stamp { digest: digest.finish(), last_written })
    }

    fn error_in(&self, path: &Path, cause: impl std::fmt::Display) -> Error {
        Error::Source(cause.to_string()).within(&path.strip_prefix(&self.root).unwrap_or(path).to_string_lossy())
    }
}

fn format(path: &Path) -> Format {
    match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
        "jsonl" | "ndjson" => Format::JsonLines,
        "yaml" | "yml" => Format::Yaml,
        _ => Format::Json,
    }
}

impl_provider!(Files, listing_may_be_wrong: false);

#[async_trait]
impl Scope for Files {
    fn key(&self) -> String {
        self.source.scope_key.clone()
    }

    fn name(&self) -> String {
        self.pattern.clone()
    }

    async fn read(&self, mode: Mode, cursor: Option<String>, pages: Pages) -> Result<Ending, Error> {
        let files = self.clone();
        let (snapshot, cursor) = run_blocking(move || files.read_all(cursor.filter(|_| mode == Mode::Changes))).await?;
        let Some(snapshot) = snapshot else { return Ok(Ending::done(Coverage::Changes, cursor)) };
        self.source.send(snapshot, &pages, cursor).await
    }
}
