//! `on.schedule`, and `older_than`.

use hc_testkit::{Project, eventually};
use jiff::Timestamp;
use serde_json::json;

use crate::support::*;

fn scheduled(on: &str, run: &str) -> Project {
    let project = project();
    project
        .config(&format!("{FILE_SOURCE}hooks:\n  - {{ name: job, on: {{ {on} }}, if_running: queue, run: '{run}' }}"));
    project.items(json!([]));
    project
}

fn let_seconds_pass(seconds: i64) {
    let later = Timestamp::now().as_second() + seconds;
    eventually("the time has come", || Timestamp::now().as_second() >= later);
}

#[test]
fn a_new_schedule_fires_nothing_old_and_downtime_fires_once() {
    let project = scheduled("schedule: '0 0 * * *'", "record $HC_CHANGE_TYPE");
    project.settle("");
    assert_eq!(project.settle(""), NOTHING);

    project.write("hardcopy.yaml", project.read("hardcopy.yaml").replace("0 0 * * *", "* * * * * *"));
    assert_eq!(project.settle(""), NOTHING);
    let_seconds_pass(3);
    assert_eq!(project.json("sync --dry-run")["runs"][0]["hook"], "job");
    assert_eq!(project.settle(""), ["schedule"]);
}

#[test]
fn two_watchers_and_cron_fire_each_time_once() {
    let project = scheduled("schedule: '* * * * * *'", "exit 0");
    let _watchers = [project.spawn("sync --watch"), project.spawn("sync --watch")];
    let began = Timestamp::now().as_second();
    eventually("it has fired a few times", || {
        project.run("sync").exits(0);
        project.runs().len() >= 4
    });
    let runs = project.runs().len() as i64;
    assert!(runs <= Timestamp::now().as_second() - began, "{:?}", project.runs());
}

#[test]
fn with_a_type_it_runs_on_each_node_that_matches_and_on_no_change() {
    let on = "schedule: '* * * * * *', type: Item, match: { seen: { older_than: 30d } }";
    let project = scheduled(on, "record {{attrs.id}}");
    let times = [json!("2020-01-02T03:04:05Z"), json!("2020-01-02T03:04:05.000+0100"), json!("2020-01-02")];
    let others = [json!(Timestamp::now()), json!("soon"), json!(null)];
    project.items(times.iter().chain(&others).zip(1..).map(|(seen, id)| json!({ "id": id, "seen": seen })).collect());
    assert_eq!(project.settle(""), NOTHING);
    let_seconds_pass(2);
    assert_eq!(project.settle(""), ["1", "2", "3"]);
    let why = project.run(&format!("why {}", text(&project.runs()[0]["node"]).replace('1', "4")));
    why.says("it fires on a schedule, next at").says("a time more than 720h ago");
}

#[test]
fn daylight_saving_neither_skips_nor_doubles_a_time() {
    let next = |line: &str| {
        let project = scheduled(&format!("schedule: '{line}', timezone: europe/berlin"), "exit 0");
        project.json("check")["schedules"][0]["next"].take()
    };
    assert_eq!(
        next("0 30 2 27-29 3 * 2050"),
        json!(["2050-03-27T03:00:00+02:00", "2050-03-28T02:30:00+02:00", "2050-03-29T02:30:00+02:00"])
    );
    assert_eq!(
        next("0 30 2,4 30,31 10 * 2050"),
        json!(["2050-10-30T02:30:00+02:00", "2050-10-30T04:30:00+01:00", "2050-10-31T02:30:00+01:00"])
    );
}

#[test]
fn check_prints_the_next_times_and_names_each_mistake() {
    scheduled("schedule: '@daily'", "exit 0").run("check").exits(0).says("job fires next at").says("00:00:00 UTC");
    for (on, cause) in [
        ("schedule: nightly", "no cron line"),
        ("schedule: '0 0 30 2 *'", "never comes"),
        ("schedule: '0 3 * * *', timezone: Berlin", "no time zone `Berlin`"),
        ("type: Item, timezone: UTC", "needs a `schedule`"),
        ("schedule: '0 3 * * *', type: Item, created: true", "does not go with `schedule`"),
        ("schedule: '0 3 * * *', by: write", "no one makes a time"),
        ("schedule: '0 3 * * *', match: { v: 1 }", "missing key `type`"),
        ("type: Item, match: { seen: { older_than: old } }", "a duration"),
    ] {
        scheduled(on, "exit 0").run("check").exits(2).says(cause);
    }
}

#[test]
fn it_goes_by_the_stored_value_of_an_attr_that_is_never_a_change() {
    let project =
        scheduled("schedule: '* * * * * *', type: Item, match: { seen: { older_than: 1d } }", "record {{id}}");
    project.write("hardcopy.yaml", project.read("hardcopy.yaml").replace("initial: fire", "ignore: [seen]"));
    project.items(json!([{ "id": 1, "seen": "2020-01-02" }, { "id": 2, "seen": "2020-01-02" }]));
    project.settle("");
    project.items(json!([{ "id": 1, "seen": Timestamp::now() }, { "id": 2, "seen": "2020-01-02" }]));
    let_seconds_pass(2);
    assert_eq!(project.settle(""), ["items:2"]);
}
