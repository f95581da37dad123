//! `hardcopy stats`.

use hc_testkit::eventually;
use serde_json::{Value, json};

use crate::support::*;

/// Its ticket's title says what it does.
const AGENT: &str = r#"hardcopy report --session "claude:$HC_RUN_ID" --cost-usd 1 --cost-is-final
case $1 in
Ask) hardcopy report --question Why ;;
Fine) hardcopy report --no-change Fine ;;
Fail) exit 1 ;;
Flaky) test -e tried || { touch tried; exit 1; } ;;
*) echo $HC_RUN_ID >>work ;;
esac"#;

#[test]
fn each_ticket_counts_by_what_came_of_it_and_outlives_its_runs() {
    let steps = "workspace: true, steps: [run: 'agent {{ticket.title}}', pull_request: {}]";
    let hooks = label_hook("go", steps) + "  - { name: respond, extends: go, on: { feedback: true, by: write } }\n";
    let (github, _, project) = with_issue(&hooks);
    add_to_source(&project, "follow_pull_requests: ours");
    let repo = github.repo("acme/web");
    repo.host_code();
    project.program("agent", AGENT);
    project.settle("");
    project.run("stats").exits(0).says("No ticket has been worked on");
    let work_on = |title: &str| {
        let number = repo.open_as("ada", title, &["go"]).json()["number"].as_u64().unwrap() as usize;
        project.settle("");
        number
    };
    let [flaky, edited, rejected, _open] = ["Flaky", "Edited", "Rejected", "Open"].map(|title| {
        let number = work_on(title);
        if title == "Flaky" {
            project.run("rerun 1 --wait").exits(0);
        }
        (number, repo.issue(number + 1))
    });
    for title in ["Ask", "Fine", "Fail"] {
        work_on(title);
    }

    // A person's commit counts, though a run has pushed after it.
    repo.commit(&format!("hardcopy/issue-{}", edited.0), "mine", "By hand");
    edited.1.review("ada", "CHANGES_REQUESTED", "More");
    eventually("the review is answered", || project.settle("").is_empty() && project.states().len() == 9);
    flaky.1.merge();
    edited.1.merge();
    rejected.1.close("ada");
    project.settle("");

    let figures = |mut total: Value| {
        assert!(total["median_seconds_to_merge"].take().is_u64(), "{total}");
        total
    };
    let expected = json!({
        "tickets": 7, "opened": 4, "merged": 2, "rejected": 1, "asked": 1, "unchanged": 1, "failed": 1,
        "cost_usd": 9.0, "usd_per_merge": 4.0, "median_seconds_to_merge": null, "merged_unedited": 1,
    });
    assert_eq!(figures(project.json("stats")["total"].take()), expected);
    for (by, key) in [("hook", "go"), ("repository", "acme/web"), ("agent", "claude")] {
        let rows = project.json(&format!("stats --by {by}"))["rows"].take();
        assert_eq!(json!([rows[0][by], rows[0]["merged"], rows[1]]), json!([key, 2, null]));
    }
    let week: jiff::civil::Date = text(&project.json("stats --by week")["rows"][0]["week"]).parse().unwrap();
    assert_eq!(week.weekday(), jiff::civil::Weekday::Monday);
    assert_eq!(project.json("stats --since 2999-01-01")["total"]["tickets"], 0);
    project.run("stats").exits(0).says("$4.00");

    project.write(
        "hardcopy.yaml",
        project.read("hardcopy.yaml").replace("{ name: go,", "{ name: go, limit: none,") + "retention: 1ms\n",
    );
    project.settle("");
    assert_eq!((project.runs().len(), figures(project.json("stats")["total"].take())), (0, expected));
}
