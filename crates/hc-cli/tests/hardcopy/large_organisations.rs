//! More repositories than a poll can cover: the cap on requests, and whose turn it is.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hc_testkit::{GitHub, Project, Reply, Repo, Served, eventually};

use crate::support::*;

/// An organisation with repositories `r0`, `r1` and so on, each with one issue, and a project with their baseline.
fn organisation(repositories: usize, hooks: &str) -> (GitHub, Vec<Repo>, Project) {
    let github = GitHub::start();
    let repos: Vec<Repo> = (0..repositories).map(|index| github.repo(&format!("acme/r{index}"))).collect();
    repos.iter().for_each(|repo| drop(repo.open("One")));
    let project = project().on(&github);
    let source = "{ name: issues, provider: github, orgs: [acme], write_interval: 0, sync: { interval: 20ms } }";
    project.config(&format!("sources: [{source}]\n{hooks}"));
    project.settle("");
    github.take_served();
    (github, repos, project)
}

fn cap(project: &Project, requests_per_minute: u32) {
    let keys = format!("interval: 20ms, requests_per_minute: {requests_per_minute}");
    project.write("hardcopy.yaml", project.read("hardcopy.yaml").replace("interval: 20ms", &keys));
}

/// The repository whose issues a request lists.
fn polled(served: &Served) -> Option<String> {
    Some(served.request.url.path().strip_prefix("/repos/acme/")?.strip_suffix("/issues")?.to_owned())
}

/// Waits until the repositories that are polled from now on, in order, satisfy `is_enough`.
fn polls_until(github: &GitHub, what: &str, is_enough: impl Fn(&[String]) -> bool) -> Vec<String> {
    let mut polls = Vec::new();
    eventually(what, || {
        polls.extend(github.take_served().iter().filter_map(polled));
        is_enough(&polls)
    });
    polls
}

fn count(polls: &[String], name: &str) -> usize {
    polls.iter().filter(|polled| *polled == name).count()
}

/// A slow machine only makes this easier to meet.
#[track_caller]
fn assert_within_cap(served: &[Served], began: std::time::Instant, cap: u32) {
    for (served, number) in served.iter().zip(1..) {
        let allowed = f64::from(cap) * (0.1 + (served.at - began).as_secs_f64() / 60.0);
        assert!(f64::from(number) <= allowed + 1.0, "request {number} came when {allowed} were allowed");
    }
}

#[test]
fn all_processes_keep_within_one_cap_and_a_single_sync_still_reads_everything() {
    let (github, repos, project) = organisation(50, IMPLEMENT);
    cap(&project, 600);
    repos.iter().for_each(|repo| repo.issue(1).label("ada", "implement"));
    let began = std::time::Instant::now();
    for sync in [project.spawn("sync --wait"), project.spawn("sync --wait")] {
        sync.wait().exits(0);
    }
    let served = github.take_served();
    assert!(served.len() > 100);
    assert_within_cap(&served, began, 600);
    assert_eq!(project.ran().len(), 50);
}

#[test]
fn a_secondary_limit_lowers_the_cap_of_a_server_that_had_none() {
    let (github, _repos, project) = organisation(45, "");
    let has_refused = AtomicBool::new(false);
    github.intercept(move |_, answer| match has_refused.swap(true, SeqCst) {
        false => Reply::error(403, "You have exceeded a secondary rate limit.").header("retry-after", 1),
        true => answer(),
    });
    project.settle("");
    github.take_served();
    let began = std::time::Instant::now();
    project.settle("");
    assert_within_cap(&github.take_served(), began, 300);
}

#[test]
fn active_repositories_are_polled_each_time_and_the_others_take_turns() {
    let hooks = format!("hooks:\n{}", label_hook("go", "run: hold"));
    let (github, repos, project) = organisation(100, &hooks);
    repos[7].issue(1).retitle("ada", "Changed");
    repos[8].issue(1).label("ada", "go");
    project.run("sync").exits(0);
    project.reaches(1, "running");
    cap(&project, 1200);
    github.take_served();

    let _watch = project.spawn("sync --watch");
    let names: Vec<String> = (0..100).map(|index| format!("r{index}")).collect();
    let polls =
        polls_until(&github, "each has had two turns", |polls| names.iter().all(|name| count(polls, name) >= 2));
    let most_of_quiet =
        names.iter().filter(|name| !["r7", "r8"].contains(&name.as_str())).map(|name| count(&polls, name)).max();
    assert!(most_of_quiet <= Some(3) && count(&polls, "r7").min(count(&polls, "r8")) >= 8, "{polls:?}");

    let delay = project.json("status")["sources"][0]["delay_seconds"].as_f64().unwrap();
    assert!(delay > 1.0, "{delay}");
    repos[99].issue(1).label("ada", "go");
    eventually("the quiet one's change is seen", || project.runs().len() == 2);
    project.write("go", "");
}

