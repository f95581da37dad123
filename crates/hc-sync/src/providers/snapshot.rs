//! A whole snapshot, checked and set aside on disk before any of it is committed.

use std::collections::HashMap;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{BufRead, BufReader, BufWriter, Seek, SeekFrom, Write};

use hc_diff::{Attrs, Node};
use hc_provider::{Error, Page, Pages, Record};
use serde_json::Value;

use crate::Mapping;

pub(super) const MAX_RECORD_BYTES: usize = 4 << 20;
const PAGE_RECORDS: usize = 200;
const PAGE_BYTES: usize = 1 << 20;

pub(super) struct Snapshot {
    pub(super) mapping: Mapping,
    spool: BufWriter<File>,
    spooled_bytes: u64,
    /// Where each record begins in the spool, by two hashes of its key: less memory than the keys, and as good.
    offsets: HashMap<(u64, u64), u64>,
    hashers: [RandomState; 2],
}

impl Snapshot {
    pub(super) fn new(mapping: &Mapping) -> Result<Self, Error> {
        let spool = BufWriter::new(tempfile::tempfile().map_err(spool_error)?);
        Ok(Self {
            mapping: mapping.clone(),
            spool,
            spooled_bytes: 0,
            offsets: HashMap::new(),
            hashers: Default::default(),
        })
    }

    pub(super) fn add_document(&mut self, document: Value) -> Result<(), String> {
        self.add_records(self.mapping.records_in(document)?)
    }

    pub(super) fn add_records(&mut self, records: Vec<Value>) -> Result<(), String> {
        let is_list = records.len() > 1;
        for (index, record) in records.into_iter().enumerate() {
            let name = || if is_list { format!("record {}", index + 1) } else { "a record".to_owned() };
            self.add_record(record).map_err(|cause| format!("{} is refused: {cause}", name()))?;
        }
        Ok(())
    }

    pub(super) fn has(&self, key: &str) -> bool {
        self.offsets.contains_key(&self.hash(key))
    }

    /// The record with this key. No record may be added after this.
    pub(super) fn get(&mut self, source: &str, key: &str) -> Result<Option<Record>, Error> {
        let Some(&offset) = self.offsets.get(&self.hash(key)) else { return Ok(None) };
        let mut line = String::new();
        self.spool.seek(SeekFrom::Start(offset)).map_err(spool_error)?;
        BufReader::new(self.spool.get_ref()).read_line(&mut line).map_err(spool_error)?;
        record(&line, source, &self.mapping).map(Some)
    }

    fn hash(&self, key: &str) -> (u64, u64) {
        (self.hashers[0].hash_one(key), self.hashers[1].hash_one(key))
    }

    fn add_record(&mut self, record: Value) -> Result<(), String> {
        let (key, attrs) = self.mapping.identify(record)?;
        if self.offsets.insert(self.hash(&key), self.spooled_bytes).is_some() {
            return Err(format!("its `{}`, {key:?}, repeats an earlier record's", self.mapping.id));
        }
        let mut line = serde_json::to_vec(&(key, attrs)).map_err(cannot_spool)?;
        if line.len() > MAX_RECORD_BYTES {
            return Err(format!("it is over the limit of {} MiB", MAX_RECORD_BYTES >> 20));
        }
        line.push(b'\n');
        self.spooled_bytes += line.len() as u64;
        self.spool.write_all(&line).map_err(cannot_spool)
    }

    /// Sends every record as a node whose id is `{source}:{key}`, in the pages that `page` makes of them.
    pub(super) async fn send(
        self,
        source: &str,
        pages: &Pages,
        page: impl Fn(Vec<Record>) -> Page,
    ) -> Result<(), Error> {
        let total = Some(self.offsets.len() as u64);
        drop(self.offsets);
        let mut spool = self.spool.into_inner().map_err(spool_error)?;
        spool.rewind().map_err(spool_error)?;

        let mut records = Vec::new();
        let mut bytes = 0;
        for line in BufReader::new(spool).lines() {
            let line = line.map_err(spool_error)?;
            records.push(record(&line, source, &self.mapping)?);
            bytes += line.len();
            if records.len() == PAGE_RECORDS || bytes >= PAGE_BYTES {
                pages.send(Page { total, ..page(std::mem::take(&mut records)) }).await?;
                bytes = 0;
            }
        }
        pages.send(Page { total, ..page(records) }).await
    }
}

fn record(spooled_line: &str, source: &str, mapping: &Mapping) -> Result<Record, Error> {
    let (key, attrs): (String, Attrs) = serde_json::from_str(spooled_line).map_err(spool_error)?;
    let node = Node::new(format!("{source}:{key}"), &mapping.node_type, attrs);
    Ok(Record::new(key, node))
}

pub(super) fn spool_error(cause: impl std::fmt::Display) -> Error {
    Error::Source(cannot_spool(cause))
}

/// Runs slow, blocking work on another thread, so that it does not hold up the other sources.
pub(super) async fn run_blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::Source(error.to_string()))?
}

fn cannot_spool(cause: impl std::fmt::Display) -> String {
    format!("cannot use a temporary file: {cause}")
}
