//! `run`, `rerun`, `cancel`, `runs` and `worker`.

use hc_testkit::{eventually, wait_for};
use serde_json::json;

use crate::support::*;

#[test]
fn a_hook_is_run_with_or_without_a_node() {
    let (_github, repo, project) = on_github("hooks: [{ name: look, run: 'record $HC_CHANGE_TYPE:{{attrs.title}}' }]");
    repo.open("One");
    project.settle("");
    for node in ["", "github:acme/web#1", "https://github.com/acme/web/issues/1", "web#1"] {
        assert_eq!(project.json(&format!("run look {node} --wait"))[0]["change"], "manual");
    }
    assert_eq!(project.ran(), ["manual:", "manual:One", "manual:One", "manual:One"]);
    project.run("run lok").exits(2).says("did you mean `look`?");
    project.run("run look web#9").exits(2).says("web#9");
    project.run("run look --matching").exits(2).says("has no `on`");
}

#[test]
fn a_hook_that_was_written_for_a_node_is_not_run_without_one() {
    with_job("run: rm -r work/{{attrs.id}}").run("run job").exits(2).says("it needs a node");
}

#[test]
fn run_wait_fails_with_its_run_and_a_dry_run_starts_nothing() {
    let project = with_job("run: record {{attrs.v}}; exit 5");
    project.settle("");
    project.run("run job items:1 --dry-run").exits(0).says("record 1; exit 5");
    assert_eq!(project.states(), ["failed"]);
    project.run("run job items:1 --wait").exits(1).says("exit code 5");
}

#[test]
fn rerun_takes_the_same_change_under_todays_config() {
    let project = with_job("run: exit 1");
    project.settle("");
    project.config(&format!("{FILE_SOURCE}hooks:\n{}", hook("job", "run: record $HC_CHANGE_TYPE {{attrs.v}}")));
    project.items(json!([{ "id": 1, "v": 2 }]));
    project.settle("");
    assert_eq!(project.json("rerun 1 --wait")[0]["id"], 3);
    assert_eq!(project.ran(), ["updated 2", "created 1"]);
    project.run("rerun 9").exits(2).says("no run 9");
}

#[test]
fn cancel_ends_the_whole_group_and_is_no_failure() {
    let project =
        with_job("run: hold & record $!; wait\nretry: { attempts: 3, backoff: 0 }\non_failure: record failure");
    project.run("sync").exits(0);
    let child = wait_for("the child has started", || project.ran().pop());
    project.run("cancel 1").exits(0).says("cancelled");
    assert!(!is_alive(&child));
    assert_eq!(project.settle(""), NOTHING);
    assert_eq!((project.states(), project.ran()), (vec!["cancelled".to_owned()], vec![child]));
    project.run("cancel 1").exits(0).says("has already ended");
}

#[test]
fn an_incident_is_stopped_even_with_no_worker_and_a_broken_config() {
    let project = with_job("");
    let hooks = ["a", "b"].map(|name| hook(name, "run: hold\nconcurrency: 1"));
    project.config(&format!("{FILE_SOURCE}hooks:\n{}", hooks.concat()));
    project.items(json!([{ "id": 1 }, { "id": 2 }]));
    project.run("sync").exits(0);
    let pids = [1, 2].map(|id| project.reaches(id, "running")["pid"].clone());
    project.run("cancel --hook a").exits(0);
    assert_eq!(project.states(), ["cancelled", "running", "cancelled", "queued"]);

    eventually("no worker is left", || project.kill_workers() == 0);
    project.config("hooks: [");
    project.run("cancel --all").exits(0);
    assert_eq!(project.states(), ["cancelled"; 4]);
    assert_eq!(pids.map(is_alive), [false; 2]);
    project.run("show items:1").exits(0).says("cancelled").says("the config has a mistake");
}

#[test]
fn runs_are_filtered_and_come_newest_first() {
    let project = with_job("run: exit {{attrs.v}}");
    project.items((1..=60).map(|id| json!({ "id": id, "v": u8::from(id == 7) })).collect());
    project.settle("");
    let ids = |filter: &str| -> Vec<u64> {
        project
            .json(&format!("runs {filter}"))
            .as_array()
            .unwrap()
            .iter()
            .map(|run| run["id"].as_u64().unwrap())
            .collect()
    };
    assert_eq!(ids(""), (11..=60).rev().collect::<Vec<_>>());
    assert_eq!(ids("--hook job --limit 2"), [60, 59]);
    assert_eq!(ids("--state failed"), [7]);
    assert_eq!(ids("--node items:3"), [3]);
    project.run("runs --state broken").exits(2);

    let keys: Vec<String> = project.runs()[0].as_object().unwrap().keys().cloned().collect();
    assert_eq!(
        keys.join(" "),
        "id hook node ticket change state reason attempt step step_name waits_for wait progress summary error question no_change session \
         cost_usd tokens output pull_request verified worker pid exit_code log queued_at started_at finished_at rerun_of rerun_as dismissed steps"
    );
}

#[test]
fn a_worker_that_is_stopped_hands_its_runs_over() {
    let project = with_job("run: hold\npaused: true");
    project.settle("");
    let worker = project.spawn("worker");
    project.config(&project.read("hardcopy.yaml").replace("paused: true", ""));
    project.reaches(1, "running");
    worker.interrupt().exits(0).says("run 1 (job on items:1) running");
    project.write("go", "");
    project.reaches(1, "succeeded");
}

#[test]
fn a_rerun_shows_the_text_that_it_would_give_and_warns_if_that_is_not_todays() {
    let project = with_job("run: cat\nstdin: '{{attrs.body}}'\nlimit: { runs: 1 }");
    for body in ["first", "swapped", "harmless"] {
        project.items(json!([{ "id": 1, "body": body }]));
        project.settle("");
    }
    project.run("rerun 2 --dry-run").exits(0).says("stdin> swapped").says("has been edited since run 2");
    assert_eq!(project.run("rerun 3 --dry-run").exits(0).stderr, "");
}
