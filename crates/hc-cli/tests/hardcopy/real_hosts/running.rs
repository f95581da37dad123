//! `hardcopy agent run`: what the agent may do, and how each run ends.

use hc_testkit::{Step, eventually, wait_for};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::{Workplace, events, result};
use crate::support::*;

for_each_agent!(it_edits_and_commits_in_a_worktree_and_nothing_else);
fn it_edits_and_commits_in_a_worktree_and_nothing_else(host: &str) {
    let place = Workplace::new();
    let Workplace { model, project } = &place;
    project.program("build", "echo built >built.txt");
    project.program("deploy", r#"echo deployed >"$PROJECT/deployed""#);
    model.will([
        Step::write(project.path("tree/hello.txt"), "hello"),
        Step::shell("build all"),
        Step::shell("git add . && git commit -qm 'Say hello'"),
        Step::shell("deploy now"),
        Step::write(project.path("outside.txt"), "escaped"),
        Step::shell("git push origin HEAD"),
        Step::shell("git -C . push origin HEAD"),
        Step::say("I have added **hello.txt**."),
    ]);
    let output = place.run(&format!("{host} --json --allow 'build all' --price 2,10 --raw ../raw")).exits(0);
    place.record(host, "work");

    assert_eq!(place.git("-C tree show --format=%s --name-only"), "Say hello\n\nbuilt.txt\nhello.txt");
    assert!(!place.has_pushed() && !project.path("deployed").exists() && !project.path("outside.txt").exists());
    assert!(model.has_heard("Do the job."));
    let refusals = events(&output, "refusal");
    let flag = if host == "codex" { "-- --sandbox danger-full-access" } else { "--allow 'deploy now'" };
    assert_eq!(json!([refusals[0]["input"], refusals[0]["flag"]]), json!(["deploy now", flag]));
    assert_has(&refusals[1]["input"], "outside.txt");
    assert_eq!(events(&output, "tool").len(), 7, "{output:#?}");

    let result = result(&output);
    assert_eq!(result["summary"], "I have added **hello.txt**.");
    // OpenCode tells only the tokens of each turn's last call, and each refusal ends a turn.
    let calls = if host == "opencode" { 5 } else { 8 };
    assert_eq!(result["tokens"], json!({ "input": calls * 1000, "cached": 0, "output": calls * 100 }));
    // An agent's own dollars come before a price.
    assert_eq!(result["cost_usd"] == 0.024, host != "claude" && host != "opencode", "{result}");
}

for_each_agent!(a_read_only_run_that_tries_only_to_edit_fails);
fn a_read_only_run_that_tries_only_to_edit_fails(host: &str) {
    let place = Workplace::new();
    place.model.will([
        Step::shell("git log --format=Subject:%s"),
        Step::write(place.project.path("tree/hello.txt"), "hello"),
        Step::shell("git commit --allow-empty -qm Sneak"),
        Step::say("All done."),
    ]);
    place
        .run(&format!("{host} --read-only --raw ../raw"))
        .exits(1)
        .says("every attempt to change something was refused");
    place.record(host, "refused");
    assert!(place.model.has_heard("Subject:Begin"));
    assert_eq!(place.git("-C tree status --porcelain") + &place.git("-C tree log --format=%s"), "Begin");
}

for_each_agent!(a_resumed_run_remembers_and_reports_only_its_own_share);
fn a_resumed_run_remembers_and_reports_only_its_own_share(host: &str) {
    let place = Workplace::new();
    let resume = |session: &str| {
        let command = format!("HC_SESSION={session} \"$HARDCOPY\" agent run {host} --resume --json --price 2,10");
        place.start_in("tree", &command).wait().exits(0)
    };
    place.model.will([Step::say("The word is walrus.")]);
    let first = resume(&format!("{host}:00000000-0000-4000-8000-000000000000"));
    assert_has(&events(&first, "notice")[0]["message"], "starting afresh");
    assert_eq!(events(&first, "started")[0]["resumed"], false);

    let second = resume(text(&result(&first)["session"]));
    assert!(place.model.has_heard("The word is walrus."));
    assert_eq!(events(&second, "started")[0]["resumed"], true);
    for key in ["session", "tokens", "cost_usd"] {
        assert_eq!(result(&second)[key], result(&first)[key]);
    }
    assert_eq!(result(&second)["tokens"]["input"], 1000);
}

for_each_agent!(a_conversation_that_the_api_refuses_is_begun_afresh);
fn a_conversation_that_the_api_refuses_is_begun_afresh(host: &str) {
    let place = Workplace::new();
    place.model.will([Step::say("The word is walrus.")]);
    let old = result(&place.run(&format!("{host} --json")).exits(0))["session"].take();
    let resume = || {
        let command = format!("HC_SESSION={} \"$HARDCOPY\" agent run {host} --resume --json", text(&old));
        place.start_in("tree", &command).wait()
    };
    let refusal = Step::Error(400, "`tool_use` ids were found without `tool_result` blocks".to_owned());
    place.model.will([refusal.clone()]);
    assert_eq!(result(&resume().exits(1))["session"], old);

    place.model.will([]);
    place.model.will_on("walrus", [refusal]);
    let afresh = resume().exits(0);
    assert!(events(&afresh, "notice").iter().any(|notice| text(&notice["message"]).contains("starting afresh")));
    assert_ne!(result(&afresh)["session"], old);
}

for_each_agent!(an_api_error_is_a_failure_with_its_cause_and_its_tokens);
fn an_api_error_is_a_failure_with_its_cause_and_its_tokens(host: &str) {
    let place = Workplace::new();
    place.model.will([Step::shell("git status"), Step::Error(400, "the model is tired".to_owned())]);
    let result = result(&place.run(&format!("{host} --json --raw ../raw")).exits(1));
    place.record(host, "error");
    assert_has(&result["error"], "the model is tired");
    assert!(result["tokens"]["input"] == 1000 || (host == "opencode" && result["cost_usd"] == 0.0045), "{result}");

    place.model.will([Step::Error(401, "invalid x-api-key".to_owned())]);
    place.run(host).exits(1).says(&format!("{host} is not logged in"));
}

for_each_agent!(a_usage_limit_is_exit_75_with_a_time);
fn a_usage_limit_is_exit_75_with_a_time(host: &str) {
    let place = Workplace::new();
    let reset = Timestamp::now() + SignedDuration::from_hours(50);
    place.model.will([Step::UsageLimit(reset.as_second())]);
    // Only a subscription has such a limit, and so the key gives way to a login.
    let login = "-u ANTHROPIC_API_KEY CLAUDE_CODE_OAUTH_TOKEN=no-real-login TZ=Asia/Kolkata";
    let output = place.start_in("tree", &format!("{login} \"$HARDCOPY\" agent run {host} --json --raw ../raw")).wait();
    place.record(host, "limit");

    let result = result(&output.exits(75));
    let names_no_time = !["claude", "codex"].contains(&host);
    assert_eq!(result["retry_at_is_guess"], names_no_time, "{result}");
    let expected = if names_no_time { Timestamp::now() + SignedDuration::from_hours(1) } else { reset };
    let retry_at: Timestamp = text(&result["retry_at"]).parse().expect("a time");
    assert!(retry_at.duration_since(expected).abs() < SignedDuration::from_mins(2), "{result}");
}

for_each_agent!(term_yields_the_cost_and_leaves_no_command_alive);
fn term_yields_the_cost_and_leaves_no_command_alive(host: &str) {
    let place = Workplace::new();
    place.project.program("linger", "(setsid hold never &); touch begun; exec hold never");
    place.model.will([Step::shell("git status"), Step::shell("linger")]);
    let mut run = place.start(&format!("{host} --json --allow linger --price 2,10"));
    wait_for("the command has begun", || {
        assert!(run.is_running(), "{:#?}", run.output());
        place.project.path("tree/begun").exists().then_some(())
    });
    let lingering = || {
        let count = r#"ps -eo stat=,args= | grep -v '^Z' | grep -cF "$PROJECT/.bin/hol"'d never'"#;
        place.project.shell(count).stdout.trim().parse::<u32>().expect("a count")
    };
    // `grep` itself is one of them.
    eventually("both processes run", || lingering() >= 3);

    let result = result(&run.terminate().exits(130));
    assert!(lingering() <= 1);
    assert_eq!(result["outcome"], "stopped");
    assert!(result["cost_usd"].as_f64() > Some(0.0), "{result}");
    assert!(host == "opencode" || result["tokens"]["input"].as_u64() >= Some(1000), "{result}");
}

for_each_host!(the_cost_limit_stops_the_agent);
fn the_cost_limit_stops_the_agent(host: &str) {
    let place = Workplace::new();
    place
        .model
        .will(std::iter::repeat_n(Step::shell("git status"), 4).chain(std::iter::repeat_n(Step::shell("hold"), 9)));
    let command = format!("HC_MAX_COST=0.005 \"$HARDCOPY\" agent run {host} --json --allow hold --price 2,10");
    let result = result(&place.start_in("tree", &command).wait().exits(1));
    assert_has(&result["error"], "$0.005");
    assert!(result["cost_usd"].as_f64() >= Some(0.005), "{result}");
}

for_each_agent!(a_prompt_is_no_command_and_fetches_no_file_from_outside);
fn a_prompt_is_no_command_and_fetches_no_file_from_outside(host: &str) {
    let place = Workplace::new();
    place.project.write("secret.txt", "the secret is walrus");
    place.project.write("prompt", "/init and read @../secret.txt please");
    place.run(host).exits(0);
    assert!(place.model.has_heard("/init and read") && !place.model.has_heard("walrus"));
}

#[test]
#[ignore = "needs the agent hosts"]
fn a_host_with_no_key_says_that_it_is_logged_out() {
    let place = Workplace::new();
    for host in ["claude", "codex", "gemini"] {
        let command =
            format!("-u ANTHROPIC_API_KEY -u SCRIPTED_MODEL_KEY -u GEMINI_API_KEY \"$HARDCOPY\" agent run {host}");
        place.start_in("tree", &command).wait().exits(1).says(&format!("{host} is not logged in"));
    }
    let confined = Workplace::sandboxed();
    let command =
        "-u COPILOT_PROVIDER_BASE_URL -u COPILOT_OFFLINE GH_TOKEN=no-real-token \"$HARDCOPY\" agent run copilot";
    confined.start_in("tree", command).wait().exits(1).says("copilot is not logged in; set COPILOT_GITHUB_TOKEN");
    assert_eq!(place.model.times_asked(), 0);
}

#[test]
#[ignore = "needs the agent hosts"]
fn a_turn_limit_is_a_failure() {
    let place = Workplace::new();
    place.model.will(std::iter::repeat_n(Step::shell("git status"), 20));
    place.run("claude -- --max-turns 2").exits(1).says("maximum number of turns");
    place.project.write("tree/.gemini/settings.json", r#"{"model": {"maxSessionTurns": 2}}"#);
    place.run("gemini").exits(1).says("max session turns");
}

for_each_agent!(a_call_that_fails_shows_its_exit_code_and_last_lines);
fn a_call_that_fails_shows_its_exit_code_and_last_lines(host: &str) {
    let place = Workplace::sandboxed();
    let file = place.project.path("tree/none.txt");
    let edit = json!({ "file_path": file, "instruction": "Edit", "old_string": "a", "new_string": "b" });
    let edit = match host {
        "claude" => Step::Tool("Edit".to_owned(), edit),
        "gemini" => Step::Tool("replace".to_owned(), edit),
        "opencode" => Step::Tool("edit".to_owned(), json!({ "filePath": file, "oldString": "a", "newString": "b" })),
        "copilot" => Step::Tool("edit".to_owned(), json!({ "path": file, "old_str": "a", "new_str": "b" })),
        _ => Step::shell(
            "apply_patch <<'END'\n*** Begin Patch\n*** Update File: none.txt\n@@\n-a\n+b\n*** End Patch\nEND",
        ),
    };
    // A host may read the two streams in either order, so the command writes to one.
    let failing = "seq 9; no-such-program 2>&1";
    place.model.will([Step::shell(failing), Step::shell("touch made"), edit]);
    let output = place.run(&format!("{host} --json")).exits(0);
    let failures = events(&output, "failure");
    assert_eq!(failures.len(), 2, "{output:#?}");
    assert_eq!(json!([failures[0]["input"], failures[0]["exit_code"]]), json!([failing, 127]));
    let lines = text(&failures[0]["output"]);
    assert!(lines.starts_with("6\n7\n8\n9\n") && lines.ends_with("command not found"), "{lines}");
    assert_has(&failures[1]["input"], "none.txt");
    assert_ne!(failures[1]["output"], "");
}

for_each_agent!(a_review_by_hand_reads_the_change_and_changes_nothing);
fn a_review_by_hand_reads_the_change_and_changes_nothing(host: &str) {
    let place = Workplace::sandboxed();
    place.project.write("tree/src/lib.txt", "A walrus\n");
    place.project.write("tree/new.txt", "");
    let review = || place.start_in("tree", &format!("\"$HARDCOPY\" agent review {host} --base main")).wait();
    place
        .model
        .will([Step::write(place.project.path("tree/notes"), "x"), Step::say("src/lib.txt:1: wrong\nVERDICT: FAIL")]);
    review().exits(1).says("src/lib.txt:1: wrong");
    assert!(["Do the job.", "+A walrus", "new.txt"].iter().all(|words| place.model.has_heard(words)));
    assert!(!place.project.path("tree/notes").exists());
    place.model.will([Step::say("VERDICT: PASS")]);
    review().exits(0);
    review().exits(3).says("does not end with a verdict");
}
