//! Prints what the engine does, as it does it.

use hc_engine::{Event, Observer};

use super::{Printer, Text, plural, progress, run, sync, time};

pub(crate) struct Narrator {
    printer: Printer,
    /// Whether the command goes on until it is stopped, and so has no end at which to sum up.
    is_long_running: bool,
}

impl Narrator {
    pub(crate) fn one_shot(printer: Printer) -> Self {
        Self { printer, is_long_running: false }
    }

    pub(crate) fn long_running(printer: Printer) -> Self {
        super::timestamp_stderr();
        Self { printer, is_long_running: true }
    }

    fn log(&self, line: impl Into<Text>) {
        self.printer.remark(time::stamp().then(line));
    }
}

impl Observer for Narrator {
    fn observe(&self, event: Event<'_>) {
        let printer = self.printer;
        match event {
            Event::ConfigReloaded => self.log("reloaded the config"),
            Event::ConfigRejected(error) => {
                printer.engine_error(error);
                printer.warn("the last good config stays in force");
            }
            Event::Watching(sources) => {
                let sources = plural(sources.len(), "source");
                self.log(format!("watching {sources}; Ctrl-C stops that and leaves running hooks alone"));
            }
            Event::StandingBy(source) => {
                self.log(format!("{source}: another watcher polls it, and this one stands by"))
            }
            Event::ReadingBegan => progress::begin(printer),
            Event::PageStored(page) => progress::advance(page),
            Event::ReadingEnded => progress::end(),
            Event::Synced(summary) if self.is_long_running => {
                summary.sources.iter().for_each(|source| self.log(sync::sentence(source)));
                sync::print_baseline(printer, summary);
            }
            Event::Synced(summary) => sync::print(printer, summary),
            Event::Polled(summary) if printer.json => {
                if let Err(error) = printer.json(summary) {
                    printer.error(error);
                }
            }
            Event::Run(run) if self.is_long_running => self.log(run::sentence(run)),
            Event::Warning(warning) => printer.warn(warning),
            Event::Error(error) => printer.error(error),
            _ => {}
        }
    }
}
