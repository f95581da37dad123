//! The figures of a store with years of work in it.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use hc_testkit::{fetch, wait_for};

use super::measure::{median, time, time_hardcopy};
use super::{Bench, github_with};

/// Turns each run into a ticket's merged pull request. They are spread over 100 weeks and ten repositories.
const YEARS_OF_WORK: &str = "
    UPDATE runs SET state = 'succeeded', attempt = 1, queued_at = queued_at - (id % 700) * 86400000;
    UPDATE runs SET finished_at = queued_at;
    INSERT INTO scorecards (week, hook, repository, agent, ticket, began_at, is_placed, outcome, cost,
                            opened, merged, unedited, seconds_to_merge)
    SELECT queued_at - (queued_at + 259200000) % 604800000, hook, 'acme/' || (id % 10), 'claude', node, queued_at,
           1, state, 2000000000, 1, 1, id % 2, id
    FROM runs";

pub(super) fn figures(bench: &mut Bench) -> Result<()> {
    let github = github_with(100_000);
    let hook = "{ name: go, on: { type: github.Issue }, run: 'true', paused: true }";
    let project = bench.project(&github, &format!("    initial: fire\nretention: 999d\nhooks: [{hook}]"));
    let project = project.env("HARDCOPY_TOKEN", "hush");
    time_hardcopy(&project, "sync")?;
    time_hardcopy(&project, "-q cancel --all")?;
    time(project.command("sqlite3").args([".hardcopy/hardcopy.db", YEARS_OF_WORK]))?;
    ensure!(project.json("stats")["total"]["merged"] == 100_000, "not every merge is counted");
    let command = median(11, || time_hardcopy(&project, "stats"))?;

    let mut server = project.spawn("serve --listen 127.0.0.1:0");
    let origin = wait_for("it listens", || {
        Some(server.output().stdout.split("serving ").nth(1)?.split_once("/\n")?.0.to_owned())
    });
    let time_page = |path: &str| {
        let began = Instant::now();
        let answer = fetch("GET", &format!("{origin}{path}"), &[("authorization", "Bearer hush")], "");
        ensure!(answer.status == 200, "{path} gave {}", answer.status);
        Ok(began.elapsed())
    };
    let page = median(11, || time_page("/"))?;
    let metrics = median(11, || time_page("/metrics"))?;
    bench.report(
        "`stats`, the page and `/metrics` with 100,000 runs, each on a ticket of its own",
        format!("{command:.0?}, {page:.0?} and {metrics:.0?}"),
        "under 100 ms",
        command.max(page).max(metrics) < Duration::from_millis(100),
    );
    Ok(())
}
