#![doc = include_str!("../README.md")]

mod context;
mod error;
mod expression;
mod path;
mod scan;
mod shell;
mod text;

pub use context::Context;
pub use error::{Error, ErrorKind};
pub use path::PathTemplate;
pub use shell::{ShellTemplate, quote};
pub use text::TextTemplate;
