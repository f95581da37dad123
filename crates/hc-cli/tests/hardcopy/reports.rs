//! What a command says through `$HC_REPORT`.

use hc_testkit::{eventually, wait_for};
use serde_json::json;

use crate::support::*;

#[test]
fn each_key_reaches_the_run_and_costs_add_up() {
    let project = with_job(
        "run: hardcopy report --progress reading --cost-usd 0.1 --tokens 5 --session s1; hold; \
         hardcopy report --cost-usd 0.2 --tokens 7 --summary '- All **done**' --output a=1; echo noise",
    );
    project.run("sync").exits(0);
    eventually("its progress shows", || project.run("status").stdout.contains("reading"));
    project.write("go", "");
    let run = project.reaches(1, "succeeded");
    assert_eq!(
        json!(["ticket", "cost_usd", "tokens", "session", "summary", "output"].map(|key| &run[key])),
        json!(["items:1", 0.3, 12, "s1", "- All **done**", { "a": "1" }])
    );
    assert!(!project.run("runs").exits(0).says("$0.30").says("All **done**").stdout.contains("noise"));
}

#[test]
fn no_cost_is_lost_or_counted_twice_when_workers_die() {
    let project = with_job("run: for n in 1 2 3 4; do hardcopy report --cost-usd 1; hold $n; done");
    for count in 1..=4 {
        project.run("sync").exits(0);
        eventually("the cost is stored", || project.runs()[0]["cost_usd"].as_f64() >= Some(f64::from(count)));
        eventually("no worker lives", || project.kill_workers() == 0);
        project.write(&count.to_string(), "");
    }
    project.settle("");
    assert_eq!(project.reaches(1, "succeeded")["cost_usd"], 4.0);
}

#[test]
fn a_bad_line_is_a_warning_and_the_rest_counts() {
    let project = with_job(r#"run: cat lines >>"$HC_REPORT""#);
    let long = json!({ "progress": "x".repeat(2 << 20) });
    let lines = [
        "\u{feff}{\"cost_usd\": 1}\r\n\r\nnonsense\n[1]\n{\"cost_usd\": -5, \"tokens\": 3}\n{\"colour\": 1}\n",
        &format!("{long}\n{{\"session\": \"a\\u0000b\", \"summary\": \"a\\u0000b\"}}\n"),
        "{\"progress\": \"one\\ntwo\\u001b[31m\"}",
    ];
    project.write("lines", lines.concat());
    project.settle("");
    let run = project.reaches(1, "succeeded");
    assert_eq!(
        json!(["cost_usd", "tokens", "session", "summary", "progress"].map(|key| &run[key])),
        json!([1.0, 3, null, "ab", "one two [31m"])
    );
    let log = project.run("logs 1").says("`nonsense` is no JSON object").says("`cost_usd` must be a number from 0");
    log.says("there is no key `colour`").says("over 1 MiB");
}

#[test]
fn a_pipe_in_place_of_the_file_blocks_no_worker() {
    let project = with_job(r#"run: rm "$HC_REPORT"; mkfifo "$HC_REPORT""#);
    project.settle("");
    assert_eq!(project.states(), ["succeeded"]);
}

#[test]
fn a_reported_error_is_the_reason_and_a_session_goes_to_the_next_run_on_the_ticket() {
    let project = with_job(
        r#"run: record "{{attrs.id}}:$HC_SESSION"; hardcopy report --error 'No key' --session s$HC_RUN_ID; exit 3"#,
    );
    project.settle("");
    assert_eq!(project.reaches(1, "failed")["reason"], "No key (exit code 3)");
    project.items(json!([{ "id": 1, "v": 2 }, { "id": 2 }]));
    assert_eq!(project.settle(""), ["1:s1", "2:"]);
}

#[test]
fn exit_75_with_a_time_waits_at_that_step_and_spends_no_attempt() {
    let later = "test -e go || { hardcopy report --retry-at 1ms --error Limited; exit 75; }";
    let project = with_job(&format!("steps: [{{ run: record first }}, {{ run: '{later}; record $HC_ATTEMPT' }}]"));
    project.run("sync").exits(0);
    let run = wait_for("it waits", || project.runs().pop().filter(|run| run["waits_for"] == "Limited"));
    assert_eq!(json!([run["state"], run["step"]]), json!(["queued", 2]));
    project.write("go", "");
    assert!(project.reaches(1, "succeeded")["error"].is_null());
    assert_eq!(project.ran(), ["first", "1"]);
}

#[test]
fn exit_75_with_no_time_is_a_failure() {
    let project = with_job("run: exit 75");
    project.settle("");
    assert_eq!(project.states(), ["failed"]);
}

#[test]
fn the_command_refuses_to_report_outside_a_run_or_a_negative_cost() {
    let project = local_project();
    project.run("report --progress x").exits(2).says("HC_REPORT is not set");
    project.env("HC_REPORT", "file").run("report --cost-usd -1").exits(2).says("a number from 0");
}

#[test]
fn a_retry_keeps_the_cost_of_the_attempt_before_and_nothing_else() {
    let project = with_job(
        "run: test $HC_ATTEMPT = 2 || { hardcopy report --summary 'Gave up' --output a=1 --cost-usd 2; false; }
        retry: { attempts: 2, backoff: 1ms }",
    );
    project.settle("");
    let run = project.reaches(1, "succeeded");
    assert_eq!(json!([run["summary"], run["output"], run["cost_usd"]]), json!([null, {}, 2.0]));
}
