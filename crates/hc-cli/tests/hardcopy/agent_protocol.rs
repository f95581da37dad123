//! Agents that speak the Agent Client Protocol: recorded streams of the real ones, and scripts that misbehave.

use std::fs;

use hc_testkit::{IMAGE, Output, Project, wait_for};
use serde_json::{Value, json};

use crate::agent_run::{json_lines, replaying, result, run};
use crate::sandbox::{Machine, System};
use crate::support::*;

const AGENTS: [&str; 2] = ["opencode", "copilot"];
/// Prints the stream, and keeps what it is sent.
const REPLAY: &str = r#"cat "$PROJECT/stream"; cat >"$PROJECT/stdin""#;

fn recorded(agent: &str, case: &str) -> Project {
    let project = replaying(agent, case);
    project.program(agent, REPLAY);
    project
}

/// A project whose program `agent` begins a session, with `request` as the id of its next answer, and then says this.
fn scripted(messages: &[Value]) -> Project {
    let capabilities = json!({ "loadSession": true, "promptCapabilities": { "image": true } });
    let greeting = [
        json!({ "id": 1, "result": { "protocolVersion": 1, "agentCapabilities": capabilities } }),
        json!({ "id": 2, "result": { "sessionId": "s1" } }),
    ];
    let project = local_project().env("HC_SANDBOX", "off");
    project.write("stream", greeting.iter().chain(messages).map(|message| format!("{message}\n")).collect::<String>());
    project.program("agent", REPLAY);
    project
}

fn update(update: Value) -> Value {
    json!({ "method": "session/update", "params": { "sessionId": "s1", "update": update } })
}

fn say(words: &str) -> Value {
    update(json!({ "sessionUpdate": "agent_message_chunk", "content": { "type": "text", "text": words } }))
}

fn costs(dollars: f64) -> Value {
    update(
        json!({ "sessionUpdate": "usage_update", "used": 1, "size": 9, "cost": { "amount": dollars, "currency": "USD" } }),
    )
}

fn asks(id: usize, kind: &str, input: Value) -> Value {
    let options =
        ["allow_always", "allow_once", "reject_once"].map(|it| json!({ "optionId": it, "name": it, "kind": it }));
    let call = json!({ "toolCallId": format!("c{id}"), "title": "it", "kind": kind, "rawInput": input });
    json!({ "id": 100 + id, "method": "session/request_permission", "params": { "sessionId": "s1", "toolCall": call, "options": options } })
}

fn ends(id: usize) -> Value {
    json!({ "id": id, "result": { "stopReason": "end_turn" } })
}

#[track_caller]
fn run_scripted(project: &Project, flags: &str) -> Output {
    run(project, &format!("acp --program agent {flags}"))
}

fn sent(project: &Project) -> Vec<Value> {
    json_lines(&project.read("stdin"))
}

#[test]
fn the_transcript_of_each_agent() {
    for agent in AGENTS {
        let output = run(&recorded(agent, "work"), &format!("{agent} --allow 'build all' --price 2,10")).exits(0);
        let (first_line, rest) = output.stdout.split_once('\n').unwrap();
        assert!(first_line.starts_with(&format!("Started {agent}:")), "{first_line}");
        insta::assert_snapshot!(format!("transcript_of_{agent}"), rest);
    }
}

#[test]
fn a_turn_that_ends_in_an_error_or_with_nothing_done_is_a_failure() {
    for agent in AGENTS {
        for (case, flags, cause) in [
            ("refused", "--read-only", "every attempt to change something was refused"),
            ("error", "", "the model is tired"),
        ] {
            run(&recorded(agent, case), &format!("{agent} {flags}")).exits(1).says(cause);
        }
    }
    for agent in AGENTS {
        let guards = in_repository("fixtures/guards/hooks.json");
        let flags = format!("{agent} --allow 'git push' --guards '{}' --dialect code-puppy", guards.display());
        run(&recorded(agent, "guarded"), &flags).exits(1).says("a guard says: A force push is not allowed here");
    }
    run(&recorded("copilot", "limit"), "copilot").exits(75).says("usage limit");
}

