//! The documents in a file or in a command's output.

use std::io::{BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde_json::Value;

use super::record_size;
use super::snapshot::{MAX_RECORD_BYTES, Snapshot};

/// These two formats are read whole. JSON Lines is not, and may have any size.
const MAX_JSON_BYTES: usize = 64 << 20;
const MAX_YAML_BYTES: usize = 16 << 20;

#[derive(Clone, Copy)]
pub(super) enum Format {
    Json,
    JsonLines,
    Yaml,
}

impl Format {
    /// Of the two kinds of JSON, the one that its first line shows it to be.
    pub(super) fn of_json(bytes: impl Read) -> Self {
        let first = text(bytes)
            .take(MAX_RECORD_BYTES as u64)
            .lines()
            .map_while(Result::ok)
            .find(|line| !line.trim().is_empty());
        if first.is_some_and(|line| serde_json::from_str::<serde::de::IgnoredAny>(&line).is_ok()) {
            Self::JsonLines
        } else {
            Self::Json
        }
    }

    pub(super) fn read(self, bytes: impl Read, snapshot: &mut Snapshot) -> Result<(), String> {
        let reader = text(bytes);
        let mapping = snapshot.mapping.clone();
        let mut documents = 0;
        let mut add = |document| {
            documents += 1;
            snapshot.add_document(document)
        };
        match self {
            Self::JsonLines => each_line(reader, add)?,
            Self::Yaml => hc_yaml::documents(&whole(reader, MAX_YAML_BYTES)?)
                .map_err(|error| error.to_string())?
                .into_iter()
                .try_for_each(add)?,
            Self::Json => {
                let mut json = whole(reader, MAX_JSON_BYTES)?.into_bytes();
                record_size::check(&json, &mapping)?;
                let mut documents = hc_json::documents(&mut json);
                documents.try_for_each(|document| add(document.map_err(|error| format!("invalid JSON: {error}"))?))?;
            }
        }
        if documents == 0 {
            return Err("it is empty, as if half-written; write `[]` to say that there are no records".to_owned());
        }
        Ok(())
    }
}

fn text(bytes: impl Read) -> impl BufRead {
    BufReader::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes))
}

fn whole(reader: impl Read, limit: usize) -> Result<String, String> {
    let mut bytes = Vec::new();
    reader.take(limit as u64 + 1).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
    if bytes.len() > limit {
        return Err(format!("it is over the limit of {} MiB; use JSON Lines, which has none", limit >> 20));
    }
    String::from_utf8(bytes).map_err(|error| format!("{error}; it must be UTF-8"))
}

fn each_line(mut reader: impl BufRead, mut add: impl FnMut(Value) -> Result<(), String>) -> Result<(), String> {
    let mut line = Vec::new();
    for number in 1_u64.. {
        line.clear();
        let length = reader
            .by_ref()
            .take(MAX_RECORD_BYTES as u64 + 1)
            .read_until(b'\n', &mut line)
            .map_err(|error| error.to_string())?;
        let added = match line.trim_ascii() {
            _ if length == 0 => break,
            _ if length > MAX_RECORD_BYTES => {
                Err(format!("the line is over the limit of {} MiB", MAX_RECORD_BYTES >> 20))
            }
            [] => Ok(()),
            json => match hc_json::parse(json) {
                Ok(document) => add(document),
                Err(hc_json::Error { message, column, quote, .. }) => {
                    Err(format!("invalid JSON: {message} at column {column}, near `{quote}`"))
                }
            },
        };
        added.map_err(|cause| format!("line {number}: {cause}"))?;
    }
    Ok(())
}
