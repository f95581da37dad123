#![doc = include_str!("../README.md")]

// Each module imports only those above it.
mod diagnostic;

mod error;

mod paths;

mod changes;
mod checkout;

mod config;

mod text;

mod verify;

mod command;

mod requests;

mod feedback;
mod observe;

mod context;

mod plan;

mod worker;

mod engine;

pub use changes::Changes;
pub use command::{Confinement, LogFile, Outdated, Preview};
pub use config::{CommandText, HeldFile, parse_duration, schema};
pub use context::{HookFilter, Prune, ViewsRefreshed, WorkspaceInfo, WorkspaceState};
pub use diagnostic::Diagnostic;
pub use engine::{
    Attention, BudgetStatus, Checked, Choice, Delivery, DryRun, EditCounts, Engine, Explanation, FailedCheck,
    HandedBack, Happening, HookStatus, Moment, Probed, Project, PushSummary, Round, RunStep, SeenChange, SourceStatus,
    Status, Story, Takeover, Target, Upcoming, Verdict,
};
pub use error::{Error, ErrorKind};
pub use hc_workspace::{ChangedFile, Difference, FileStatus};
pub use observe::{Baseline, BaselineHook, EditState, Event, FileEdit, Observer, RunInfo, SyncSummary};
pub use paths::CONFIG_NAME;
pub use requests::{RequestFolder, WriteOutcome};
#[cfg(fuzzing)]
pub use text::check_text;
pub use text::spell_out_invisible;
pub use worker::Wait;
#[cfg(any(test, fuzzing))]
pub use worker::check_reports;
