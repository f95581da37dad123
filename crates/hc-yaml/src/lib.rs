#![doc = include_str!("../README.md")]

mod locate;
mod nesting;
mod parse;
mod write;

pub use locate::{locate_key, locate_value};
pub use parse::{Error, documents, parse};
pub use write::{rewrite, to_string};
