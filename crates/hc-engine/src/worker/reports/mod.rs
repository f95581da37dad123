//! The lines that a command appends to `$HC_REPORT`. An agent can write anything there, so all of it is bounded.

#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
mod output;

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use hc_sync::{RunReport, Usd};
use rustix::fs::OFlags;
use serde_json::{Map, Value};

use self::output::OutputSize;
use crate::config::{MAX_DOLLARS, Secrets};
use crate::text::one_line;

const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_LINE_BYTES: u64 = 1 << 20;
const MAX_LINE_OF_TEXT_CHARS: usize = 500;
const MAX_SUMMARY_CHARS: usize = 100_000;
const MAX_SESSION_BYTES: usize = 1000;
const WARNINGS_PER_READ: usize = 10;

/// Some reports, and where in the file they end.
pub(super) struct Batch {
    lines: Vec<u8>,
    pub(super) end: u64,
}

impl Batch {
    /// The next whole lines from `offset` on. Once the command `has_ended`, its last line needs no line end.
    pub(super) fn read(path: &Path, offset: u64, has_ended: bool) -> Option<Self> {
        // A pipe or a link in the file's place must neither block this process nor lead it elsewhere.
        let flags = (OFlags::NONBLOCK | OFlags::NOFOLLOW).bits().cast_signed();
        let mut file = File::options().read(true).custom_flags(flags).open(path).ok()?;
        let length = file.metadata().ok().filter(|metadata| metadata.is_file())?.len();
        // A file that has shrunk was written anew, with `>` in place of `>>`.
        let start = if length < offset { 0 } else { offset };
        if start == length || start >= MAX_FILE_BYTES {
            return None;
        }
        let mut lines = Vec::new();
        file.seek(SeekFrom::Start(start)).and_then(|_| file.take(MAX_LINE_BYTES).read_to_end(&mut lines)).ok()?;
        let is_full = lines.len() as u64 == MAX_LINE_BYTES;
        match lines.iter().rposition(|byte| *byte == b'\n') {
            _ if has_ended && !is_full => {}
            Some(last_line_end) => lines.truncate(last_line_end + 1),
            None if is_full => {}
            None => return None,
        }
        Some(Self { end: start + lines.len() as u64, lines })
    }

    /// Adds its reports to `report`, and returns a warning for each thing that it had to leave out.
    pub(super) fn add_to(&self, report: &mut RunReport, secrets: &Secrets) -> Vec<String> {
        let mut warnings = Vec::new();
        let mut output_size = OutputSize::of(&report.output);
        let lines = self.lines.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.lines).split(|byte| *byte == b'\n');
        for line in lines.filter(|line| !line.trim_ascii().is_empty()) {
            match hc_json::parse::<Map<String, Value>>(line) {
                Ok(entries) => {
                    let given = entries.into_iter().filter(|(_, value)| !value.is_null());
                    warnings.extend(
                        given.filter_map(|(key, value)| add(report, &mut output_size, &key, value, secrets).err()),
                    );
                }
                Err(_) if line.len() as u64 == MAX_LINE_BYTES => warnings.push("a line is over 1 MiB".to_owned()),
                Err(_) => {
                    let line = one_line(&secrets.mask(&String::from_utf8_lossy(line)), 80);
                    warnings.push(format!("`{line}` is no JSON object"));
                }
            }
            warnings.truncate(WARNINGS_PER_READ);
        }
        if self.end >= MAX_FILE_BYTES {
            warnings.push(format!("the file is over {} MiB, and no more of it is read", MAX_FILE_BYTES >> 20));
        }
        warnings
    }
}

fn add(
    report: &mut RunReport,
    output_size: &mut OutputSize,
    key: &str,
    value: Value,
    secrets: &Secrets,
) -> Result<(), String> {
    let must_be = |what: &str| format!("`{key}` must be {what}");
    let text = || value.as_str().map(|text| secrets.mask(&text.replace('\0', ""))).ok_or_else(|| must_be("text"));
    let line = || text().map(|text| Some(one_line(&text, MAX_LINE_OF_TEXT_CHARS)).filter(|line| !line.is_empty()));
    match key {
        "progress" => report.progress = line()?,
        "error" => report.error = line()?,
        "summary" => report.summary = Some(shortened(text()?)),
        "session" => {
            let is_fit =
                |name: &&str| (1..=MAX_SESSION_BYTES).contains(&name.len()) && !name.contains(char::is_control);
            let session = value.as_str().filter(is_fit).ok_or_else(|| must_be("one line of up to 1,000 bytes"))?;
            report.session = Some(session.to_owned());
        }
        "cost_usd" => {
            let dollars = value.as_f64().filter(|dollars| *dollars >= 0.0);
            let sum = report.cost_usd.unwrap_or(0.0) + dollars.ok_or_else(|| must_be("a number from 0"))?;
            report.cost_usd = Some(Usd::from_dollars(sum.min(MAX_DOLLARS)).dollars());
            report.has_cost = true;
        }
        "tokens" => {
            let tokens = value.as_u64().ok_or_else(|| must_be("a whole number from 0"))?;
            report.tokens = Some(report.tokens.unwrap_or(0).saturating_add(tokens));
        }
        "retry_at" => {
            let time = value.as_str().and_then(|time| time.parse().ok());
            report.retry_at = Some(time.ok_or_else(|| must_be("a time such as 2027-01-31T09:00:00Z"))?);
        }
        "output" => {
            let Value::Object(entries) = secrets.mask_json(value) else { return Err(must_be("a map")) };
            *output_size =
                output_size.after(&report.output, &entries).ok_or_else(|| must_be("at most 64 KiB in all"))?;
            report.output.extend(entries);
        }
        _ => return Err(format!("there is no key `{}`", one_line(&secrets.mask(key), 80))),
    }
    Ok(())
}

fn shortened(summary: String) -> String {
    match summary.char_indices().nth(MAX_SUMMARY_CHARS) {
        Some((end, _)) => format!("{}\n\n*(This summary was too long, and is cut here.)*", &summary[..end]),
        None => summary,
    }
}
