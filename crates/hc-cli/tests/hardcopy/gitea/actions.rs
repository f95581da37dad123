//! Failed jobs of Gitea Actions. The test speaks the runner's protocol, and Gitea does the rest.

use hc_testkit::{fetch, needed, wait_for};
use serde_json::{Value, json};

use super::Gitea;
use crate::support::*;

const WORKFLOW: &str = "
name: ci
on: [push, pull_request]
jobs:
  lint: { runs-on: test, steps: [{ run: make lint }] }
  unit: { runs-on: test, steps: [{ run: make test }] }
";

struct Runner {
    uuid: String,
    token: String,
}

impl Runner {
    fn register(gitea: &Gitea) -> Self {
        let invitation = gitea.call("POST", "/actions/runners/registration-token", json!({}));
        let stranger = Self { uuid: String::new(), token: String::new() };
        let answer =
            stranger.call("Register", json!({ "name": "test", "token": invitation["token"], "labels": ["test"] }));
        Self { uuid: text(&answer["runner"]["uuid"]).to_owned(), token: text(&answer["runner"]["token"]).to_owned() }
    }

    fn call(&self, procedure: &str, body: Value) -> Value {
        let url = format!("{}/api/actions/runner.v1.RunnerService/{procedure}", needed("HC_TEST_GITEA"));
        let headers =
            [("content-type", "application/json"), ("x-runner-uuid", &self.uuid), ("x-runner-token", &self.token)];
        fetch("POST", &url, &headers, body.to_string()).json()
    }

    /// Its log ends with the names of its job and of its event.
    fn fail_next_job(&self) {
        let task = wait_for("a job is waiting", || self.call("FetchTask", json!({})).get("task").cloned());
        let now = jiff::Timestamp::now().to_string();
        let verdict = format!(
            "\x1b[31m{} failed\x1b[0m on {}",
            text(&task["context"]["job"]),
            text(&task["context"]["event_name"])
        );
        let rows = ["Compiling", &verdict].map(|line| json!({ "time": now, "content": line }));
        self.call("UpdateLog", json!({ "taskId": task["id"], "rows": rows, "noMore": true }));
        self.call("UpdateTask", json!({ "state": { "id": task["id"], "result": "RESULT_FAILURE", "stoppedAt": now } }));
    }
}

#[test]
#[ignore = "needs Gitea"]
fn each_failed_job_comes_with_its_own_log() {
    let (gitea, project) = Gitea::new();
    gitea.call("PATCH", "", json!({ "private": true }));
    project.config(&gitea.source("follow_pull_requests: all"));
    project.settle("");

    project.write("ci.yaml", WORKFLOW);
    let content = project.shell("base64 <ci.yaml | tr -d '\\n'").exits(0).stdout;
    gitea.call("POST", "/contents/.gitea/workflows/ci.yaml", json!({ "content": content, "new_branch": "patch" }));
    gitea.call("POST", "/pulls", json!({ "title": "Patch", "head": "patch", "base": "main" }));
    let runner = Runner::register(&gitea);
    (0..4).for_each(|_| runner.fail_next_job());

    project.settle("");
    let failed = project.json("show web#1")["attrs"]["failed_checks"].take();
    let logs: Value =
        failed.as_array().unwrap().iter().map(|check| (text(&check["name"]), check["log"].clone())).collect();
    let expected = json!({
        "ci / lint (pull_request)": "Compiling\nlint failed on pull_request",
        "ci / lint (push)": "Compiling\nlint failed on push",
        "ci / unit (pull_request)": "Compiling\nunit failed on pull_request",
        "ci / unit (push)": "Compiling\nunit failed on push",
    });
    assert_eq!(logs, expected, "{failed:#}");
}
