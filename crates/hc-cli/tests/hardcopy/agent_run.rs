//! `hardcopy agent run`, with streams that were recorded from the real hosts.

use std::fs;

use hc_testkit::{Output, Project, eventually, wait_for};
use serde_json::{Value, json};

use crate::support::*;

const HOSTS: [&str; 3] = ["claude", "codex", "gemini"];

/// A project whose `host` prints the stream of a recorded `case`, and keeps its own arguments. It is
/// in no sandbox unless it has a workspace.
pub(crate) fn replaying(host: &str, case: &str) -> Project {
    let project = local_project().env("HC_SANDBOX", "off");
    let recorded = |name: String| {
        let text = fs::read_to_string(in_repository("fixtures/agent-runs").join(name)).expect("a fixture");
        text.replace("/project/tree/", "")
    };
    let stream = recorded(format!("{host}-{case}.jsonl"));
    if host == "codex" {
        let first: Value = serde_json::from_str(stream.lines().next().unwrap_or_default()).expect("a line of JSON");
        let rollout = format!("home/.codex/sessions/2026/01/01/rollout-now-{}.jsonl", text(&first["thread_id"]));
        project.write(&rollout, recorded(format!("codex-{case}.rollout.jsonl")));
    }
    project.write("stream", stream);
    project.program(host, r#"printf '%s\n' "$@" >"$PROJECT/arguments"; cat >"$PROJECT/stdin"; cat "$PROJECT/stream""#);
    project
}

#[track_caller]
pub(crate) fn run(project: &Project, arguments: &str) -> Output {
    project.shell(&format!(r#"echo 'Do the job.' | "$HARDCOPY" agent run {arguments}"#))
}

pub(crate) fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).expect("a line of JSON")).collect()
}

/// The result in the output of `--json`.
pub(crate) fn result(output: &Output) -> Value {
    json_lines(&output.stdout).pop().expect("a result")
}

#[test]
fn the_transcript_of_each_host() {
    for host in HOSTS {
        let output = run(&replaying(host, "work"), &format!("{host} --allow 'build all' --price 2,10")).exits(0);
        let (first_line, rest) = output.stdout.split_once('\n').unwrap();
        assert!(first_line.starts_with(&format!("Started {host}:")), "{first_line}");
        insta::assert_snapshot!(format!("transcript_of_{host}"), rest);
    }
}

#[test]
fn a_run_that_has_not_finished_says_why_though_its_host_exits_0() {
    for host in HOSTS {
        for (case, flags, code, cause) in [
            ("refused", "--read-only", 1, "every attempt to change something was refused"),
            ("guarded", "", 1, "a guard says: A force push is not allowed here"),
            ("error", "", 1, "the model is tired"),
            ("limit", "", 75, "usage limit"),
        ] {
            let output = run(&replaying(host, case), &format!("{host} {flags}")).exits(code);
            assert!(output.stderr.contains(cause) && output.stderr.lines().count() == 1, "{host} {case}: {output:#?}");
        }
    }
}

