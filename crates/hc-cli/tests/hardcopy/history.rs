//! Old runs add nothing to the cost of a new one. These tests count the bytes that are read, and not the time.

use hc_testkit::Project;
use serde_json::json;

use crate::store_faults::{STORE, meddle};
use crate::support::*;

/// The indexes grow a level, which costs a few pages. The old runs themselves take over 4 MB.
const ALLOWANCE: u64 = 500_000;

/// Adds 50,000 copies of the first run, a day older.
fn add_old_runs(project: &Project) {
    meddle(
        &project.path(STORE),
        "WITH RECURSIVE numbers (number) AS (SELECT 1 UNION ALL SELECT number + 1 FROM numbers LIMIT 50000)
         INSERT INTO runs (hook, node, change, state, reason, attempt, queued_at, due_at, finished_at, cause)
         SELECT hook, node, change, state, '', attempt, queued_at - 86400000, due_at, finished_at, cause
         FROM runs, numbers WHERE id = 1;
         PRAGMA wal_checkpoint(TRUNCATE)",
    );
}

fn bytes_read_for_a_change(project: &Project, version: u32) -> u64 {
    project.items(json!([{ "id": 1, "v": version }]));
    // A shell's count includes the children that it has waited for.
    let output = project.shell(r#""$HARDCOPY" --quiet sync --wait && sed -n 's/^rchar: //p' /proc/$$/io"#).exits(0);
    output.stdout.trim().parse().expect("a number")
}

#[test]
fn queueing_and_claiming_read_none_of_a_nodes_old_runs() {
    for policy in ["if_running: skip", "if_running: restart", "debounce: 1ms", "limit: { runs: 9, per: 1h }"] {
        let project = give_job(local_project(), &format!("run: record {{{{attrs.v}}}}\n{policy}"));
        project.settle("");
        let before = bytes_read_for_a_change(&project, 2);
        add_old_runs(&project);
        let after = bytes_read_for_a_change(&project, 3);
        assert_eq!(project.ran(), ["1", "2", "3"]);
        assert!(after < before + ALLOWANCE, "with `{policy}`, {before} bytes grew to {after}");
    }
}
