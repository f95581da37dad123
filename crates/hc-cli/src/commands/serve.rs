//! `hardcopy serve`: `sync --watch`, and an HTTP server beside it.

use std::process::ExitCode;

use anyhow::Result;
use hc_sync::SyncOptions;

use crate::globals::{Globals, HookFilterArgs};
use crate::output::{Narrator, progress, time};
use crate::runtime::close_at_exit;
use crate::web::Server;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The address and port to listen on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7420")]
    listen: String,
    #[command(flatten)]
    hooks: HookFilterArgs,
}

impl Args {
    pub(crate) async fn run(self, globals: &Globals) -> Result<ExitCode> {
        let printer = globals.printer();
        let project = globals.project_with_worker(self.hooks.filter())?;
        project.require_webhook_secrets()?;
        let engine = close_at_exit(project.observer(Narrator::long_running(printer)).open().await?);
        let server = Server::bind(&self.listen, engine.clone()).await?;
        if printer.json {
            printer.json(&serde_json::json!({ "url": server.url }))?;
        } else {
            printer.line(time::stamp().then(format!("serving {}", server.url)));
        }
        tokio::spawn(server.run());
        let mut options = SyncOptions::default();
        options.estimate_totals = progress::is_visible(printer);
        super::until_interrupted(&engine, engine.watch(&options)).await
    }
}
