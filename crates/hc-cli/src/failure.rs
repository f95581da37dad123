//! How a command ends when it goes wrong.

use std::process::ExitCode;

use hc_engine::ErrorKind;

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

/// A mistake that has been drawn with a caret under it, and is ready to print.
#[derive(Debug, thiserror::Error)]
#[error("{}", anstream::adapter::strip_str(.0))]
pub(crate) struct Rendered(pub(crate) String);

pub(crate) fn report(printer: Printer, error: &anyhow::Error) {
    match (error.downcast_ref(), error.downcast_ref()) {
        (Some(Rendered(rendered)), _) => output::report(rendered),
        (_, Some(error)) => printer.engine_error(error),
        _ => printer.error(error),
    }
}

/// Whether the user asked for something wrong, as opposed to something failing.
pub(crate) fn is_mistake(error: &anyhow::Error) -> bool {
    let kind = error.downcast_ref().map(hc_engine::Error::kind);
    error.is::<Usage>() || error.is::<Rendered>() || matches!(kind, Some(ErrorKind::Usage | ErrorKind::Config))
}

pub(crate) fn exit_code(error: &anyhow::Error) -> ExitCode {
    if is_mistake(error) { ExitCode::from(USAGE) } else { ExitCode::FAILURE }
}

pub(crate) fn unless(has_failed: bool) -> ExitCode {
    if has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}
