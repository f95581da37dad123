//! What a release stored opens whole in every later one.
//!
//! Each folder of `fixtures/stores` is what `play` left behind in a release, and from format 2 on also what
//! `play_work` did, so what they do must not change. With `KEEP_STORE=NAME`, today's is added under that name.

use std::path::Path;

use hc_testkit::{GitHub, Project, Repo};
use serde_json::{Value, json};
use sqlx::migrate::Migrator;

use crate::store_faults::{STORE, meddle};
use crate::support::*;

const CONFIG: &str = "
retention: 36500d
sources:
  - { name: issues, provider: github, repos: [acme/web], comments: true }
  - { name: items, provider: file, path: items.json, type: Item }
views:
  - { path: open, query: 'MATCH (i:github.Issue {state: \"open\"}) RETURN i', render: [{ path: '{{attrs.number}}.txt', template: '{{attrs.title}}' }] }
hooks:
  - name: implement
    on: { type: github.Issue, entered: true, match: { labels: { contains: implement } }, by: write }
    run: echo working on {{attrs.number}}; test {{attrs.number}} = 1
  - name: later
    on: { type: github.Issue, transition: { state: { to: closed } } }
    run: record {{attrs.number}} was {{prior.state}}
    paused: true
";

/// Stands for the loopback server, whose port differs each time.
const HOST: &str = "github.test";

/// Calls `sync` wherever the release did.
fn play(project: &Project, github: &GitHub, sync: impl Fn()) -> Repo {
    github.set_clock("2026-01-05T09:00:00Z".parse().expect("a time"));
    let repo = github.repo("acme/web");
    let issues = ["Dark mode", "Café ☕ 'quoted'", "Spam", "Old", "Gone"].map(|title| repo.open(title));
    project.config(CONFIG);
    project.items(json!([{ "id": 1, "size": 1.5 }]));
    github.pass_minutes(1);
    sync();
    issues[1].say("eve", "Like #1");
    for (issue, person) in issues.iter().zip(["ada", "ada", "eve"]) {
        issue.label(person, "implement");
    }
    issues[3].close("ada");
    issues[4].delete();
    sync();
    repo
}

fn assert_whole(project: &Project, repo: &Repo) {
    assert_eq!(project.states(), ["succeeded", "failed", "skipped", "queued"]);
    assert_eq!(project.run("logs 2").exits(0).stdout, "working on 2\n");
    assert_eq!(project.run("--json stream tail hardcopy.hooks").exits(0).stdout.lines().count(), 4);
    project.run("why web#3").exits(0).says("eve has no write access");
    project.run("why web#5").exits(0).says("was deleted");
    assert_eq!(project.json("show items:1")["attrs"], json!({ "id": 1, "size": 1.5 }));
    let linked =
        "MATCH (c)-[:COMMENT_ON]->(i)-[:HAS_LABEL]->(l) RETURN c.body AS body, i.title AS title, l.name AS label";
    assert_eq!(
        query(project, linked),
        json!([{ "body": "Like #1", "title": "Café ☕ 'quoted'", "label": "implement" }])
    );

    for flags in ["", "--full"] {
        let counts = project.json(&format!("sync {flags}"));
        assert_eq!(["created", "updated", "deleted", "queued"].map(|key| &counts[key]), [&Value::from(0); 4]);
    }
    project.config(&CONFIG.replace("paused: true", ""));
    repo.issue(1).close("ada");
    assert_eq!(project.settle(""), ["1 was open", "4 was open"]);
    assert_eq!(["open/1.txt", "open/3.txt"].map(|file| project.read(file)), ["", "Spam"]);
}

fn database() -> String {
    std::env::var("HC_TEST_STORE").unwrap_or_else(|_| "sqlite".to_owned())
}

