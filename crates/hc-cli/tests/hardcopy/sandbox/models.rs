//! The key stays in the proxy, which counts. `curl` is the agent.

use std::sync::{Arc, Mutex};

use hc_testkit::{Project, Reply, Server, eventually};
use serde_json::{Value, json};

use super::{Machine, System, on_each_system};
use crate::support::*;

const KEY: &str = "sk-marker-key";
/// It costs $0.50.
const CALL: &str = r#"call() { curl -s -H "x-api-key: $ANTHROPIC_API_KEY" -d '{ "model": "claude-haiku-4-5" }' "$ANTHROPIC_BASE_URL${1:-/v1/messages}"; echo; }"#;

/// Each request's path and key.
type Requests = Arc<Mutex<Vec<String>>>;

fn provider() -> (Server, Requests, Project) {
    let requests = Requests::default();
    let seen = requests.clone();
    let server = Server::start(move |request| {
        let key = ["x-api-key", "authorization", "x-goog-api-key"]
            .map(|name| request.header(name).unwrap_or_default())
            .concat();
        seen.lock().expect("no handler panics").push(format!("{} {key}", request.url.path()));
        let usage = json!({ "input_tokens": 250_000, "output_tokens": 50_000 });
        let of_google = json!({ "promptTokenCount": 1_000_000, "candidatesTokenCount": 0 });
        match request.query("fail") {
            Some(_) => Reply::new(401, format!("{key} is wrong")),
            None => Reply::new(
                200,
                json!({ "usage": usage, "usageMetadata": of_google, "candidates": [{ "finishReason": "STOP" }] }),
            ),
        }
    });
    let project = project().env("ANTHROPIC_API_KEY", KEY).env("ANTHROPIC_BASE_URL", &server.url());
    (server, requests, project)
}

fn run(script: &str) -> String {
    format!("run: {}", Value::from(format!("{CALL}\n{script}")))
}

on_each_system!(the_key_goes_only_to_the_providers_model_calls_and_each_is_counted_once);
fn the_key_goes_only_to_the_providers_model_calls_and_each_is_counted_once(system: System) {
    let (_server, requests, project) = provider();
    let machine = Machine::new(system, project);
    let script = "env; cat /proc/*/environ; call; call /v1/files; call /v1/messages/batches; call '/v1/messages?fail'
        ANTHROPIC_API_KEY=guess call; call; hardcopy report --cost-usd 0.5";
    let setup = Value::from(format!("{CALL}; env; call; true"));
    machine.configure("true", &format!("workspace: {{ setup: {setup} }}\nmax_cost: 5\n{}", run(script)));
    let (run, log) = machine.run(1);
    assert_eq!(json!([run["state"], run["cost_usd"], run["tokens"]]), json!(["succeeded", 1.0, 600_000]), "{log}");
    assert!(!log.contains(KEY) && log.contains("*** is wrong"), "{log}");
    assert_eq!(*requests.lock().expect("no handler panics"), vec![format!("/v1/messages {KEY}"); 3]);
}

#[test]
fn each_providers_key_goes_to_that_provider_alone() {
    let (server, requests, project) = provider();
    let project =
        project.env("OPENAI_API_KEY", "sk-openai").env("OPENAI_BASE_URL", &format!("{}/openai/v1", server.url()));
    let project =
        project.env("GEMINI_API_KEY", "sk-google").env("GOOGLE_GEMINI_BASE_URL", &format!("{}/google", server.url()));
    let machine = Machine::new(System::USUAL, project);
    let script = r#"env; post() { curl -s --path-as-is -H "authorization: Bearer $OPENAI_API_KEY" -d "{ \"model\": \"gpt-5\" $2 }" "$1"; }
        post $OPENAI_BASE_URL/responses; post $OPENAI_BASE_URL/responses ', "background": true'; post $OPENAI_BASE_URL/v1/messages
        post $GOOGLE_GEMINI_BASE_URL/v1beta/models/gemini-2.5-pro:generateContent; post $GOOGLE_GEMINI_BASE_URL/v1/models/../files:countTokens"#;
    machine.configure("true", &run(script));
    let (run, log) = machine.run(1);
    assert!(!log.contains("sk-"), "{log}");
    assert_eq!(run["cost_usd"], 0.8125 + 1.25);
    let expected =
        ["/openai/v1/responses Bearer sk-openai", "/google/v1beta/models/gemini-2.5-pro:generateContent sk-google"];
    assert_eq!(*requests.lock().unwrap(), expected);
}

