//! The run whose command has started this process, as its variables tell of it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use hc_engine::RequestFolder;
use hc_report::Report;

/// `on` in a sandbox, and `off` in a workspace that has none.
pub(crate) const SANDBOX: &str = "HC_SANDBOX";
/// The hosts whose calls the sandbox's proxy counts, joined by commas.
pub(crate) const METERED: &str = "HC_METERED";
/// The file with a copy of that proxy's count.
pub(crate) const TALLY: &str = "HC_TALLY";

pub(crate) fn exists() -> bool {
    std::env::var_os("HC_RUN_ID").is_some_and(|id| !id.is_empty()) || request_folder().is_some()
}

pub(crate) fn id() -> Option<i64> {
    std::env::var("HC_RUN_ID").ok()?.parse().ok()
}

pub(crate) fn is_sandboxed() -> bool {
    std::env::var_os(SANDBOX).is_some_and(|sandbox| sandbox == "on")
}

/// The config of its worker. In a workspace, the nearest config may be one that the agent has written.
pub(crate) fn config() -> Option<PathBuf> {
    path_in("HC_CONFIG").filter(|_| exists())
}

pub(crate) fn request_folder() -> Option<RequestFolder> {
    path_in("HC_REQUESTS").map(RequestFolder::new)
}

pub(crate) fn report_file() -> Option<PathBuf> {
    path_in("HC_REPORT")
}

pub(crate) fn append_report(path: &Path, report: &Report) -> Result<()> {
    report.append_to(path).with_context(|| format!("cannot write {}", path.display()))
}

/// Says that no agent has run, so that nothing is assumed to be spent.
pub(crate) fn report_no_cost() {
    if let Some(path) = report_file() {
        // The error that led here matters more than one in writing this.
        let _ = Report { cost_is_final: Some(true), ..Report::default() }.append_to(&path);
    }
}

/// Says why its command has not been started.
pub(crate) fn report_not_started(reason: &str) {
    if let Some(path) = report_file() {
        let _ =
            Report { error: Some(reason.to_owned()), cost_is_final: Some(true), ..Report::default() }.append_to(&path);
    }
}

pub(crate) fn path_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from)
}
