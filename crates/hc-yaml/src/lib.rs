//! YAML as JSON values, with bounded cost and the place of every mistake.
//!
//! This is the one crate that knows which YAML parser is in use. It refuses a repeated key,
//! applies `<<:` merges, and bounds what aliases and nesting can cost.
//!
//! ```
//! let text = "hooks:\n  - name: plan\n    run: claude\n";
//! assert_eq!(hc_yaml::parse(text)?["hooks"][0]["run"], "claude");
//!
//! let offset = hc_yaml::locate_value(text, &["hooks", "0", "run"]);
//! assert!(text[offset..].starts_with("claude"));
//! # Ok::<(), hc_yaml::Error>(())
//! ```

mod locate;
mod nesting;
mod parse;
mod write;

pub use locate::{locate_key, locate_value};
pub use parse::{Error, documents, parse};
pub use write::{rewrite, to_string};
