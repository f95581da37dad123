//! What a command leaves behind, and what may not hold up its end.

use hc_testkit::eventually;
#[cfg(target_os = "linux")]
use hc_testkit::{Project, wait_for};
use serde_json::json;

use crate::support::*;

/// Over 500 items, this has 62 billion rows to look at.
const ENDLESS_QUERY: &str =
    "MATCH (a:Item), (b:Item), (c:Item), (d:Item) WHERE a.v < b.v OR c.v < d.v RETURN DISTINCT a";

#[cfg(target_os = "linux")]
fn pid_in(project: &Project, file: &str) -> String {
    wait_for("the pid is written", || Some(project.read(file).trim().to_owned()).filter(|pid| !pid.is_empty()))
}

#[test]
#[cfg(target_os = "linux")]
fn a_timeout_or_a_cancel_ends_a_process_in_a_session_of_its_own() {
    const DOUBLE_FORK: &str = "run: (setsid sh -c 'echo $$ >pid; exec sleep 600' &); timeout 600 hold; true";
    let project = with_job(DOUBLE_FORK);
    project.run("sync").exits(0);
    let pid = pid_in(&project, "pid");
    project.run("cancel 1").exits(0);
    assert!(!is_alive(pid));

    let project = with_job(DOUBLE_FORK);
    project.run("sync").exits(0);
    let pid = pid_in(&project, "pid");
    time_out(&project);
    assert_eq!(project.states(), ["timed_out"]);
    assert!(!is_alive(pid));
}

#[test]
#[cfg(target_os = "linux")]
fn the_reason_names_what_a_command_left_and_leftovers_may_end_it() {
    for (key, is_kept) in [("", true), ("leftovers: Kill", false)] {
        let project =
            with_job(&format!("run: hold & echo $! >pid; until grep -q hold /proc/$!/comm; do :; done\n{key}"));
        project.settle("");
        let pid = pid_in(&project, "pid");
        assert_has(&project.reaches(1, "succeeded")["reason"], &format!("hold (pid {pid})"));
        assert_eq!(is_alive(pid), is_kept);
    }
}

#[test]
fn a_git_hooks_variables_reach_no_command_and_no_source_unless_env_sets_them() {
    let project = project();
    let names = project.shell("git rev-parse --local-env-vars").exits(0).stdout;
    project.shell("git init -qb trunk . && git -c user.name=a -c user.email=a@b.c commit -qm x --allow-empty").exits(0);
    project.config(
        "
sources:
  - { name: code, provider: git, repositories: [{ path: . }], initial: fire }
  - { name: said, provider: exec, run: 'env >exec.env; echo []', type: Item }
hooks:
  - { name: job, on: { type: git.Branch }, run: env >hook.env, env: { GIT_PREFIX: mine } }",
    );
    let mut sync = project.hardcopy();
    sync.args(["sync", "--wait"]).envs(names.lines().map(|name| (name, "/elsewhere"))).env("GIT_AUTHOR_NAME", "ada");
    project.start(&mut sync).wait().exits(0);
    for environment in ["exec.env", "hook.env"].map(|file| project.read(file)) {
        assert!(environment.contains("GIT_AUTHOR_NAME=ada") && !environment.contains("/elsewhere"), "{environment}");
    }
    assert!(project.read("hook.env").contains("GIT_PREFIX=mine"));
}

#[test]
fn a_command_that_ended_unwatched_keeps_its_result_and_follow_up_when_a_cancel_comes() {
    for (code, state) in [(0, "succeeded"), (3, "failed")] {
        let follow_ups = "on_success: record succeeded\non_failure: record failed";
        let project =
            with_job(&format!("run: hold; exit {code}\nwhile: {{ v: 1 }}\nretry: {{ attempts: 2 }}\n{follow_ups}"));
        project.run("sync").exits(0);
        let keeper = project.reaches(1, "running")["pid"].take();
        eventually("no worker lives", || project.kill_workers() == 0);
        project.write("go", "");
        eventually("the command has ended", || !is_alive(&keeper));

        project.items(json!([{ "id": 1, "v": 2 }]));
        project.run("sync --queue-only").exits(0);
        project.settle("");
        assert_eq!(project.ran(), [state]);
        assert_eq!(project.reaches(1, state)["attempt"], 1);
    }
}

#[test]
fn a_query_has_a_time_limit() {
    let project = project();
    project.config(&format!("query_timeout: 100ms{FILE_SOURCE}"));
    project.items((0..500).map(|id| json!({ "id": id, "v": 1 })).collect());
    project.settle("");
    let ask = |flags: &[&str]| project.start(project.hardcopy().args(["query", ENDLESS_QUERY]).args(flags)).wait();
    ask(&[]).exits(1).says("over the time limit of 100ms");
    ask(&["--timeout", "50ms"]).exits(1).says("over the time limit of 50ms");
}

#[test]
fn a_view_that_takes_for_ever_holds_up_no_cancel() {
    let project = project();
    let config = format!("query_timeout: 1h{FILE_SOURCE}hooks: [{{ name: job, run: hold }}]\n");
    project.config(&config);
    project.items((0..500).map(|id| json!({ "id": id, "v": 1 })).collect());
    project.settle("");
    let mut worker = project.spawn("worker");
    project.run("run job items:1 --queue-only").exits(0);
    project.reaches(1, "running");

    project.config(&format!("{config}views: [{{ path: slow, query: '{ENDLESS_QUERY}', render: [] }}]"));
    eventually("the worker has the view", || worker.output().stdout.contains("reloaded"));
    project.run("run job items:2 --queue-only").exits(0);
    eventually("the view is being written before run 2", || project.path("slow").exists());
    project.run("cancel 1").exits(0);
    project.run("cancel 2").exits(0);
    assert_eq!(project.states(), ["cancelled"; 2]);
}

#[test]
fn the_workers_log_keeps_to_its_cap() {
    let project = with_job("run: 'true'");
    project.write(".hardcopy/worker.log", "an old error\n".repeat(100_000) + "the latest\n");
    project.run("sync").exits(0);
    project.reaches(1, "succeeded");
    let log = project.read(".hardcopy/worker.log");
    assert!(log.len() < 1 << 20 && log.ends_with("the latest\n"));
}
