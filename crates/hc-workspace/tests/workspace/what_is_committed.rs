//! What `git add -A` would take of the agent's changes, and nothing else.

use crate::support::{Origin, shell};

const BASE: &str = "printf 'node_modules/\\n*.log\\n' >.gitignore; echo old >lock; echo 1 >obsolete; echo 1 >code";
const SETUP: &str =
    "ln -s /tmp node_modules; echo new >lock; rm obsolete; echo 1 >.env; mkdir -p 'v[1]/lib' config; echo 1 >'v[1]/lib/a'
    (cd 'v[1]'; touch $(seq 300)); echo 1 >config/local; echo 1 >secret.log; git add config; git commit -qm Setup";

#[tokio::test]
async fn what_setup_has_left_is_in_no_commit() {
    for (agent, expected) in [
        ("true", ""),
        ("git add -A; git commit -qm All", ""),
        ("git add -A", ""),
        ("echo 2 >code; echo 1 >'v[1]/lib/cache'", "M code"),
        ("git add -A; git commit -qm One; echo 2 >code; git commit -qam Two", "M code"),
        ("git stash -qu; echo 2 >code; git stash pop -q", "M code"),
        ("echo more >>lock", "M lock"),
        ("echo 1 >config/shared", "A config/shared"),
        ("echo other >.gitignore; git add -A", "M .gitignore"),
        ("echo own >../../own; git config core.excludesFile \"$PWD/../../own\"; echo 1 >own", ""),
        ("git add -f 'v[[]1]/lib/a'", "A v[1]/lib/a"),
    ] {
        let origin = Origin::with(BASE);
        assert_eq!(origin.pushes(SETUP, agent).await, expected, "{agent}");
        if let Some((_, path)) = expected.split_once(' ') {
            assert_eq!(
                (origin.paths_in_history(), origin.git("rev-list --count main..work")),
                (path.into(), "1".into())
            );
        }
        let workspace = origin.prepare(&origin.spec("work")).await;
        assert_eq!(shell(workspace.path(), "head -1 lock; test ! -e obsolete; cat .env"), "new\n1");
        assert_eq!(workspace.unpushed_work().await.unwrap(), None, "{agent}");
    }
}

#[tokio::test]
async fn setup_takes_none_of_the_work_that_was_there_before_it() {
    let origin = Origin::with(BASE);
    shell(origin.prepare(&origin.spec("work")).await.path(), "echo 2 >code; mkdir mine; echo 1 >mine/a");
    assert_eq!(origin.pushes(SETUP, "true").await, "M code A mine/a");
}

#[tokio::test]
async fn what_setup_has_changed_is_in_the_way_of_no_merge_and_is_made_again_if_it_has_to_be() {
    for agent in ["echo 3 >code", "echo 3 >code; git add -A; git commit -qm All"] {
        let origin = Origin::with(BASE);
        let spec = origin.spec("work");
        origin.pushes(SETUP, "echo 2 >code").await;
        origin.person("git checkout -q work; echo 1 >theirs");
        assert!(origin.prepare(&spec).await.is_set_up());

        let meanwhile =
            format!("cd '{}/person'; echo theirs >lock; git commit -qam Lock; git push -q", origin.folder().display());
        let agent = format!("test $(cat lock) = new; {agent}; {meanwhile}");
        assert_eq!(origin.pushes(SETUP, &agent).await, "M code M lock A theirs");
        assert_eq!(origin.git("show work:lock work:code"), "theirs\n3");
        assert!(!origin.prepare(&spec).await.is_set_up());
    }
}

#[tokio::test]
async fn a_persons_push_beside_a_run_that_changes_nothing_is_nothing_new() {
    let origin = Origin::with(BASE);
    origin.pushes(SETUP, "echo 2 >code").await;
    let person = format!(
        "cd '{}/person'; git fetch -q; git checkout -q work; touch b; git add b; git commit -qm B; git push -q",
        origin.folder().display()
    );
    let pushed = origin.run(&origin.spec("work"), SETUP, &format!("git add -A; git commit -qm All; {person}")).await;
    assert!(!pushed.unwrap().is_new);
}

#[tokio::test]
async fn a_file_that_goes_against_its_attributes_stays_as_the_base_has_it() {
    for agent in ["touch *", "touch *; git add -A; git commit -qm All"] {
        let origin = Origin::with(
            r"printf 'a\r\n' >dos.txt; printf 'a\r\nb\n' >mixed.bat; echo '$Id: old $' >id.c; echo 1 >code",
        );
        origin.shell(
            r"cd person; printf '*.txt text\n*.bat text eol=crlf\n*.c ident\n' >.gitattributes
            git add .gitattributes; git commit -qm Attributes; git push -q",
        );
        let workspace = origin.prepare(&origin.spec("idle")).await;
        shell(workspace.path(), "touch *");
        assert_eq!(workspace.unpushed_work().await.unwrap(), None);

        assert_eq!(origin.pushes("", &format!("echo 2 >code; {agent}")).await, "M code");
        assert_eq!(origin.pushes("", "echo a >dos.txt").await, "M code M dos.txt");
    }
}

#[tokio::test]
async fn a_file_that_needs_a_filter_of_setups_is_not_committed_without_it() {
    let origin = Origin::with("echo 'secret filter=rot' >.gitattributes; echo uryyb >secret");
    let unlock =
        "for way in clean smudge; do git config filter.rot.$way 'tr a-z n-za-m'; done; rm secret; git checkout secret";
    assert_eq!(origin.pushes(unlock, "touch secret; echo 1 >a").await, "A a");
    origin.refuses(&origin.spec("work"), "echo bye >secret", "secret needs the filter `rot`").await;
    origin.pushes(unlock, "git commit -qam Secret").await;
    assert_eq!(origin.git("show work:secret"), "olr");
}

#[tokio::test]
async fn a_file_that_is_again_as_setup_left_it_is_again_as_the_base_has_it() {
    let origin = Origin::with(BASE);
    origin.pushes(SETUP, "echo dependency >>lock").await;
    assert_eq!(origin.pushes(SETUP, "echo new >lock; echo 2 >code").await, "M code");
}

#[tokio::test]
async fn a_conflict_counts_as_resolved_once_its_markers_are_gone() {
    let origin = Origin::new();
    origin.pushes("", "echo ours >readme").await;
    origin.person("echo theirs >readme");
    origin.refuses(&origin.spec("work"), "git merge origin/main || true", "left half done").await;
    origin.pushes("", "git merge origin/main || echo both >readme").await;
    assert_eq!(origin.git("merge-base --is-ancestor main work; git -C origin show work:readme"), "both");
}
