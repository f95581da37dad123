//! `hardcopy stream`.

use std::process::ExitCode;

use anyhow::Result;
use hc_engine::Error;
use hc_sync::{Event, Stream};
use serde_json::json;

use super::FOLLOW_INTERVAL;
use crate::globals::Globals;
use crate::output::time::ago;
use crate::output::{Printer, Table, bold, dim};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List the streams
    List,
    /// Print a stream's last events
    Tail {
        /// The stream, such as hardcopy.hooks
        name: String,
        /// How many
        #[arg(short = 'n', long, value_name = "N", default_value_t = 20)]
        lines: u32,
        /// Keep printing new events
        #[arg(short, long)]
        follow: bool,
    },
}

impl Command {
    pub(crate) async fn run(self, globals: &Globals) -> Result<ExitCode> {
        let engine = globals.open_despite_errors().await?;
        let store = engine.store();
        let printer = globals.printer();
        let streams = store.streams().await?;
        match self {
            Self::List if printer.json => {
                let streams = streams.iter().map(
                    |stream| json!({ "name": stream.name, "events": stream.events, "last_event": stream.last_event }),
                );
                printer.json(&streams.collect::<Vec<_>>())?;
            }
            Self::List => {
                let mut table = Table::new(["STREAM", "EVENTS", "LAST"]);
                for Stream { name, events, last_event, .. } in streams {
                    table.row([name.into(), events.to_string().into(), last_event.map(ago).unwrap_or_default().into()]);
                }
                table.print(printer);
            }
            Self::Tail { name, .. } if !streams.iter().any(|stream| stream.name == name) => {
                return Err(Error::unknown("stream", &name, streams.iter().map(|stream| stream.name.as_str())).into());
            }
            Self::Tail { name, lines, follow } => {
                let mut position = store.position_before_last(&name, lines).await?;
                while printer.has_reader() {
                    let events = store.events_after(&name, position).await?;
                    events.iter().try_for_each(|event| print(event, printer))?;
                    match events.last() {
                        Some(last) => position = last.position,
                        None if follow => tokio::time::sleep(FOLLOW_INTERVAL).await,
                        None => break,
                    }
                }
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn print(event: &Event, printer: Printer) -> serde_json::Result<()> {
    let Event { event_type, attrs, source_id, at, run, .. } = event;
    if printer.json {
        let run = run.map(|run| run.0);
        return printer
            .json(&json!({ "type": event_type, "attrs": attrs, "sourceId": source_id, "timestamp": at, "run": run }));
    }
    let node = source_id.as_ref().map(|node| format!("{node} ")).unwrap_or_default();
    printer.line(dim(format!("{at:.0} ")).then(bold(format!("{event_type:<14} "))).then(format!("{node}{attrs}")));
    Ok(())
}
