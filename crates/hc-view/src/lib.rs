#![doc = include_str!("../README.md")]

mod cypher;
mod error;
mod query;
mod result_budget;
mod sql;
mod view;

pub use error::{Error, ErrorKind};
pub use query::{Params, Query};
/// The former name of [`RefreshMode`].
pub use view::RefreshMode as Care;
pub use view::{Edit, EditedFile, Ledger, Mistake, Pushed, RefreshMode, Refreshed, Remote, Render, Side, View};
