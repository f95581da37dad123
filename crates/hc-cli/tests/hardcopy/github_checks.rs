//! What `checks` makes of all that GitHub reports, for a token that may read Checks and for one that may not.

use hc_testkit::{GitHub, Issue, PERMISSIONS, Project, Reply, TOKEN, TokenKind};
use serde_json::{Value, json};

use crate::following::{FIX, synced_attr, with_pull_request};
use crate::support::*;

struct Case {
    name: &'static str,
    act: fn(&Issue),
    checks: &'static str,
    failed: &'static [&'static str],
    /// `gh` looks only at jobs and statuses, and so misses what a workflow's run alone tells.
    is_seen_by_gh: bool,
}

const fn case(name: &'static str, checks: &'static str, failed: &'static [&'static str], act: fn(&Issue)) -> Case {
    Case { name, act, checks, failed, is_seen_by_gh: true }
}

fn job(pull: &Issue, event: &str, conclusion: &str) {
    pull.start_workflow("CI", event).job("test", Some(conclusion));
}

const CASES: &[Case] = &[
    case("all passed", "success", &[], |pull| {
        pull.start_workflow("CI", "push").job("test", Some("SUCCESS")).job("docs", Some("SKIPPED"));
        pull.set_status("lint", "SUCCESS");
    }),
    case("under way", "pending", &[], |pull| {
        pull.start_workflow("CI", "push").job("test", Some("SUCCESS")).job("docs", None);
    }),
    case("a status failed", "failure", &["lint"], |pull| {
        job(pull, "push", "SUCCESS");
        pull.set_status("lint", "ERROR");
    }),
    case("one job, two events", "failure", &["CI / test (pull_request)"], |pull| {
        job(pull, "pull_request", "FAILURE");
        job(pull, "push", "SUCCESS");
    }),
    case("started anew", "success", &[], |pull| {
        job(pull, "pull_request", "FAILURE");
        job(pull, "pull_request", "CANCELLED");
        job(pull, "pull_request", "SUCCESS");
    }),
    case("a deployment that was started by hand", "success", &[], |pull| {
        job(pull, "push", "SUCCESS");
        pull.start_workflow("Deploy", "workflow_dispatch").end("FAILURE");
    }),
    case("cancelled", "cancelled", &[], |pull| job(pull, "push", "CANCELLED")),
    case("a failure cancelled its siblings", "failure", &["CI / windows"], |pull| {
        let workflow = pull.start_workflow("CI", "push");
        (0..30).for_each(|shard| _ = workflow.job(&format!("linux {shard}"), Some("CANCELLED")));
        workflow.job("windows", Some("FAILURE"));
    }),
    case("a job requires action", "failure", &["CI / test"], |pull| job(pull, "push", "ACTION_REQUIRED")),
    case("more than a page", "failure", &["CI / last"], |pull| {
        let workflow = pull.start_workflow("CI", "push");
        (0..120).for_each(|shard| _ = workflow.job(&format!("shard {shard}"), Some("SUCCESS")));
        workflow.job("last", Some("TIMED_OUT"));
    }),
    Case {
        is_seen_by_gh: false,
        ..case("failed to start", "failure", &["Release"], |pull| {
            job(pull, "push", "SUCCESS");
            pull.start_workflow("Release", "push").end("STARTUP_FAILURE");
        })
    },
    Case {
        is_seen_by_gh: false,
        ..case("awaits approval", "pending", &[], |pull| {
            pull.set_status("lint", "SUCCESS");
            pull.start_workflow("CI", "pull_request").end("ACTION_REQUIRED");
        })
    },
];

/// Follows all pull requests of a private repository, with the token that `token` makes.
fn private(hooks: &str, token: impl FnOnce(&GitHub) -> String) -> (GitHub, Issue, Project) {
    let (github, pull, project) = with_pull_request(hooks);
    github.repo("acme/web").make_private();
    let token = token(&github);
    (github, pull, project.env("GITHUB_TOKEN", &token))
}

fn fine_grained(github: &GitHub) -> String {
    github.token(TokenKind::FineGrained, &PERMISSIONS)
}

/// Gives each case a pull request, and returns its number, its `checks` and the names in its `failed_checks`.
fn play_all(github: &GitHub, project: &Project) -> Vec<(usize, Value, Value)> {
    let pulls: Vec<Issue> = CASES.iter().map(|it| github.repo("acme/web").open_pull_request(it.name)).collect();
    project.settle("");
    CASES.iter().zip(&pulls).for_each(|(case, pull)| (case.act)(pull));
    github.pass_minutes(1);
    project.settle("");
    let read = |pull: &Issue| {
        let attrs = project.json(&format!("show web#{}", pull.number))["attrs"].take();
        let names = attrs["failed_checks"].as_array().into_iter().flatten().map(|check| check["name"].clone());
        (pull.number, attrs["checks"].clone(), names.collect())
    };
    pulls.iter().map(read).collect()
}

