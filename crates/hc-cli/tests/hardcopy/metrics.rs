//! `/metrics`, as Prometheus reads it.

use hc_testkit::{GitHub, Process, Project, eventually, fetch, needed};

use crate::serve::{BEARER, serve};
use crate::support::*;

/// One run has reported its cost, one has failed and reported none, and one waits under a pause.
fn at_work() -> (GitHub, Project, Process, String) {
    let hooks = [
        label_hook("fix", "run: 'hardcopy report --cost-usd 1.25', max_cost: 2"),
        label_hook("plan", "run: 'false', max_cost: 3, budget: { usd: 4, per: 1h }"),
        label_hook("later", "run: 'true', paused: true"),
    ];
    let (github, issue, project) = with_issue(&(hooks.concat() + "budget: { usd: 10, per: 24h }\n"));
    let (server, url) = serve(&project);
    for (run, label, state) in [(1, "fix", "succeeded"), (2, "plan", "failed"), (3, "later", "queued")] {
        issue.label("ada", label);
        project.reaches(run, state);
    }
    (github, project, server, url)
}

fn scrape(url: &str) -> String {
    fetch("GET", &format!("{url}/metrics"), &[BEARER], "").body
}

fn value(metrics: &str, series: &str) -> Option<f64> {
    metrics.lines().find_map(|line| line.strip_prefix(&format!("hardcopy_{series} "))?.parse().ok())
}

#[test]
fn the_metrics_need_the_token_and_tell_of_runs_money_and_sources() {
    let (github, _project, _server, url) = at_work();
    for headers in [&[][..], &[("authorization", "Bearer wrong")]] {
        let refusal = fetch("GET", &format!("{url}/metrics"), headers, "");
        assert!(refusal.status == 401 && !refusal.body.contains("hardcopy_"));
    }
    let metrics = scrape(&url);
    for (series, expected) in [
        (r#"runs{hook="fix",state="succeeded"}"#, 1.0),
        (r#"runs{hook="fix",state="failed"}"#, 0.0),
        (r#"runs{hook="plan",state="failed"}"#, 1.0),
        (r#"queue_age_seconds{hook="fix"}"#, 0.0),
        (r#"cost_dollars{hook="fix",kind="reported"}"#, 1.25),
        (r#"cost_dollars{hook="plan",kind="assumed"}"#, 3.0),
        (r#"budget_left_dollars{hook=""}"#, 5.75),
        (r#"budget_left_dollars{hook="plan"}"#, 1.0),
        (r#"hook_paused{hook="later"}"#, 1.0),
        (r#"hook_held{hook="later"}"#, 0.0),
        (r#"source_failing{source="issues"}"#, 0.0),
    ] {
        assert_eq!(value(&metrics, series), Some(expected), "{series} in {metrics}");
    }
    assert!(value(&metrics, r#"queue_age_seconds{hook="later"}"#) > Some(0.0), "{metrics}");

    github.intercept(|_, proper| proper().header("x-ratelimit-remaining", 1234));
    eventually("the rate limit shows", || {
        value(&scrape(&url), r#"source_requests_left{source="issues"}"#) == Some(1234.0)
    });
    github.intercept(|_, _| hc_testkit::Reply::error(401, "Bad credentials"));
    eventually("the outage shows", || {
        let metrics = scrape(&url);
        [r#"source_failing{source="issues"}"#, "healthy"].map(|series| value(&metrics, series))
            == [Some(1.0), Some(0.0)]
    });
}

#[test]
fn the_manual_has_every_metric() {
    let project = with_job("run: 'true'");
    let (_server, url) = serve(&project);
    let manual = std::fs::read_to_string(in_repository("docs/team.md")).unwrap();
    let metrics = scrape(&url);
    let names: Vec<_> = metrics.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()).collect();
    assert!(!names.is_empty(), "{metrics}");
    for name in names {
        assert!(manual.contains(&format!("`{name}`")), "{name} is not in the manual");
    }
}

#[test]
#[ignore = "needs promtool"]
fn promtool_finds_nothing_wrong() {
    let (_github, project, _server, url) = at_work();
    project.write("metrics.txt", scrape(&url));
    assert!(project.read("metrics.txt").contains("hardcopy_runs{"));
    project.shell(&format!("'{}' check metrics <metrics.txt", needed("HC_TEST_PROMTOOL"))).exits(0);
}
