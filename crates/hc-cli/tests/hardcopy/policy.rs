//! When runs may start, and when they must end.

use hc_testkit::{Project, eventually, wait_for};
use serde_json::json;

use crate::support::*;

/// Fails if another command that began with it has yet to end.
const ALONE: &str = "mkdir alone && record $HC_HOOK {{attrs.id}} && hold && rmdir alone";

fn change_to(project: &Project, v: u32) {
    project.items(json!([{ "id": 1, "v": v }]));
    project.run("sync").exits(0);
}

fn count(project: &Project, state: &str) -> usize {
    project.states().iter().filter(|found| *found == state).count()
}

#[test]
fn a_hook_that_is_busy_with_a_node_skips_its_next_change() {
    let project = with_job("run: record {{attrs.v}}; hold");
    change_to(&project, 1);
    project.reaches(1, "running");
    change_to(&project, 2);
    assert_eq!(project.reaches(2, "skipped")["reason"], "already running as run 1");
    assert_eq!(project.json("run job items:1")[0]["state"], "skipped");
    project.write("go", "");
    project.settle("");
    assert_eq!(project.ran(), ["1"]);
}

#[test]
fn if_running_queue_takes_the_changes_in_turn() {
    let project = with_job("run: mkdir alone && record {{attrs.v}} && hold && rmdir alone\nif_running: queue");
    (1..=3).for_each(|v| change_to(&project, v));
    project.write("go", "");
    project.settle("");
    assert_eq!(project.ran(), ["1", "2", "3"]);
}

#[test]
fn if_running_restart_starts_over_on_the_newest_change() {
    let project = with_job("run: record {{attrs.v}}; hold\nif_running: restart");
    change_to(&project, 1);
    let first = project.reaches(1, "running");
    change_to(&project, 2);
    project.reaches(2, "running");
    assert!(!is_alive(&first["pid"]));
    assert_has(&project.reaches(1, "cancelled")["reason"], "restarted for a newer change");
}

#[test]
fn eight_runs_of_a_hook_go_at_once_across_workers_and_starve_no_other_hook() {
    let project = with_job("");
    let other = "  - { name: other, on: { type: Item, match: { id: 12 } }, run: record other }";
    project.config(&format!("{FILE_SOURCE}hooks:\n{}{other}", hook("busy", "run: hold")));
    project.items((1..=12).map(|id| json!({ "id": id })).collect());
    let _workers = [project.spawn("worker"), project.spawn("worker")];
    project.run("sync").exits(0);
    project.reaches(13, "succeeded");
    project.reaches(8, "running");
    assert_eq!(project.states()[..12], [["running"; 8].as_slice(), &["queued"; 4]].concat());
    project.write("go", "");
    eventually("all have run", || count(&project, "succeeded") == 13);
}

#[test]
fn the_top_level_cap_holds_across_hooks_which_take_turns() {
    let project = with_job("");
    let hooks = ["zebra", "aardvark"].map(|name| hook(name, &format!("run: {ALONE}")));
    project.config(&format!("concurrency: 1{FILE_SOURCE}hooks:\n{}", hooks.concat()));
    project.items(json!([{ "id": 1 }, { "id": 2 }]));
    project.write("go", "");
    project.settle("");
    assert_eq!(project.ran(), ["zebra 1", "aardvark 1", "zebra 2", "aardvark 2"]);
}

#[test]
fn hooks_of_one_group_take_turns_on_a_node_in_the_order_queued() {
    let project = with_job("");
    let hooks =
        ["plan", "implement"].map(|name| hook(name, "run: record $HC_HOOK {{attrs.id}}; hold\ngroup: worktree"));
    project.config(&format!("{FILE_SOURCE}hooks:\n{}", hooks.concat()));
    project.items(json!([{ "id": 1 }, { "id": 2 }]));
    project.run("sync").exits(0);
    eventually("both plans have begun", || project.ran().len() == 2);
    assert_eq!(project.states(), ["running", "queued", "running", "queued"]);
    project.write("go", "");
    project.settle("");
    assert!(project.ran()[2..].iter().all(|line| line.starts_with("implement")) && project.ran().len() == 4);
}

