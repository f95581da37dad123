//! Making a workspace ready, and keeping its files safe.

use std::time::Instant;

use anyhow::Result;
use hc_testkit::{GitHub, Project, eventually};
use serde_json::{Value, json};

use super::Bench;
use super::measure::{await_signal, median, time, time_hardcopy};

const TRIES: usize = 15;

pub(super) fn first_step(bench: &mut Bench) -> Result<()> {
    let github = GitHub::start();
    let repo = github.repo("acme/web");
    repo.seed(TRIES + 1, &[]);
    let on = "{ type: github.Issue, match: { labels: { contains: go } }, by: write }";
    let hook = format!(r#"{{ name: go, on: {on}, workspace: true, steps: [{{ run: ': >"$PROJECT/pipe"' }}] }}"#);
    let project = bench.project(&github, &format!("    sync: {{ interval: 10ms }}\nhooks: [{hook}]"));
    project.host_repositories(&github, &["acme/web"]);
    let fill = "set -e; mkfifo pipe; git clone -q remotes/acme/web.git bare; cd bare
        for folder in $(seq 100); do mkdir $folder; for file in $(seq 100); do seq $folder $file 9999 | head -c 2000 >$folder/$file; done; done
        git add .; git -c maintenance.auto=false -c user.name=Ada -c user.email=ada@example.com commit -qm Fill; git gc -q; git push -q";
    project.shell(fill).exits(0);
    let mut watch = project.spawn("sync --watch");
    eventually("the baseline is taken", || watch.output().stdout.contains("baseline"));

    // The two take turns, so that both meet the same disk. The first try makes the clone, and does not count.
    let mut tries = Vec::new();
    for number in 1..=TRIES + 1 {
        project.shell("sync").exits(0);
        let began = Instant::now();
        repo.issue(number).label("ada", "go");
        let ours = await_signal(&project)? - began;
        project.shell("sync").exits(0);
        let script =
            format!("cd bare && git fetch -q && git worktree add -q -b issue-{number} ../tree-{number} origin/main");
        tries.push((ours, time(project.command("sh").args(["-c", &script]))?));
    }
    let (mut ours, mut bare): (Vec<_>, Vec<_>) = tries.into_iter().skip(1).unzip();
    ours.sort();
    bare.sort();
    let ratio = ours[TRIES / 2].div_duration_f64(bare[TRIES / 2]);
    let measured = format!(
        "{:.0?}: {ratio:.2}× the {:.0?} of `git fetch` and `git worktree add`",
        ours[TRIES / 2],
        bare[TRIES / 2]
    );
    bench.report(
        "From a label to the first step, with a warm clone of 10,000 files",
        measured,
        "at most 1.3×",
        ratio <= 1.3,
    );
    Ok(())
}

/// Each installs real packages, so it needs their registry.
const SETUPS: [(&str, &str); 2] = [
    ("pip", "python3 -m venv .venv && .venv/bin/pip install -q flask==3.1.0 pytest==8.3.4 requests==2.32.3"),
    ("npm", "npm install --no-save --no-package-lock --no-audit jest@29.7.0 eslint@9.17.0 typescript@5.7.2"),
];

pub(super) fn cached_setup(bench: &mut Bench) -> Result<()> {
    for (name, setup) in SETUPS {
        let mut project = with_items(bench, json!({ "setup": setup, "cache": "*.lock" }), "true");
        for (variable, value) in std::env::vars().filter(|(name, _)| name.contains("CERT") || name.contains("PROXY")) {
            project = project.env(&variable, &value);
        }
        let first = time_hardcopy(&project, "-q run job items:1 --wait")?;
        let second = time_hardcopy(&project, "-q run job items:2 --wait")?;
        let share = 100.0 * second.div_duration_f64(first);
        let work = format!("A whole run with a `setup` by {name}, for a second ticket");
        bench.report(&work, format!("{second:.1?}: {share:.0}% of the first's {first:.1?}"), "a fifth", share <= 20.0);
    }
    Ok(())
}

pub(super) fn flush(bench: &mut Bench) -> Result<()> {
    let project = with_items(bench, json!({}), "date +%N >work");
    let run = || time_hardcopy(&project, "-q run job items:1 --wait");
    run()?;
    let alone = median(5, run)?;
    let beside_a_writer = median(5, || {
        project.shell("rm -f other; dd if=/dev/zero of=other bs=1M count=1000").exits(0);
        run()
    })?;
    bench.report(
        "A whole run in a workspace, while another program has 1 GB to flush",
        format!("{beside_a_writer:.0?}, and {alone:.0?} without"),
        "under twice as long",
        beside_a_writer < alone * 2,
    );
    Ok(())
}

/// A project with two tickets, and a hook `job` that runs `command` in a workspace with these `settings`.
fn with_items(bench: &Bench, mut settings: Value, command: &str) -> Project {
    let project = Project::new(&bench.binary);
    project.host_repositories(&GitHub::start(), &["acme/web"]);
    project.write("items.json", r#"[{ "id": 1 }, { "id": 2 }]"#);
    settings["repository"] = "remotes/acme/web.git".into();
    let config = json!({
        "sources": [{ "name": "items", "provider": "file", "path": "items.json", "type": "Item" }],
        "hooks": [{ "name": "job", "workspace": settings, "run": command }],
    });
    project.write("hardcopy.yaml", config.to_string());
    project.run("sync").exits(0);
    project
}
