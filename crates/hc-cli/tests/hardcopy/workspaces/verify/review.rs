//! `hardcopy agent review` as a `verify`, with a script that prints what Claude Code would.

use serde_json::json;

use super::Forge;
use crate::support::*;

/// Answers with the file `review-N`.
const REVIEWER: &str =
    r#"turn=$(cat "$PROJECT/turns"); cat >"$PROJECT/asked-$turn"; record "reviewer $*"; cat "$PROJECT/review-$turn""#;

fn reviewing(answers: &[&str]) -> Forge {
    let forge = Forge::verifying("{ verify: hardcopy agent review claude }, { pull_request: {} }");
    forge.project.program("claude", REVIEWER);
    for (index, words) in answers.iter().enumerate() {
        let events = [
            json!({ "type": "system", "subtype": "init", "session_id": "00000000-0000-4000-8000-000000000000" }),
            json!({ "type": "assistant", "message": { "content": [{ "type": "text", "text": words }] } }),
            json!({ "type": "result", "model_usage_since_last_result": { "model": { "inputTokens": 10, "costUSD": 0.1 } } }),
        ];
        forge.project.write(&format!("review-{}", index + 1), events.map(|event| format!("{event}\n")).concat());
    }
    forge
}

#[test]
fn findings_go_back_to_the_author_whose_session_and_summary_stay() {
    let forge = reviewing(&["value:1: it is rude\n\n**Verdict: FAIL**", "It is fine.\nVERDICT: PASS."]);
    let run = forge.turns(&["echo rude >value", "echo kind >value; hardcopy report --summary Mine"], "succeeded");
    assert_has(&forge.prompt(2), "value:1: it is rude");
    assert_eq!(json!([run["session"], run["summary"], run["cost_usd"]]), json!(["first", "Mine", 0.7]));
    let asked = forge.project.read("asked-1");
    assert!(asked.contains("Dark mode") && asked.contains("-old\\n+rude"), "{asked}");
    let reviewers: Vec<String> = forge.project.ran().into_iter().filter(|line| line.starts_with("reviewer")).collect();
    assert_eq!(reviewers.len(), 2);
    assert!(reviewers.iter().all(|flags| flags.contains("dontAsk") && !flags.contains("--resume")), "{reviewers:?}");
}

#[test]
fn no_clear_verdict_is_an_error_of_the_step_and_asks_for_no_repair() {
    for (answer, cause) in [
        ("It looks good to me.", "does not end with a verdict"),
        ("VERDICT: PASS\nOr maybe not.", "does not end with a verdict"),
        ("I dislike it, as of 10:30.\nVERDICT: FAIL", "names no file and line"),
        ("VERDICT: FAIL\nvalue:1: no\nVERDICT: PASS", "both verdicts"),
    ] {
        let forge = reviewing(&[answer]);
        assert_has(&forge.turns(&["echo new >value"], "failed")["reason"], cause);
        assert_eq!((forge.project.read("turns"), forge.remote("branch")), ("1\n".to_owned(), "* main".to_owned()));
    }
    for flag in ["--program /none", "--no-such-flag", "--base none"] {
        let forge = reviewing(&[]);
        forge.reconfigure("review claude", &format!("review claude {flag}"));
        forge.turns(&["echo new >value"], "failed");
        assert_eq!(forge.project.read("turns"), "1\n", "{flag}");
    }
}

#[test]
fn a_usage_limit_holds_the_run_at_its_review() {
    let forge = reviewing(&["VERDICT: PASS"]);
    let project = &forge.project;
    let verdict = project.read("review-1");
    project.write("review-1", std::fs::read(in_repository("fixtures/agent-runs/claude-limit.jsonl")).unwrap());
    forge.agent_will(&["echo new >value"]);
    project.run("run go web#1").exits(0);
    hc_testkit::eventually("it is held", || project.run("status").stdout.contains("usage limit"));
    project.write("review-1", verdict);
    project.run("resume").exits(0);
    project.settle("");
    assert_eq!(project.reaches(1, "succeeded")["verified"][0]["repairs"], 0);
    assert_eq!(project.read("turns"), "1\n");
}
