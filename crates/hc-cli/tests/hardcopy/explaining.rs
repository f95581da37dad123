//! `why` and `--dry-run`.

use serde_json::json;

use crate::support::*;

#[test]
fn why_names_the_baseline_the_condition_or_the_rule_that_stopped_a_hook() {
    let (_github, repo, project) = on_github(&IMPLEMENT.replace("entered: true", "entered: true, by: write"));
    repo.seed(1, &["implement"]);
    let why = || {
        project.settle("");
        project.json("why web#1 --hook implement")[0].clone()
    };
    assert_has(&why()["reasons"][0], "baseline");

    repo.issue(1).unlabel("ada", "implement");
    let verdict = why();
    assert_eq!((&verdict["fired"], &verdict["last_run"]), (&json!(false), &json!(null)));
    ["labels", "\"implement\"", "[]"].iter().for_each(|words| assert_has(&verdict["reasons"][0], words));

    repo.issue(1).label("eve", "implement");
    assert_has(&why()["reasons"][0], "eve has no write access");

    repo.issue(1).unlabel("ada", "implement");
    why();
    repo.issue(1).label("ada", "implement");
    assert_eq!(why()["fired"], true);

    repo.issue(1).close("ada");
    let verdict = why();
    assert_eq!((&verdict["fired"], &verdict["last_run"]["state"]), (&json!(false), &json!("succeeded")));
}

#[test]
fn why_owns_up_to_a_hook_that_came_after_the_change() {
    let (_github, repo, project) = on_github("");
    project.settle("");
    repo.open_as("ada", "Early", &["implement"]);
    project.settle("");
    project.config(&format!("{GITHUB_SOURCE}{IMPLEMENT}"));
    assert_has(&project.json("why web#1")[0]["reasons"][0], "the hook was added or edited after");
}

#[test]
fn a_dry_run_stores_nothing_so_the_next_sync_still_fires() {
    let (_github, repo, project) = on_github(IMPLEMENT);
    let issue = repo.open("Trial");
    project.run("sync --dry-run").exits(0).says("baseline");
    assert_eq!(project.nodes(), 0);
    project.settle("");

    issue.label("ada", "implement");
    let trial = project.json("sync --dry-run");
    assert_eq!(
        trial["changes"][0]["changes"],
        json!([{ "field": "labels", "oldValue": [], "newValue": ["implement"] }])
    );
    assert_eq!(trial["runs"][0]["command"], "record acme/web#1");
    assert_eq!(project.states(), NOTHING);
    assert_eq!(project.settle(""), ["acme/web#1"]);
}

#[test]
fn verbose_tells_the_story_of_a_sync_and_a_run() {
    let story = with_job("run: exit 3").run("-v sync --wait").exits(0).stderr;
    let chapters = ["pass started", "the hook matches", "started its command", "exit_code=3"];
    let lines =
        chapters.map(|words| story.lines().position(|line| line.contains(words)).unwrap_or_else(|| panic!("{story}")));
    assert!(lines.is_sorted() && story.contains("scope{") && story.contains("run{id=1"), "{story}");
}

#[test]
fn why_shows_only_the_start_of_a_large_edit() {
    let project = with_job("run: 'true'");
    project.settle("");
    let body: String = (0..2000).map(|line| format!("{line} {}\n", "word ".repeat(100))).collect();
    project.items(json!([{ "id": 1, "body": body, "sizes": (0..5000).collect::<Vec<_>>() }]));
    project.settle("");
    let shown = project.run("why items:1").exits(0).says("more lines").stdout;
    assert!(shown.len() < 8000, "{} bytes", shown.len());
}
