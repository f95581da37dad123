//! A loopback GitHub, a scripted model and scratch projects, for tests and benchmarks. Whatever goes wrong panics.
//!
//! ```
//! let github = hc_testkit::GitHub::start();
//! let issue = github.repo("acme/web").open("Dark mode");
//! issue.label("ada", "implement");
//! assert!(github.url().starts_with("http://127.0.0.1:"));
//! ```

mod board;
mod browser;
mod client;
mod database;
mod github;
mod graphql;
mod hosts;
mod http;
mod model;
mod project;
mod terminal;
mod traffic_log;
mod wait;

pub use board::{Board, Card, Job, MergeRequest, Service};
pub use browser::Browser;
pub use client::{Answer, deliver, fetch};
pub use database::Database;
pub use github::{GitHub, IMAGE, Issue, PERMISSIONS, Repo, Served, TOKEN, TokenKind, Workflow};
pub use http::{Reply, Request, Server};
pub use model::{Model, Step};
pub use project::{Output, Process, Project};
pub use terminal::Terminal;
pub use wait::{eventually, wait_for};

/// The variable by which `.ci/run` says where something is that an ignored test needs.
pub fn needed(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| panic!("{variable} is not set; `.ci/run` sets it"))
}

/// A test that has panicked must not hide its cause behind a poisoned lock.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