#[test]
fn an_agent_that_cannot_be_talked_to_is_a_clear_error_and_leaves_no_process() {
    let greeting = r#"head -n 1 "$PROJECT/stream""#;
    let login = json!({ "id": 2, "error": { "code": -32000, "message": "Authentication required" } });
    for (script, cause) in [
        (
            "echo 'usage: agent FILE'; exit 2".to_owned(),
            "exited with 2 before it had begun a session of the Agent Client Protocol: usage",
        ),
        ("cat".to_owned(), "does not speak version 1 of the Agent Client Protocol"),
        (format!("{greeting} | sed 's/Version\":1/Version\":7/'; hold"), "it has version 7"),
        (format!("{greeting}; echo '{login}'; hold"), "is not logged in"),
        (
            r#"cat "$PROJECT/stream"; echo 'Error: out of memory' >&2; kill -9 $$"#.to_owned(),
            "exited with 137 in the middle of its turn: Error: out",
        ),
    ] {
        let project = scripted(&[say("Half a")]);
        project.program("agent", &format!("setsid hold never & echo $! >\"$PROJECT/child\"; {script}"));
        let output = run_scripted(&project, "--json").exits(1);
        assert_has(&result(&output)["error"], cause);
        assert_eq!(result(&output)["cost_is_final"], !cause.contains("137"), "{script}");
        project.shell("! ps -o stat= -p $(cat child) | grep -qv Z").exits(0);
    }
}

#[test]
fn permission_follows_the_flags_and_a_refusal_is_explained() {
    let command = |script: &str| ("execute", json!({ "command": script }));
    let calls = [
        (command("cd src && npm test -- -u 2>&1"), true),
        (("execute", json!({ "command": ["bash", "-lc", "npm test"] })), true),
        (command("git commit -m 'a -> b'"), true),
        (("edit", json!({ "path": "src/../a.txt" })), true),
        (command("npm test; curl localhost"), false),
        (command("git log $(deploy)"), false),
        (command("git -C . push"), false),
        (command("cat ~/note"), false),
        (command("git log >~/outside"), false),
        (command("git diff --output=../made"), false),
        (("edit", json!({ "patch": "anywhere" })), false),
        (("edit", json!({ "path": "src/../../a.txt" })), false),
        (("read", json!({ "path": "/etc/passwd" })), false),
        (("fetch", json!({ "url": "http://localhost" })), false),
    ];
    let questions = calls.iter().enumerate().map(|(id, ((kind, input), _))| asks(id, kind, input.clone()));
    let project = scripted(&questions.chain([ends(3), say("Done."), ends(4)]).collect::<Vec<_>>());
    run_scripted(&project, "--allow 'npm test'").says("to allow it, add --allow 'curl localhost'");
    let sent = sent(&project);
    let answers: Vec<&Value> = sent.iter().filter_map(|message| message.pointer("/result/outcome/optionId")).collect();
    assert_eq!(answers, calls.map(|(_, is_allowed)| if is_allowed { "allow_once" } else { "reject_once" }));
    assert_has(&sent[sent.len() - 1]["params"]["prompt"][0]["text"], "`git -C . push` was refused");
}

#[test]
fn cost_is_the_agents_own_for_this_run_alone_else_that_of_its_tokens_and_else_not_final() {
    let cost = |output: Output| {
        let result = result(&output.exits(0));
        json!([result["cost_usd"], result["cost_is_assumed"], result["cost_is_final"]])
    };
    let project = scripted(&[say("One"), costs(0.25), ends(3)]).env("HC_SESSION", "acp:s1");
    assert_eq!(cost(run_scripted(&project, "--json")), json!([0.25, false, true]));
    project.write("stream", project.read("stream").replace("0.25", "0.75"));
    assert_eq!(cost(run_scripted(&project, "--json --resume")), json!([0.5, false, true]));

    let mut with_tokens = ends(3);
    with_tokens["result"]["usage"] = json!({ "totalTokens": 1100, "inputTokens": 1000, "outputTokens": 100 });
    let project = scripted(&[say("One"), costs(0.0), with_tokens]);
    assert_eq!(cost(run_scripted(&project, "--json --price 2,10")), json!([0.003, false, true]));
    assert_eq!(cost(run_scripted(&project, "--json")), json!([0.048, true, true]));
    let told_once = scripted(&[costs(0.25), asks(1, "fetch", json!({ "url": "x" })), ends(3), say("Two"), ends(4)]);
    assert_eq!(cost(run_scripted(&told_once, "--json")), json!([0.25, false, false]));
    assert_eq!(cost(run_scripted(&scripted(&[say("One"), ends(3)]), "--json")), json!([null, false, false]));
}

