//! What is not pushed is named, the work stays, and the next run can mend it.

use std::sync::Arc;

use hc_workspace::{Limits, Secret, Spec};

use crate::support::{Origin, shell};

const COMMIT: &str = "git add -A; git commit -qm X";

fn strict(origin: &Origin) -> Spec {
    let mut spec = origin.spec("work");
    spec.rules.limits = Limits { files: 5, bytes: 10_000 };
    let secrets = [
        ("MY_API_KEY", "hunter2"),
        ("PEM_KEY", "-- BEGIN --\nfirst-long-line-0\nsecond-long-line1\n"),
        ("DB_PASSWORD", "postgres"),
        ("JSON_KEY", "{\n \"url\": \"https://example.com/long\",\n \"client_secret\": \"in-json\"\n}"),
    ];
    spec.rules.secrets = secrets.map(|(name, value)| Secret { name: name.into(), value: value.into() }).into();
    spec
}

#[tokio::test]
async fn each_fault_is_refused_committed_or_not_and_is_in_no_commit_once_it_is_mended() {
    for (fault, words, mend) in [
        ("echo KEY=hunter2 >.env", ".env holds the value of MY_API_KEY", "rm .env"),
        (
            r"printf '\0hunter2\0' >>readme",
            "readme holds the value of MY_API_KEY",
            "git checkout -q origin/main readme",
        ),
        ("ln -s hunter2 link", "link holds the value", "rm link"),
        ("echo >hunter2.txt", "***.txt holds the value", "rm hunter2.txt"),
        ("echo 'first-long-line-0 second-long-line1' >key", "the value of PEM_KEY", "rm key"),
        ("echo in-json >key", "the value of JSON_KEY", "rm key"),
        ("head -c 20000 /dev/zero >big", "`max_push_size` is 10.0 kB: big (20.0 kB)", "rm big"),
        ("mkdir many; for n in 1 2 3 4 5 6; do echo $n >many/$n; done", "6 in many/", "rm -r many"),
        ("git clone -q ../../../origin scratch", "a repository of its own in scratch/", "rm -rf scratch"),
        ("mkdir .github; echo 1 >.github/ci", ".github/ci, which `protect` covers", "rm -r .github"),
        ("echo 1 >core.dump", "no dumps", "rm core.dump"),
    ] {
        for commit in ["true", COMMIT] {
            let origin = Origin::new();
            origin.shell(
                "cd origin/hooks; echo '#!/bin/sh
                read old new ref; ! git rev-list --objects $new | grep -q dump || { echo no dumps; exit 1; }' >pre-receive
                chmod +x pre-receive",
            );
            let spec = strict(&origin);
            origin.refuses(&spec, &format!("echo 1 >work; {fault}; {commit}"), words).await;
            origin.run(&spec, "", mend).await.unwrap_or_else(|error| panic!("{fault}; {commit}: {error}"));
            assert_eq!(origin.paths_in_history(), "work", "{fault}; {commit}");
        }
    }
}

#[tokio::test]
async fn a_refused_file_can_be_ignored_and_a_nested_repository_can_become_files() {
    let origin = Origin::new();
    let spec = strict(&origin);
    origin.refuses(&spec, "echo 1 >forced.log; git add -f forced.log; echo hunter2 >.env", ".env").await;
    origin.person("git checkout -q -b work");
    assert_eq!(origin.pushes("", "echo .env >>.gitignore").await, "M .gitignore A forced.log");

    origin.refuses(&spec, &format!("git init -q app; (cd app; echo 1 >a; {COMMIT}); {COMMIT}"), "app").await;
    assert_eq!(origin.pushes("", "rm -rf app/.git").await, "M .gitignore A app/a A forced.log");
}

#[tokio::test]
async fn a_fault_in_the_history_alone_is_squashed_away_unless_the_file_is_protected() {
    let origin = Origin::new();
    let spec = strict(&origin);
    origin.run(&spec, "", &format!("echo hunter2 >work; {COMMIT}; echo 1 >work; {COMMIT}")).await.unwrap();
    assert_eq!(origin.git("log -p main..work | grep -c hunter2 || true"), "0");

    let reverted = format!("mkdir .github; echo 1 >.github/ci; {COMMIT}; git revert --no-edit HEAD; echo 2 >work");
    origin.refuses(&spec, &reverted, "a commit changes .github/ci").await;
    origin.run(&spec, "", "true").await.unwrap();
    assert_eq!((origin.paths_in_history(), origin.git("show work:work")), ("work".into(), "2".into()));
}

#[tokio::test]
async fn what_the_remote_has_anyway_is_no_obstacle() {
    let origin = Origin::with("echo postgres >compose.yaml; head -c 20000 /dev/zero >big");
    let spec = strict(&origin);
    origin.person("git checkout -q -b work; mkdir .github; echo 1 >.github/ci");
    origin.person("git checkout -q main; mkdir -p .github; echo 1 >.github/other");
    let agent =
        "git merge -q origin/main; echo postgres >test; git add test; git commit -qm Test; mkdir moved; mv big moved";
    origin.run(&spec, "", agent).await.unwrap();
    assert_eq!(origin.files_on("work"), ".github/ci .github/other compose.yaml moved/big test");
}

#[tokio::test]
async fn messages_are_edited_and_all_else_of_a_commit_stays() {
    let origin = Origin::new();
    let mut spec = origin.spec("work");
    spec.rules.edit_message = Some(Arc::new(|message| message.replace("order", "word")));
    let agent = "git commit -qm Plain --allow-empty; git rev-parse HEAD >first; git add .
        git commit -qm 'An order' --author='Ada <ada@example.com>' --date=2020-01-02T03:04:05+06:00";
    origin.run(&spec, "", agent).await.unwrap();
    assert_eq!(origin.git("log -1 --format='%s %an %aI' work"), "An word Ada 2020-01-02T03:04:05+06:00");
    assert_eq!(origin.git("rev-parse work~"), origin.git("show work:first"));
    let workspace = origin.prepare(&spec).await;
    assert_eq!(shell(workspace.path(), "git status --short; git rev-parse HEAD"), origin.git("rev-parse work"));
}