#[test]
fn a_turn_that_lasts_into_the_next_poll_is_not_taken_again() {
    let (github, _repos, project) = organisation(100, "");
    // Under a cap, turns are waiting for it whenever a poll begins.
    cap(&project, 600);
    project.write("hardcopy.yaml", project.read("hardcopy.yaml").replace("20ms", "1s"));
    let _watch = project.spawn("sync --watch");
    let polls = polls_until(&github, "most have had a turn", |polls| polls.len() >= 90);
    let first_turns = &polls[..90];
    assert!(first_turns.iter().all(|name| count(first_turns, name) == 1), "{first_turns:?}");
}

#[test]
fn a_write_and_a_look_at_who_made_a_change_go_ahead_of_the_polls() {
    let (github, repos, project) =
        organisation(60, &format!("hooks:\n{}", label_hook("go", "steps: [{ comment: Done }]")));
    cap(&project, 300);
    repos[0].issue(1).retitle("ada", "Active");
    let _watch = project.spawn("sync --watch");
    polls_until(&github, "the cap is reached", |polls| polls.len() > 35);
    repos[0].issue(1).label("ada", "go");
    project.reaches(1, "succeeded");

    let served = github.take_served();
    let place = |end: &str| served.iter().position(|it| it.request.url.path().ends_with(end)).unwrap();
    // In one queue with the eight polls that are waiting, each request would let all eight go first.
    assert!(
        place("/permission") - place("/events") < 8,
        "{:?}",
        served.iter().map(|it| it.request.url.path()).collect::<Vec<_>>()
    );
    assert_eq!(comments(&repos[0].issue(1)), ["Done"]);
}

#[test]
fn a_first_sync_or_a_full_pass_of_one_repository_holds_up_no_other() {
    for (flags, is_first) in [("", true), ("--full", false)] {
        let hooks = IMPLEMENT.replace("if_running: queue", "background: false");
        let (github, repos, project) = organisation(2, &hooks);
        if is_first {
            github.repo("acme/large").open("One");
        }
        let gate = Arc::new(Mutex::new(()));
        let closed = gate.lock().unwrap();
        let (waiting, slow) = (gate.clone(), if is_first { "/large/" } else { "/r1/" });
        github.intercept(move |request, answer| {
            if request.url.path().contains(slow) {
                drop(waiting.lock());
            }
            answer()
        });
        let mut watch = project.spawn(&format!("sync --watch {flags}"));
        polls_until(&github, "the other is polled again and again", |polls| count(polls, "r0") > 3);
        repos[0].issue(1).label("ada", "implement");
        eventually("its run is done", || project.ran() == ["acme/r0#1"]);
        drop(closed);
        polls_until(&github, "the slow one is polled too", |polls| count(polls, slow.trim_matches('/')) > 3);
        assert_eq!(watch.output().stderr, "");
    }
}

#[test]
fn a_repository_that_fails_keeps_its_source_failing_between_its_turns() {
    let (github, _repos, project) = organisation(30, "");
    github.set_latency(Duration::from_millis(100));
    github.intercept(
        |request, answer| if request.url.path().contains("/r20/") { Reply::error(404, "No") } else { answer() },
    );
    let mut watch = project.spawn("sync --watch");
    eventually("it fails", || watch.output().stderr.contains("acme/r20"));
    let since = project.json("status")["sources"][0]["failing_since"].clone();
    polls_until(&github, "all have had more turns", |polls| polls.len() > 90);
    assert_eq!(project.json("status")["sources"][0]["failing_since"], since);
    assert_eq!(watch.output().stderr.lines().count(), 1);
    github.behave();
    eventually("it is well", || project.json("status")["sources"][0]["error"].is_null());
}

#[test]
fn a_cap_on_a_source_with_no_server_is_refused() {
    let project = with_job("run: 'true'");
    cap(&project, 60);
    project.run("check").exits(2).says("takes no cap");
}
