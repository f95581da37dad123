use std::time::Duration;

use hc_agent::{Agent, AgentRun, RunOutcome};

#[tokio::test]
async fn an_agent_that_hangs_in_its_greeting_is_given_up() {
    let mut run = AgentRun::new(Agent::ACP, "Work.");
    run.program = Some("sleep".into());
    run.flags.push("1000".to_owned());
    run.greeting_timeout = Duration::from_millis(50);
    let result = run.run(std::future::pending(), |_| {}).await;
    assert_eq!((result.outcome, result.cost_is_final), (RunOutcome::Failed, true));
    assert_eq!(result.error.unwrap(), "sleep has not begun a session of the Agent Client Protocol in 50ms");
}

#[test]
fn a_person_goes_on_only_in_a_session_whose_id_is_no_flag_or_path() {
    let command = |session| AgentRun::interactive_command(session, true).map(|words| words.join(" "));
    assert_eq!(command("opencode:ses_1").as_deref(), Some("opencode --session=ses_1"));
    for session in ["opencode:--auto", "copilot:../x", "acp:s1", "claude:ses_1"] {
        assert_eq!(command(session), None);
    }
}
