//! `max_cost`, `budget` and `hardcopy cost`.

use hc_testkit::{Project, eventually};
use serde_json::{Value, json};

use crate::support::*;

fn with_budget(budget: &str, keys: &str, items: u32) -> Project {
    let project = project();
    project.config(&format!("budget: {budget}\n{FILE_SOURCE}hooks:\n{}", hook("job", keys)));
    project.items((1..=items).map(|id| json!({ "id": id })).collect());
    project
}

fn count(project: &Project, state: &str) -> usize {
    project.states().iter().filter(|it| *it == state).count()
}

fn balance(project: &Project) -> Value {
    let budget = project.json("status")["budgets"][0].take();
    json!([budget["spent_usd"], budget["reserved_usd"], budget["left_usd"]])
}

#[test]
fn twenty_runs_never_have_more_than_two_running_across_workers_and_a_crash() {
    let run = "run: record begin; hold; hardcopy report --cost-usd 0.1; record end";
    let project = with_budget("{ usd: 12, per: 24h }", &format!("max_cost: 5\n{run}"), 20);
    project.run("sync").exits(0);
    project.reaches(2, "running");
    eventually("no worker lives", || project.kill_workers() == 0);
    let _workers = [project.spawn("worker"), project.spawn("worker")];
    assert_eq!(balance(&project), json!([0.0, 10.0, 2.0]));
    assert_has(
        &project.runs()[2]["waits_for"],
        "has $2.00 left of $12.00 per 24h; it needs $5.00, and other runs have",
    );

    project.write("go", "");
    eventually("all have run", || count(&project, "succeeded") == 20);
    let mut running = 0;
    for line in project.ran() {
        running += if line == "begin" { 1 } else { -1 };
        assert!(running <= 2, "{:?}", project.ran());
    }
    assert_eq!(balance(&project), json!([2.0, 0.0, 10.0]));
}

#[test]
fn an_attempt_that_reports_nothing_counts_as_its_max_cost_and_a_spent_budget_tells_once() {
    let keys = "max_cost: $5\nrun: record $HC_MAX_COST; test {{attrs.id}} = 1 || hardcopy report --cost-usd 2.5";
    let project = with_budget("{ usd: 12, per: 24h }", keys, 4);
    let alert =
        "  - { name: alert, on: { event: budget.spent }, run: 'record spent {{attrs.spent_usd}} of {{attrs.usd}}' }\n";
    project.write("hardcopy.yaml", project.read("hardcopy.yaml") + alert);
    project.settle("");
    project.reaches(5, "succeeded");
    project.settle("");
    assert_eq!(project.ran(), ["5", "5", "spent 7.5 of 12.0"]);
    assert_has(&project.runs()[2]["waits_for"], "it needs $5.00, which fits at 20");

    let total = json!({ "runs": 2, "reported_usd": 2.5, "assumed_usd": 5.0, "total_usd": 7.5 });
    assert_eq!(project.json("cost")["total"], total);
    let tickets = project.json("cost --by ticket --since 1h")["rows"].take();
    assert_eq!(json!([tickets[0]["ticket"], tickets[0]["assumed_usd"]]), json!([project.runs()[0]["ticket"], 5.0]));
    assert!(text(&project.runs()[0]["finished_at"]) > text(&project.json("cost --by day")["rows"][0]["day"]));
    assert_eq!(project.json("cost --since 2999-01-01")["rows"], json!([]));
    project.run("cost").exits(0).says("job    2     $2.50     $5.00    $7.50");
    project.run("status --check").says("all hooks  $12.00 per 24h  $7.50  $0.00     $4.50");
    project.run("cost --since lately").exits(2).says("such as 7d");
}

#[test]
fn money_comes_back_as_it_ages_and_is_not_pruned_before() {
    let project = with_budget("{ usd: 1, per: 1s }", "max_cost: 1\nrun: exit 0", 2);
    project.settle("");
    let time = |run: usize, key: &str| text(&project.runs()[run][key]).parse::<jiff::Timestamp>().unwrap();
    assert!(time(1, "started_at").duration_since(time(0, "finished_at")).as_millis() >= 1000);

    project.write("hardcopy.yaml", project.read("hardcopy.yaml").replace("per: 1s }", "per: 1h }\nretention: 0"));
    project.settle("");
    assert_eq!(balance(&project), json!([2.0, 0.0, 0.0]));
}

#[test]
fn a_hooks_own_budget_holds_only_that_hook_and_each_retry_pays() {
    let project = with_job("max_cost: 2\nbudget: { usd: 5, per: 1h }\nretry: { attempts: 5, backoff: 0 }\nrun: exit 1");
    project.write("hardcopy.yaml", project.read("hardcopy.yaml") + &hook("free", "max_cost: 9\nrun: record free"));
    assert_eq!(project.settle(""), ["free"]);
    let run = &project.runs()[0];
    assert_eq!(json!([run["state"], run["attempt"]]), json!(["queued", 2]));
    assert_has(&run["waits_for"], "the hook's budget has $1.00 left");
}

