//! A hook with several steps.

use hc_testkit::eventually;
use serde_json::json;

use crate::support::*;

#[test]
fn they_go_in_order_with_what_earlier_ones_reported_and_stop_at_a_failure() {
    let project = with_job(
        r#"stdin: shared
        steps: [{ run: 'record $(cat); hardcopy report --output "n=it''s 7"' }, { run: 'record $(cat) {{run.output.n}}', stdin: 'own {{run.step}}' }, { run: exit 4 }, { run: record never }]
        on_failure: [{ run: 'record {{run.state}} at {{run.step}}' }, { run: 'record $HC_EXIT_CODE' }]"#,
    );
    project.settle("");
    assert_eq!(project.ran(), ["shared", "own 2 it's 7", "failed at 3", "4"]);
    assert_eq!(project.runs()[0]["reason"], "step 3 (run): exit code 4");
}

#[test]
fn a_crash_repeats_none_and_an_edit_changes_none() {
    let project = with_job("steps: [{ run: record a }, { run: 'record b; hold' }, { run: record c }]");
    project.run("sync").exits(0);
    eventually("the second has begun", || project.ran().len() == 2);
    project.run("status").says("step 2 (run)");
    eventually("no worker lives", || project.kill_workers() == 0);
    let project = give_job(project, "steps: [{ run: record x }, { run: record y }]");
    project.write("go", "");
    project.settle("");
    assert_eq!(project.ran(), ["a", "b", "c"]);
    assert_eq!(project.path(".hardcopy/jobs").read_dir().unwrap().count(), 0);
}

#[test]
fn a_retry_begins_at_the_first() {
    let project = with_job(
        "steps: [{ run: record $HC_ATTEMPT }, { run: test $HC_ATTEMPT = 2 }]
        retry: { attempts: 2, backoff: 1ms }",
    );
    assert_eq!(project.settle(""), ["1", "2"]);
    assert_eq!(project.states(), ["succeeded"]);
}

#[test]
fn a_cancel_skips_the_rest_and_has_on_cancel_run_even_with_no_worker() {
    for steps in ["run: hold", "steps: [{ run: hold }, { run: record never }]"] {
        let project = with_job(&format!("{steps}\non_cancel: record $HC_RUN_STATE\non_failure: record failed"));
        project.run("sync").exits(0);
        project.reaches(1, "running");
        eventually("no worker lives", || project.kill_workers() == 0);
        project.run("cancel 1").exits(0);
        eventually("on_cancel has run", || project.ran() == ["cancelled"]);
    }
}

#[test]
fn a_run_that_is_cancelled_while_it_waits_has_its_on_cancel_too() {
    let project = with_job("run: hardcopy report --retry-at 1h; exit 75\non_cancel: record bye");
    project.run("sync").exits(0);
    eventually("it waits", || project.runs()[0]["waits_for"].is_string());
    project.run("cancel 1").exits(0);
    project.settle("");
    assert_eq!((project.ran(), project.states()), (vec!["bye".to_owned()], vec!["cancelled".to_owned()]));
}

#[test]
fn the_timeout_is_for_all_steps_together() {
    let project = with_job(&format!("timeout: 1s\nsteps: {}", json!(vec![json!({ "run": "sleep 0.3" }); 20])));
    project.settle("");
    assert_has(&project.reaches(1, "timed_out")["reason"], "timed out after 1s");
}

#[test]
fn the_new_names_begin_a_placeholder_only_before_a_field() {
    let project = project();
    let command = "cat <<run >>ran\n{{run}} {{workspace}} {{ticket}} {{ticket.v}} {{run.hook}}\nrun";
    let project = give_job(project, &format!("run: {}", json!(command)));
    assert_eq!(project.settle(""), ["{{run}} {{workspace}} {{ticket}} 1 job"]);
}

#[test]
fn check_names_each_mistake() {
    for (keys, words) in [
        ("run: a\nsteps: [{ run: b }]", "`run` or `steps`, and not both"),
        ("steps: []", "there is no step"),
        ("steps: [{ run: a, comment: b }]", "has both `run` and `comment`"),
        ("steps: [{ coment: b }]", "did you mean `comment`?"),
        ("steps: [{ comment: b }]", "the source `items` cannot do `comment`"),
        ("steps: [{ pull_request: {} }]", "needs a workspace"),
        ("steps: [{ run: 'eval {{run.summary}}' }]", "quote"),
        ("run: a\non_failure: { comment: b }", "put `- ` before"),
        ("run: a\nstatus_comment: true", "cannot keep a status comment"),
        ("run: a\nworkspace: true", "have no repository"),
        ("run: a\nworkspace: { repository: 'https://me:pw@example.com/a' }", "holds a login or a token"),
        ("run: a\nworkspace: { repository: ., protect: ['a**b'] }", "is no glob"),
    ] {
        with_job(keys).run("check").exits(2).says(words);
    }
}
