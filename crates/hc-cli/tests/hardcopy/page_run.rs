//! A run's page.

use hc_testkit::{eventually, fetch};
use serde_json::json;

use crate::page_work::{assert_in_order, section};
use crate::serve::{BEARER, serve};
use crate::support::*;

#[test]
fn every_cause_is_shown_in_every_state() {
    let project = local_project();
    let hooks = "
  - { name: change, on: { type: Item, created: true, updated: true, deleted: true }, run: hold, if_running: queue }
  - { name: plain, run: hold }
  - { name: timed, on: { schedule: '* * * * * *' }, run: hold }
  - { name: event, on: { event: hook.skipped }, run: hold, limit: { runs: 1 } }";
    project.config(&format!("{FILE_SOURCE}hooks:{hooks}"));
    project.items(json!([{ "id": 1 }, { "id": 2 }]));
    let (server, url) = serve(&project);
    project.items(json!([{ "id": 1, "v": 2 }, { "id": 3 }]));
    ["plain", "plain items:1"].iter().for_each(|words| drop(project.run(&format!("run {words}")).exits(0)));
    let causes = ["created", "updated", "deleted", "manual", "schedule", "event"];
    let has_run = |cause: &&str| project.runs().iter().any(|run| run["change"] == *cause);
    eventually("each cause has a run", || causes.iter().all(has_run));
    project.run("pause").exits(0);
    let show_all = |url: &str, runs: usize, state: &str| {
        for run in 1..=runs {
            let page = fetch("GET", &format!("{url}/runs/{run}"), &[BEARER], "");
            let title = format!("<title>{}", state.replace('_', " "));
            assert!(page.status == 200 && page.body.to_lowercase().contains(&title), "run {run}: {}", page.body);
        }
    };
    let runs = project.runs().len();
    show_all(&url, runs, "");
    project.run("cancel --all").exits(0);
    drop(server);

    project.config(&format!("{FILE_SOURCE}hooks:{}", hooks.replace("* * * * * *", "@daily")));
    let (_server, url) = serve(&project);
    for state in hc_sync::State::NAMES.iter().filter(|state| **state != "running").rev() {
        let end = if *state == "queued" { "NULL" } else { "queued_at" };
        let update = format!(
            "UPDATE runs SET state = '{state}', finished_at = {end}, live = 0, stop = NULL, holder = NULL, reason = ''"
        );
        project
            .start(project.command("sqlite3").args(["-cmd", ".timeout 9000", ".hardcopy/hardcopy.db", &update]))
            .wait()
            .exits(0);
        show_all(&url, runs, state);
    }
}

#[test]
fn it_shows_the_changes_as_they_come_each_round_with_the_proof_and_what_went_wrong() {
    let steps = "workspace: true, steps: [run: agent, verify: sh tests/check.sh, pull_request: {}]";
    let (github, issue, project) = with_issue(&label_hook("go", steps));
    let project = project.env("MY_API_KEY", "s3cret-value");
    project.host_repositories(&github, &["acme/web"]);
    project.program(
        "agent",
        r#"test -e work && { echo '<b>right</b>' >work; exit; }
        mkdir -p tests; echo 'grep -q right work' >tests/check.sh; echo wrong s3cret-value >work
        printf '! Failed Bash make: exit code 2\n\033]0;no end\nstill shown\n'; hold"#,
    );
    let (_server, url) = serve(&project);
    issue.label("ada", "go");
    project.reaches(1, "running");
    let part = |id| section(&url, "/runs/1", id);
    eventually("the work shows", || part("changes").contains("+wrong ***"));
    eventually("the log shows", || part("logs").contains("still shown"));
    assert_in_order(&part("logs"), &["still shown", "Failed and refused", "Failed Bash make: exit code 2"]);

    project.write("go", "");
    project.reaches(1, "succeeded");
    project.shell("rm -rf .hardcopy/workspaces").exits(0);
    assert_in_order(&part("changes"), &["check.sh added +1", "+grep -q right", "work added", "+&lt;b&gt;right"]);
    assert_in_order(&part("result"), &["Round 1: failed with exit code 1", "Round 2: passed", "pull request"]);
    assert!(part("run").contains("issue-1 from main") && !part("result").contains("Round 3"), "{}", part("run"));
    project.run("changes 1").exits(0).says("+<b>right</b>");
}

#[test]
fn an_approval_of_a_comment_says_that_its_ticket_has_been_edited() {
    let hook =
        "  - { name: say, on: { type: github.Comment, created: true, by: write }, run: 'echo {{ticket.title}}' }\n";
    let (_github, issue, project) = with_issue(hook);
    let (_server, url) = serve(&project);
    issue.say("eve", "Do it");
    project.reaches(1, "skipped");
    assert!(section(&url, "/runs/1", "logs").contains("It has ended without starting."));
    issue.retitle("ada", "Another");
    eventually("it warns", || section(&url, "/runs/1", "again").contains("The title of its ticket has been edited"));
}
