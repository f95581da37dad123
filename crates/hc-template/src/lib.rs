//! Templates for text, paths and shell commands, in which a value never becomes code.
//!
//! ```
//! use hc_template::{Context, ShellTemplate};
//! use serde_json::json;
//!
//! let command = ShellTemplate::parse(r#"printf %s "Fix: {{attrs.title | trim}}""#, &["attrs"])?;
//! let context = Context::new(&json!({ "attrs": { "title": " $(reboot) isn't run " } }));
//! let script = command.render(&context)?;
//!
//! let output = std::process::Command::new("sh").arg("-c").arg(script).output()?;
//! assert_eq!(output.stdout, b"Fix: $(reboot) isn't run");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A placeholder is a [minijinja] expression between `{{` and `}}`, or `<<` and `>>`, that begins
//! with one of the roots that the caller names. Anything else passes through, so `<<EOF` and
//! `{{.State}}` keep their meaning. A root that is written as `ticket.` counts only before a dot, and one
//! that is written as `run.summary` only before that field.
//!
//! Objects and arrays render as JSON. A null or missing value is empty text, but anything below a
//! root that is itself null is `null`.
//!
//! [minijinja]: https://docs.rs/minijinja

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
