//! The run whose command has started this process, as its variables tell of it.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use hc_engine::RequestFolder;
use serde_json::Value;

pub(crate) fn exists() -> bool {
    std::env::var_os("HC_RUN_ID").is_some_and(|id| !id.is_empty()) || request_folder().is_some()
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

pub(crate) fn append_report(path: &Path, report: &Value) -> Result<()> {
    // In a single write, since other processes may append to this file too.
    let file = File::options().create(true).append(true).open(path);
    let written = file.and_then(|mut file| file.write_all(format!("{report}\n").as_bytes()));
    written.with_context(|| format!("cannot write {}", path.display()))
}

fn path_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from)
}
