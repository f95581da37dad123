//! The lines that a command appends to `$HC_REPORT`. An agent can write anything there, so all of it is bounded.

#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
mod meter;
mod output;

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use hc_report::{Mistake, Report, Usd};
use hc_sync::RunReport;
use rustix::fs::OFlags;
use serde_json::{Map, Value};

pub(super) use self::meter::MeterReading;
use self::output::OutputSize;
use crate::config::Secrets;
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
                    let (mut line, mut mistakes) = Report::from_entries(entries);
                    mistakes.extend(add_output(report, &mut output_size, line.output.take(), secrets).err());
                    mistakes.extend(add_session(report, line.session.take()).err());
                    add_cost(report, &line);
                    add_texts(report, line, secrets);
                    warnings.extend(mistakes.into_iter().map(|mistake| describe(mistake, secrets)));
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

fn add_output(
    report: &mut RunReport,
    size: &mut OutputSize,
    entries: Option<Map<String, Value>>,
    secrets: &Secrets,
) -> Result<(), Mistake> {
    let Some(Value::Object(entries)) = entries.map(|entries| secrets.mask_json(entries.into())) else { return Ok(()) };
    let too_large = || Mistake::WrongValue { key: "output".to_owned(), expected: "at most 64 KiB in all" };
    *size = size.after(&report.output, &entries).ok_or_else(too_large)?;
    report.output.extend(entries);
    Ok(())
}

fn add_session(report: &mut RunReport, session: Option<String>) -> Result<(), Mistake> {
    let Some(session) = session else { return Ok(()) };
    if !(1..=MAX_SESSION_BYTES).contains(&session.len()) || session.contains(char::is_control) {
        return Err(Mistake::WrongValue { key: "session".to_owned(), expected: "one line of up to 1,000 bytes" });
    }
    report.of_step.session = Some(session.clone());
    report.session = Some(session);
    Ok(())
}

fn add_cost(report: &mut RunReport, line: &Report) {
    let step = &mut report.of_step;
    if let Some(cost) = line.cost_usd {
        let cost = cost.min(Usd::MAX.saturating_sub(report.cost_usd.unwrap_or_default()));
        for sum in [&mut report.cost_usd, &mut step.cost_usd] {
            *sum = Some(sum.unwrap_or_default() + cost);
        }
        if line.cost_is_assumed == Some(true) {
            step.assumed_usd = step.assumed_usd + cost;
        }
        // A further cost shows that an earlier figure was not the last.
        step.cost_is_final.take_if(|is_final| *is_final);
    }
    step.cost_is_final = line.cost_is_final.or(step.cost_is_final);
    if let Some(tokens) = line.tokens {
        for sum in [&mut report.tokens, &mut step.tokens] {
            *sum = Some(sum.unwrap_or(0).saturating_add(tokens));
        }
    }
    report.retry_at = line.retry_at.or(report.retry_at);
}

fn add_texts(report: &mut RunReport, line: Report, secrets: &Secrets) {
    let masked = |text: String| secrets.mask(&text.replace('\0', ""));
    let as_line = |text| Some(one_line(&masked(text), MAX_LINE_OF_TEXT_CHARS)).filter(|line| !line.is_empty());
    if let Some(progress) = line.progress {
        report.progress = as_line(progress);
    }
    if let Some(error) = line.error {
        report.error = as_line(error);
    }
    // The later of these two counts, and a blank one takes it back.
    let as_text = |text| Some(shortened(masked(text))).filter(|text| !text.trim().is_empty());
    if line.question.is_some() || line.no_change.is_some() {
        report.question = line.question.and_then(as_text);
        report.no_change = line.no_change.and_then(as_text).filter(|_| report.question.is_none());
    }
    report.of_step.has_history = line.has_history.unwrap_or(report.of_step.has_history);
    if let Some(summary) = line.summary {
        report.summary = Some(shortened(masked(summary)));
        report.of_step.summary.clone_from(&report.summary);
    }
}

/// An unknown key is the command's own text, and may be anything.
fn describe(mistake: Mistake, secrets: &Secrets) -> String {
    match mistake {
        Mistake::UnknownKey(key) => Mistake::UnknownKey(one_line(&secrets.mask(&key), 80)).to_string(),
        mistake @ Mistake::WrongValue { .. } => mistake.to_string(),
    }
}

fn shortened(summary: String) -> String {
    match summary.char_indices().nth(MAX_SUMMARY_CHARS) {
        Some((end, _)) => format!("{}\n\n*(This summary was too long, and is cut here.)*", &summary[..end]),
        None => summary,
    }
}
