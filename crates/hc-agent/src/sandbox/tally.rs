//! The proxy's count, as a command in the sandbox can read it.

use std::path::Path;

use hc_report::Usd;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Tokens;

/// What has passed the proxy so far. The command could change its copy, so only its own display relies on that.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    /// The calls that have begun.
    pub(crate) calls: u64,
    pub(crate) tokens: Tokens,
    pub(crate) cost: Usd,
    pub(crate) is_assumed: bool,
    /// Set while the provider's last answer is that a limit is reached.
    pub(crate) limited_until: Option<Timestamp>,
}

impl Tally {
    pub(crate) fn read(file: &Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(file).ok()?).ok()
    }
}
