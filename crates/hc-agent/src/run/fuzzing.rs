//! What must hold for any output of a host. The fuzz target `streams` calls this.

use hc_report::Usd;

use super::agent::Kind;
use super::attempt::StderrTail;
use super::transcript::{Ending, Transcript};
use super::{Agent, AgentRun, RunEvent, RunOutcome, RunResult, Tokens, acp, driver};

/// Gives `stream` to each host's driver, and panics if the events do not agree with the result.
pub fn check_stream(stream: &[u8]) {
    for agent in Agent::ALL {
        let mut run = AgentRun::new(*agent, "Work.");
        run.price = "1.25,10".parse().ok();
        let mut events = Vec::new();
        let result = replay(&run, stream, &mut |event| events.push(event.clone()));

        assert_eq!(result.error.is_none(), result.outcome == RunOutcome::Finished);
        assert_eq!(result.retry_at.is_some(), result.outcome == RunOutcome::Limited);
        assert!(result.error.iter().all(|error| !error.contains('\n')));
        assert!(result.cost_usd.is_none_or(is_amount), "{result:?}");
        assert_eq!(events.iter().filter(|event| matches!(event, RunEvent::Refusal { .. })).count(), result.refusals);

        let mut spent = Tokens::default();
        for event in &events {
            if let RunEvent::Usage { tokens, cost_usd, .. } = event {
                assert!(cost_usd.is_none_or(is_amount), "{event:?}");
                spent = spent.plus(*tokens);
            }
        }
        assert_eq!(spent.total(), result.tokens.total());
    }
}

fn is_amount(cost: Usd) -> bool {
    cost >= Usd::ZERO
}

/// A line that is no JSON stands for a line of stderr.
fn replay(run: &AgentRun, stream: &[u8], observer: &mut (dyn FnMut(&RunEvent) + Send)) -> RunResult {
    let mut transcript = Transcript::new(run, observer);
    if let Kind::Acp(profile) = run.agent.0 {
        acp::replay(run, profile, stream, &mut transcript);
        return transcript.finish(Ending::Finished);
    }
    let mut driver = driver::of(run).expect("a host that can be run");
    let mut stderr = StderrTail::default();
    for line in stream.split_inclusive(|byte| *byte == b'\n') {
        match hc_json::parse(line) {
            Ok(event) => driver.read(&event, &mut transcript),
            Err(_) => driver.read_stderr(stderr.push(line), &mut transcript),
        }
    }
    driver.finish(0, &mut transcript);
    transcript.finish(driver.ending().unwrap_or_else(|| Ending::Failed(stderr.cause())))
}

#[test]
fn the_events_of_an_odd_stream_agree_with_its_result() {
    check_stream(b"Error: no JSON\n[]\n{\"type\": \"result\", \"total_cost_usd\": -1}\n");
}
