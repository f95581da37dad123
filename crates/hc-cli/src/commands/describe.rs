//! `hardcopy schema`, `completions` and `man`: the program's account of itself, for other programs.

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap_complete::Shell;

use crate::output::Printer;

pub(crate) fn schema(printer: Printer) -> Result<ExitCode> {
    printer.write(&format!("{:#}\n", hc_engine::schema()));
    Ok(ExitCode::SUCCESS)
}

pub(crate) fn completions(mut cli: clap::Command, shell: Shell, printer: Printer) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut cli, "hardcopy", &mut script);
    printer.write(&String::from_utf8(script)?);
    Ok(ExitCode::SUCCESS)
}

pub(crate) fn man(cli: clap::Command, folder: &Path) -> Result<ExitCode> {
    std::fs::create_dir_all(folder)?;
    clap_mangen::generate_to(cli, folder)?;
    Ok(ExitCode::SUCCESS)
}