#[test]
fn each_case_has_the_same_result_with_either_token() {
    for token in [|_: &GitHub| TOKEN.to_owned(), fine_grained] {
        let (github, _, project) = private(FIX, token);
        for (case, (_, checks, failed)) in CASES.iter().zip(play_all(&github, &project)) {
            assert_eq!((checks, failed), (json!(case.checks), json!(case.failed)), "{}", case.name);
        }
        assert_eq!(project.ran().len(), CASES.iter().filter(|case| case.checks == "failure").count());
        project.run("sync").exits(0).says("do not start until someone approves its workflows");
    }
}

#[test]
#[ignore = "needs gh"]
fn the_real_gh_agrees_wherever_it_can_see_the_cause() {
    let gh = std::env::var("HC_TEST_GH").expect("HC_TEST_GH is the path of gh");
    let (github, _, project) = private("", fine_grained);
    for (case, (number, checks, failed)) in CASES.iter().zip(play_all(&github, &project)) {
        // Over plain HTTP, gh talks only to this host. The imitation stands in as its proxy.
        let mut command = project.command(&gh);
        command.envs([("GH_HOST", "github.localhost"), ("GH_TOKEN", TOKEN), ("HTTP_PROXY", &github.url())]);
        command.envs([("GH_NO_UPDATE_NOTIFIER", "1"), ("GH_TELEMETRY", "false")]);
        command.args(["pr", "checks", &number.to_string(), "--repo", "acme/web", "--json", "bucket"]);
        let listed = project.start(&mut command).wait().json();
        let count = |bucket| listed.as_array().into_iter().flatten().filter(|check| check["bucket"] == bucket).count();
        let worst = [("fail", "failure"), ("pending", "pending"), ("cancel", "cancelled"), ("pass", "success")];
        let by_gh = worst.into_iter().find(|(bucket, _)| count(*bucket) > 0).map(|(_, checks)| checks);
        if case.is_seen_by_gh {
            assert_eq!(
                json!([by_gh, count("fail")]),
                json!([checks, failed.as_array().map(Vec::len)]),
                "{}",
                case.name
            );
        } else {
            assert_eq!(by_gh, Some("success"), "{}", case.name);
        }
    }
}

#[test]
fn a_fine_grained_token_gets_a_failed_jobs_log_and_pays_one_request_for_a_quiet_poll() {
    let (github, pull, project) = private("", fine_grained);
    job(&pull, "push", "FAILURE");
    assert_has(&synced_attr(&project, "failed_checks")[0]["log"], "##[error]Job");
    project.settle("");
    github.take_served();
    project.settle("");
    assert_eq!(github.take_served().iter().filter(|served| served.status != 304).count(), 1);

    // Nothing that GraphQL shows to this token changes with this.
    pull.start_workflow("Release", "push").end("STARTUP_FAILURE");
    assert_has(&synced_attr(&project, "failed_checks")[1]["summary"], "failed to start");
}

#[test]
fn another_apps_check_that_the_token_cannot_read_never_passes_for_a_success() {
    let (github, pull, project) = private(FIX, fine_grained);
    job(&pull, "push", "SUCCESS");
    for (conclusion, checks) in [(None, "pending"), (Some("FAILURE"), "pending"), (Some("SUCCESS"), "success")] {
        pull.set_check_run("coverage", conclusion);
        let warnings = project.json("sync")["warnings"].to_string();
        assert_eq!(warnings.contains("the token cannot read"), conclusion == Some("FAILURE"));
        github.pass_minutes(1);
        assert_eq!(synced_attr(&project, "checks"), checks);
    }
}

#[test]
fn a_token_that_may_not_read_actions_is_told_so_and_still_sees_a_failed_status() {
    let (github, pull, project) = private(FIX, |github| github.token(TokenKind::FineGrained, &PERMISSIONS[..5]));
    job(&pull, "push", "SUCCESS");
    github.pass_minutes(1);
    project.run("sync").exits(1).says("cannot see all checks of acme/web: the token needs read access to Actions");
    assert_eq!(project.json("show web#2")["attrs"]["checks"], "pending");
    pull.set_status("lint", "FAILURE");
    project.run("sync --wait").exits(1);
    assert_eq!(project.ran(), ["2"]);
}

#[test]
fn a_log_that_failed_to_download_is_fetched_again_and_ever_less_often() {
    let (github, pull, project) = with_pull_request("");
    github.intercept(
        |request, proper| if request.url.path().ends_with("/logs") { Reply::error(502, "No") } else { proper() },
    );
    job(&pull, "push", "FAILURE");
    (0..4).for_each(|_| assert!(synced_attr(&project, "failed_checks")[0]["log"].is_null()));
    assert_eq!(github.take_served().iter().filter(|served| served.status == 502).count(), 2);
    github.behave();
    github.pass_minutes(1);
    assert_has(&synced_attr(&project, "failed_checks")[0]["log"], "##[error]Job");
}