#[test]
fn a_paused_hook_queues_and_is_not_waited_for() {
    let project = with_job("run: record {{id}}\npaused: true");
    assert_eq!(project.settle(""), NOTHING);
    project.run("status").exits(0).says("the hook is paused");
    project.config(&project.read("hardcopy.yaml").replace("paused: true", "paused: false"));
    assert_eq!(project.settle(""), ["items:1"]);
}

#[test]
fn a_burst_is_one_run_on_its_latest_change() {
    // The pause holds the burst together however slow the machine is.
    let project = with_job("run: record {{attrs.v}}\ndebounce: 200ms\npaused: true");
    (1..=3).for_each(|v| change_to(&project, v));
    project.config(&project.read("hardcopy.yaml").replace("paused: true", ""));
    assert_eq!(project.settle(""), ["3"]);
}

#[test]
fn a_debounced_run_waits_out_its_quiet_time() {
    let project = with_job("");
    let hooks = [hook("slow", "run: record slow\ndebounce: 1h"), hook("quick", "run: record quick")];
    project.config(&format!("{FILE_SOURCE}hooks:\n{}", hooks.concat()));
    change_to(&project, 1);
    project.reaches(2, "succeeded");
    assert_eq!(project.states()[0], "queued");
    project.run("status").exits(0).says("in 59m");
}

#[test]
fn a_timeout_ends_the_group_and_kills_what_ignores_term() {
    let project = with_job(
        r#"run: sh -c 'trap "" TERM; record $$; hold' & wait
        on_failure: record $HC_RUN_STATE"#,
    );
    project.run("sync").exits(0);
    eventually("it ignores TERM", || !project.ran().is_empty());
    time_out(&project);
    let ran = project.ran();
    assert!(!is_alive(&ran[0]));
    assert_eq!(ran[1], "timed_out");
    assert_eq!(project.reaches(1, "timed_out")["reason"], "timed out after 5s");
}

