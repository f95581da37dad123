//! `hardcopy serve`: `sync --watch`, and an HTTP server beside it.

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;

use super::sync::watch::Watch;
use crate::cli::Globals;
use crate::config::ConfigFile;
use crate::hooks::{Engine, Share};
use crate::output::{progress, time};
use crate::web::Server;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The address and port to listen on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7420")]
    listen: String,
    #[command(flatten)]
    share: Share,
}

impl Args {
    pub(crate) async fn run(self, globals: &Globals) -> Result<ExitCode> {
        let project = globals.project()?;
        let printer = globals.printer();
        ConfigFile::read(&project.config_path)?.require_secrets(None, true)?;
        let engine = Arc::new(Engine::open(project, printer, self.share).await?);
        let mut options = hc_sync::SyncOptions::default();
        options.estimate_totals = progress::is_visible(printer);
        let watch = Watch::new(engine.clone(), options);
        let server = Server::bind(&self.listen, engine, watch.inboxes.clone()).await?;
        if printer.json {
            printer.json(&serde_json::json!({ "url": server.url }))?;
        } else {
            printer.line(time::stamp().then(format!("serving {}", server.url)));
        }
        tokio::spawn(server.run());
        watch.run().await
    }
}