#[test]
fn a_stream_with_no_result_is_a_failure() {
    for host in HOSTS {
        let project = replaying(host, "work");
        project.program(host, r#"head -n 4 "$PROJECT/stream"; echo 'Error: out of memory' >&2"#);
        run(&project, host).exits(1).says(&format!("{host} exited with 0 and no result: Error: out of memory"));
    }
}

#[test]
fn a_line_that_is_not_understood_changes_nothing_and_is_kept_raw() {
    let noise: &[u8] = b"\nnot json\n[1]\n{\"type\":\"novelty\"}\n{\"type\":\"assistant\",\"message\":7}\n\xff\xfe\r\n";
    for host in HOSTS {
        let project = replaying(host, "work");
        let expected = result(&run(&project, &format!("{host} --json")).exits(0));
        let stream = project.read("stream").replace('\n', "\r\n");
        let noisy: Vec<u8> = stream.split_inclusive('\n').flat_map(|line| [line.as_bytes(), noise].concat()).collect();
        project.write("stream", &noisy);
        assert_eq!(result(&run(&project, &format!("{host} --json --raw raw")).exits(0)), expected);
        assert_eq!(fs::read(project.path("raw")).unwrap(), noisy);
    }
}

#[test]
fn the_reports_add_up_to_the_result() {
    for host in HOSTS {
        let project = replaying(host, "work").env("HC_REPORT", "reports");
        let result = result(&run(&project, &format!("{host} --json --price 2,10")).exits(0));
        let reports = json_lines(&project.read("reports"));
        let sum = |key: &str| reports.iter().filter_map(|report| report[key].as_f64()).sum::<f64>();
        assert_eq!(sum("tokens"), 8800.0);
        assert!((sum("cost_usd") - result["cost_usd"].as_f64().unwrap()).abs() < 1e-9);
        assert!(reports.contains(&json!({ "session": result["session"], "cost_is_final": false })));
        assert!(reports.contains(&json!({ "progress": "Bash build all" })));
        let summary = "I have added **hello.txt**.";
        let last = json!({ "session": result["session"], "summary": summary, "cost_is_final": true });
        assert_eq!(reports.last(), Some(&last));

        let project = replaying(host, "limit").env("HC_REPORT", "reports");
        let result = self::result(&run(&project, &format!("{host} --json")).exits(75));
        let last = json_lines(&project.read("reports")).pop().unwrap();
        assert_eq!(json!([last["error"], text(&last["retry_at"])]), json!([result["error"], result["retry_at"]]));
    }
}

#[test]
fn a_session_of_another_host_or_of_no_host_is_not_passed_on() {
    let id = "00000000-0000-4000-8000-000000000000";
    for session in ["", &format!("codex:{id}"), "claude:--dangerously-skip-permissions", "claude:../../x"] {
        let project = replaying("claude", "work").env("HC_SESSION", session);
        let notice = if session.is_empty() { "starting a new session" } else { "starting afresh" };
        run(&project, "claude --resume").exits(0).says(notice);
        assert!(!project.read("arguments").contains("--resume"));
    }
    let project = replaying("claude", "work").env("HC_SESSION", &format!("claude:{id}")).env("HC_MAX_COST", "2.5");
    run(&project, "claude --resume --model opus -- --worktree 'a b'").exits(0);
    let expected = format!("--model=opus\n--max-budget-usd=2.5\n--resume={id}\n--worktree\na b\n");
    assert!(project.read("arguments").ends_with(&expected));
}

#[test]
fn a_prompt_arrives_as_text_however_it_was_saved() {
    let project = replaying("codex", "work");
    project.write("utf8", "\u{feff}Café $(record no)");
    project.write("utf16", "\u{feff}Café $(record no)".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    for file in ["utf8", "utf16"] {
        project.shell(&format!(r#""$HARDCOPY" agent run codex <{file}"#)).exits(0);
        assert_eq!(project.read("stdin"), "Café $(record no)");
    }
}

#[test]
fn a_mistake_is_named_before_any_host_starts() {
    let project = replaying("claude", "work");
    project.run("agent run claude").exits(2).says("stdin is empty");
    run(&project, "cursor").exits(2).says("possible values");
    run(&project, "claude --allow 'a),Bash(*'").exits(2).says("cannot be allowed");
    run(&project, "claude --price 3").exits(2).says("as in 1.25,10");
    run(&project, "claude --guards gone.json --dialect claude").exits(1).says("gone.json");
    run(&project, "claude --program gone").exits(1).says("gone is no program");
    project.shell(r#"echo Hi | HC_MAX_COST=lots "$HARDCOPY" agent run claude"#).exits(2).says("no number");
    project.shell(r#"head -c 9000000 /dev/zero | "$HARDCOPY" agent run claude"#).exits(2).says("8 MiB");
    project.shell(r#"echo Hi | PATH=/none "$HARDCOPY" agent run codex"#).exits(1).says("npm install -g @openai/codex");
    assert!(!project.path("arguments").exists());
}

#[test]
fn a_host_that_ignores_term_is_killed_with_all_that_it_started() {
    let project = local_project();
    project.program("codex", r#"trap '' TERM; (sh -c 'record $$; exec hold' &); record $$; hold"#);
    project.write("prompt", "Do the job.");
    let agent =
        project.start(project.command("sh").args(["-c", r#"exec "$HARDCOPY" agent run codex --no-sandbox <prompt"#]));
    let pids = wait_for("both have begun", || Some(project.ran()).filter(|pids| pids.len() == 2));
    agent.terminate().exits(130).says("the agent was stopped");
    eventually("both are gone", || !pids.iter().any(is_alive));
}

#[test]
fn a_hook_finds_hardcopy_though_the_path_lacks_it() {
    let project = give_job(replaying("claude", "work"), "run: hardcopy agent run claude\nstdin: Do the job.");
    let cron = r#"PATH="$PROJECT/.bin:/usr/bin:/bin" "$HARDCOPY""#;
    assert_eq!(project.shell(&format!("{cron} check")).exits(0).stderr, "");
    project.shell(&format!("{cron} sync --wait")).exits(0);
    assert_eq!(project.states(), ["succeeded"]);
    project.run("logs 1").exits(0).says("Finished: 8800 tokens");
}

#[test]
fn check_warns_of_an_agent_that_could_do_nothing() {
    let project = local_project();
    HOSTS.iter().for_each(|host| project.program(host, "exit 1"));
    for (command, warning) in [
        ("claude -p Go", "`claude -p` has no permission flag"),
        ("cd . && codex exec Go", "use `hardcopy agent run codex`"),
        ("gemini --prompt=Go", "`gemini --prompt=Go` has no permission flag"),
        ("hardcopy agent run claude", "the agent has no prompt"),
        ("claude -p Go --permission-mode acceptEdits", ""),
        ("codex exec --sandbox workspace-write Go", ""),
        ("gemini -p Go --yolo", ""),
        ("echo Go | hardcopy agent run gemini", ""),
    ] {
        project.config(&format!("{FILE_SOURCE}hooks:\n{}", hook("job", &format!("run: {command}"))));
        let said = project.run("check").exits(0).stderr;
        assert!(said.contains(warning) && said.is_empty() == warning.is_empty(), "{command}: {said}");
    }
}

#[test]
fn the_hint_for_a_refused_command_allows_no_more_than_that() {
    for (command, flag) in [
        ("python -m pytest -x tests", json!("--allow 'python -m pytest'")),
        (".venv/bin/python3.12 manage.py test", json!("--allow '.venv/bin/python3.12 manage.py test'")),
        ("uv run python -m pytest", json!("--allow 'uv run python -m pytest'")),
        ("npm run build -- --fast", json!("--allow 'npm run build'")),
        ("npx jest --ci", json!("--allow 'npx jest'")),
        ("python -c 'print(1)'", json!(null)),
        ("bash", json!(null)),
    ] {
        let project = replaying("claude", "work");
        project.write("stream", project.read("stream").replace("deploy now", command));
        let events = json_lines(&run(&project, "claude --json").stdout);
        assert_eq!(events.iter().find(|event| event["event"] == "refusal").unwrap()["flag"], flag, "{command}");
    }
}

#[test]
fn a_repair_resumes_by_itself_and_brings_its_task_to_a_new_session() {
    let project = replaying("claude", "work").env("HC_TASK_FILE", "task");
    project.write("task", "Add a walrus.");
    run(&project, "claude").exits(0);
    assert!(project.read("stdin").contains("Add a walrus.") && project.read("stdin").contains("Do the job."));
    let project = project.env("HC_SESSION", "claude:00000000-0000-4000-8000-000000000000");
    run(&project, "claude").exits(0);
    assert!(project.read("arguments").contains("--resume=") && !project.read("stdin").contains("walrus"));
}
