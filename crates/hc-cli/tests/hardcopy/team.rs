//! One PostgreSQL store, and several machines: here, projects in different folders.

use std::sync::Arc;

use hc_testkit::{Database, Process, Project, eventually};
use serde_json::json;

use crate::support::*;

fn team<const N: usize>(keys: &str) -> (Arc<Database>, [Project; N]) {
    let database = Arc::new(Database::create());
    let machine = |_| {
        let project = local_project().in_database(database.clone());
        project.config(&format!("lease: 1s{FILE_SOURCE}hooks:\n{}", hook("job", keys)));
        project.items(json!([{ "id": 1, "v": 1 }]));
        project
    };
    (database.clone(), std::array::from_fn(machine))
}

fn change(project: &Project, v: u32) {
    project.items(json!([{ "id": 1, "v": v }]));
    project.run("sync --queue-only").exits(0);
}

fn event_types(project: &Project) -> Vec<String> {
    let events = project.run("stream tail hardcopy.hooks").exits(0).stdout;
    events.lines().filter_map(|line| line.split(' ').nth(1)).map(str::to_owned).collect()
}

/// Has `far` start run 1, and then go silent.
fn lose_touch(near: &Project, far: &Project) -> [Process; 2] {
    let away = far.spawn("worker");
    change(near, 1);
    near.reaches(1, "running");
    away.freeze(true);
    let here = near.spawn("worker");
    assert_has(&near.reaches(1, "lost")["reason"], "gone silent");
    [away, here]
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_run_on_one_machine_is_seen_read_and_cancelled_from_another() {
    let (_database, [near, far]) = team("run: echo working; hold");
    let worker = far.spawn("worker --hook job");
    change(&near, 1);
    let run = near.reaches(1, "running");
    assert!(text(&run["worker"]).ends_with(&format!(":{}", worker.pid())));
    near.run("status").exits(0).says(text(&run["worker"]));
    let mut logs = near.spawn("logs 1 -f");
    eventually("its log has come over", || logs.output().stdout == "working\n");
    near.run("cancel 1").exits(0).says("cancelled");
    assert!(!is_alive(&run["pid"]));
    logs.wait().exits(0);
    far.run("worker --hook jbo").exits(2);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn what_a_run_has_changed_is_seen_from_another_machine_while_it_works_and_after_it_has_failed() {
    let (_database, [near, far]) =
        team("workspace: { repository: code }\nrun: echo early >work; hold; echo late >work; exit 1");
    far.shell("git init -q code && git -C code -c user.name=a -c user.email=a@b commit -qm Start --allow-empty")
        .exits(0);
    let _worker = far.spawn("worker");
    change(&near, 1);
    near.reaches(1, "running");
    eventually("the work has come over", || near.run("changes 1").stdout.contains("+early"));
    far.write("go", "");
    near.reaches(1, "failed");
    near.run("changes 1").exits(0).says("+late");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn concurrency_holds_across_machines_and_each_run_starts_once() {
    let (_database, machines) = team::<3>("run: record {{id}}; hold\nconcurrency: 2");
    let _workers = machines.each_ref().map(|machine| machine.spawn("worker"));
    machines[0].items((1..=30).map(|id| json!({ "id": id })).collect());
    machines[0].run("sync --queue-only").exits(0);
    machines[0].reaches(2, "running");
    assert_eq!(machines[0].json("status")["queued"], 28);
    machines.iter().for_each(|machine| machine.write("go", ""));
    eventually("all have run", || machines[0].states() == ["succeeded"; 30]);
    assert_eq!(machines.iter().map(|machine| machine.ran().len()).sum::<usize>(), 30);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_silent_workers_run_is_lost_and_deduplicates_until_it_returns() {
    let (_database, [near, far]) = team("run: record {{attrs.v}}; hold; exit 3\nretry: { attempts: 1 }");
    let [away, _here] = lose_touch(&near, &far);
    change(&near, 2);
    assert_has(&near.reaches(2, "skipped")["reason"], "perhaps still running");
    far.write("go", "");
    away.freeze(false);
    assert_eq!(near.reaches(1, "failed")["exit_code"], 3);
    assert_eq!((near.ran().len(), far.ran().len()), (0, 1));
    assert_eq!(event_types(&near), ["hook.fired", "hook.failed"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn what_is_assumed_of_a_silent_worker_is_taken_back_when_it_returns() {
    let steps = "steps: [{ run: 'hold; hardcopy report --cost-usd 0.5' }, { run: 'record $HC_MAX_COST' }]";
    let (_database, [near, far]) = team(&format!("max_cost: 2\n{steps}"));
    let [away, _here] = lose_touch(&near, &far);
    assert_eq!(near.json("cost")["total"]["assumed_usd"], 2.0);
    far.write("go", "");
    away.freeze(false);
    near.reaches(1, "succeeded");
    assert_eq!(far.ran(), ["1.5"]);
    assert_eq!(near.json("cost")["total"]["total_usd"], 0.5);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_lost_run_that_is_cancelled_makes_way_and_is_stopped_when_its_machine_returns() {
    let (_database, [near, far]) = team("run: hold");
    let [away, _here] = lose_touch(&near, &far);
    let pid = near.runs()[0]["pid"].clone();
    near.run("cancel 1").exits(0);
    change(&near, 2);
    near.reaches(2, "running");
    drop(away);
    let _back = far.spawn("worker");
    near.reaches(1, "cancelled");
    assert!(!is_alive(pid));
    assert_eq!(event_types(&near), ["hook.fired", "hook.failed", "hook.fired"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_reloaded_lease_takes_effect() {
    let (_database, [near, far]) = team("run: hold");
    let config = far.read("hardcopy.yaml");
    far.config(&config.replace("lease: 1s", "lease: 1h"));
    let away = far.spawn("worker");
    change(&near, 1);
    near.reaches(1, "running");
    far.config(&config);
    let longest_lease = r#"psql -XAtc 'SELECT max(expires_at - seen_at) FROM workers' "$DATABASE_URL""#;
    eventually("the lease is short", || far.shell(longest_lease).stdout.trim() == "1000");
    away.freeze(true);
    let _here = near.spawn("worker");
    near.reaches(1, "lost");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_detached_worker_without_its_store_still_times_a_command_out_and_then_gives_up() {
    let (database, [project]) = team("run: hold\ntimeout: 5s");
    project.run("sync").exits(0);
    let pid = project.reaches(1, "running")["pid"].take();
    database.shut();
    eventually("the worker has gone", || project.workers().is_empty());
    assert!(!is_alive(pid));
    eventually("it has said why", || project.read(".hardcopy/worker.log").contains("gives up after 10s"));
    assert!(project.read(".hardcopy/worker.log").lines().count() < 8);
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn pgbouncer_works_in_session_mode_and_another_mode_is_named_as_the_cause() {
    let (_database, [project]) = team("run: record {{id}}");
    let through = |port: &str| {
        let script =
            format!(r#"DATABASE_URL={}/${{DATABASE_URL##*/}} "$HARDCOPY" sync --wait"#, hc_testkit::needed(port));
        project.shell(&script)
    };
    through("HC_TEST_PGBOUNCER").exits(0);
    assert_eq!(project.ran(), ["items:1"]);
    eventually("a statement meets another session", || {
        through("HC_TEST_PGBOUNCER_TRANSACTION").stderr.contains("use its session mode")
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn one_watcher_polls_and_another_takes_over() {
    let (_database, [first, second]) = team("run: 'true'");
    let leader = first.spawn("sync --watch");
    first.reaches(1, "succeeded");
    second.items(json!([{ "id": 1, "v": 2 }]));
    let mut follower = second.spawn("sync --watch");
    eventually("it stands by", || follower.output().stdout.contains("stands by"));
    assert_eq!(second.json("show items:1")["attrs"]["v"], 1);
    drop(leader);
    second.reaches(2, "succeeded");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn every_process_reconnects() {
    let (database, [near, far]) = team("run: hold\nif_running: queue");
    let _processes = [near.spawn("sync --watch --queue-only"), far.spawn("worker")];
    near.reaches(1, "running");
    database.disconnect_all();
    near.items(json!([{ "id": 1, "v": 2 }]));
    far.write("go", "");
    eventually("both have run", || near.states() == ["succeeded"; 2]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_sync_that_has_lost_its_lock_stores_nothing() {
    let (database, [slow, quick]) = team("run: record {{attrs.v}}");
    for machine in [&slow, &quick] {
        machine.config(
            &machine
                .read("hardcopy.yaml")
                .replace("file, path: items.json", "exec, run: 'touch begun; hold; cat items.json'"),
        );
    }
    let sync = slow.spawn("sync");
    eventually("it is reading", || slow.path("begun").exists());
    database.disconnect_all();
    quick.write("go", "");
    quick.items(json!([{ "id": 1, "v": 2 }]));
    assert_eq!(quick.settle(""), ["2"]);
    slow.write("go", "");
    let said = sync.wait().exits(1).says("another sync has taken over").stderr;
    assert!(said.lines().all(|line| line.starts_with("error: ")), "a library's own troubles were shown: {said}");
    assert_eq!((quick.runs().len(), quick.json("show items:1")["attrs"]["v"].clone()), (1, json!(2)));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn store_copy_moves_everything_and_retires_the_old_store() {
    let (database, [other]) = team("run: 'true'");
    let project = give_job(local_project(), "run: echo ran {{attrs.v}}; hold");
    let copy = format!("store copy {}", database.url);
    project.run("sync").exits(0);
    project.run(&copy).exits(1).says("runs are queued or running");
    project.write("go", "");
    project.settle("");
    let mut forgotten = project.spawn("sync --watch");
    eventually("it is watching", || forgotten.output().stdout.contains("no changes"));
    let before =
        [project.json("runs"), project.json("show items:1"), project.run("stream tail hardcopy.hooks").stdout.into()];

    project.run(&copy).exits(0);
    project.run("sync").exits(1).says("has been moved to postgres://127.0.0.1");
    eventually("the watcher is refused", || forgotten.output().stderr.contains("has been moved"));
    assert_eq!(other.run("logs 1").stdout, "ran 1\n");
    let project = project.in_database(database);
    project.config(&project.read("hardcopy.yaml"));
    assert_eq!(
        [project.json("runs"), project.json("show items:1"), project.run("stream tail hardcopy.hooks").stdout.into()],
        before
    );
    assert_eq!(project.json("sync --full")["queued"], 0);
    assert_eq!(project.json("run job items:1 --wait")[0]["id"], 2);
}

#[test]
fn a_store_that_cannot_be_reached_is_named_without_its_password() {
    let project = local_project();
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    project.config(&format!("store: postgres://ada:hunter2@{port}/work?sslpassword=hunter2"));
    for flags in ["", "-vv"] {
        let output =
            project.run(&format!("status {flags}")).exits(1).says(&format!("{port}/work: cannot reach the store"));
        let said = output.says("sslpassword").stderr;
        assert!(!said.contains("hunter2"), "{said}");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn costs_and_pauses_survive_store_copy() {
    let project = give_job(local_project(), "max_cost: 3\nrun: hardcopy report --cost-usd 0.123456789");
    project.settle("");
    project.run("pause job").exits(0);
    let database = Database::create();
    project.run(&format!("store copy {}", database.url)).exits(0);
    project.write("hardcopy.yaml", format!("store: {}\n{}", database.url, project.read("hardcopy.yaml")));
    assert_eq!(project.json("cost")["total"]["total_usd"], 0.123456789);
    assert_eq!(project.json("status")["hooks"][0]["paused"], true);
}
