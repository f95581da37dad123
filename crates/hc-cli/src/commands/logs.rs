//! `hardcopy logs`: the output of each attempt in turn, and then of the follow-up.

use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use hc_engine::LogFile;

use super::FOLLOW_INTERVAL;
use crate::globals::Globals;
use crate::output::run::sentence;
use crate::output::{Printer, Text, dim, report};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The run's number
    run: i64,
    /// Keep printing until the run has ended
    #[arg(short, long)]
    follow: bool,
}

impl Args {
    pub(crate) async fn run(self, globals: &Globals) -> Result<ExitCode> {
        let engine = globals.open_despite_errors().await?;
        let printer = globals.printer();
        let mut current_log = 0;
        let mut offset = 0;
        loop {
            // The run is read before its logs, so that nothing written before its end is missed.
            let run = engine.run(self.run).await?;
            let is_last_look = !self.follow || !run.is_active() || !printer.has_reader();
            let logs = engine.logs(&run).await?;
            for (index, LogFile { title, path, .. }) in logs.iter().enumerate().skip(current_log) {
                if index > current_log {
                    current_log = index;
                    offset = 0;
                    printer.remark(dim(format!("--- {title} ---")));
                }
                let is_whole = is_last_look || index + 1 < logs.len();
                offset = print_from(path, offset, is_whole, printer)
                    .with_context(|| format!("cannot read {}", path.display()))?;
            }
            if is_last_look {
                if (current_log, offset) == (0, 0) && !printer.quiet {
                    report(&Text::from("There is no output: ").then(sentence(&run)).painted());
                }
                return Ok(ExitCode::SUCCESS);
            }
            tokio::time::sleep(FOLLOW_INTERVAL).await;
        }
    }
}

/// Prints the lines past `offset`, an unfinished one only if the log `is_whole`. Returns their end.
fn print_from(path: &PathBuf, offset: u64, is_whole: bool, printer: Printer) -> std::io::Result<u64> {
    let mut log = match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(offset),
        opened => opened?,
    };
    let length = log.metadata()?.len();
    // A log that has shrunk has had its beginning dropped.
    let mut offset = log.seek(SeekFrom::Start(if length < offset { 0 } else { offset }))?;
    for line in BufReader::new(log.take(length - offset)).split(b'\n') {
        let line = line?;
        let end = offset + line.len() as u64 + 1;
        if end > length && !is_whole {
            break;
        }
        offset = end.min(length);
        let text = anstream::adapter::strip_str(String::from_utf8_lossy(&line).trim_end_matches('\r')).to_string();
        if printer.json {
            printer.json(&serde_json::json!({ "log": path, "line": text }))?;
        } else {
            printer.line(text);
        }
    }
    Ok(offset)
}
