//! The events of `hardcopy agent run`, as people read them.

use hc_agent::{RunEvent, RunOutcome, RunResult};
use hc_report::Usd;

use super::{Printer, Text, bad, bold, caution, dim, good, plural};

/// The columns of a tool's input. `--json` has all of it.
const MAX_INPUT_WIDTH: usize = 160;

pub(crate) fn print(event: &RunEvent, printer: Printer) {
    if printer.json {
        // An event has no map with keys other than strings, so it can always be written.
        let _ = printer.json(event);
    }
    match event {
        RunEvent::Started { session, model, resumed, .. } => {
            let verb = if *resumed { "Resumed" } else { "Started" };
            let model = model.as_ref().map(|model| format!(" with {model}")).unwrap_or_default();
            printer.remark(dim(format!("{verb} {session}{model}")).on_one_line());
        }
        RunEvent::Text { text, .. } => printer.remark(text),
        RunEvent::Tool { tool, input, .. } => printer.remark(dim("> ").then(call(tool, input))),
        RunEvent::Failure { tool, input, exit_code, output, .. } => {
            let exit = exit_code.map(|code| format!(": exit code {code}")).unwrap_or_default();
            printer.remark(caution("! Failed ").then(call(tool, input)).then(exit));
            output.lines().for_each(|line| printer.remark(dim("  | ").then(line)));
        }
        RunEvent::Refusal { tool, input, reason, flag, .. } => {
            let advice = flag.as_ref().map(|flag| format!("; to allow it, add {flag}")).unwrap_or_default();
            let line = caution("! Refused ").then(call(tool, input)).then(format!(": {reason}{advice}"));
            printer.remark(line.on_one_line());
        }
        RunEvent::Notice { message, .. } => printer.remark(caution("! ").then(message)),
        RunEvent::Fallback { from, to, reason, .. } => {
            printer.remark(caution("! ").then(format!("{to} goes on in place of {from}: {reason}")));
        }
        RunEvent::Result(result) => print_result(result, printer),
        _ => {}
    }
}

fn call(tool: &str, input: &str) -> Text {
    bold(tool).then(" ").then(Text::from(input).cut_to(MAX_INPUT_WIDTH)).on_one_line()
}

fn print_result(result: &RunResult, printer: Printer) {
    if printer.quiet
        && !printer.json
        && let Some(summary) = &result.summary
    {
        printer.line(summary);
    }
    if result.session.is_some() {
        printer.remark(totals(result));
    }
    // Last, since hardcopy shows the last line of a failed run's log.
    if let Some(error) = &result.error {
        let guess = if result.retry_at_is_guess { ", which is a guess" } else { "" };
        let retry = result.retry_at.map(|time| format!(" (retry at {time:.0}{guess})")).unwrap_or_default();
        printer.error(format!("{error}{retry}"));
    }
}

/// Such as `Finished: 3300 tokens (3000 in, 300 out), $0.02`.
fn totals(result: &RunResult) -> Text {
    let outcome = match result.outcome {
        RunOutcome::Finished => good("Finished"),
        RunOutcome::Limited => caution("Limited"),
        RunOutcome::Stopped => caution("Stopped"),
        _ => bad("Failed"),
    };
    let tokens = result.tokens;
    let cached = if tokens.cached > 0 { format!(", {} of them cached", tokens.cached) } else { String::new() };
    let cost = match result.cost_usd.map(Usd::dollars) {
        Some(dollars) if dollars > 0.0 && dollars < 0.1 => format!("${dollars:.4}"),
        Some(dollars) => format!("${dollars:.2}"),
        None => "cost unknown".to_owned(),
    };
    let cost = if result.cost_is_assumed { format!("{cost} assumed") } else { cost };
    let refusals =
        if result.refusals > 0 { format!(", {}", plural(result.refusals, "refusal")) } else { String::new() };
    let total = plural(tokens.total(), "token");
    outcome.then(format!(": {total} ({} in{cached}, {} out), {cost}{refusals}", tokens.input, tokens.output))
}
