//! `hardcopy mcp`.

use std::process::ExitCode;

use anyhow::Result;

use crate::globals::Globals;
use crate::mcp::{self, Permission};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Also offer these tools, which change things; may be repeated
    #[arg(long, value_name = "TOOLS", value_delimiter = ',')]
    allow: Vec<Permission>,
}

impl Args {
    pub(crate) async fn run(self, globals: &Globals) -> Result<ExitCode> {
        mcp::serve(&self.allow, globals).await?;
        Ok(ExitCode::SUCCESS)
    }
}