#[test]
fn a_retry_is_the_same_run_with_a_log_for_each_attempt() {
    let keys = "run: echo try $HC_ATTEMPT of $HC_RUN_ID; test $HC_ATTEMPT = {{attrs.v}}
        retry: { attempts: 3, backoff: 10ms }
        on_success: record $HC_RUN_STATE $HC_EXIT_CODE $(cat \"$HC_LOG\")
        on_failure: record $HC_RUN_STATE $HC_EXIT_CODE $(cat \"$HC_LOG\")";
    let project = with_job(keys);
    project.items(json!([{ "id": 1, "v": 2 }, { "id": 2, "v": 9 }]));
    assert_eq!(project.settle(""), ["failed 1 try 3 of 2", "succeeded 0 try 2 of 1"]);
    assert_eq!(project.runs().iter().map(|run| &run["attempt"]).collect::<Vec<_>>(), [2, 3]);
    project.run("logs 2").exits(0).says("try 1 of 2\n--- attempt 2 ---\ntry 2 of 2\n--- attempt 3 ---\ntry 3 of 2\n");
    assert_eq!(project.run("stream tail hardcopy.hooks").stdout.lines().count(), 4);
}

#[test]
fn a_run_that_waits_to_retry_still_deduplicates() {
    let project = with_job("run: exit 1\nretry: { attempts: 2, backoff: 1h }");
    change_to(&project, 1);
    wait_for("it waits to retry", || {
        project.runs().pop().filter(|run| run["state"] == "queued" && run["attempt"] == 1)
    });
    change_to(&project, 2);
    assert_eq!(project.states(), ["queued", "skipped"]);
}

#[test]
fn a_follow_up_that_fails_is_noted_and_changes_no_outcome() {
    let project = with_job("run: 'true'\non_success: exit 9");
    project.settle("");
    assert_has(&project.reaches(1, "succeeded")["reason"], "on_success failed: exit code 9");
}

#[test]
fn while_cancels_queued_and_running_runs() {
    let project = with_job("run: hold\nwhile: { open: true }\nconcurrency: 2");
    project.items((1..=4).map(|id| json!({ "id": id, "open": true })).collect());
    project.run("sync").exits(0);
    let pids = [1, 2].map(|id| project.reaches(id, "running")["pid"].clone());
    project.items(json!([{ "id": 1, "open": false }, { "id": 3, "open": false }, { "id": 4, "open": true }]));
    project.run("sync").exits(0);
    assert_has(&project.reaches(1, "cancelled")["reason"], "`while` does not hold");
    assert_has(&project.reaches(2, "cancelled")["reason"], "the node is gone");
    assert_eq!(project.reaches(3, "cancelled")["attempt"], 0);
    project.reaches(4, "running");
    assert_eq!(pids.map(is_alive), [false; 2]);
}

#[test]
fn the_default_limit_ends_a_hook_that_answers_itself() {
    let project = with_job(r#"run: echo "[{\"id\":1,\"v\":$HC_RUN_ID.5}]" >next; mv next items.json"#);
    (0..12).for_each(|_| drop(project.settle("")));
    assert_eq!((count(&project, "succeeded"), count(&project, "skipped")), (10, 1));
    project.run("status").exits(0).says("job has reached its limit on items:1");

    project.config(&format!("{}    limit: none", project.read("hardcopy.yaml")));
    project.items(json!([{ "id": 1, "v": 0 }]));
    project.settle("");
    assert_eq!(count(&project, "succeeded"), 11);
}

#[test]
fn a_limit_counts_each_node_by_itself() {
    let project = with_job("run: record {{attrs.id}}\nlimit: { runs: 1, per: 1h }");
    project.settle("");
    project.items(json!([{ "id": 1, "v": 2 }, { "id": 2 }]));
    assert_eq!(project.settle(""), ["2"]);
}

#[test]
fn under_the_top_level_cap_one_workers_backlog_does_not_starve_anothers() {
    let project = with_job("");
    let endless = hook("endless", "run: exit 1\nretry: { attempts: 1000000, backoff: 0 }");
    project.config(&format!("concurrency: 1{FILE_SOURCE}hooks:\n{endless}{}", hook("other", "run: 'true'")));
    project.run("sync --queue-only").exits(0);
    let _endless = project.spawn("worker --hook endless");
    wait_for("it has been retried", || project.runs()[0]["attempt"].as_u64().filter(|attempt| *attempt > 1));
    let _other = project.spawn("worker --hook other");
    project.reaches(2, "succeeded");
}

#[test]
fn under_the_top_level_cap_a_worker_pauses_between_runs_while_anothers_run_waits() {
    let project = with_job("");
    let hooks = ["busy", "other"].map(|name| hook(name, "run: 'true'"));
    project.config(&format!("concurrency: 1{FILE_SOURCE}hooks:\n{}", hooks.concat()));
    project.items(json!([{ "id": 1 }, { "id": 2 }]));
    project.run("sync --queue-only").exits(0);
    let _busy = project.spawn("worker --hook busy");
    let time = |run, key: &str| text(&project.reaches(run, "succeeded")[key]).parse::<jiff::Timestamp>().unwrap();
    // A slow machine only makes the pause longer. Another worker polls every 100 ms.
    assert!(time(3, "started_at").duration_since(time(1, "finished_at")).as_millis() > 100);
}

#[test]
fn a_while_that_is_added_later_holds_for_runs_that_wait() {
    let project = with_job("run: record {{id}}\npaused: true");
    project.items(json!([{ "id": 1, "v": 1 }, { "id": 2, "v": 1 }, { "id": 3, "v": 1 }]));
    project.settle("");
    project.items(json!([{ "id": 1, "v": 1 }, { "id": 2, "v": 2 }]));
    project.settle("");
    project.config(&project.read("hardcopy.yaml").replace("paused: true", "while: { v: 1 }"));
    assert_eq!(project.settle(""), ["items:1"]);
    assert_has(&project.reaches(2, "cancelled")["reason"], "`while` does not hold");
    assert_has(&project.reaches(3, "cancelled")["reason"], "the node is gone");
}

#[test]
fn a_limit_counts_only_its_own_period_whatever_waits_or_is_pruned() {
    let twice = |project: &hc_testkit::Project| {
        project.settle("");
        project.items(json!([{ "id": 1, "v": 2 }]));
        project.settle("");
        project.states()
    };
    let waiting = with_job("run: 'true'\npaused: true\nif_running: queue\nlimit: { runs: 1, per: 1ms }");
    assert_eq!(twice(&waiting), ["queued", "queued"]);

    let pruned = with_job("run: 'true'\nlimit: { runs: 1, per: 24h }");
    pruned.config(&format!("{}retention: 1ms", pruned.read("hardcopy.yaml")));
    pruned.settle("");
    assert_eq!(twice(&pruned), ["succeeded", "skipped"]);
}
