//! A thousand repositories under GitHub's cap on requests.

use std::time::{Duration, Instant};

use anyhow::Result;
use hc_testkit::{GitHub, Repo};

use super::Bench;
use super::measure::{SIGNAL_HOOK, await_signal, megabytes, time_hardcopy};

const REPOSITORIES: usize = 1000;
const ACTIVE: usize = 10;
const INTERVAL: Duration = Duration::from_secs(10);
const CAP: usize = 600;

pub(super) fn turns(bench: &mut Bench) -> Result<()> {
    let github = GitHub::start();
    let repos: Vec<Repo> = (0..REPOSITORIES).map(|index| github.repo(&format!("acme/r{index}"))).collect();
    repos.iter().for_each(|repo| repo.seed(20, &["bug"]));
    // The baseline is taken with no cap, which would make it last four minutes.
    let project = bench.project(&github, "");
    time_hardcopy(&project, "sync")?;
    let keys =
        format!("    sync: {{ interval: {}, requests_per_minute: {CAP} }}\nhooks: [{SIGNAL_HOOK}]", INTERVAL.as_secs());
    repos[..ACTIVE].iter().for_each(|repo| repo.issue(1).retitle("ada", "Active"));
    time_hardcopy(&project, "sync")?;
    project.write("hardcopy.yaml", project.read("hardcopy.yaml") + &keys);
    project.shell("mkfifo pipe").exits(0);
    github.set_latency(Duration::from_millis(200));
    github.take_served();
    let watch = project.spawn("sync --watch");

    // The worst moment for a change is just after its repository was polled. The first turns go faster, on a full bucket.
    let mut served = Vec::new();
    let mut await_poll = |is_wanted: &dyn Fn(usize) -> bool| loop {
        let mut new = github.take_served();
        let polled = new.iter().filter_map(|it| {
            it.request.url.path().strip_prefix("/repos/acme/r")?.strip_suffix("/issues")?.parse().ok()
        });
        let found = polled.into_iter().find(|index| is_wanted(*index));
        served.append(&mut new);
        match found {
            Some(index) => break index,
            None => std::thread::sleep(Duration::from_millis(5)),
        }
    };
    let delay = |index: usize, number| {
        repos[index].issue(number).label("ada", "go");
        let changed = Instant::now();
        await_signal(&project).map(|started| started - changed)
    };
    let mut active = Duration::ZERO;
    for number in 2..7 {
        active = active.max(delay(await_poll(&|index| index == number), number)?);
    }
    github.take_served();
    let quiet = delay(await_poll(&|index| index >= ACTIVE), 1)?;

    let last_turns = github.take_served();
    let most_in_a_minute = [served, last_turns].map(|served| {
        let within_a_minute =
            |first: usize| served[first..].partition_point(|it| it.at - served[first].at < Duration::from_secs(60));
        (0..served.len()).map(within_a_minute).max().unwrap_or_default()
    });
    let requests = most_in_a_minute[0].max(most_in_a_minute[1]);
    let peak = megabytes(watch.pid(), "VmHWM").unwrap_or(f64::MAX);
    let work = "1,000 repositories at a 10 s interval: from a change to its command, in one of 10 active ones";
    bench.report(work, format!("at most {active:.1?}"), "within 20 s", active < 2 * INTERVAL);
    let measured = format!("{quiet:.0?}, in {peak:.0} MB and at most {requests} requests a minute");
    bench.report(
        "In a quiet one",
        measured,
        "within 180 s, 60 MB and 600",
        quiet.as_secs() < 180 && peak < 60.0 && requests <= CAP,
    );
    Ok(())
}