#[test]
fn a_streamed_chat_completion_is_counted_though_it_does_not_ask_for_its_usage() {
    let server = Server::start(|request| {
        let sent: Value = serde_json::from_slice(&request.body).expect("JSON");
        let usage = json!({ "prompt_tokens": 0, "completion_tokens": 50_000 });
        let usage = Some(usage).filter(|_| sent["stream_options"]["include_usage"] == true);
        Reply::new(200, format!("data: {}\n\ndata: [DONE]\n\n", json!({ "usage": usage })))
    });
    let project = project().env("OPENAI_API_KEY", KEY).env("OPENAI_BASE_URL", &server.url());
    let machine = Machine::new(System::USUAL, project);
    let script = r#"curl -s -H "authorization: Bearer $OPENAI_API_KEY" -d '{ "model": "gpt-5", "stream": true }' $OPENAI_BASE_URL/chat/completions"#;
    machine.configure("true", &run(script));
    assert_eq!(machine.run(1).0["cost_usd"], 0.5);
}

#[test]
fn a_local_models_price_does_not_make_a_providers_model_free() {
    let (_server, _requests, project) = provider();
    let machine = Machine::new(System::USUAL, project);
    machine.configure("true", &run("call; exit; hardcopy agent run opencode --price 0,0"));
    assert_eq!(machine.run(1).0["cost_usd"], 0.5);
}

#[test]
fn past_max_cost_it_refuses_whatever_the_command_reports() {
    let (_server, requests, project) = provider();
    let machine = Machine::new(System::USUAL, project);
    let script = r#"for n in 1 2 3 4 5; do call; echo '{ "cost_usd": 0, "cost_is_final": true }' >"$HC_REPORT"; done"#;
    machine.configure("true", &format!("max_cost: 1\n{}", run(script)));
    let (run, log) = machine.run(1);
    assert!(log.contains("`max_cost` is spent"), "{log}");
    assert_eq!((requests.lock().unwrap().len(), &run["cost_usd"]), (2, &json!(1.0)));
}

#[test]
fn the_proxy_outlives_its_worker_and_a_killed_agents_cost_is_known() {
    let (_server, requests, project) = provider();
    project.write("gate/.keep", "");
    let machine = Machine::new(System::USUAL, project);
    let project = &machine.project;
    let script = r#"call; until [ -e "$(dirname "$HC_CONFIG")/gate/open" ]; do sleep 0.02; done; call; kill -9 $$"#;
    machine.configure("{ read: gate }", &format!("max_cost: 5\n{}", run(script)));
    project.run("run job items:1").exits(0);
    eventually("it has called", || requests.lock().unwrap().len() == 1);
    eventually("no worker lives", || project.kill_workers() == 0);
    project.write("gate/open", "");
    eventually("it has called again", || requests.lock().unwrap().len() == 2);
    project.run("sync --wait");
    assert_eq!(project.reaches(1, "failed")["exit_code"], 137);
    let total = &project.json("cost")["total"];
    assert_eq!(json!([total["total_usd"], total["assumed_usd"]]), json!([1.0, 0.0]));
}

#[test]
fn only_the_hosts_own_step_gets_its_login_and_a_renewal_reaches_the_user() {
    let project = project();
    let login =
        |token: &str| json!({ "claudeAiOauth": { "accessToken": token, "subscriptionType": "maximal" } }).to_string();
    project.write("home/.claude/.credentials.json", login("marker-first"));
    let renew = format!(
        "cd ~/.claude; hardcopy report --summary \"$(cat .credentials.json) marker-\"; echo '{}' >.credentials.json",
        login("marker-second").replacen('{', r#"{ "https://added.example": { "type": "wellknown" },"#, 1)
    );
    project.program("claude", &renew);
    project.shell("mkdir -p ../tools; mv .bin/claude ../tools").exits(0);
    let path = format!("{}:{}", project.path("../tools").canonicalize().unwrap().display(), env!("PATH"));
    let machine = Machine::new(System::USUAL, project.env("PATH", &path));
    machine.configure("true", "steps:\n  - run: claude\n  - run: '! cat ~/.claude/.credentials.json'");
    let (run, log) = machine.run(1);
    assert_eq!(json!([run["state"], run["summary"]]), json!(["succeeded", login("***") + " marker-"]), "{log}");
    assert_eq!(machine.project.read("home/.claude/.credentials.json").trim(), login("marker-second"));

    machine.configure("true", "run: hardcopy report --summary 'marker-first marker-second'");
    assert_eq!(machine.run(1).0["summary"], "*** ***");
}
