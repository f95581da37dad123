//! Webhooks, and several workers on one queue.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use hc_testkit::{Database, Project, deliver, wait_for};
use serde_json::{Value, json};

use super::measure::{await_signal, median, time_hardcopy, watch_for_signals};
use super::{Bench, github_with};

const RUNS: usize = 2000;

pub(super) fn webhook(bench: &mut Bench) -> Result<()> {
    let github = github_with(1000);
    let (project, mut server) =
        watch_for_signals(bench, &github, "webhook: { secret: hush }", "serve --listen 127.0.0.1:0");
    let origin = wait_for("it listens", || {
        Some(server.output().stdout.split("serving ").nth(1)?.split_once("/?")?.0.to_owned())
    });
    let mut number = 0;
    let typical = median(21, || {
        number += 1;
        github.repo("acme/web").issue(number).label("ada", "go");
        let delivery = json!({ "repository": { "full_name": "acme/web" }, "issue": { "number": number } });
        let sent = Instant::now();
        ensure!(deliver(&origin, "hush", &delivery.to_string()) == 202, "the delivery was refused");
        Ok(await_signal(&project)? - sent)
    })?;
    let work = "From a webhook's delivery to its command";
    bench.report(work, format!("median {typical:.0?}"), "under 1 s", typical < Duration::from_secs(1));
    Ok(())
}

pub(super) fn workers(bench: &mut Bench) -> Result<()> {
    if std::env::var_os("HC_TEST_POSTGRES").is_none() {
        eprintln!("left out, since HC_TEST_POSTGRES is not set: workers");
        return Ok(());
    }
    let [one, two, four] = [1, 2, 4].map(|workers| runs_a_second(bench, workers));
    let one = one?;
    let two = two?;
    let four = four?;
    println!("| Runs a second on PostgreSQL, with 1, 2 and 4 workers | {one:.0}, {two:.0} and {four:.0} | | |");
    Ok(())
}

fn runs_a_second(bench: &Bench, workers: usize) -> Result<f64> {
    let database = Arc::new(Database::create());
    let machines: Vec<_> = (0..workers).map(|_| Project::new(&bench.binary).in_database(database.clone())).collect();
    for machine in &machines {
        machine.config(
            "sources: [{ name: items, provider: file, path: items.json, type: Item, initial: fire }]
hooks: [{ name: go, on: { type: Item }, run: 'true', concurrency: 32 }]",
        );
    }
    machines[0].write("items.json", (0..RUNS).map(|id| json!({ "id": id })).collect::<Value>().to_string());
    time_hardcopy(&machines[0], "sync --queue-only")?;
    let began = Instant::now();
    let _workers: Vec<_> = machines.iter().map(|machine| machine.spawn("worker")).collect();
    time_hardcopy(&machines[0], "sync --queue-only --wait")?;
    let rate = RUNS as f64 / began.elapsed().as_secs_f64();
    let succeeded = machines[0].json("runs --state succeeded --limit 100000");
    ensure!(succeeded.as_array().is_some_and(|runs| runs.len() == RUNS), "not every run succeeded");
    Ok(rate)
}
