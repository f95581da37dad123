//! Logs between machines: a worker sends each to a shared store, and a reader elsewhere fetches a copy.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom, Write};

use hc_sync::Store;

use super::files::{Part, RunFiles};
use crate::error::Result;

/// A log that has had its beginning dropped is at least this long.
const MIN_TRIMMED_LOG_BYTES: u64 = 4 << 20;

impl RunFiles<'_> {
    /// Sends what the store lacks of a log. A long log may have been trimmed, so it is sent anew once it `has_ended`.
    pub(crate) async fn send(&self, part: Part, store: &Store, has_ended: bool) -> Result<()> {
        let Ok(mut log) = File::open(self.own_log(part)) else { return Ok(()) };
        let sent = store.log_length(self.run.id, &part.to_string()).await?;
        let length = log.metadata()?.len();
        let start = if length < sent || (has_ended && length >= MIN_TRIMMED_LOG_BYTES) { 0 } else { sent };
        let mut bytes = Vec::new();
        log.seek(SeekFrom::Start(start))?;
        if log.take(length - start).read_to_end(&mut bytes)? > 0 {
            store.write_log(self.run.id, &part.to_string(), start, bytes).await?;
        }
        Ok(())
    }

    /// Brings the copies of other machines' logs up to date.
    pub(crate) async fn fetch(&self, store: &Store) -> Result<()> {
        for part in self.parts().filter(|part| store.is_shared() && !self.own_log(*part).exists()) {
            let length = store.log_length(self.run.id, &part.to_string()).await?;
            let path = self.copied_log(part);
            let have = path.metadata().map_or(0, |copy| copy.len());
            if length != have {
                let start = if length < have { 0 } else { have };
                let bytes = store.read_log(self.run.id, &part.to_string(), start).await?;
                fs::create_dir_all(path.parent().unwrap_or(&path))?;
                // At its place and not at the end, since another reader may be doing the same.
                let mut copy = File::options().create(true).write(true).truncate(start == 0).open(path)?;
                copy.seek(SeekFrom::Start(start))?;
                copy.write_all(&bytes)?;
            }
        }
        Ok(())
    }
}
