//! Takes each change of a mirrored source to the end of the runs that `hardcopy.yaml` ties to it.
//!
//! A [`Project`] is a config. Opening it gives an [`Engine`], which syncs, works the queue and answers
//! questions. It never prints: an [`Observer`] is told what happens. Here it runs with a provider of
//! the caller's own.
//!
//! ```
//! use hc_engine::{Event, Project, Wait};
//! use hc_sync::{Exec, Mapping, Source};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let folder = tempfile::tempdir()?;
//! let config = folder.path().join("hardcopy.yaml");
//! std::fs::write(&config, "
//! sources: [{ name: team, provider: people, initial: fire }]
//! hooks: [{ name: greet, on: { type: Person }, run: 'echo hello, {{attrs.id}}' }]")?;
//!
//! // Any `hc_sync::Provider` will do here. `_settings` has the source's other keys.
//! let people = |name: &str, _settings: &serde_json::Value| {
//!     Ok(Source::new(name, Exec::new(name, "/", r#"echo '{ "id": "ada" }'"#, Mapping::new("Person"))))
//! };
//! let engine = Project::at(config)?
//!     .provider("people", people)
//!     .observer(|event: Event<'_>| println!("{event:?}"))
//!     .open()
//!     .await?;
//!
//! engine.sync(&Default::default(), Wait::UntilDone).await?;
//! assert_eq!(engine.run(1).await?.last_lines(1), ["hello, ada"]);
//! # Ok(())
//! # }
//! ```

// Each module imports only those above it.
mod diagnostic;

mod error;

mod paths;

mod config;

mod command;

mod requests;

mod observe;

mod context;

mod plan;

mod worker;

mod engine;

pub use command::{LogFile, Preview};
pub use config::{CommandText, parse_duration, schema};
pub use context::{HookFilter, Prune, ViewsRefreshed, WorkspaceInfo, WorkspaceState};
pub use diagnostic::Diagnostic;
pub use engine::{
    BudgetStatus, Checked, Delivery, DryRun, EditCounts, Engine, Explanation, Happening, HookStatus, Moment, Project,
    PushSummary, RunStep, SeenChange, SourceStatus, Status, Story, Target, Upcoming, Verdict,
};
pub use error::{Error, ErrorKind};
pub use observe::{Baseline, BaselineHook, EditState, Event, FileEdit, Observer, RunInfo, SyncSummary};
pub use paths::CONFIG_NAME;
pub use requests::{RequestFolder, WriteOutcome};
pub use worker::Wait;
#[cfg(any(test, fuzzing))]
pub use worker::check_reports;
