//! A run that has begun: the record of its steps, its waits, and what may change around it.

use hc_testkit::{Project, Reply, Server, eventually, wait_for};
use serde_json::{Value, json};

use crate::store_faults::{STORE, meddle};
use crate::support::*;

const LIMITED: &str = r#"test -e "$PROJECT/lifted" || { hardcopy report --retry-at 1h; exit 75; }"#;

fn edit_config(project: &Project, old: &str, new: &str) {
    project.write("hardcopy.yaml", project.read("hardcopy.yaml").replace(old, new));
}

#[test]
fn each_step_that_ran_has_a_record_of_its_own() {
    let project = with_job(
        "steps: [{ run: hardcopy report --cost-usd 1 --session one --summary Planned }, \
         { run: 'hardcopy report --cost-usd 2 --tokens 7 --session two; exit 3' }, { run: exit 0 }]
         on_failure: exit 0",
    );
    project.settle("");
    let run = project.reaches(1, "failed");
    let keys = ["step", "round", "follow_up", "exit_code", "cost_usd", "tokens", "session", "summary"];
    let steps = run["steps"].as_array().unwrap();
    assert_eq!(
        steps.iter().map(|step| json!(keys.map(|key| &step[key]))).collect::<Value>(),
        json!([
            [1, 1, false, 0, 1.0, null, "one", "Planned"],
            [2, 1, false, 3, 2.0, 7, "two", null],
            [1, 1, true, 0, null, null, null, null]
        ])
    );
    let time = |value: &Value| text(value).parse::<jiff::Timestamp>().unwrap();
    assert!(time(&steps[0]["started_at"]) < time(&steps[0]["finished_at"]));
    assert_eq!(time(&steps[1]["finished_at"]), time(&run["finished_at"]));
}

#[test]
fn a_run_finishes_as_it_began_when_its_hook_is_renamed_or_removed() {
    let keys = "env: { WORD: kept }\nsteps: [{ run: hold }, { run: record $WORD }]\non_success: record told";
    for (new_hooks, has_crashed) in [(hook("renamed", keys), false), (String::new(), true)] {
        let project = with_job(keys);
        project.run("sync").exits(0);
        project.reaches(1, "running");
        if has_crashed {
            eventually("no worker lives", || project.kill_workers() == 0);
        }
        project.config(&format!("{FILE_SOURCE}hooks:\n{new_hooks}"));
        project.write("go", "");
        project.settle("");
        assert_eq!(project.ran(), ["kept", "told"]);
        assert_eq!(project.states(), ["succeeded"]);
    }
}

#[test]
fn a_held_run_outlasts_the_name_of_its_hook_and_one_that_has_not_begun_does_not() {
    // With a shared store, only a process that saw the hook go would cancel its runs.
    let project = give_job(local_project(), &format!("concurrency: 1\nrun: {LIMITED}; record {{{{attrs.id}}}}"));
    project.items(json!([{ "id": 1 }, { "id": 2 }]));
    project.settle("");
    edit_config(&project, "name: job", "name: renamed");
    project.settle("");
    project.reaches(2, "cancelled");
    assert_eq!(project.runs()[0]["wait"]["cause"], "usage_limit");

    project.write("lifted", "");
    project.run("resume").exits(0);
    project.settle("");
    project.reaches(1, "succeeded");
    assert_eq!(project.ran(), ["1"]);
}

#[test]
fn a_held_run_keeps_its_workspace_while_its_hook_is_paused() {
    let edit = format!("workspace: true, run: 'echo half >work; {LIMITED}; rm work; record first'");
    let hooks = label_hook("first", &edit) + &label_hook("second", "workspace: true, run: 'record second $(cat work)'");
    let (github, issue, project) = with_issue(&hooks);
    project.host_repositories(&github, &["acme/web"]);
    issue.label("ada", "first");
    project.settle("");
    project.run("pause first").exits(0);
    issue.label("ada", "second");
    assert_eq!(project.settle(""), NOTHING);
    let _worker = project.spawn("worker");
    let reason = "waiting its turn: run 1 (first) has unfinished work in the workspace";
    eventually("it says why", || project.runs()[1]["waits_for"] == reason);

    project.write("lifted", "");
    project.run("resume first").exits(0);
    project.reaches(2, "succeeded");
    assert_eq!(project.ran(), ["first", "second"]);
}

#[test]
fn a_run_that_waits_for_a_service_shows_in_the_check_and_gives_up_at_no_cost() {
    let server = Server::start(|_| Reply::new(503, "down"));
    let workspace = format!("workspace: {{ repository: '{}/web.git' }}", server.url());
    let project = with_job(&format!("max_cost: 5\ntimeout: 1h\n{workspace}\nrun: record agent"));
    project.run("sync").exits(0);
    eventually("the check fails", || {
        project.run("status --check").stdout.contains("Run 1 has waited for a service since")
    });
    project.run("status --check").exits(1);
    let wait = wait_for("it is between two tries", || Some(project.runs()[0]["wait"].take()).filter(Value::is_object));
    let time = |key: &str| text(&wait[key]).parse::<jiff::Timestamp>().unwrap();
    assert_eq!(time("deadline").duration_since(time("since")).as_mins(), 60);

    edit_config(&project, "timeout: 1h", "timeout: 5s");
    assert_has(&project.reaches(1, "timed_out")["reason"], "gave up after waiting for 5s");
    assert_eq!(project.json("cost")["total"]["total_usd"], 0.0);
    assert!(!project.run("status --check").stdout.contains("has waited for a service"));
}

#[test]
fn steps_that_cannot_be_read_fail_the_run() {
    for is_command_under_way in [true, false] {
        let first = if is_command_under_way { "hold" } else { LIMITED };
        let project = give_job(local_project(), &format!("steps: [{{ run: '{first}' }}, {{ run: record second }}]"));
        project.run("sync").exits(0);
        eventually("it has begun", || {
            let run = &project.runs()[0];
            if is_command_under_way { run["pid"].is_number() } else { run["wait"].is_object() }
        });
        eventually("no worker lives", || project.kill_workers() == 0);
        meddle(&project.path(STORE), r#"UPDATE runs SET steps = '{"steps": [{"novel": 1}]}'"#);
        project.write("go", "");
        project.run("resume").exits(0);
        assert_eq!(project.settle(""), NOTHING);
        assert_has(&project.reaches(1, "failed")["reason"], "the steps that it began with cannot be read");
    }
}
