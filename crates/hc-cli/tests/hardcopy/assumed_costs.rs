//! A cost is assumed only for a command that may have spent, and has not given its final figure.

use hc_testkit::{Project, eventually};
use serde_json::{Value, json};

use crate::agent_run::replaying;
use crate::support::*;

const DIME: &str = "hardcopy report --cost-usd 0.1";

/// What is reported, and what is assumed.
fn costs(project: &Project) -> Value {
    let total = project.json("cost")["total"].take();
    json!([total["reported_usd"], total["assumed_usd"]])
}

fn with_agent(host: &str, case: &str, flags: &str) -> Project {
    give_job(replaying(host, case), &format!("max_cost: 5\nstdin: Work.\nrun: hardcopy agent run {host} {flags}"))
}

#[test]
fn each_way_to_end_costs_what_it_may_have_spent() {
    let limited = format!("test -e met || {{ touch met; {DIME} --retry-at 1ms; exit 75; }}");
    for (commands, expected) in [
        (vec![DIME, "exit 0"], [0.1, 0.0]),
        (vec![DIME, "exit 1"], [0.1, 0.0]),
        (vec!["exit 0", DIME], [0.1, 0.0]),
        (vec![DIME, "kill -9 $$"], [0.1, 4.9]),
        (vec![&format!("{DIME}; kill -9 $$")], [0.1, 4.9]),
        (vec![&format!("{DIME} --cost-is-final; kill -9 $$")], [0.1, 0.0]),
        (vec![&format!("{DIME} --cost-is-final; {DIME}; kill -9 $$")], [0.2, 4.8]),
        (vec![&format!("{DIME} --cost-is-final false"), "exit 0"], [0.1, 4.9]),
        (vec![&format!("{DIME} --cost-is-assumed; {DIME}")], [0.1, 0.1]),
        (vec![&format!("{limited}; kill -9 $$")], [0.1, 4.9]),
        (vec!["exit 1"], [0.0, 5.0]),
        (vec!["no-such-agent"], [0.0, 0.0]),
    ] {
        let steps: Value = commands.iter().map(|command| json!({ "run": command })).collect();
        let project = with_job(&format!("max_cost: 5\nsteps: {steps}"));
        project.settle("");
        assert_eq!(costs(&project), json!(expected), "{commands:?}");
        assert_eq!(project.json("status")["active"], json!([]), "{commands:?}");
    }
}

#[test]
fn a_follow_up_is_free_unless_it_says_that_it_spends() {
    for (follow_up, expected) in [("kill -9 $$", [0.1, 0.0]), (&format!("{DIME}; kill -9 $$"), [0.2, 4.8])] {
        let project = with_job(&format!("max_cost: 5\nrun: {DIME}\non_success: {follow_up}"));
        project.settle("");
        assert_eq!(costs(&project), json!(expected), "{follow_up}");
    }
}

#[test]
fn a_run_in_which_no_agent_began_costs_nothing() {
    for flags in ["--program no-such-agent", "--allow ''", "--no-such-flag"] {
        let project = with_agent("claude", "work", flags);
        project.settle("");
        assert_eq!((project.states(), costs(&project)), (vec!["failed".to_owned()], json!([0.0, 0.0])), "{flags}");
    }
    let (github, issue, project) =
        with_issue(&label_hook("go", "max_cost: 5, workspace: { setup: exit 1 }, run: record agent"));
    project.host_repositories(&github, &["acme/web"]);
    issue.label("ada", "go");
    assert_eq!(project.settle(""), NOTHING);
    assert_eq!((project.states(), costs(&project)), (vec!["failed".to_owned()], json!([0.0, 0.0])));
}

#[test]
fn a_host_that_is_killed_under_agent_run_costs_the_whole_attempt() {
    let project = with_agent("claude", "work", "");
    project.program("claude", r#"head -n 4 "$PROJECT/stream"; kill -9 $$"#);
    project.write("hardcopy.yaml", project.read("hardcopy.yaml").replace("run: hard", &format!("run: {DIME}; hard")));
    project.settle("");
    assert_eq!(costs(&project), json!([0.1, 4.9]));
}

/// Gives the recorded session of Codex this model. It has used 8,000 tokens of input, and 800 of output.
fn set_model(project: &Project, model: &str) {
    let context = json!({ "type": "turn_context", "payload": { "model": model } });
    let script =
        format!(r#"f=$(ls home/.codex/sessions/*/*/*/*); (echo '{context}'; grep -v turn_context "$f") >t; mv t "$f""#);
    project.shell(&script).exits(0);
}

#[test]
fn tokens_are_priced_by_the_flag_or_the_table_or_else_assumed_at_the_dearest() {
    for (model, flags, expected) in
        [("gpt-5.5", "", [0.064, 0.0]), ("gpt-5.5", "--price 1,10", [0.016, 0.0]), ("novel", "", [0.0, 0.384])]
    {
        let project = with_agent("codex", "work", flags);
        set_model(&project, model);
        project.settle("");
        assert_eq!(costs(&project), json!(expected), "{model} {flags}");
        assert_eq!(project.run("logs 1").stdout.contains("the price of novel is not known"), model == "novel");
    }
}

#[test]
fn codex_is_stopped_at_its_max_cost_with_no_flag() {
    let project = with_agent("codex", "work", "");
    set_model(&project, "gpt-5.5");
    project.program("codex", r#"head -n 1 "$PROJECT/stream"; hold"#);
    project.write("hardcopy.yaml", project.read("hardcopy.yaml").replace("max_cost: 5", "max_cost: 0.05"));
    project.run("sync").exits(0);
    eventually("it is stopped", || project.states() == ["failed"]);
    assert_eq!(costs(&project), json!([0.064, 0.0]));
}
