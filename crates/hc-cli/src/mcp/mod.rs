//! The MCP server: the engine as tools for a model, on stdio.
//!
//! `tools` says what the tools are, and `server` which of them are offered. `reading` and `acting` do their work.
//! Each returns an `answer`, which `fitting` keeps within its size. Nothing here may print to stdout.

mod acting;
mod answer;
mod fitting;
mod outline;
mod own_ticket;
mod reading;
mod relay;
mod server;
mod tools;

use anyhow::{Context, Result};
use hc_agent::McpServer;
use hc_engine::{Engine, Event, HookFilter, Project};
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;

use self::own_ticket::OwnTicket;
pub(crate) use self::relay::Relay;
use self::server::{Place, Server};
pub(crate) use self::tools::Permission;
use self::tools::Tool;
use crate::current_run;
use crate::failure::usage;
use crate::globals::Globals;
use crate::output::Printer;
use crate::runtime::close_at_exit;
use crate::signals::Interrupts;

const SERVER_NAME: &str = "hardcopy";

/// Serves until stdin ends, or until Ctrl-C or TERM.
pub(crate) async fn serve(allowed: &[Permission], globals: &Globals) -> Result<()> {
    if let Some(socket) = current_run::path_in(relay::SOCKET_VARIABLE) {
        return Interrupts::catch()?.allow(relay::pass_through(&socket)).await.unwrap_or(Ok(()));
    }
    let printer = globals.printer();
    let place = if current_run::exists() {
        // The run's own writes need neither the config nor the store.
        let engine = open(globals).await.inspect_err(|error| printer.warn(format!("no tool can read: {error:#}"))).ok();
        let own_ticket = match engine.as_ref().filter(|_| current_run::is_sandboxed()) {
            Some(engine) => {
                Some(Box::new(OwnTicket::of(engine, current_run::id().context("HC_RUN_ID is no run's")?).await?))
            }
            None => None,
        };
        Place::InsideRun {
            engine,
            own_ticket,
            requests: current_run::request_folder(),
            report_file: current_run::report_file().filter(|file| file.exists()),
        }
    } else {
        Place::Outside(open(globals).await?)
    };
    let server = Server::new(place, allowed);
    for tool in allowed.iter().map(|permission| permission.tool()).filter(|tool| !server.offers(*tool)) {
        printer.warn(format!("`{}` is not offered inside this run", tool.name()));
    }

    let session = async {
        match Box::pin(server.serve(rmcp::transport::stdio())).await {
            Ok(session) => Ok(session.waiting().await.map(drop)?),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(error).context("the client has not begun an MCP session"),
        }
    };
    Interrupts::catch()?.allow(session).await.unwrap_or(Ok(()))
}

/// How an agent's host starts this server.
pub(crate) fn registration(allowed: &[Permission], globals: &Globals) -> Result<McpServer> {
    if current_run::exists() && allowed.iter().any(|permission| permission.tool().controls_runs()) {
        return Err(usage("inside a run, --mcp takes only `comment` and `labels`"));
    }
    let mut server = McpServer::new(SERVER_NAME, std::env::current_exe().context("cannot find this program")?);
    server.arguments = vec!["mcp".to_owned()];
    if current_run::path_in(relay::SOCKET_VARIABLE).is_none() {
        // Found now, so that a missing config is an error here and not a server that silently fails.
        server.arguments.push(format!("--config={}", project(globals)?.config_path().display()));
    }
    server.arguments.extend(allowed.iter().map(|permission| format!("--allow={}", permission.tool().name())));
    let passive = Tool::READING.into_iter().chain([Tool::ReportProgress]);
    server.passive_tools = passive.map(|tool| tool.name().to_owned()).collect();
    server.progress_tool = Some(Tool::ReportProgress.name().to_owned());
    Ok(server)
}

fn project(globals: &Globals) -> Result<Project> {
    if !current_run::exists() {
        return globals.project_with_worker(HookFilter::All);
    }
    // It must start no worker, which would have this run's environment and so no token.
    match current_run::config().filter(|_| globals.config.is_none()) {
        Some(config) => Ok(Project::at(config)?),
        None => globals.project(),
    }
}

async fn open(globals: &Globals) -> Result<Engine> {
    let printer = globals.printer();
    let project = project(globals)?.observer(move |event: Event<'_>| tell_on_stderr(event, printer));
    let engine = close_at_exit(project.open_despite_errors().await?);
    if let Some(error) = engine.config_error().await {
        tell_on_stderr(Event::ConfigRejected(&error), printer);
    }
    Ok(engine)
}

fn tell_on_stderr(event: Event<'_>, printer: Printer) {
    match event {
        Event::ConfigRejected(error) => {
            printer.engine_error(error);
            printer.warn("the config has a mistake, so this goes by the last good one, if there is one");
        }
        Event::Warning(warning) => printer.warn(warning),
        Event::Error(error) => printer.error(error),
        _ => {}
    }
}
