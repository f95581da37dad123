#![doc = include_str!("../README.md")]

mod catalog;
mod commit;
mod ledger;
mod link;
mod outbox;
mod pipeline;
mod plan;
mod providers;
mod queue;
mod source;
mod store;

pub use catalog::Catalog;
// All that it takes to write a simple provider. The rest is in `hc-provider`.
pub use hc_provider::{
    Context, Coverage, Ending, Error, HttpOptions, Mode, NodeType, Page, Pages, Provider, Record, Scope, async_trait,
};
pub use ledger::{Balance, Budget, Cost, CostBy, Figures, Ledger, Stats, StatsBy};
pub use link::Link;
pub use outbox::{Elsewhere, OpenedPullRequest, Outbox, OwnWrite, PendingWrite, Relations, Target};
pub use pipeline::{Report, SourceReport, SyncOptions, Syncer};
pub use plan::{Batch, Counts, Plan, Planner, Progress};
pub use providers::{Exec, Files, Git, Http, HttpWrites, Mapping};
pub use queue::{
    Approval, Cause, Ended, Given, HookHold, IfRunning, Lane, Limit, Next, NextStep, Obstacle, Outcome, Pauses,
    Position, Postponement, PullRequestLimit, Queue, Request, Run, RunCount, RunFilter, RunReport, RunsInState,
    Selection, Spending, Starter, State, StepRecord, StepReport, StepResult, Stop, Subscriber, Trouble, Wait,
    WaitCause, Worker,
};
pub use source::{Initial, Source};
pub use store::{
    ALERTS_STREAM, ChangeId, EdgeEnds, Event, Graph, HOOKS_STREAM, Health, LockGuard, NodeRef, Outline, RunId, Store,
    StoredChange, StoredNode, Stream, WorkerInfo,
};
