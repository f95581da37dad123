//! Usage limits, pauses, priorities and stalls, and why each queued run is not running.

use hc_testkit::{Project, eventually, wait_for};
use serde_json::{Value, json};

use crate::support::*;

const LIMITED: &str = "test -e lifted || { hardcopy report --retry-at 1h --error Limited --session s; exit 75; }";

fn items(project: &Project, count: u32) {
    project.items((1..=count).map(|id| json!({ "id": id, "v": 1 })).collect());
}

fn waits_for(project: &Project, run: usize) -> Value {
    project.runs()[run - 1]["waits_for"].take()
}

#[test]
fn a_usage_limit_holds_the_whole_hook_costs_nothing_and_resume_lifts_it() {
    let project = with_job(&format!("max_cost: 5\nrun: {LIMITED}; record {{{{attrs.id}}}} $HC_ATTEMPT $HC_SESSION"));
    project.settle("");
    items(&project, 3);
    assert_eq!(project.settle(""), NOTHING);
    assert_eq!(project.runs().iter().map(|run| run["attempt"].clone()).collect::<Vec<_>>(), [1, 0, 0]);
    assert_has(&waits_for(&project, 2), "the hook is held until 20");
    assert_eq!(project.json("cost")["total"]["total_usd"], 0.0);
    project.run("status").says("job is held until").says("Limited");

    project.write("lifted", "");
    project.run("resume job").exits(0);
    eventually("all have run", || project.states() == ["succeeded"; 3]);
    assert!(project.ran().contains(&"1 1 s".to_owned()), "{:?}", project.ran());
}

#[test]
fn after_a_hold_one_run_tries_before_the_rest() {
    let limited = LIMITED.replace("1h", "1ms");
    let project =
        with_job(&format!("steps: [{{ run: 'true' }}, {{ run: '{limited}; record in; hold' }}, {{ run: hold last }}]"));
    project.run("sync").exits(0);
    eventually("it is held", || waits_for(&project, 1) == "Limited");
    items(&project, 3);
    project.run("sync").exits(0);
    project.write("lifted", "");
    eventually("one is through", || project.ran() == ["in"]);
    let waiting = wait_for("two wait for it", || {
        let runs = project.runs();
        let waiting: Vec<Value> = runs.into_iter().filter(|run| run["state"] == "queued").collect();
        (waiting.len() == 2).then_some(waiting)
    });
    assert_has(
        &waiting.iter().find(|run| run["attempt"] == 0).expect("one that has not begun")["waits_for"],
        "tries first",
    );

    project.write("go", "");
    eventually("the rest follow once its step is done", || project.ran().len() == 3);
    assert_eq!(project.states(), ["running"; 3]);
}

#[test]
fn a_hold_gives_up_after_max_hold() {
    let project = with_job(&format!("max_hold: 300ms\nmax_cost: 5\nrun: record try; {LIMITED}"));
    assert_eq!(project.settle(""), ["try", "try"]);
    assert_eq!(project.reaches(1, "failed")["reason"], "gave up after being held for 300ms: Limited");
    assert_eq!(project.json("cost")["total"]["total_usd"], 0.0);
}

#[test]
fn a_pause_queues_runs_until_resume_starts_them() {
    let project = with_job("run: record job");
    project
        .write("hardcopy.yaml", project.read("hardcopy.yaml") + &hook("other", "background: false\nrun: record other"));
    assert_eq!(project.json("pause")["paused"], json!(["job", "other"]));
    assert_eq!(project.settle(""), NOTHING);
    assert_eq!(waits_for(&project, 2), "the hook is paused");
    project.run("status --check").exits(0).says("Paused: job, other");

    assert_eq!(project.json("resume other")["paused"], json!(["job"]));
    project.reaches(2, "succeeded");
    assert_eq!(project.states()[0], "queued");
    project.run("resume").exits(0);
    project.reaches(1, "succeeded");
    project.run("pause jbo").exits(2).says("job");
}

#[test]
fn resume_says_that_the_config_still_pauses() {
    with_job("paused: true\nrun: exit 0").run("resume job").exits(0).says("the config says `paused: true`");
}

#[test]
fn waiting_runs_go_by_priority_as_it_is_now_and_then_by_age() {
    let project = with_job("concurrency: 1\npriority: [{ v: 9 }, { v: { gt: 4 } }]\nrun: record {{attrs.id}}");
    let queue = |values: [u32; 5]| {
        project.items(values.iter().zip(1..).map(|(v, id)| json!({ "id": id, "v": v })).collect());
        project.settle("");
    };
    project.run("pause").exits(0);
    queue([1, 5, 9, 5, 1]);
    queue([1, 5, 9, 5, 9]);
    project.run("resume").exits(0);
    project.settle("");
    assert_eq!(project.ran(), ["3", "5", "2", "4", "1"]);
}

#[test]
fn a_silent_command_is_stopped_and_one_that_writes_or_reports_is_not() {
    let project = with_job("idle_timeout: 200ms\nrun: echo hello; hold");
    project.settle("");
    assert_eq!(project.reaches(1, "timed_out")["reason"], "stalled: no output or report for 200ms");

    for sign_of_life in ["echo .", "echo {} >>$HC_REPORT"] {
        let project =
            with_job(&format!("idle_timeout: 2s\ntimeout: 3s\nrun: while sleep 0.05; do {sign_of_life}; done"));
        project.settle("");
        assert_eq!(project.reaches(1, "timed_out")["reason"], "timed out after 3s");
    }
}

#[test]
fn each_queued_run_says_what_is_in_its_way() {
    let project = with_job("concurrency: 1\nif_running: queue\nrun: hold");
    items(&project, 2);
    project.run("sync").exits(0);
    project.reaches(1, "running");
    project.items(json!([{ "id": 1, "v": 2 }, { "id": 2, "v": 1 }]));
    project.run("sync").exits(0);
    assert_eq!(waits_for(&project, 2), "waiting its turn: the hook's `concurrency` of 1 is taken");
    project.run("status").says("waiting its turn: run 1 (job) goes first");
    eventually("no worker lives", || project.kill_workers() == 0);
    assert_eq!(waits_for(&project, 2), "no worker is running");
    assert_eq!(project.run("--json status --check").exits(1).json()["stalled"], true);
}

#[test]
fn a_monitor_hears_of_a_queue_that_the_workers_leave_out_and_of_a_limit() {
    let project = with_job("limit: { runs: 1 }\nrun: exit 0");
    let config = project.read("hardcopy.yaml").replace("20ms", "1h") + "  - { name: idle, run: exit 0 }\n";
    project.write("hardcopy.yaml", config);
    let _worker = project.spawn("worker --hook idle");
    project.run("sync --hook idle").exits(0);
    let status = wait_for("it is stalled", || {
        Some(project.run("status --check")).filter(|status| status.stdout.contains("No worker takes the runs of job"))
    });
    status.exits(1);
    project.settle("");
    project.run("status --check").exits(0);
    project.items(json!([{ "id": 1, "v": 2 }]));
    project.settle("");
    project.run("status --check").exits(1).says("has reached its limit");
}