#[test]
fn an_attempt_that_reports_too_much_is_stopped_and_later_steps_get_the_rest() {
    let steps = "steps: [{ run: hardcopy report --cost-usd 0.75 }, { run: 'record $HC_MAX_COST; hardcopy report --cost-usd 1; hold' }]";
    let project = with_job(&format!("max_cost: 1\n{steps}\non_failure: record told"));
    assert_eq!(project.settle(""), ["0.25", "told"]);
    assert_has(&project.reaches(1, "failed")["reason"], "it has spent $1.75, which is over its `max_cost` of $1.00");
}

#[test]
fn a_cancelled_run_gives_its_reservation_back() {
    let project =
        with_budget("{ usd: 6, per: 1h }", "max_cost: 5\nrun: hardcopy report --cost-is-final; record on; hold", 2);
    project.run("sync").exits(0);
    eventually("it has reported", || project.ran().len() == 1);
    project.run("cancel 1").exits(0);
    project.reaches(2, "running");
    assert_eq!(balance(&project), json!([0.0, 5.0, 1.0]));
}

#[test]
fn check_warns_of_a_budget_that_holds_nothing_or_everything() {
    let check = |budget, keys| with_budget(budget, &format!("{keys}\nrun: exit 0"), 0).run("check");
    check("{ usd: 5, per: 1d }", "timeout: 1h").exits(0).says("no hook has a `max_cost`");
    check("{ usd: 5, per: 1d }", "max_cost: 6").exits(0).says("can never fit the budget of $5.00");
    check("null", "budget: { usd: 5, per: 1d }").exits(0).says("`job` has no `max_cost`");
    for wrong in ["max_cost: 0", "max_cost: -1", "max_cost: '1,50'", "max_cost: nan"] {
        check("null", wrong).exits(2).says("is no amount");
    }
    check("{ usd: 5 }", "max_cost: 1").exits(2).says("`per`");
}

#[test]
fn no_call_waits_for_a_run_that_is_behind_one_that_waits_for_money() {
    for background in [true, false] {
        let project = with_budget("{ usd: 5, per: 24h }", "group: g\nmax_cost: 5\nrun: record job", 2);
        let peer = hook("peer", &format!("group: g\nbackground: {background}\nrun: record peer"));
        project.write("hardcopy.yaml", project.read("hardcopy.yaml") + &peer);
        assert_eq!(project.settle(""), ["job", "peer"]);
        eventually("it says so", || project.runs()[3]["waits_for"] == "waiting its turn: run 3 (job) goes first");
    }
}

#[test]
fn after_a_hold_an_attempt_needs_only_what_it_has_not_spent() {
    let limited = "test -e met || { touch met; hardcopy report --cost-usd 2 --retry-at 1ms; exit 75; }";
    let project = with_budget("{ usd: 5, per: 24h }", &format!("max_cost: 5\nrun: {limited}; record $HC_MAX_COST"), 1);
    assert_eq!(project.settle(""), ["3"]);
    assert_eq!(balance(&project), json!([2.0, 0.0, 3.0]));
}

#[test]
fn a_monitor_hears_of_runs_that_can_never_fit() {
    let project = with_budget("{ usd: 3, per: 24h }", "max_cost: 5\nrun: record job", 1);
    assert_eq!(project.settle(""), NOTHING);
    project.run("status --check").exits(1).says("The runs of job will never start");
}

#[test]
fn a_hook_that_spends_with_no_max_cost_waits_once_the_budget_is_spent_and_a_free_one_goes_on() {
    let project = with_budget("{ usd: 3, per: 24h }", "concurrency: 1\nrun: record job; sh pay", 3);
    project.write("pay", "hardcopy report --cost-usd 2");
    assert_eq!(project.settle(""), ["job", "job"]);
    assert_has(&project.runs()[2]["waits_for"], "the budget of $3.00 per 24h has nothing left until 20");

    let others = hook("free", "run: record free") + &hook("new", "run: record new; hardcopy agent run claude");
    project.write("hardcopy.yaml", project.read("hardcopy.yaml") + &others);
    project.items((1..=4).map(|id| json!({ "id": id })).collect());
    assert_eq!(project.settle(""), ["free"]);
}

#[test]
fn cheap_runs_leave_an_earlier_costly_one_the_money_that_it_waits_for() {
    let project = project();
    project.config(
        "budget: { usd: 5, per: 24h }
hooks:
  - { name: cheap, max_cost: 1, if_running: queue, run: 'record cheap; hold; hardcopy report --cost-usd 0' }
  - { name: other, max_cost: 1, run: 'record other; hardcopy report --cost-usd 0' }
  - { name: costly, max_cost: 5, run: 'record costly; hardcopy report --cost-usd 0' }",
    );
    project.run("run cheap").exits(0);
    project.reaches(1, "running");
    project.run("run costly").exits(0);
    project.run("run other").exits(0);
    assert_has(&project.runs()[2]["waits_for"], "kept for run 2, which came first and costs more");

    project.write("go", "");
    project.reaches(3, "succeeded");
    assert_eq!(project.ran(), ["cheap", "costly", "other"]);
}
