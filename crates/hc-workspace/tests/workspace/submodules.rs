//! Submodules are checked out, and work in them is neither dropped nor pushed as a pointer to nothing.

use crate::support::{Origin, shell};

/// Has the submodule `vendor/lib`, which has the submodule `deep`.
fn with_submodules() -> Origin {
    Origin::with(
        "git init -q -b main ../deep; (cd ../deep; echo deep >file; git add .; git commit -qm Deep)
        git init -q -b main ../lib; (cd ../lib; echo 1 >file; git submodule -q add ../deep; git add .; git commit -qm Lib)
        git submodule -q add ../lib vendor/lib; echo 1 >code",
    )
}

const BUMP: &str = "(cd ../lib; echo 2 >file; git commit -qam Two); git submodule -q update --remote";

#[tokio::test]
async fn they_are_checked_out_at_any_depth_and_follow_the_base() {
    let origin = with_submodules();
    let spec = origin.spec("work");
    let look =
        "cat vendor/lib/file vendor/lib/deep/file; git status --short; git submodule update --init --recursive 2>&1";
    assert_eq!(shell(origin.prepare(&spec).await.path(), look), "1\ndeep");
    origin.person(BUMP);
    assert_eq!(shell(origin.prepare(&spec).await.path(), look), "2\ndeep");
    origin.person("git rm -q vendor/lib");
    assert_eq!(origin.pushes("", "echo 2 >code").await, "M code");
}

#[tokio::test]
async fn work_in_one_is_refused_and_kept() {
    for (agent, words) in [
        ("echo 2 >vendor/lib/file", "changes to file in the submodule vendor/lib"),
        ("echo 2 >vendor/lib/deep/new", "changes to new in the submodule vendor/lib/deep"),
        ("git -C vendor/lib commit -qm X --allow-empty", "commits in the submodule vendor/lib"),
        ("git -C vendor/lib commit -qm X --allow-empty; git commit -qam X", "commits in the submodule vendor/lib"),
        ("git submodule -q deinit --all -f; echo 2 >vendor/lib/file", "which is not checked out"),
    ] {
        let origin = with_submodules();
        let spec = origin.spec("work");
        origin.refuses(&spec, &format!("echo 2 >code; {agent}"), words).await;
        let workspace = origin.prepare(&spec).await;
        assert!(workspace.unpushed_work().await.unwrap().unwrap().contains(words), "{agent}");
        assert!(!workspace.remove().await.unwrap());
    }
}

#[tokio::test]
async fn a_pointer_moves_only_when_the_agent_moves_it_to_a_commit_that_exists() {
    let origin = with_submodules();
    assert_eq!(origin.pushes("echo built >vendor/lib/out", "echo 2 >code").await, "M code");
    origin.person(BUMP);
    assert_eq!(origin.pushes("", "git merge -q origin/main; echo 3 >code; git commit -qam All").await, "M code");

    origin.shell("cd lib; echo 3 >file; git commit -qam Three");
    let bump = "cd vendor/lib; git fetch -q; git checkout -q origin/main";
    assert_eq!(origin.pushes("", bump).await, "M code M vendor/lib");
    let made_up = format!("git update-index --cacheinfo 160000,{},vendor/lib", "1".repeat(40));
    origin.refuses(&origin.spec("work"), &made_up, "which its remote is not known to have").await;
}

#[tokio::test]
async fn one_that_only_the_agent_declares_is_never_fetched() {
    let origin = with_submodules();
    origin.shell("git init -q other; git -C other commit -qm Private --allow-empty");
    assert_eq!(origin.pushes("", "git submodule -q add ../other").await, "M .gitmodules A other");
    origin.shell("rm -rf workspaces");
    assert_eq!(shell(origin.prepare(&origin.spec("work")).await.path(), "ls -A other; cat vendor/lib/file"), "1");
}

#[tokio::test]
async fn one_that_cannot_be_had_is_a_note() {
    let origin = with_submodules();
    origin.shell("rm -rf lib");
    let notes = origin.prepare(&origin.spec("work")).await.take_notes();
    assert!(notes.concat().starts_with("cannot check out the submodule vendor/lib"), "{notes:?}");
    assert_eq!(origin.pushes("", "echo 2 >code").await, "M code");
}
