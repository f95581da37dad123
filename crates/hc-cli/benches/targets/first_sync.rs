//! Mirroring from nothing.

use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use hc_testkit::{Board, GitHub, Project, Service};
use serde_json::json;

use super::measure::{download, median, peak_megabytes, time, time_hardcopy};
use super::{Bench, github_with};

pub(super) fn one_repository(bench: &mut Bench) -> Result<()> {
    let github = github_with(10_000);
    let large = github_with(100_000);
    // By turns, so that a busy moment of the machine's falls on both.
    let mut downloads = Vec::new();
    let ours = median(21, || {
        downloads.push(download(&github, &["acme/web".to_owned()]));
        time_hardcopy(&bench.project(&github, ""), "sync")
    })?;
    let floor = median(21, || downloads.remove(0))?;
    let times = ours.div_duration_f64(floor);
    let measured = format!("{ours:.0?}: {times:.1}× the {floor:.0?} of only downloading");
    bench.report("First sync of 10,000 issues", measured, "within 3×", times <= 3.0);

    let tenfold = median(3, || time_hardcopy(&bench.project(&large, ""), "sync"))?;
    let times = tenfold.div_duration_f64(ours);
    let peak = peak_megabytes(&bench.project(&large, ""), "sync");
    let measured = format!("{tenfold:.1?}: {times:.1}× that time, in {peak:.0} MB");
    bench.report("First sync of 100,000 issues", measured, "at most 11×, under 50 MB", times <= 11.0 && peak < 50.0);
    Ok(())
}

pub(super) fn services(bench: &mut Bench) -> Result<()> {
    for service in Service::ALL {
        let board = Board::start(service);
        board.seed(100_000);
        let project = board.sign_in(Project::new(&bench.binary));
        project.config(&format!("sources: [{{ name: issues, {} }}]", board.source()));
        let peak = peak_megabytes(&project, "sync");
        let nodes = project.json("status")["sources"][0]["nodes"].take();
        let work = format!("First sync of 100,000 issues of `{}`", service.name());
        bench.report(&work, format!("{peak:.0} MB"), "under 60 MB", peak < 60.0 && nodes == 100_000);
    }
    Ok(())
}

pub(super) fn rival(bench: &mut Bench) -> Result<()> {
    let github = github_with(10_000);
    let ours = median(7, || time_hardcopy(&bench.project(&github, ""), "sync"))?;
    let theirs = github_to_sqlite(bench, &github)?;
    let times = theirs.div_duration_f64(ours);
    let measured = format!("{times:.0}× faster than its {theirs:.0?}");
    bench.report("10,000 issues, against github-to-sqlite 2.9", measured, "at least 20×", times >= 20.0);
    Ok(())
}

pub(super) fn records(bench: &mut Bench) -> Result<()> {
    for (provider, keys) in [("file", "path: items.jsonl"), ("exec", "run: cat items.jsonl")] {
        let project = |records: usize| {
            let project = Project::new(&bench.binary);
            let body = "Saving fails. ".repeat(30);
            let record = |id| json!({ "id": id, "title": format!("Item {id}"), "labels": ["bug"], "body": body });
            project.write("items.jsonl", (0..records).map(|id| format!("{}\n", record(id))).collect::<String>());
            project.config(&format!("sources: [{{ name: items, provider: {provider}, type: Item, {keys} }}]"));
            project
        };
        let cost = median(3, || time_hardcopy(&project(100_000), "sync"))?;
        let [small, large] = [100_000, 400_000].map(|records| peak_megabytes(&project(records), "sync"));
        let work = format!("100,000 JSON Lines records of 0.5 KB, by `{provider}`");
        let measured = format!("{cost:.1?} in {small:.0} MB; {large:.0} MB for four times as many");
        bench.report(&work, measured, "under 5 s, flat memory", cost.as_secs() < 5 && large < small * 1.5);
    }
    Ok(())
}

pub(super) fn many_repositories(bench: &mut Bench) -> Result<()> {
    let github = GitHub::start();
    let names = (0..100).map(|n| format!("acme/r{n}")).collect::<Vec<_>>();
    for name in names.iter() {
        github.repo(name).seed(20, &[]);
    }
    github.set_latency(Duration::from_millis(50));
    let ours = time_hardcopy(&bench.project(&github, ""), "sync")?;
    let requests = github.take_served().len();
    let most = github.most_in_flight();
    let one_by_one = download(&github, &names)?.mul_f64(requests as f64 / names.len() as f64);
    let times = one_by_one.div_duration_f64(ours);
    let measured =
        format!("{ours:.1?}: {times:.1}× faster than its {requests} requests one at a time, {most} in flight");
    bench.report("100 repositories at 50 ms latency", measured, "at least 5×, at most 8", times >= 5.0 && most <= 8);
    Ok(())
}

/// It has no setting for the server, so the address is replaced in a private copy.
fn github_to_sqlite(bench: &Bench, github: &GitHub) -> Result<Duration> {
    let project = Project::new(&bench.binary);
    let copy = project.path("rival");
    let utils = "rival/github_to_sqlite/utils.py";
    // Bytecode from before the replacement would still ask the real GitHub.
    let install = "-m pip install --quiet --no-compile --no-warn-conflicts github-to-sqlite==2.9 --target";
    time(Command::new("python3").args(install.split(' ')).arg(&copy))?;
    project.write(utils, project.read(utils).replace("https://api.github.com", &github.url()));
    anyhow::ensure!(project.read(utils).contains(&github.url()), "its address was not found");
    let run = |arguments: &[&str]| {
        time(project.command("python3").env("PYTHONPATH", &copy).arg(copy.join("bin/github-to-sqlite")).args(arguments))
    };
    run(&["--help"])?;
    run(&["issues", "rival.db", "acme/web"])
}
