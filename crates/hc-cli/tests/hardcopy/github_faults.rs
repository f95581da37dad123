//! A server or a network that fails costs a delay, and never a change or a token.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hc_testkit::{GitHub, Project, Reply, Repo, Server};

use crate::support::*;

/// A synced project, for which one change is waiting.
fn with_a_change() -> (GitHub, Repo, Project) {
    let (github, repo, project) = on_github(IMPLEMENT);
    repo.seed(2, &[]);
    project.settle("");
    repo.issue(1).label("ada", "implement");
    github.take_served();
    (github, repo, project)
}

/// Returns how many requests the failing sync made.
#[track_caller]
fn fails_and_catches_up(fault: impl Fn(Reply) -> Reply + Send + Sync + 'static, complaint: &str) -> usize {
    let (github, _repo, project) = with_a_change();
    github.intercept(move |_, proper| fault(proper()));
    project.run("sync --wait").exits(1).says(complaint);
    assert_has(&project.json("status")["sources"][0]["error"], complaint);
    let requests = github.take_served().len();

    github.behave();
    github.pass_minutes(120);
    project.settle("");
    assert_eq!(project.ran(), ["acme/web#1"]);
    assert_eq!(project.nodes(), 2);
    requests
}

#[test]
fn a_server_error_is_tried_four_times() {
    assert_eq!(fails_and_catches_up(|_| Reply::error(502, "Server Error"), "502"), 4);
}

#[test]
fn a_reset_connection() {
    fails_and_catches_up(|_| Reply::reset(), "failed 4 times");
}

#[test]
fn a_body_that_is_cut_off() {
    fails_and_catches_up(Reply::cut_off, "failed 4 times");
}

#[test]
fn a_page_from_a_proxy() {
    fails_and_catches_up(|_| Reply::new(200, "<html>Sign in</html>").header("content-type", "text/html"), "HTML");
}

#[test]
fn a_response_that_is_nested_without_end() {
    fails_and_catches_up(|_| Reply::new(200, "[".repeat(100_000)), "acme/web");
}

#[test]
fn a_response_that_is_too_large() {
    fails_and_catches_up(|_| Reply::new(200, " ".repeat(65 << 20)), "64 MiB");
}

#[test]
fn an_expired_token() {
    assert_eq!(fails_and_catches_up(|_| Reply::error(401, "Bad credentials"), "the token is wrong or has expired"), 1);
}

#[test]
fn a_stalled_socket() {
    let (github, _repo, project) = with_a_change();
    github.intercept(|_, _| Reply::stall());
    project.config(&format!("{}{IMPLEMENT}", GITHUB_SOURCE.replace("interval", "timeout")));
    project.run("sync").exits(1).says("it timed out");
    github.behave();
    project.config(&format!("{GITHUB_SOURCE}{IMPLEMENT}"));
    assert_eq!(project.settle(""), ["acme/web#1"]);
}

#[test]
fn a_fault_that_passes_is_no_error() {
    let (github, _repo, project) = with_a_change();
    let requests = AtomicUsize::new(0);
    github.intercept(move |_, proper| match requests.fetch_add(1, SeqCst) {
        0 => Reply::error(503, "Unavailable"),
        1 => proper().cut_off(),
        _ => proper(),
    });
    assert_eq!(project.settle(""), ["acme/web#1"]);
}

#[test]
fn no_request_follows_a_link_or_a_redirect_to_another_origin() {
    let visits = Arc::new(AtomicUsize::new(0));
    let counter = visits.clone();
    let other = Server::start(move |_| {
        counter.fetch_add(1, SeqCst);
        Reply::new(200, "[]")
    });
    let link = format!("<{}/page2>; rel=\"next\"", other.url());
    let location = other.url();
    fails_and_catches_up(move |reply| reply.header("link", &link), "another origin");
    fails_and_catches_up(move |_| Reply::new(301, "").header("location", &location), "another origin");
    assert_eq!(visits.load(SeqCst), 0);
}

#[test]
fn links_and_redirects_in_a_circle_end() {
    let (github, _repo, project) = with_a_change();
    github.intercept(|request, proper| match request.listing_page() {
        Some(_) => Reply::new(200, "[]").header("link", format!("<{}>; rel=\"next\"", request.url)),
        None => proper(),
    });
    project.run("sync").exits(1).says("in a circle");
    github.intercept(|request, _| Reply::new(302, "").header("location", &request.url));
    project.run("sync").exits(1).says("in a circle");
}

#[test]
fn an_unreadable_repository_loses_nothing_and_stops_no_other() {
    let (github, repo, project) = with_a_change();
    let api = github.repo("acme/api");
    project.config(&format!("{}{IMPLEMENT}", GITHUB_SOURCE.replace("acme/web", "acme/web, acme/api")));
    repo.set_readable(false);
    project.run("sync").exits(1).says("acme/web");
    api.open_as("ada", "New", &["implement"]);
    project.run("sync --full --wait").exits(1).says("acme/web").says("token");
    assert_eq!((project.nodes(), project.ran()), (3, vec!["acme/api#1".to_owned()]));

    repo.set_readable(true);
    assert_eq!(project.settle(""), ["acme/web#1"]);
}

#[test]
fn a_long_rate_limit_is_kept_to_across_restarts() {
    let primary = |github: &GitHub| {
        let reply = Reply::error(403, "API rate limit exceeded").header("x-ratelimit-remaining", 0);
        reply.header("x-ratelimit-reset", github.now().as_second() + 1800)
    };
    let secondary =
        |_: &GitHub| Reply::error(429, "You have exceeded a secondary rate limit").header("retry-after", 120);
    for limit in [primary, secondary] {
        let (github, _repo, project) = with_a_change();
        // The reset time is by the server's clock, whatever the local one says.
        github.pass_minutes(-60);
        let reply = limit(&github);
        github.intercept(move |_, _| reply.clone());
        for _ in 0..2 {
            project.run("sync").exits(1).says("has rate-limited this client until 20");
        }
        assert_eq!(github.take_served().len(), 1);
    }
}

#[test]
fn a_rate_limit_with_no_headers_is_waited_out_by_the_next_process_too() {
    let (github, _repo, project) = with_a_change();
    github.intercept(|_, _| Reply::error(403, "You have exceeded a secondary rate limit"));
    for _ in 0..2 {
        let mut sync = project.spawn("sync");
        hc_testkit::eventually("it says that it waits", || sync.output().stderr.contains("rate"));
    }
    assert_eq!(github.take_served().len(), 1);
}

#[test]
fn a_short_rate_limit_is_waited_out() {
    let (github, _repo, project) = with_a_change();
    let refusal = Mutex::new(Some(Reply::error(403, "secondary rate limit").header("retry-after", 1)));
    github.intercept(move |_, proper| refusal.lock().unwrap().take().unwrap_or_else(proper));
    assert_eq!(project.settle(""), ["acme/web#1"]);
    let served = github.take_served();
    assert!(served[1].at - served[0].at >= Duration::from_secs(1));
}