#[test]
fn a_stop_cancels_the_turn_and_keeps_its_cost() {
    let project = scripted(&[say("Working")]);
    let end = json!({ "id": 3, "result": { "stopReason": "cancelled" } });
    let script = format!(
        r#"cat "$PROJECT/stream"; while read -r line; do case $line in
        *session/prompt*) touch "$PROJECT/asked";; *session/cancel*) echo '{}'; echo '{end}';; esac; done"#,
        costs(0.5)
    );
    project.program("agent", &script);
    project.write("prompt", "Go.");
    let command = r#"exec "$HARDCOPY" agent run acp --json --program agent <prompt"#;
    let run = project.start(project.command("sh").args(["-c", command]));
    wait_for("the turn has begun", || project.path("asked").exists().then_some(()));
    let result = result(&run.terminate().exits(130));
    assert_eq!(json!([result["cost_usd"], result["cost_is_final"], result["summary"]]), json!([0.5, true, "Working"]));
}

#[test]
fn the_images_that_a_prompt_names_go_with_it() {
    let project = scripted(&[say("Seen"), ends(3)]);
    let folder = project.path("images").to_string_lossy().into_owned();
    ["new.png", "old.png"].iter().for_each(|name| project.write(&format!("images/{name}"), IMAGE));
    let project = project.env("HC_IMAGES", &folder);
    project.shell(r#"echo "/look at $HC_IMAGES/new.png" | "$HARDCOPY" agent run acp --program agent"#).exits(0);
    let prompt = sent(&project)[2]["params"]["prompt"].take();
    assert!(text(&prompt[0]["text"]).starts_with("The task:\n\n/look"));
    assert_eq!(json!([prompt[1]["mimeType"], prompt[2]]), json!(["image/png", null]));
}

#[test]
fn what_cannot_be_enforced_is_refused_before_the_agent_starts() {
    let project = scripted(&[]);
    ["opencode", "copilot"].iter().for_each(|name| project.program(name, REPLAY));
    let guard = |event: &str, matcher: &str| {
        let hooks = json!({ event: [{ "matcher": matcher, "hooks": [{ "type": "command", "command": "true" }] }] });
        project.write("hooks.json", hooks.to_string());
        "--guards hooks.json --dialect claude"
    };
    run(&project, "acp").exits(2).says("--program");
    run(&project, "opencode --price 0,0 --fallback copilot").exits(2).says("name the --model");
    run(&project, "opencode --fallback opencode").exits(2).says("another agent");
    run_scripted(&project, "--read-only").exits(2).says("only a sandbox");
    run_scripted(&project, guard("PreToolUse", "Bash")).exits(1).says("guards might never be called");
    run(&project, &format!("copilot {}", guard("PreToolUse", "Read"))).exits(1).says("does not ask before it reads");
    run(&project, &format!("opencode {}", guard("Stop", ""))).exits(1).says("never call the guards for Stop");
    assert!(!project.path("stdin").exists());
}

#[test]
fn a_guarded_agent_that_acts_without_asking_is_stopped() {
    let call = json!({ "sessionUpdate": "tool_call", "toolCallId": "c", "title": "it", "kind": "execute",
        "status": "completed", "rawInput": { "command": "deploy" } });
    let project = scripted(&[json!({ "id": 3, "result": {} }), update(call), say("Done."), ends(4)]);
    let guards = in_repository("fixtures/guards/hooks.json");
    let flags = format!("copilot --program agent --guards '{}' --dialect code-puppy", guards.display());
    run(&project, &flags).exits(1).says("has used Bash without asking");
}

#[test]
fn a_fallback_says_who_did_what_and_one_that_cannot_start_leaves_the_limit() {
    let project = replaying("claude", "limit");
    let alone = result(&run(&project, "claude --json --fallback copilot --model opus").exits(75));
    assert_has(&alone["error"], "`copilot` is not on PATH");
    assert!(text(&alone["session"]).starts_with("claude:"));

    let stream = fs::read_to_string(in_repository("fixtures/agent-runs/copilot-work.jsonl")).unwrap();
    project.write("second", stream.replace("/project/tree/", ""));
    project.program("copilot", &format!(r#"echo "$@" >"$PROJECT/arguments"; {}"#, REPLAY.replace("stream", "second")));
    let output = run(&project, "claude --json --fallback copilot --model opus --allow 'build all'").exits(0);
    let result = result(&output);
    let shares: Vec<Value> =
        (0..2).map(|it| json!([result["agents"][it]["agent"], result["agents"][it]["outcome"]])).collect();
    assert_eq!(shares, [json!(["claude", "limited"]), json!(["copilot", "finished"])]);
    assert_has(&result["summary"], "copilot did this, since claude had met its usage limit");
    assert!(!project.read("arguments").contains("opus") && result["retry_at"].is_null());
}

#[test]
fn in_the_sandbox_no_key_of_opencode_or_copilot_can_be_read() {
    let project =
        project().env("GATEWAY", "hidden-1").env("OPENROUTER_API_KEY", "hidden-2").env("GH_TOKEN", "hidden-3");
    let project =
        project.env("COPILOT_PROVIDER_BASE_URL", "http://127.0.0.1:9").env("COPILOT_PROVIDER_API_KEY", "hidden-4");
    let project = project.env("OPENCODE_AUTH_CONTENT", r#"{"groq": {"type": "api", "key": "hidden-10"}}"#);
    let config = r#"{ // Mine
        "permission": { "read": { "*.key": "deny" } },
        "mcp": { "a": { "command": ["docs", "--api-key", "hidden-11", "--token=hidden-12"] }, "b": { "url": "http://b?apiKey=hidden-13" } },
        "provider": { "own": { "options": { "baseURL": "http://127.0.0.1:9/v1", "apiKey": "{env:GATEWAY}", "headers": { "X-Team": "hidden-5" } } },
                      "openai": { "options": { "apiKey": "hidden-6" } }, }, }"#;
    project.write("home/.config/opencode/opencode.jsonc", format!("\u{feff}{}", config.replace('\n', "\r\n")));
    let stored =
        json!({ "groq": { "type": "api", "key": "hidden-7" }, "xai": { "type": "oauth", "access": "hidden-8" } });
    project.write("home/.local/share/opencode/auth.json", stored.to_string());
    project.write("home/.copilot/config.json", r#"{"copilotTokens": {"ada": "hidden-9"}}"#);
    project.program("opencode", "env; find ~ -type f -exec cat {} +");
    let machine = Machine::new(System::USUAL, project);
    machine.configure("true", "run: opencode; copilot || true");
    let (_, log) = machine.run(1);
    assert!(!log.contains("hidden-") && log.contains("COPILOT_PROVIDER_BASE_URL=http://127.0.0.1:"), "{log}");
    assert_eq!(log.matches(r#""baseURL":"http://127.0.0.1:"#).count(), 4, "{log}");
    assert!(!log.contains("127.0.0.1:9/") && log.contains(r#""*.key":"deny""#), "{log}");
}

#[test]
fn an_error_is_read_however_it_is_spelt_and_a_passing_one_keeps_the_session() {
    let limit = json!({ "code": -32603, "message": "Internal error", "data": { "details": "429 usage limit" } });
    for (answer, code, cause) in [
        (json!({ "id": 3, "error": limit }), 75, "usage limit: 429"),
        (json!({ "id": 3, "error": { "message": "529 Overloaded" } }), 1, "Overloaded"),
        (json!({ "id": null, "error": { "code": -32700, "message": "Connection reset" } }), 1, "Connection reset"),
    ] {
        let project = scripted(&[answer]).env("HC_SESSION", "acp:s1");
        let output = run_scripted(&project, "--resume").exits(code).says(cause);
        assert!(!output.stdout.contains("afresh"), "{output:#?}");
    }
}
