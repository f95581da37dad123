//! Running a command in a sandbox, with what the agents in it need: their settings, their model, and hardcopy's tools.

mod around_agent;
mod lent_secrets;
mod needs;

use std::ffi::OsString;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use hc_agent::sandbox::{CostMeter, Login, allow_scripts_of, provide};
use hc_engine::Confinement;
use hc_sandbox::Launch;

pub(crate) use self::around_agent::run as around_agent;
use self::needs::Needs;
pub(crate) use self::needs::{agents_in, arguments_of_agent, values};
use crate::current_run;
use crate::globals::Globals;
use crate::mcp::{Permission, Relay};
use crate::output::Printer;

/// A renewal that is lost logs the user out, and the sandbox may be killed at any time.
const LOGIN_POLL_INTERVAL: Duration = Duration::from_millis(250);
/// The end of the log, in which a failure's cause is looked for.
const LOG_TAIL_BYTES: u64 = 16 << 10;

/// Returns the command's exit status. An error means that it was not started, which is reported as costing nothing.
pub(crate) async fn run(confinement: Confinement, command: Vec<OsString>, globals: &Globals) -> Result<ExitCode> {
    launch(confinement, command, globals)
        .await
        .inspect_err(|error| current_run::report_not_started(&format!("{error:#}")))
}

async fn launch(confinement: Confinement, command: Vec<OsString>, globals: &Globals) -> Result<ExitCode> {
    let printer = globals.printer();
    let mut launch = Launch::new(confinement.sandbox.clone())?;
    let hooks_own = launch.outside.extract_if(.., |name, _| name.starts_with(Confinement::PREFIX_OF_OWN_VARIABLES));
    for (name, value) in hooks_own.collect::<Vec<_>>() {
        launch.outside.insert(name[Confinement::PREFIX_OF_OWN_VARIABLES.len()..].to_owned(), value);
    }
    // A worker signals the command's whole group, and a person may signal this process alone.
    launch.forwards_signals = confinement.log.is_none();
    // Only a worker looks for leftovers, which it keeps or ends as the hook says.
    launch.keeps_leftovers = confinement.log.is_some();
    launch.inside.insert(current_run::SANDBOX.to_owned(), "on".to_owned());
    let needs = Needs::of(&confinement.commands, launch.sandbox.users_home.as_deref());
    let mut provisions = provide(&mut launch, confinement.has_model, &needs.agents)?;
    needs.guards.iter().for_each(|file| allow_scripts_of(&mut launch, file));
    launch.sandbox.read.extend(needs.programs);
    let metered: Vec<&str> = provisions.metered.iter().map(|agent| agent.name()).collect();
    launch.inside.insert(current_run::METERED.to_owned(), metered.join(","));
    // A script may start the server, which the command's own words then do not show.
    let by_the_hook = confinement.requests.as_ref().map(|names| Permission::named(names.iter().map(String::as_str)));
    let relay = needs.mcp.or(by_the_hook).map(|allowed| Relay::open(&mut launch, allowed, globals)).transpose()?;

    let mut meter = CostMeter::default();
    meter.file.clone_from(&confinement.meter_file);
    meter.max_cost = confinement.max_cost;
    meter.prices = needs.prices;
    meter.agents.clone_from(&needs.agents);
    let tally_file = meter.share_count(launch.home())?;
    launch.inside.insert(current_run::TALLY.to_owned(), tally_file.to_string_lossy().into_owned());
    meter.sees_all = needs.agents.iter().all(|agent| provisions.metered.contains(agent));
    if meter.sees_all && !needs.agents.is_empty() {
        meter.open()?;
    }
    let lent_file = confinement.lent_secrets_file.as_deref();
    let of_logins = provisions.logins.iter().flat_map(Login::secrets);
    lent_secrets::note(
        lent_file,
        of_logins.chain(provisions.secrets.drain(..).filter(|(_, value)| !is_in_a_variable(value))),
    )?;

    let mut running = Box::pin(launch.run(command, Arc::new(meter)));
    let mut relaying = Box::pin(Relay::serve(relay.as_ref()));
    let ended = loop {
        tokio::select! {
            ended = &mut running => break ended?,
            never = &mut relaying => match never {},
            () = tokio::time::sleep(LOGIN_POLL_INTERVAL), if !provisions.logins.is_empty() => {
                keep_in_step(&mut provisions.logins, lent_file, printer);
            }
        }
    };
    keep_in_step(&mut provisions.logins, lent_file, printer);
    if let Some(log) = confinement.log.as_deref().filter(|_| ended.status != 0) {
        let text = format!("{}\n{}", confinement.text, end_of(log).unwrap_or_default());
        ended.hints(&text).iter().for_each(|hint| crate::output::report(&format!("hardcopy: {hint}")));
    }
    Ok(ended.status.into())
}

/// The worker knows those by their names, so they need not be written down.
fn is_in_a_variable(secret: &str) -> bool {
    std::env::vars_os()
        .any(|(name, value)| value == secret && hc_sandbox::is_named_like_a_secret(&name.to_string_lossy()))
}

fn keep_in_step(logins: &mut [Login], lent_file: Option<&Path>, printer: Printer) {
    for login in logins {
        let noted = login
            .keep_in_step()
            .and_then(|is_renewed| if is_renewed { lent_secrets::note(lent_file, login.secrets()) } else { Ok(()) });
        if let Err(cause) = noted {
            printer.warn(format!("cannot keep a renewed login: {cause}"));
        }
    }
}

fn end_of(log: &Path) -> std::io::Result<String> {
    let mut file = std::fs::File::open(log)?;
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(LOG_TAIL_BYTES)))?;
    let mut bytes = Vec::new();
    file.take(LOG_TAIL_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
