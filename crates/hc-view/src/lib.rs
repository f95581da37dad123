#![doc = include_str!("../README.md")]

mod cypher;
mod error;
mod query;
mod result_budget;
mod sql;
mod view;

pub use error::{Error, ErrorKind};
pub use query::{Params, Query};
pub use view::{Edit, EditedFile, Ledger, Mistake, Pushed, RefreshMode, Refreshed, Remote, Render, Side, View};
