//! The one progress bar, which shows only on a terminal and only once a sync has taken a while.

use std::collections::HashMap;
use std::io::IsTerminal;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use hc_sync::Progress;
use indicatif::{ProgressBar, ProgressStyle};

use super::{Printer, Text};

const DELAY: Duration = Duration::from_millis(400);
const FRAME: Duration = Duration::from_millis(100);
/// Until a listing says how long it is, the bar shows motion and not a share.
const FRAMES: [&str; 9] =
    ["[==    ]", "[ ==   ]", "[  ==  ]", "[   == ]", "[    ==]", "[   == ]", "[  ==  ]", "[ ==   ]", ""];
const WITHOUT_TOTAL: &str = "{spinner} {human_pos} read in {elapsed} {wide_msg}";
const WITH_TOTAL: &str = "[{bar:20}] {human_pos}/{human_len} read in {elapsed} {wide_msg}";

static SHOWN: Mutex<Option<Shown>> = Mutex::new(None);

struct Shown {
    bar: ProgressBar,
    /// How many readings are under way. A watcher has one for each source.
    readings: usize,
    /// By the name of the scope.
    tallies: HashMap<String, Tally>,
}

#[derive(Default)]
struct Tally {
    read: u64,
    total: Option<u64>,
}

fn shown() -> MutexGuard<'static, Option<Shown>> {
    SHOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the template is valid").tick_strings(&FRAMES).progress_chars("=> ")
}

pub(crate) fn is_visible(printer: Printer) -> bool {
    !printer.quiet && std::io::stderr().is_terminal()
}

/// Takes the bar off the screen while something else is printed.
pub(super) fn suspend<T>(print: impl FnOnce() -> T) -> T {
    let bar = shown().as_ref().map(|shown| shown.bar.clone());
    match bar {
        Some(bar) => bar.suspend(print),
        None => print(),
    }
}

/// Counts records that were read, if a bar is up.
pub(super) fn advance(page: &Progress<'_>) {
    let Some(Shown { bar, tallies, .. }) = &mut *shown() else { return };
    let tally = tallies.entry(page.scope.to_owned()).or_default();
    tally.read += page.read as u64;
    tally.total = tally.total.max(page.total);
    if tallies.values().any(|tally| tally.total.is_some()) {
        if bar.length().is_none() {
            bar.set_style(style(WITH_TOTAL));
        }
        // A total is an estimate, which the count may overtake.
        bar.set_length(tallies.values().map(|tally| tally.read.max(tally.total.unwrap_or(0))).sum());
    }
    bar.set_message(Text::from(page.scope).on_one_line().painted());
    bar.inc(page.read as u64);
}

pub(super) fn begin(printer: Printer) {
    let mut shown = shown();
    let shown = shown.get_or_insert_with(|| {
        let bar = ProgressBar::hidden().with_style(style(WITHOUT_TOTAL));
        if is_visible(printer) {
            tokio::spawn(appear_after_delay());
        }
        Shown { bar, readings: 0, tallies: HashMap::new() }
    });
    shown.readings += 1;
}

pub(super) fn end() {
    let mut shown = shown();
    if let Some(Shown { bar, readings, .. }) = &mut *shown {
        *readings -= 1;
        if *readings == 0 {
            bar.finish_and_clear();
            *shown = None;
        }
    }
}

async fn appear_after_delay() {
    tokio::time::sleep(DELAY).await;
    if let Some(Shown { bar, .. }) = &*shown() {
        bar.set_draw_target(indicatif::ProgressDrawTarget::stderr());
        bar.enable_steady_tick(FRAME);
    }
}