fn keep(project: &Project, github: &GitHub, folder: &Path) {
    let script = format!(
        r#"set -e; mkdir -p "$0"; cp -R open .hardcopy/hooks "$0"; sqlite3 .hardcopy/views.db .dump >"$0/views.sql"
        if [ "$DATABASE_URL" ]; then pg_dump --no-owner --inserts "$DATABASE_URL"; else sqlite3 {STORE} .dump; fi |
            sed -e '/^--/d; /^$/d; /^\\/d; s/{}/{HOST}/g' -e "s/$(uname -n)/laptop/g" >"$0/store.sql"
        [ -d .hardcopy/workspaces ] || exit 0
        cp -R .hardcopy/workspaces .; rm -rf workspaces/*/clone.git/repositories/*/logs/*
        {}; tar --owner=0 --group=0 --numeric-owner -czf "$0/workspaces.tar.gz" workspaces"#,
        host(github),
        replace_in_workspaces("$PROJECT", "@PROJECT@")
    );
    project.start(project.command("sh").args(["-c", &script]).arg(folder)).wait().exits(0);
}

/// A script. A workspace knows its repository and the shared objects by their absolute paths.
fn replace_in_workspaces(old: &str, new: &str) -> String {
    format!(
        r#"grep -rlF "{old}" workspaces | while read -r file; do sed "s|{old}|{new}|g" "$file" >edited; mv edited "$file"; done"#
    )
}

fn restore(project: &Project, github: &GitHub, folder: &Path) {
    let script = r#"mkdir .hardcopy && cp -R "$0/open" "$0"/*.sql . && cp -R "$0/hooks" .hardcopy"#;
    project.start(project.command("sh").args(["-c", script]).arg(folder)).wait().exits(0);
    if folder.join("workspaces.tar.gz").exists() {
        let in_this_project = replace_in_workspaces("@PROJECT@", "$PROJECT");
        let script = format!(r#"set -e; tar -xzf "$0/workspaces.tar.gz"; {in_this_project}; mv workspaces .hardcopy"#);
        project.start(project.command("sh").args(["-c", &script]).arg(folder)).wait().exits(0);
    }
    project.write("store.sql", project.read("store.sql").replace(HOST, &host(github)));
    meddle(&project.path(".hardcopy/views.db"), &project.read("views.sql"));
    if database() == "postgres" {
        project.shell(r#"psql -Xq -v ON_ERROR_STOP=1 -f store.sql "$DATABASE_URL""#).exits(0);
    } else {
        meddle(&project.path(STORE), &project.read("store.sql"));
    }
}

fn host(github: &GitHub) -> String {
    github.url().replace("http://", "")
}

#[test]
fn todays_store_is_whole() {
    let github = GitHub::start();
    let project = project().on(&github);
    let repo = play(&project, &github, || drop(project.settle("--full")));
    if let Ok(name) = std::env::var("KEEP_STORE") {
        keep(&project, &github, &in_repository("fixtures/stores").join(name).join(database()));
    }
    assert_whole(&project, &repo);
}

#[test]
fn each_released_store_is_whole() {
    let releases: Vec<_> = in_repository("fixtures/stores").read_dir().unwrap().map(Result::unwrap).collect();
    assert!(!releases.is_empty());
    for release in releases {
        let github = GitHub::start();
        let project = project().on(&github);
        let repo = play(&project, &github, || ());
        restore(&project, &github, &release.path().join(database()));
        assert_whole(&project, &repo);
    }
}

/// sqlx compares the checksums only when it has a migration to run, so an edit would not show until the next format.
#[tokio::test]
async fn no_released_migration_has_changed() {
    for database in ["sqlite", "postgres"] {
        let todays = Migrator::new(in_repository("crates/hc-sync/migrations").join(database)).await.unwrap();
        for release in in_repository("fixtures/stores").read_dir().unwrap() {
            let path = release.unwrap().path().join(database).join("store.sql");
            let dump = std::fs::read_to_string(&path).unwrap();
            let applied: Vec<&str> = dump.lines().filter(|line| line.contains("_sqlx_migrations VALUES")).collect();
            assert!(!applied.is_empty());
            for (row, migration) in applied.iter().zip(todays.iter()) {
                let checksum: String = migration.checksum.iter().map(|byte| format!("{byte:02x}")).collect();
                assert!(row.contains(&checksum), "migration {} differs from {}", migration.version, path.display());
            }
        }
    }
}

const WORK_CONFIG: &str = "
retention: 36500d
budget: { usd: 10, per: 36500d }
sources:
  - { name: issues, provider: github, repos: [acme/web], write_interval: 0 }
  - { name: notes, provider: file, path: notes.json, type: Note }
views:
  - { path: open, query: 'MATCH (i:github.Issue) RETURN i', render: [{ path: '{{attrs.number}}.txt', template: '{{attrs.title}}' }] }
hooks:
  - name: implement
    on: { type: github.Issue, match: { labels: { contains: implement } }, by: write }
    max_cost: 5
    max_hold: 36000d
    steps:
      - comment: Begun
      - run: test -e lifted || { hardcopy report --cost-usd 1.25 --session s --error Limited --retry-at 2120-01-01T00:00:00Z; exit 75; }; record $HC_SESSION $HC_MAX_COST
      - comment: Done
  - { name: nightly, on: { schedule: '0 0 1 1 *' }, run: exit 0 }
  - name: draft
    on: { type: Note }
    workspace: { repository: 'https://git.example.com/acme/web.git' }
    max_hold: 36000d
    steps:
      - run: echo one >committed; git add .; git commit -qm Draft; echo two >left
      - run: test -e \"$PROJECT/lifted\" || { hardcopy report --retry-at 2120-01-01T00:00:00Z; exit 75; }; record $(git show HEAD:committed) $(cat left)
";

/// Leaves a run that is held at its second step, with a write, a cost, a session, a pause and a schedule. And
/// another that is held with a commit and a loose file in its workspace.
fn play_work(project: &Project, github: &GitHub, hardcopy: impl Fn(&str)) -> Repo {
    github.set_clock("2026-01-05T09:00:00Z".parse().expect("a time"));
    let repo = github.repo("acme/web");
    let issue = repo.open("Dark mode");
    project.config(WORK_CONFIG);
    project.write("notes.json", "[]");
    project.host_repositories(github, &["acme/web"]);
    project.shell(r#"git config --global --add "url.$PROJECT/remotes/.insteadOf" https://git.example.com/"#).exits(0);
    github.pass_minutes(1);
    hardcopy("sync --wait");
    issue.label("ada", "implement");
    hardcopy("sync --wait");
    project.write("notes.json", r#"[{ "id": 1 }]"#);
    hardcopy("sync --wait");
    hardcopy("pause nightly");
    repo
}

fn assert_work_goes_on(project: &Project, repo: &Repo) {
    let status = project.json("status");
    assert_eq!(status["budgets"][0]["left_usd"], 8.75);
    assert_eq!(json!([status["hooks"][0]["held_for"], status["hooks"][1]["paused"]]), json!(["Limited", true]));
    let earlier_comments = comments(&repo.issue(1)).len();
    project.write("lifted", "");
    project.run("resume implement").exits(0);
    project.reaches(1, "succeeded");
    assert_eq!(project.ran(), ["s 3.75"]);
    assert_eq!(comments(&repo.issue(1))[earlier_comments..], ["Done"]);

    let workspace = &project.json("workspaces")[0];
    assert_eq!([&workspace["ticket"], &workspace["state"]], ["notes:1", "in_use"]);
    project.run("resume draft").exits(0);
    project.reaches(2, "succeeded");
    assert_eq!(project.ran()[1], "one two");

    let total = project.json("stats")["total"].take();
    assert_eq!(json!([total["tickets"], total["cost_usd"], total["opened"]]), json!([2, 1.25, 0]));
}

#[test]
fn todays_work_goes_on() {
    let github = GitHub::start();
    let project = project().on(&github);
    let repo = play_work(&project, &github, |command| drop(project.run(command).exits(0)));
    if let Ok(name) = std::env::var("KEEP_STORE") {
        keep(&project, &github, &in_repository("fixtures/stores").join(name).join("work").join(database()));
    }
    assert_work_goes_on(&project, &repo);
}

#[test]
fn each_released_stores_work_goes_on() {
    let releases = in_repository("fixtures/stores").read_dir().unwrap().map(|release| release.unwrap().path());
    let folders: Vec<_> = releases.map(|release| release.join("work")).filter(|folder| folder.exists()).collect();
    assert!(!folders.is_empty());
    for folder in folders {
        let github = GitHub::start();
        let project = project().on(&github);
        let repo = play_work(&project, &github, |_| ());
        restore(&project, &github, &folder.join(database()));
        if database() == "postgres" {
            // A machine is known by its folder, and this one stands in for the one that has the workspace.
            project.shell(r#"psql -Xq -c 'UPDATE runs SET site = NULL' "$DATABASE_URL""#).exits(0);
        }
        assert_work_goes_on(&project, &repo);
    }
}

/// This leaves what that release's worker leaves when it is killed: a row, and a job in the folder that it would use.
#[test]
fn a_run_that_the_first_release_started_is_adopted() {
    let github = GitHub::start();
    let project = local_project().on(&github);
    play(&project, &github, || ());
    let store = std::fs::read_to_string(in_repository("fixtures/stores/1/sqlite/store.sql")).unwrap();
    let claim = "UPDATE runs SET state = 'running', live = 1, attempt = 1, holder = 'worker-1-0-1-1', queued_at = 1000 WHERE id = 4";
    project.write(".hardcopy/hooks/.keep", "");
    meddle(&project.path(STORE), &format!("{};{claim}", store.replace(HOST, &host(&github))));
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let _context = runtime.enter();
    let mut job = hc_exec::Job::new(project.path(".hardcopy/jobs/4-1000-1"), project.path("log"));
    job.start(
        &hc_exec::Command::new("until [ -e go ] || [ ! -e log ]; do sleep 0.02; done; exit 7").cwd(project.path("")),
    )
    .unwrap();

    project
        .config(&CONFIG.replace("run: record {{attrs.number}} was {{prior.state}}", "steps: [{ run: record again }]"));
    project.run("sync").exits(0);
    project.reaches(4, "running");
    project.write("go", "");
    assert_eq!(project.reaches(4, "failed")["exit_code"], 7);
    assert_eq!(project.ran(), NOTHING);
}
