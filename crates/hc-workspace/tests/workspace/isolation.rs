//! Each workspace has a repository of its own, over objects that they share.

use crate::support::{Origin, shell};

#[tokio::test]
async fn stashes_refs_and_config_stay_in_their_workspace_and_no_shared_object_is_written() {
    let origin = Origin::new();
    let (one, two) = (origin.prepare(&origin.spec("one")).await, origin.prepare(&origin.spec("two")).await);
    let shared_objects = || origin.shell("find workspaces/*/clone.git/objects -type f | sort");
    let before = shared_objects();
    shell(one.path(), "echo 1 >first; git stash -qu");
    shell(
        two.path(),
        "echo 2 >second; git stash -qu; git config own.key 1; git commit -qm X --allow-empty; git branch -f one",
    );
    assert_eq!(shell(one.path(), "git stash pop >/dev/null; ls | xargs"), "first readme");
    assert_eq!(shell(two.path(), "git gc -q --prune=now; git stash pop >/dev/null; ls | xargs"), "readme second");
    assert_eq!(
        shell(one.path(), "git config own.key || git branch --format='%(refname) %(subject)'"),
        "refs/heads/one Edit"
    );
    assert_eq!(shared_objects(), before);
}

#[tokio::test]
async fn no_link_in_its_git_folder_is_followed() {
    let origin = Origin::new();
    let marker = origin.folder().join("marker");
    let agent = format!(
        r#"echo 1 >a; cd "$(git rev-parse --git-dir)"; mkdir -p logs/refs/heads
        for file in logs/HEAD logs/refs/heads/work index hardcopy.config packed-refs ORIG_HEAD; do ln -sf '{}' $file; done
        echo '{}' >commondir"#,
        marker.display(),
        origin.folder().join("person/.git").display()
    );
    origin.shell("echo untouched >marker");
    assert_eq!(origin.pushes("", &agent).await, "A a");
    assert_eq!(origin.shell("cat marker; git -C person branch --list work"), "untouched");
}

#[tokio::test]
async fn whatever_would_go_with_its_repository_keeps_a_workspace() {
    for (agent, words) in [
        ("echo 1 >a", Some("changes to a")),
        ("echo 1 >a; git stash -qu", Some("a stash")),
        ("git switch -qc side; git commit -qm X --allow-empty; git switch -q work", Some("commits")),
        ("git switch -qd; git commit -qm X --allow-empty; git tag backup; git switch -q work", Some("commits")),
        ("git worktree add -q further.log", Some("a further worktree")),
        ("git init -q inner", Some("changes to inner")),
        ("echo 1 >build.log; touch readme; git branch side", None),
    ] {
        let origin = Origin::new();
        let workspace = origin.prepare(&origin.spec("work")).await;
        shell(workspace.path(), agent);
        assert_eq!(workspace.unpushed_work().await.unwrap().as_deref(), words, "{agent}");
        assert_eq!(workspace.remove().await.unwrap(), words.is_none());
        assert_eq!(origin.shell("find workspaces -name 'work' -o -name 'work.*'").is_empty(), words.is_none());
    }
}

#[tokio::test]
async fn packing_makes_the_clone_small_and_drops_nothing_that_a_workspace_needs() {
    let origin = Origin::with("head -c 200000 /dev/urandom | od >big");
    origin.person("git checkout -q -b doomed; echo only here >doomed");
    origin.shell("git -C person checkout -q main");
    let keeper = origin.prepare(&origin.spec("keeper")).await;
    shell(keeper.path(), "git branch kept origin/doomed");
    origin.git("branch -D doomed");
    for number in 0..12 {
        origin.run(&origin.spec(&format!("issue-{number}")), "", &format!("echo {number} >>big")).await.unwrap();
    }
    hc_workspace::tidy(&origin.folder().join("workspaces")).await.unwrap();

    let kilobytes = |folder: &str| origin.shell(&format!("du -sk {folder} | cut -f1")).parse::<u32>().unwrap();
    origin.git("gc -q");
    assert!(kilobytes("workspaces/*/clone.git/objects") < 3 * kilobytes("origin/objects"));
    assert_eq!(shell(keeper.path(), "git fsck --no-dangling; git show kept:doomed"), "only here");
}
