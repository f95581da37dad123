//! What the libraries log, on stderr.

use tracing_subscriber::field::MakeExt;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::debug_fn;
use tracing_subscriber::prelude::*;

use crate::globals::Globals;
use crate::output::Text;

/// The warnings of this project's crates, which all begin with `hc_`, and those about the store's URL and `.pgpass`.
/// Any other is of a wait or a trouble that its library gets over or returns as an error, and cron would mail it.
const USUAL: &str = "hc_=warn,sqlx_postgres::options=warn";
/// The fields in which sqlx quotes a part of the store's URL, or a line of `.pgpass`.
const MAY_HOLD_PASSWORDS: [&str; 2] = ["value", "line"];

pub(crate) fn start(globals: &Globals) {
    let default = match (globals.quiet, globals.verbose) {
        (true, _) => "off",
        (false, 0) => USUAL,
        (false, 1) => "warn,hc_=debug",
        (false, _) => "debug",
    };
    let asked = std::env::var("RUST_LOG").ok().filter(|asked| !asked.is_empty());
    let filter: Targets = asked.as_deref().unwrap_or(default).parse().or_else(|_| default.parse()).unwrap_or_default();
    let fields = debug_fn(|line, field, value| {
        let value = Text::from(format!("{value:?}")).painted();
        match field.name() {
            "message" => write!(line, "{value}"),
            name if MAY_HOLD_PASSWORDS.contains(&name) => write!(line, "{name}=…"),
            name => write!(line, "{name}={value}"),
        }
    });
    let lines = tracing_subscriber::fmt::layer().with_target(false).fmt_fields(fields.delimited(" "));
    let lines = lines.with_writer(std::io::stderr).log_internal_errors(false);
    tracing_subscriber::registry().with(lines).with(filter).init();
}
