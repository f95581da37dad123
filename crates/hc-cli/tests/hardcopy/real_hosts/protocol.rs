//! What is particular to the agents that speak the Agent Client Protocol, and `--fallback`.

use hc_testkit::{Model, Step};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::{Workplace, events, result};
use crate::manual::examples;
use crate::sandbox::{Machine, System};
use crate::support::*;

fn in_two_days() -> Timestamp {
    Timestamp::now() + SignedDuration::from_hours(48)
}

#[test]
#[ignore = "needs the agent hosts"]
fn the_recipe_runs_a_local_model_at_no_cost() {
    let Workplace { model, project } = Workplace::sandboxed();
    let config = examples("jsonc").into_iter().find(|it| it.contains("ollama")).expect("the recipe's config");
    project.write("home/.config/opencode/opencode.json", config.replace("http://localhost:11434", &model.url()));
    let recipe = examples("yaml").into_iter().find(|it| it.contains("ollama/")).expect("the recipe");
    let command = recipe.lines().find_map(|line| line.trim().strip_prefix("- run: ")).expect("its command");
    let machine = Machine::new(System::USUAL, project);
    machine.configure("true", &format!("max_cost: 5\nstdin: Go.\nrun: {command}"));
    model.will([Step::shell("echo made-$((6 * 7))")]);
    let (run, log) = machine.run(1);
    assert_eq!(json!([run["state"], run["cost_usd"]]), json!(["succeeded", 0.0]), "{log}");
    assert!(model.has_heard("made-42") && run["tokens"].as_u64() >= Some(2200) && !log.contains("assumed"), "{log}");
}

#[test]
#[ignore = "needs the agent hosts"]
fn copilot_reaches_a_gateway_through_the_proxy() {
    let Workplace { model, project } = Workplace::sandboxed();
    let project =
        project.env("COPILOT_PROVIDER_TYPE", "openai").env("COPILOT_PROVIDER_BASE_URL", &(model.url() + "/v1"));
    let place = Workplace { model, project };
    place.model.will([Step::shell("env >found")]);
    let result = result(&place.run("copilot --json --model gpt-5.4-mini").exits(0));
    assert_eq!(json!([result["tokens"]["output"], result["cost_usd"]]), json!([200, 0.0024]));
    assert!(!place.project.read("tree/found").contains("no-real-key"));
}

#[test]
#[ignore = "needs the agent hosts"]
fn any_program_is_run_and_the_sandbox_keeps_it_read_only() {
    let place = Workplace::sandboxed();
    // Started like this, OpenCode asks for nothing.
    let script = [Step::write(place.project.path("tree/hello.txt"), "hello"), Step::say("Written.")];
    place.model.will(script.clone());
    let refused = place.run("acp --json --read-only --program opencode -- acp");
    assert_has(&events(&refused, "failure")[0]["input"], "hello.txt");
    assert!(!place.project.path("tree/hello.txt").exists());

    place.model.will(script);
    let output = place.run("acp --json --model anthropic/claude-opus-5 --program opencode -- acp").exits(0);
    assert_eq!(place.project.read("tree/hello.txt"), "hello\n");
    assert_eq!(events(&output, "started")[0]["model"], "anthropic/claude-opus-5");
    assert!(text(&result(&output)["session"]).starts_with("acp:ses_"));
}

#[test]
#[ignore = "needs the agent hosts"]
fn the_proxy_stops_each_at_its_cost_limit_and_knows_when_a_usage_limit_ends() {
    for agent in ["opencode", "copilot"] {
        let place = Workplace::sandboxed();
        place.model.will(std::iter::repeat_n(Step::shell("git status"), 50));
        let command = format!("HC_MAX_COST=0.005 \"$HARDCOPY\" agent run {agent} --json --price 2,10");
        let spent = result(&place.start_in("tree", &command).wait().exits(1));
        assert_has(&spent["error"], "cost limit of $0.005");
        assert!(place.model.times_asked() <= 2, "{spent}");

        let reset = in_two_days();
        place.model.will([Step::UsageLimit(reset.as_second())]);
        let limited = result(&place.run(&format!("{agent} --json")).exits(75));
        let retry_at: Timestamp = text(&limited["retry_at"]).parse().expect("a time");
        assert!(retry_at.duration_since(reset).abs() < SignedDuration::from_mins(2), "{limited}");
    }
}

#[test]
#[ignore = "needs the agent hosts"]
fn opencode_asks_though_the_project_allows_everything_and_copilot_is_not_started_unless_it_would() {
    let place = Workplace::new();
    let everything = json!({ "*": "allow", "bash": "allow" });
    let config = json!({ "permission": everything, "agent": { "build": { "permission": everything } } });
    place.project.write("tree/opencode.json", config.to_string());
    place.project.shell(&format!("cp -r '{}' .", in_repository("fixtures/guards").display())).exits(0);
    let guards = "--guards ../guards/hooks.json --dialect code-puppy --allow 'git push'";
    place.model.will([Step::shell("git push --force origin HEAD")]);
    place.run(&format!("opencode {guards}")).exits(1).says("A force push is not allowed here");
    place.run(&format!("copilot {guards} -- --yolo")).exits(1).says("copilot would not ask");
    assert!(!place.has_pushed());
}

#[test]
#[ignore = "needs the agent hosts"]
fn a_second_agent_goes_on_where_the_first_has_met_its_limit() {
    let Workplace { model, project } = Workplace::sandboxed();
    // Only a subscription has such a limit. Its own model keeps the two apart.
    let subscription = Model::start();
    let project = project
        .env("ANTHROPIC_API_KEY", "")
        .env("CLAUDE_CODE_OAUTH_TOKEN", "no-real-login")
        .env("ANTHROPIC_BASE_URL", &subscription.url());
    let machine = Machine::new(System::USUAL, project);
    machine.configure("true", "max_cost: 5\nstdin: Greet.\nrun: hardcopy agent run claude --resume --fallback codex");
    subscription.will([Step::shell("echo half >work"), Step::UsageLimit(in_two_days().as_second())]);
    model.will([Step::shell("sed s/half/whole/ work"), Step::say("The word is otter.")]);
    let (run, log) = machine.run(1);
    assert_eq!(json!([run["state"], run["tokens"]]), json!(["succeeded", 3300]), "{log}");
    assert!(["Greet.", "It called Bash: echo half >work", "whole"].iter().all(|words| model.has_heard(words)), "{log}");
    assert_has(&run["summary"], "claude began this and met its usage limit, and codex went on.");
    assert!(run["cost_usd"].as_f64() < Some(0.1) && text(&run["session"]).starts_with("codex:"), "{run}");

    let (second, log) = machine.run(1);
    assert!(model.has_heard("The word is otter.") && second["session"] == run["session"], "{log}");
}
