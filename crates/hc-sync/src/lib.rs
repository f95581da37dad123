#![doc = include_str!("../README.md")]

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
pub use probe::{Finding, FindingStatus, Needs};
pub use provider::{
    Act, Coverage, Ending, Fate, Follower, Incomplete, LastEdit, Mode, Page, Pages, People, Provider, Record, Scope,
};
pub use providers::{DetectedForge, Exec, Files, Forge, Git, Http, HttpWrites, Mapping, PullRequests};
pub use queue::{
    Approval, Balance, Budget, Cause, Cost, CostBy, Ended, HookHold, IfRunning, Lane, Limit, Next, Obstacle, Outcome,
    Pauses, Position, Postponement, Request, Run, RunCount, RunFilter, RunReport, RunsInState, Selection, Starter,
    State, Stop, Subscriber, Worker,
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
