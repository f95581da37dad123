//! `hardcopy pause` and `hardcopy resume`.

use std::process::ExitCode;

use anyhow::Result;
use hc_engine::{Engine, HookFilter};
use serde_json::json;

use crate::globals::Globals;
use crate::runtime::close_at_exit;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only this hook
    hook: Option<String>,
}

impl Args {
    pub(crate) async fn pause(self, globals: &Globals) -> Result<ExitCode> {
        let engine = globals.open_despite_errors().await?;
        engine.pause(self.hook.as_deref()).await?;
        let remark = format!("Paused {}. Runs are still queued, and those under way go on.", self.subject());
        report(&engine, globals, remark).await
    }

    pub(crate) async fn resume(self, globals: &Globals) -> Result<ExitCode> {
        let engine = close_at_exit(globals.project_with_worker(HookFilter::All)?.open().await?);
        engine.resume(self.hook.as_deref()).await?;
        report(&engine, globals, format!("Resumed {}.", self.subject())).await
    }

    fn subject(&self) -> &str {
        self.hook.as_deref().unwrap_or("every hook")
    }
}

async fn report(engine: &Engine, globals: &Globals, remark: String) -> Result<ExitCode> {
    let printer = globals.printer();
    if printer.json {
        let hooks = engine.hook_statuses().await?;
        let paused: Vec<&String> = hooks.iter().filter(|hook| hook.paused).map(|hook| &hook.name).collect();
        printer.json(&json!({ "paused": paused }))?;
    }
    printer.remark(remark);
    Ok(ExitCode::SUCCESS)
}
