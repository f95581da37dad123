//! How a hook's command is run, and what is recorded of it.

use hc_testkit::eventually;
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn sync_returns_at_once_and_the_end_is_still_recorded() {
    let project = with_job("run: hold; echo out; echo err >&2");
    // A command substitution ends only when every copy of its pipe is closed.
    project.shell(r#"report=$("$HARDCOPY" sync 3>&1 2>&1) && echo "$report""#).exits(0).says("1 run queued");
    let run = project.reaches(1, "running");
    assert!(is_alive(&run["pid"]));
    assert_eq!(project.json("status")["active"][0]["pid"], run["pid"]);

    project.write("go", "");
    let run = project.reaches(1, "succeeded");
    let log = text(&run["log"]);
    assert!(log.contains("/.hardcopy/hooks/job-20") && log.ends_with("Z-1.log"), "{log}");
    assert_eq!(project.read(log), "out\nerr\n");
    eventually("the worker has left", || project.workers().is_empty());
}

#[test]
fn the_command_is_given_its_change() {
    let keys = r#"run: cat >stdin; env >env; cp "$HC_CHANGE_FILE" change
        stdin: "{{prior.v}} to {{attrs.v}} in {{source}}"
        cwd: work/{{attrs.id}}
        env: { MODE: "v{{attrs.v}}", SECRET: null }"#;
    let project = with_job(keys).env("SECRET", "hunter2").env("KEPT", "yes");
    project.write("work/1/.keep", "");
    project.settle("");
    assert_eq!(project.read("work/1/stdin"), "null to 1 in items");
    project.items(json!([{ "id": 1, "v": 2 }]));
    project.settle("");
    assert_eq!(project.read("work/1/stdin"), "1 to 2 in items");

    let env = project.read("work/1/env");
    let given = "HC_NODE_ID=items:1 HC_NODE_TYPE=Item HC_CHANGE_TYPE=updated HC_SOURCE=items HC_HOOK=job HC_RUN_ID=2 \
                 HC_ATTEMPT=1 MODE=v2 KEPT=yes";
    given.split(' ').for_each(|variable| assert!(env.lines().any(|line| line == variable), "no {variable} in {env}"));
    assert!(!env.contains("SECRET"));
    let change: Value = serde_json::from_str(&project.read("work/1/change")).unwrap();
    assert_eq!(change["changes"], json!([{ "field": "v", "oldValue": 1, "newValue": 2 }]));
    assert_eq!((&change["type"], &change["prior"]["attrs"]["v"]), (&json!("updated"), &json!(1)));
}

#[test]
fn a_value_cannot_lead_cwd_out_of_its_folder() {
    let project = with_job("run: record $PWD\ncwd: work/{{attrs.id}}");
    project.shell("mkdir work && ln -s .. work/link").exits(0);
    project.items(json!([{ "id": ".." }, { "id": "../.bin" }, { "id": "/" }, { "id": "link" }]));
    assert_eq!(project.settle(""), NOTHING);
    assert_eq!(project.states(), ["failed"; 4]);
}

#[test]
fn text_too_large_for_an_argument_fits_on_stdin() {
    let project = with_job("run: record $(wc -c)\nstdin: '{{attrs.v}}'");
    project.items(json!([{ "id": 1, "v": "x".repeat(300_000) }]));
    assert_eq!(project.settle(""), ["300000"]);
}

#[test]
fn shell_chooses_bash() {
    let project = with_job("run: words=(a {{attrs.v}}); record ${#words[@]}\nshell: bash");
    project.items(json!([{ "id": 1, "v": "b c d" }]));
    assert_eq!(project.settle(""), ["2"]);
}

#[test]
fn a_foreground_failure_fails_the_sync_and_the_other_hooks_still_run() {
    let project = with_job("");
    let hooks = [
        hook("first", "run: echo oops; exit 3\nbackground: false"),
        hook("second", "run: record second\nbackground: false"),
    ];
    project.config(&format!("{FILE_SOURCE}hooks:\n{}", hooks.concat()));
    let report = project.run("--json sync").exits(1).json();
    assert_eq!(report["errors"], json!(["run 1 (first on items:1) failed: exit code 3\n  | oops"]));
    assert_eq!(project.ran(), ["second"]);
}

#[test]
fn a_background_failure_is_no_sync_error_and_status_shows_its_last_words() {
    let project = with_job("run: echo out of credit >&2; exit 3");
    project.settle("");
    project.run("status").exits(0).says("failed: exit code 3\n  | out of credit");
}

#[test]
fn each_run_is_fired_and_then_completed_or_failed_in_the_stream() {
    let project = with_job("run: exit {{attrs.v}}");
    for code in [0, 4] {
        project.items(json!([{ "id": 1, "v": code }]));
        project.settle("");
    }
    project.run("stream list").exits(0).says("hardcopy.hooks");
    let lines = project.run("--json stream tail hardcopy.hooks").exits(0).stdout;
    let events: Vec<Value> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(events.iter().all(|event| event["sourceId"] == "items:1" && event["attrs"]["hook"] == "job"));
    let told = |event: &Value| {
        let attrs = &event["attrs"];
        json!([event["type"], attrs["changeType"], attrs["exitCode"], attrs["error"]])
    };
    let expected = json!([
        ["hook.fired", "created", null, null],
        ["hook.completed", null, 0, null],
        ["hook.fired", "updated", null, null],
        ["hook.failed", null, 4, "exit code 4"],
    ]);
    assert_eq!(events.iter().map(told).collect::<Value>(), expected);
    assert_eq!(events[0]["attrs"]["nodeId"], "items:1");
}

#[test]
fn logs_and_streams_can_be_followed() {
    let project = with_job("run: echo first; hold; echo last");
    project.run("sync").exits(0);
    let mut logs = project.spawn("logs 1 -f");
    let mut stream = project.spawn("stream tail hardcopy.hooks -f");
    eventually("the first line shows", || logs.output().stdout == "first\n");
    project.write("go", "");
    assert_eq!(logs.wait().exits(0).stdout, "first\nlast\n");
    eventually("the end shows", || stream.output().stdout.contains("hook.completed"));
}

#[test]
fn a_log_past_its_cap_keeps_its_end() {
    let project = with_job("run: yes 0123456789 | head -c 40000000; echo the end");
    project.settle("");
    let log = project.read(text(&project.runs()[0]["log"]));
    assert!(log.len() <= 16 << 20 && log.ends_with("the end\n"), "{} bytes", log.len());
}

#[test]
fn a_closed_pipe_is_no_error() {
    let project = with_job("run: seq 200000");
    project.settle("");
    let output = project.shell(r#"{ "$HARDCOPY" logs 1; echo $? >code; } | head -n 1"#).exits(0);
    assert_eq!((output.stdout, output.stderr, project.read("code")), ("1\n".into(), String::new(), "0\n".into()));
}

#[test]
fn control_characters_in_remote_text_reach_no_terminal() {
    let project = with_job("run: printf '%s\\n' {{attrs.v}}; exit 1");
    project.settle("");
    let hostile = "a\u{1b}]0;owned\u{7}\u{1b}[2J\r\u{9b}b";
    project.items(json!([{ "id": 1, "v": hostile }, { "id": hostile, "v": 1 }]));
    for command in [
        "sync --dry-run",
        "sync --wait",
        "status",
        "runs",
        "logs 2",
        "show items:1",
        "why items:1",
        "stream tail hardcopy.hooks",
    ] {
        let output = project.run(command).exits(0);
        assert!(!(output.stdout + &output.stderr).contains(|c: char| c.is_control() && c != '\n'), "{command}");
    }
}

#[test]
fn retention_prunes_what_has_ended_and_nothing_active() {
    let project = with_job("run: echo hi; hold {{attrs.v}}\nlimit: none");
    project.items(json!([{ "id": 1, "v": "items.json" }, { "id": 2, "v": "go" }]));
    project.run("sync").exits(0);
    let logs =
        [project.reaches(1, "succeeded"), project.reaches(2, "running")].map(|run| project.path(text(&run["log"])));
    project.config(&format!("{}retention: 1ms", project.read("hardcopy.yaml")));
    eventually("the finished run is gone", || {
        project.run("sync").exits(0);
        project.states() == ["running"]
    });
    assert_eq!(logs.map(|log| log.exists()), [false, true]);
    assert!(!project.run("stream tail hardcopy.hooks").stdout.contains("hook.completed"));
}
