//! Reading a large store.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::measure::{median, time, time_hardcopy};
use super::{Bench, github_with};

const BY_LABEL: &str =
    "MATCH (i:github.Issue)-[:github.HAS_LABEL]->(:github.Label {name: 'rare'}) RETURN i.number, i.title";
const VIEW: &str = "views:
  - { path: issues, query: 'MATCH (i:github.Issue) RETURN i', render: [{ path: '{{attrs.number}}.md', type: github.Issue }] }";

pub(super) fn queries_and_views(bench: &mut Bench) -> Result<()> {
    let github = github_with(100_000);
    let repo = github.repo("acme/web");
    let project = bench.project(&github, "");
    for n in 1..=100 {
        repo.issue(n * 1000).label("ada", "rare");
    }
    github.pass_minutes(60);
    time_hardcopy(&project, "sync")?;

    let rows = project.start(project.hardcopy().args(["--json", "query", BY_LABEL])).wait().exits(0).json();
    ensure!(rows.as_array().is_some_and(|rows| rows.len() == 100), "the query found {rows}");
    let cost = median(11, || time(project.hardcopy().args(["query", BY_LABEL])))?;
    let work = "A query for the 100 of 100,000 issues that have a label";
    bench.report(work, format!("{cost:.0?}"), "under 100 ms", cost < Duration::from_millis(100));

    let mut edits = 0;
    let mut sync_one_edit = || {
        edits += 1;
        repo.issue(7).retitle("ada", &format!("Edit {edits}"));
        time_hardcopy(&project, "sync")
    };
    let bare = median(11, &mut sync_one_edit)?;
    project.config(&format!("{}{VIEW}", project.read("hardcopy.yaml")));
    time_hardcopy(&project, "refresh")?;
    let added = median(11, &mut sync_one_edit)?.saturating_sub(bare);
    ensure!(project.read("issues/7.md").contains("Edit 22"), "the view is behind");
    let work = "What a view of 100,000 files adds to a sync that changes one issue";
    bench.report(work, format!("{added:.0?}"), "under 200 ms", added < Duration::from_millis(200));
    Ok(())
}
