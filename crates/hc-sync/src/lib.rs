//! Mirrors remote resources into a store, and queues runs in the same transaction.
//!
//! A [`Syncer`] reads each [`Source`] page by page, and hands every page's changes to a
//! [`Planner`]. The runs that it asks for are committed together with the nodes, so a crash can
//! neither lose a change nor bring it back.
//!
//! ```
//! use hc_sync::{Batch, Error, Files, Initial, Mapping, Plan, Planner, Request, Source, Store, Syncer};
//!
//! struct GreetEach;
//!
//! #[hc_sync::async_trait]
//! impl Planner for GreetEach {
//!     async fn plan(&self, batch: &Batch<'_>) -> Result<Plan, Error> {
//!         let mut plan = Plan::default();
//!         for (index, change) in batch.changes.iter().enumerate() {
//!             println!("{} was {}", change.node.id, change.change_type);
//!             plan.run(index, Request::new("greet"));
//!         }
//!         Ok(plan)
//!     }
//! }
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let folder = tempfile::tempdir()?;
//! std::fs::write(folder.path().join("people.json"), r#"[{ "id": "ada" }, { "id": "alan" }]"#)?;
//!
//! let files = Files::new("people", folder.path(), "*.json", Mapping::new("Person"))?;
//! let source = Source::new("people", files).initial(Initial::Fire);
//! let store = Store::open(folder.path().join("mirror.db")).await?;
//!
//! let report = Syncer::new(store, vec![source]).sync(&Default::default(), &GreetEach).await;
//! assert_eq!((report.counts.created, report.counts.queued), (2, 2));
//! # Ok(())
//! # }
//! ```

mod catalog;
mod commit;
mod context;
mod edge;
mod editor;
mod error;
mod http;
mod node_type;
mod outbox;
mod pipeline;
mod plan;
mod probe;
mod provider;
mod providers;
mod queue;
mod source;
mod store;
mod usd;
mod variables;
mod webhook;
mod write;

pub use async_trait::async_trait;
pub use catalog::Catalog;
pub use context::Context;
pub use edge::{Edge, Link};
pub use editor::{NewNode, NodeEditor};
pub use error::{Error, ErrorKind};
pub use http::{HttpClient, HttpOptions, HttpResponse};
pub use jiff::Timestamp;
pub use node_type::{AttrForm, NodeType, Role};
pub use outbox::{OpenedPullRequest, Outbox, OwnWrite, Relations};
pub use pipeline::{Report, SourceReport, SyncOptions, Syncer};
pub use plan::{Batch, Counts, Plan, Planner, Progress};
pub use probe::{Finding, Needs};
pub use provider::{Coverage, Ending, Fate, Follower, Incomplete, Mode, Page, Pages, People, Provider, Record, Scope};
pub use providers::{Exec, Files, Forge, Git, Http, HttpWrites, Mapping, PullRequests};
pub use queue::{
    Balance, Budget, Cause, Cost, CostBy, Ended, HookHold, IfRunning, Lane, Limit, Next, Obstacle, Outcome, Pauses,
    Position, Postponement, Request, Run, RunCount, RunFilter, RunReport, RunsInState, Selection, Starter, State, Stop,
    Subscriber, Worker,
};
pub use source::{Initial, Source};
pub use store::{
    ALERTS_STREAM, ChangeId, EdgeEnds, Event, Graph, HOOKS_STREAM, Health, Hold, NodeRef, Outline, RunId, Store,
    StoredChange, StoredNode, Stream, WorkerInfo,
};
pub use usd::Usd;
pub use variables::expand_variables;
pub use webhook::{Hint, Webhook};
pub use write::{Outgoing, PullRequest, Repository, Write, WriteError, Writer, Written};

/// A short hash that tells values apart. Another release may compute another, so it is no lasting key.
fn digest(value: &impl std::hash::Hash) -> String {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    format!("{:016x}", BuildHasherDefault::<DefaultHasher>::default().hash_one(value))
}
