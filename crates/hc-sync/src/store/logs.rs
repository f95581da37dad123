//! Copies of logs, which only a shared store keeps.

use hc_provider::Error;

use super::{Param, sql};
use crate::{RunId, Store};

impl Store {
    /// How many bytes the store has of a run's log called `part`. Only a [shared](Self::is_shared) store keeps logs.
    pub async fn log_length(&self, run: RunId, part: &str) -> Result<u64, Error> {
        if !self.is_shared() {
            return Ok(0);
        }
        let length = "SELECT coalesce(max(start + length(bytes)), 0) FROM logs WHERE run = $1 AND part = $2";
        Ok(sql(length).bind(run.0).bind(part).number(&self.pool).await?.unsigned_abs())
    }

    /// Replaces a log from `start` on, which is 0 or its length.
    pub async fn write_log(&self, run: RunId, part: &str, start: u64, bytes: Vec<u8>) -> Result<(), Error> {
        if self.is_shared() {
            let replace = "WITH later AS (DELETE FROM logs WHERE run = $1 AND part = $2 AND start > $3)
                           INSERT INTO logs VALUES ($1, $2, $3, $4) ON CONFLICT (run, part, start) DO UPDATE SET bytes = $4";
            sql(replace)
                .bind(run.0)
                .bind(part)
                .bind(start.cast_signed())
                .bind(Param::Bytes(bytes))
                .execute(&self.pool)
                .await?;
        }
        Ok(())
    }

    /// A log from `start` on.
    pub async fn read_log(&self, run: RunId, part: &str, start: u64) -> Result<Vec<u8>, Error> {
        if !self.is_shared() {
            return Ok(Vec::new());
        }
        let pieces = "SELECT substr(bytes, greatest($3 - start, 0)::integer + 1) FROM logs
                      WHERE run = $1 AND part = $2 AND start + length(bytes) > $3 ORDER BY start";
        Ok(sql(pieces).bind(run.0).bind(part).bind(start.cast_signed()).column::<Vec<u8>>(&self.pool).await?.concat())
    }
}
