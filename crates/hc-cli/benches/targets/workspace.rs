//! From a label to the first step in a new worktree.

use std::time::Instant;

use anyhow::Result;
use hc_testkit::{GitHub, eventually};

use super::Bench;
use super::measure::{await_signal, time};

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
        git add .; git -c user.name=Ada -c user.email=ada@example.com commit -qm Fill; git gc -q; git push -q";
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
