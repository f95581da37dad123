//! What the engine tells its caller.

mod file_edit;
mod run_info;
mod sync_summary;

use hc_sync::Progress;

pub use self::file_edit::{EditState, FileEdit};
pub use self::run_info::RunInfo;
pub use self::sync_summary::{Baseline, BaselineHook, SyncSummary};
use crate::error::Error;

/// Is told what the engine does, on whichever thread that happens. It should return quickly.
pub trait Observer: Send + Sync {
    /// Called for each event.
    fn observe(&self, event: Event<'_>);
}

impl<F: Fn(Event<'_>) + Send + Sync> Observer for F {
    fn observe(&self, event: Event<'_>) {
        self(event);
    }
}

/// Something that has happened in this process.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// The config's file has changed, and the new config is in force.
    ConfigReloaded,
    /// The config's file has changed and has this mistake. The last good config stays in force.
    ConfigRejected(&'a Error),
    /// The sources with these names are polled from now on.
    Watching(&'a [&'a str]),
    /// Another process polls the source with this name. This one takes over if that one dies.
    StandingBy(&'a str),
    /// A reading that may take long begins: a one-shot sync, or a watcher's first poll of a source.
    ReadingBegan,
    /// A page of records has been stored.
    PageStored(&'a Progress<'a>),
    /// That reading has ended, or has been abandoned.
    ReadingEnded,
    /// The sources have been read and the views written. Foreground runs come next.
    /// A watcher leaves this out for a poll that brought nothing new.
    Synced(&'a SyncSummary),
    /// The foreground runs of a watcher's poll have ended too. This follows each `Synced` of a watcher.
    Polled(&'a SyncSummary),
    /// A run has started, has ended, or waits for a retry.
    Run(&'a RunInfo),
    /// A push is done with one file.
    Pushed(&'a FileEdit),
    /// Something that the user should know.
    Warning(&'a str),
    /// Something has failed, and the work goes on. It is not told again while it lasts.
    Error(&'a str),
}
