//! How a command ends when it goes wrong.

use std::process::ExitCode;

use hc_match::closest;

use crate::config::ConfigError;
use crate::output::{self, Printer};

/// The exit status for a mistake in the arguments or the config.
pub(crate) const USAGE: u8 = 2;

/// A mistake in what was asked for, as opposed to a failure to do it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Usage(String);

pub(crate) fn usage(message: impl Into<String>) -> anyhow::Error {
    Usage(message.into()).into()
}

/// A name on the command line that is none of the `known` ones.
pub(crate) fn unknown<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> anyhow::Error {
    let known: Vec<&str> = known.into_iter().collect();
    usage(match closest(name, known.iter().copied()) {
        Some(meant) => format!("there is no {what} `{name}`; did you mean `{meant}`?"),
        None if known.is_empty() => format!("there is no {what} `{name}`, nor any other"),
        None => format!("there is no {what} `{name}`; use one of: {}", known.join(", ")),
    })
}

pub(crate) fn report(printer: Printer, error: &anyhow::Error) {
    match error.downcast_ref() {
        Some(ConfigError(rendered)) => output::report(rendered),
        None => printer.error(error),
    }
}

pub(crate) fn exit_code(error: &anyhow::Error) -> ExitCode {
    if error.is::<Usage>() || error.is::<ConfigError>() { ExitCode::from(USAGE) } else { ExitCode::FAILURE }
}

pub(crate) fn unless(has_failed: bool) -> ExitCode {
    if has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}
