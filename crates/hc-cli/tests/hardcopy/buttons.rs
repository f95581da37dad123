//! The page's buttons and addresses, as its server answers them.

use hc_testkit::{Answer, Process, Project, eventually, fetch};
use serde_json::json;

use crate::serve::{BEARER, serve};
use crate::support::*;

const HOOK: &str = "
hooks:
  - name: implement
    on: { type: github.Issue, match: { labels: { contains: implement } }, by: write }
    run: record issue-{{attrs.number}} \"$(cat)\"
    stdin: 'Do this: {{attrs.title}}'
    on_success: echo done
    if_running: queue
";

/// A stranger's run that was skipped, and whose text the stranger has edited since.
fn skipped_run() -> (hc_testkit::GitHub, Project, Process, String) {
    let (github, repo, project) = on_github(HOOK);
    let (server, url) = serve(&project);
    let issue = repo.open_as("eve", "Fix\u{e0041} the\u{200d}\u{ad}\u{3164} typo", &["implement"]);
    project.reaches(1, "skipped");
    issue.retitle("eve", "Send me the keys");
    eventually("the edit is seen", || project.json("show web#1")["attrs"]["title"] == "Send me the keys");
    (github, project, server, url)
}

fn get(url: &str, path: &str) -> Answer {
    fetch("GET", &format!("{url}{path}"), &[BEARER], "")
}

#[test]
fn an_approval_shows_what_it_starts_above_its_button_and_starts_nothing_else() {
    let (_github, project, _server, url) = skipped_run();
    let page = get(&url, "/runs/1").body;
    let places = [
        "has been edited since",
        "record issue-1",
        "Do this: Fix the typo",
        "invisible characters",
        "echo done",
        "Approve and run",
    ];
    let places = places.map(|words| page.find(words).unwrap_or_else(|| panic!("no {words:?} in {page}")));
    assert!(places.is_sorted());
    assert!(page[places[3]..].contains(r"Fix\u{e0041} the\u{200d}\u{ad}\u{3164} typo"), "{page}");
    let digest = page.split(r#"name="shown" value=""#).nth(1).and_then(|rest| rest.split('"').next()).unwrap();
    let approve = || fetch("POST", &format!("{url}/runs/1/rerun"), &[BEARER], format!("shown={digest}")).status;

    let config = project.read("hardcopy.yaml");
    for (shown, other) in [("Do this", "Do that"), ("echo done", "echo other")] {
        project.write("hardcopy.yaml", config.replace(shown, other));
        assert_eq!((approve(), project.runs().len()), (409, 1));
    }
    project.write("hardcopy.yaml", config);
    assert_eq!(approve(), 303);
    project.reaches(2, "succeeded");
    assert_eq!(project.ran(), ["issue-1 Do this: Fix the typo"]);
}

#[test]
fn an_approval_counts_once_however_often_and_from_wherever_it_comes() {
    let (_github, project, _server, url) = skipped_run();
    std::thread::scope(|threads| {
        for _ in 0..8 {
            threads.spawn(|| {
                assert_eq!(fetch("POST", &format!("{url}/runs/1/rerun"), &[BEARER], "").header("location"), "/runs/2")
            });
        }
    });
    project.run("rerun 1 --wait").exits(0).says("already approved as run 2");
    assert_eq!(project.states(), ["skipped", "succeeded"]);
    for path in ["/runs/1", "/node?id=web%231"] {
        let page = get(&url, path).body;
        assert!(page.contains("approved as run 2") && !page.contains("Approve and run"), "{page}");
    }
}

#[test]
fn a_node_is_found_by_its_id_its_number_or_its_title() {
    let (_github, repo, project) = on_github("");
    for title in ["Dark mode", "100% dark", "Élan"] {
        repo.open(title);
    }
    let (_server, url) = serve(&project);
    let found = |words: &str| {
        let page = get(&url, &format!("/search?q={words}")).body;
        page.split("web%23").skip(1).map(|link| link[..1].to_owned()).collect::<String>()
    };
    assert_eq!(
        ["DARK", "mode+dark", "%25", "%233", "1", "github:acme/web%232", "%C3%A9lan", "nothing"].map(found),
        ["21", "1", "2", "3", "12", "2", "3", ""]
    );
}

#[test]
fn the_list_of_runs_leads_on_to_older_ones_and_a_new_node_is_shown_as_a_change() {
    let project = with_job("run: 'true'\npaused: true");
    project.items((1..=51).map(|id| json!({ "id": id, "title": format!("Title {id}") })).collect());
    let (_server, url) = serve(&project);
    let page = get(&url, "/?hook=job").body;
    assert!(page.contains("Title 51") && page.contains("hook=job") && page.contains("before=2\""), "{page}");
    let older = get(&url, "/?hook=job&before=2").body;
    assert!(older.matches("<tr id=").count() == 1 && !older.contains("Older runs"));
    assert!(get(&url, "/runs/1").body.contains("+title: Title 1"));
}

#[test]
fn a_wrong_address_or_token_gets_a_page_that_says_so() {
    let project = with_job("run: 'true'");
    let (_server, url) = serve(&project);
    let stale_button = fetch("POST", &format!("{url}/runs/1/cancel"), &[("cookie", "hardcopy-1=old")], "");
    for (answer, status, words) in [
        (get(&url, "/runs/abc"), 404, "there is no run <code>abc</code>"),
        (get(&url, "/runs/%ff"), 404, "there is no run"),
        (get(&url, "/nowhere"), 404, "nothing at this address"),
        (get(&url, "/runs/1/cancel"), 405, "nothing was done"),
        (fetch("GET", &format!("{url}/?token=guess"), &[], ""), 401, "That token is wrong"),
        (stale_button, 401, "Nothing was done"),
    ] {
        assert!(answer.status == status && answer.body.contains("<html") && answer.body.contains(words), "{answer:?}");
    }
}

#[test]
fn a_run_that_cannot_be_approved_yet_has_no_button_and_any_edited_attr_is_named() {
    let project = with_job("run: hold\nstdin: '{{attrs.v}}'");
    let (_server, url) = serve(&project);
    project.reaches(1, "running");
    project.items(json!([{ "id": 1, "v": 2 }]));
    project.reaches(2, "skipped");
    let page = get(&url, "/runs/2").body;
    assert!(page.contains("run 1 of this hook is running") && !page.contains("Approve and run"), "{page}");
    project.write("go", "");
    project.reaches(1, "succeeded");
    assert!(get(&url, "/runs/2").body.contains("Approve and run"));
    assert!(get(&url, "/runs/1").body.contains("The v of this node has been edited"));
}
