//! `hardcopy workspaces`.

use std::process::ExitCode;

use anyhow::Result;
use hc_engine::{Prune, WorkspaceState};

use crate::globals::Globals;
use crate::output::{Table, Text, caution, dim, good};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Remove the workspaces of closed tickets, unless they are in use or have unpushed work
    Prune {
        /// Those of open tickets too
        #[arg(long)]
        all: bool,
    },
}

impl Args {
    pub(crate) async fn run(self, globals: &Globals) -> Result<ExitCode> {
        let prune = match self.command {
            None => Prune::Nothing,
            Some(Command::Prune { all: false }) => Prune::Closed,
            Some(Command::Prune { all: true }) => Prune::All,
        };
        let workspaces = globals.open_despite_errors().await?.workspaces(prune).await?;
        let printer = globals.printer();
        if printer.json {
            printer.json(&workspaces)?;
        } else if workspaces.is_empty() {
            printer.remark("No workspaces.");
        } else {
            let here = std::env::current_dir().unwrap_or_default();
            let mut table = Table::new(["TICKET", "BRANCH", "STATE", "SIZE", "PATH"]).with_ids_in(4);
            let mut remarks = Vec::new();
            for workspace in workspaces {
                let name = workspace.ticket.as_ref().unwrap_or(&workspace.branch);
                remarks.extend(workspace.unpushed.map(|work| format!("{name} is kept for {work}.")));
                table.row([
                    workspace.ticket.unwrap_or_default().into(),
                    workspace.branch.into(),
                    state(workspace.state),
                    size(workspace.size).into(),
                    workspace.path.strip_prefix(&here).unwrap_or(&workspace.path).display().to_string().into(),
                ]);
            }
            table.print(printer);
            remarks.iter().for_each(|remark| printer.remark(remark.as_str()));
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn state(state: WorkspaceState) -> Text {
    match state {
        WorkspaceState::InUse => caution("in use"),
        WorkspaceState::Unpushed => caution("unpushed"),
        WorkspaceState::Closed => dim("closed"),
        WorkspaceState::Removed => good("removed"),
        _ => "open".into(),
    }
}

fn size(bytes: u64) -> String {
    match bytes {
        ..1_000_000 => format!("{} kB", bytes.div_ceil(1000)),
        1_000_000..1_000_000_000 => format!("{} MB", bytes / 1_000_000),
        _ => format!("{:.1} GB", bytes as f64 / 1e9),
    }
}
