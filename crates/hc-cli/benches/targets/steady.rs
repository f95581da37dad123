//! Day after day: polling, reacting, matching and reporting.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use hc_diff::{Node, NodeChange};
use hc_match::Trigger;
use hc_testkit::{Project, eventually};
use serde_json::json;

use super::measure::{await_signal, cpu_time, median, megabytes, time, time_hardcopy, watch_for_signals};
use super::{Bench, github_with};

pub(super) fn polls(bench: &mut Bench) -> Result<()> {
    let mut billed = 0;
    let mut poll = |issues| {
        let github = github_with(issues);
        let project = bench.project(&github, "");
        time_hardcopy(&project, "sync")?;
        github.take_served();
        let cost = median(21, || time_hardcopy(&project, "sync"))?;
        billed += github.take_served().iter().filter(|served| served.status != 304).count();
        anyhow::Ok(cost)
    };
    let small = poll(100)?;
    let large = poll(100_000)?;
    let measured = format!("{small:.0?} with 100 issues, {large:.0?} with 100,000; {billed} billed requests");
    bench.report(
        "A whole `sync` with nothing new",
        measured,
        "no growth, none billed",
        billed == 0 && large < small * 3 / 2,
    );

    let github = github_with(1000);
    let project = bench.project(&github, "");
    let mut watch = project.spawn("sync --watch");
    eventually("the baseline is taken", || watch.output().stdout.contains("baseline"));
    let before = cpu_time(watch.pid())?;
    let spell = Duration::from_secs(10);
    std::thread::sleep(spell);
    let share = 100.0 * cpu_time(watch.pid())?.saturating_sub(before).div_duration_f64(spell);

    project.config(&format!("{}    sync: {{ interval: 1ms }}", project.read("hardcopy.yaml")));
    let resident_after = |polls: usize| {
        let mut seen = 0;
        eventually("it has polled", || {
            seen += github.take_served().len();
            seen >= 2 * polls
        });
        megabytes(watch.pid(), "VmRSS").context("no figure for memory")
    };
    let early = resident_after(500)?;
    let late = resident_after(3000)?;
    let measured = format!("{share:.2}% of a core; {early:.1} MB, and {late:.1} MB 3,000 polls later");
    bench.report("An idle `--watch`", measured, "no measurable CPU, no growth", share < 0.2 && late < early + 1.0);
    Ok(())
}

pub(super) fn latency(bench: &mut Bench) -> Result<()> {
    let github = github_with(1000);
    let (project, _watch) = watch_for_signals(bench, &github, "sync: { interval: 100ms }", "sync --watch");
    let mut number = 0;
    let typical = median(41, || {
        number += 1;
        github.take_served();
        github.repo("acme/web").issue(number).label("ada", "go");
        let started = await_signal(&project)?;
        let served = github.take_served();
        let news = served.iter().find(|served| served.status == 200 && served.request.listing_page().is_some());
        Ok(started - news.context("no response showed the change")?.at)
    })?;
    let work = "From the response that shows a change to its command, under `--watch`";
    bench.report(work, format!("median {typical:.1?}"), "under 25 ms", typical < Duration::from_millis(25));
    Ok(())
}

pub(super) fn matching(bench: &mut Bench) -> Result<()> {
    let trigger = |n: usize| {
        let label = format!("label-{n}");
        Trigger::parse(&match n % 3 {
            0 => {
                json!({ "type": "Issue", "match": { "state": "open" }, "transition": { "labels": { "added": label } } })
            }
            1 => json!({ "type": "Issue", "match": { "state": "open", "labels": { "contains": label } } }),
            _ => {
                json!({ "type": "Issue", "updated": true, "match": { "title": { "pattern": format!(r"^\[team-{n}\]") } } })
            }
        })
    };
    let change = |n: usize| {
        let title = format!("[team-{}] Saving fails", n % 1000);
        let issue = |labels| {
            Node::from_json("issue", "Issue", json!({ "number": n, "title": title, "state": "open", "labels": labels }))
        };
        NodeChange::between(Some(issue(json!(["bug"]))), issue(json!(["bug", format!("label-{}", n % 1000)])), &[])
    };
    let triggers = (0..1000).map(trigger).collect::<Result<Vec<_>, _>>()?;
    let changes: Vec<NodeChange> = (0..10_000).filter_map(change).collect();
    let cost = median(3, || {
        let began = Instant::now();
        let fired: usize =
            changes.iter().map(|change| triggers.iter().filter(|trigger| trigger.matches(change, &[])).count()).sum();
        anyhow::ensure!(fired == changes.len(), "{fired} fired, and not one for each change");
        Ok(began.elapsed())
    })?;
    bench.report(
        "1,000 hooks against 10,000 changes",
        format!("{cost:.0?}"),
        "under 1 s",
        cost < Duration::from_secs(1),
    );
    Ok(())
}

pub(super) fn status(bench: &mut Bench) -> Result<()> {
    let github = github_with(100_000);
    let hook = "{ name: go, on: { type: github.Issue }, run: 'true', paused: true }";
    let project = bench.project(&github, &format!("    initial: fire\nhooks: [{hook}]"));
    time_hardcopy(&project, "sync")?;
    let queued = median(11, || time_hardcopy(&project, "status"))?;
    time_hardcopy(&project, "-q cancel --all")?;
    let ended = median(11, || time_hardcopy(&project, "status"))?;
    let measured = format!("{ended:.0?}, or {queued:.0?} with all of them queued");
    bench.report(
        "`status` with 100,000 nodes and runs",
        measured,
        "under 50 ms",
        queued.max(ended) < Duration::from_millis(50),
    );
    Ok(())
}

/// A node that changes at every poll has about this many runs by the time that they are pruned.
pub(super) fn history(bench: &mut Bench) -> Result<()> {
    let change_after = |earlier_runs: u32| {
        let project = Project::new(&bench.binary);
        project.config(
            "sources: [{ name: items, provider: file, path: items.json, type: Item, initial: fire }]
hooks: [{ name: go, on: { type: Item, created: true, updated: true }, run: 'true', background: false, limit: { runs: 99 } }]",
        );
        let mut version = 0;
        let mut change = || {
            version += 1;
            project.write("items.json", json!([{ "id": 1, "version": version }]).to_string());
            time_hardcopy(&project, "sync")
        };
        change()?;
        let earlier = format!(
            "INSERT INTO runs (hook, node, change, state, reason, attempt, queued_at, due_at, finished_at, cause)
             SELECT hook, node, change, iif(value % 2, state, 'skipped'), '', value % 2, queued_at - 7200000, due_at, finished_at, cause
             FROM runs, generate_series(1, {earlier_runs})"
        );
        time(project.command("sqlite3").args([".hardcopy/hardcopy.db", &earlier]))?;
        let cost = median(21, change)?;
        anyhow::ensure!(project.json("runs --limit 1")[0]["state"] == "succeeded", "the last change started nothing");
        Ok(cost)
    };
    let few = change_after(100)?;
    let many = change_after(100_000)?;
    let measured = format!("{few:.0?} after 100 runs on its node, {many:.0?} after 100,000");
    bench.report("A whole `sync` that runs a hook for one change", measured, "no growth", many < few * 2);
    Ok(())
}
