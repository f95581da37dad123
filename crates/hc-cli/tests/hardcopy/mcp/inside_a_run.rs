//! A server that a run's command has started, whose writes the worker makes.

use hc_testkit::{GitHub, Issue, Project, Reply, TOKEN, eventually};
use serde_json::json;

use super::{Client, READING_TOOLS, SERVE};
use crate::support::*;

/// A shell function that asks for a write as the server would: `ask NAME JSON`.
const ASK: &str =
    r#"ask() { printf %s "$2" >"$HC_REQUESTS/draft"; mv "$HC_REQUESTS/draft" "$HC_REQUESTS/$1.request"; }"#;

/// A project in which the next sync starts a run of `script`, which may ask for both kinds of write.
fn about_to_run(script: &str, keys: &str) -> (GitHub, Issue, Project) {
    let keys = format!("requests: [comment, labels], {keys}");
    let (github, issue, project) = with_issue(&label_hook("go", &format!("run: agent, {keys}")));
    project.program("agent", &format!("{ASK}\n{script}"));
    issue.label("ada", "go");
    (github, issue, project)
}

#[test]
fn in_a_workspace_it_reads_and_writes_with_no_token() {
    let script = format!(r#"env >"$PROJECT/env"; echo 'hooks: [' >hardcopy.yaml; {SERVE}"#);
    let (github, issue, project) = about_to_run(&script, "workspace: true");
    project.host_repositories(&github, &["acme/web"]);
    add_to_source(&project, "token: ${GITHUB_TOKEN}");
    let mut client = Client::of_run(&project);
    assert!(project.read("env").contains("HC_REQUESTS=") && !project.read("env").contains(TOKEN));

    assert_eq!(client.tool_names(), ["show", "why", "runs", "logs", "comment", "labels", "report_progress"]);
    assert_eq!(client.call("show", json!({ "node": "web#1" })).data()["attrs"]["state"], "open");
    assert_eq!(client.call("report_progress", json!({ "text": "Reading" })).text, "Reported.");
    eventually("the progress is stored", || project.runs()[0]["progress"] == "Reading");

    let outcome = client.call("comment", json!({ "text": format!("Fixes #2, @ada {TOKEN}") })).data();
    assert_has(&outcome["at"], "#issuecomment-");
    assert_eq!(comments(&issue), ["F\u{200b}ixes #2, @\u{200b}ada ***"]);
    client.call("comment", json!({ "node": "web#2", "text": "Hello" })).fails_with("unknown field `node`");
    drop(client);
    project.reaches(1, "succeeded");
    project.run("logs 1").says("as the command asked");
}

#[test]
fn outside_a_sandbox_it_reads_the_whole_store_and_controls_no_run() {
    let (_github, _issue, project) = about_to_run(SERVE, "");
    let mut client = Client::of_run(&project);
    assert_eq!(client.tool_names(), [&READING_TOOLS[..], &["comment", "labels", "report_progress"]].concat());
    assert_eq!(client.call("show", json!({ "node": "web#1" })).data()["runs"][0]["state"], "running");
    drop(client);
    project.reaches(1, "succeeded");
    project.run("logs 1").says("`run` is not offered inside this run");
}

#[test]
fn in_a_sandbox_it_shows_only_the_runs_own_ticket() {
    let (github, _issue, project) = about_to_run(SERVE, "workspace: true");
    project.host_repositories(&github, &["acme/web"]);
    github.repo("acme/web").open_as("ada", "A hole in the login", &[]);
    let mut client = Client::of_run(&project);
    for node in ["web#2", "web#3"] {
        for tool in ["show", "why", "runs"] {
            client.call(tool, json!({ "node": node })).fails_with("may see only its own ticket");
        }
    }
    client.call("logs", json!({ "run": 2 })).fails_with("may see only its own ticket");
    assert!(!client.call("logs", json!({ "run": 1 })).is_error);
    assert_has(&json!(client.call("runs", json!({})).text), "running");
    drop(client);
    project.reaches(1, "succeeded");
}

#[test]
fn its_labels_are_its_runs_own() {
    let script = format!("[ $HC_ATTEMPT = 2 ] || {{ {SERVE}; exit 1; }}");
    let keys = "while: { labels: { contains: go } }, retry: { attempts: 2, backoff: 1ms }";
    let (_github, _issue, project) = about_to_run(&script, keys);
    let next = label_hook("next", "run: record next").replace("by: write", "by: [nobody]");
    project.write("hardcopy.yaml", project.read("hardcopy.yaml").replace("by: write", "by: [eve, ada]") + &next);
    let mut client = Client::of_run(&project);
    assert_eq!(client.call("labels", json!({ "add": ["next"], "remove": ["go"] })).data()["outcome"], "made");
    project.run("sync").exits(0);
    assert_has(&project.runs()[1]["reason"], "ada is not listed");
    drop(client);
    assert_eq!(project.reaches(1, "succeeded")["attempt"], 2);
}

#[test]
fn the_worker_caps_the_writes_of_all_attempts_and_doubles_no_comment() {
    let script = r#"for n in $(seq 10 24); do ask $n "{\"comment\": \"$((n + 10 * HC_ATTEMPT))\"}"; done; exit 1"#;
    let (_github, issue, project) = about_to_run(script, "retry: { attempts: 2, backoff: 1ms }");
    project.run("sync --wait");
    assert_eq!(comments(&issue), (20..40).map(|number| number.to_string()).collect::<Vec<_>>());
    assert_eq!(project.run("logs 1").stdout.matches("a run may ask for 20 writes").count(), 5);
}

#[test]
fn a_command_may_ask_only_so_often_though_it_asks_for_the_same() {
    let script = r#"
        for n in $(seq 101); do ask $n '{"comment": "Again"}'; done
        for n in $(seq 101); do until [ -e "$HC_REQUESTS/$n.answer" ]; do sleep 0.05; done; done
        cat "$HC_REQUESTS"/*.answer"#;
    let (_github, issue, project) = about_to_run(script, "");
    project.settle("");
    assert_eq!(comments(&issue), ["Again"]);
    assert_eq!(project.run("logs 1").stdout.matches("a command may ask 100 times").count(), 1);
}

#[test]
fn whatever_else_is_put_into_the_folder_is_refused_or_passed_over() {
    let script = r#"
        ask 1 '{"set": {"state": "closed"}}'
        ask 2 '{"comment": "Hello", "node": "web#2"}'
        head -c 2000000 /dev/zero >big; mv big "$HC_REQUESTS/3.request"
        mkfifo "$HC_REQUESTS/4.request"; mkdir "$HC_REQUESTS/5.request"
        echo '{"comment": "Linked"}' >linked; ln -s "$PWD/linked" "$HC_REQUESTS/6.request"
        echo kept >kept; ln -s "$PWD/kept" "$HC_REQUESTS/7.answer"
        ask 7 '{"comment": "Hello"}'"#;
    let (_github, issue, project) = about_to_run(script, "");
    project.settle("");
    assert_eq!(project.states(), ["succeeded"]);
    assert_eq!(
        json!([comments(&issue), issue.json()["state"], project.read("kept")]),
        json!([["Hello"], "open", "kept\n"])
    );
    project.run("logs 1").says("only a comment or labels").says("cannot be read").says("over the limit of 1 MiB");
}

#[test]
fn a_command_that_asks_the_worker_itself_gets_only_what_the_config_allows() {
    let cases = [
        ("run: agent", json!([[], ["go"]])),
        ("run: agent --mcp", json!([[], ["go"]])),
        ("run: agent --mcp=comment", json!([["Hello"], ["go"]])),
        ("run: agent --mcp=labels", json!([[], ["go", "merge"]])),
        ("run: agent --mcp=labels, requests: comment", json!([["Hello"], ["go"]])),
    ];
    for (keys, expected) in cases {
        let (_github, issue, project) = with_issue(&label_hook("go", keys));
        let requests = r#"ask 1 '{"comment": "Hello"}'; ask 2 '{"labels": {"add": ["merge"], "remove": []}}'"#;
        project.program("agent", &format!("{ASK}\n{requests}"));
        issue.label("ada", "go");
        project.run("sync --wait");
        let labels =
            issue.json()["labels"].as_array().unwrap().iter().map(|label| label["name"].clone()).collect::<Vec<_>>();
        assert_eq!(json!([comments(&issue), labels]), expected, "with {keys}");
        project.run("logs 1").says("in `requests`");
    }
}

#[test]
fn a_worker_that_is_killed_in_the_middle_of_a_write_does_not_double_it() {
    let (github, issue, project) = about_to_run(SERVE, "");
    project.write("hardcopy.yaml", project.read("hardcopy.yaml").replace("timeout: 2s", "timeout: 1h"));
    github.intercept(|request, proper| {
        let reply = proper();
        if request.is_read() { reply } else { Reply::stall() }
    });
    let mut client = Client::of_run(&project);
    client.begin_call("comment", json!({ "text": "Hello" }));
    eventually("it has arrived", || !issue.comments().is_empty());
    eventually("no worker lives", || project.kill_workers() == 0);

    project.run("sync").exits(0);
    assert_eq!(client.answer().data()["outcome"], "made");
    drop(client);
    project.reaches(1, "succeeded");
    assert_eq!(comments(&issue), ["Hello"]);
}

#[test]
fn a_write_that_has_to_wait_says_so_and_outlasts_its_command() {
    let (github, issue, project) = about_to_run(&format!("{SERVE}; record exited"), "");
    let mut client = Client::of_run(&project);
    github.intercept(|_, _| Reply::error(403, "You have exceeded a secondary rate limit").header("retry-after", 1));
    let answer = client.call("comment", json!({ "text": "Hello" }));
    assert!(answer.data()["outcome"] == "waiting" && answer.notes().contains("keeps trying"), "{answer:?}");
    drop(client);
    eventually("the command has ended", || project.ran() == ["exited"]);
    assert_eq!(project.states(), ["running"]);
    github.behave();
    project.reaches(1, "succeeded");
    assert_eq!(comments(&issue), ["Hello"]);
}

#[test]
fn a_cancel_ends_the_wait_for_a_write() {
    let (github, issue, project) = about_to_run(r#"ask 1 '{"comment": "Hello"}'; record asked; hold"#, "");
    github.intercept(|request, proper| if request.is_read() { proper() } else { Reply::error(503, "Down") });
    project.run("sync").exits(0);
    eventually("it has asked", || project.ran() == ["asked"]);
    project.run("cancel 1").exits(0);
    assert_eq!(project.states(), ["cancelled"]);
    assert_eq!(comments(&issue), NOTHING);
    project.run("logs 1").says("1 of the writes that the command asked for may not have been made");
}

#[test]
fn a_ticket_that_cannot_be_written_to_is_an_error_of_the_call() {
    let project = with_job(&format!("run: {SERVE}\nrequests: comment"));
    Client::of_run(&project).call("comment", json!({ "text": "Hello" })).fails_with("only reads");
    project.reaches(1, "succeeded");
}

#[test]
fn agent_run_refuses_to_promise_a_tool_that_no_run_has() {
    let project = with_job("run: echo Go | hardcopy agent run claude --mcp=comment,run");
    project.run("sync --wait");
    project.run("logs 1").says("--mcp takes only `comment` and `labels`");
    assert_eq!(project.runs()[0]["exit_code"], 2);
}
