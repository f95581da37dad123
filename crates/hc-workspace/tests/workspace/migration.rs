//! Workspaces of store format 2, which are linked worktrees of one clone, with all kinds of unpushed work.

use hc_workspace::Workspace;

use crate::support::{Origin, shell};

/// Lays out the workspaces `work`, `other` and `gone` as that release did.
const LAY_OUT: &str = r#"rm -rf ./*; git init -q --bare --template= clone.git; export GIT_DIR=clone.git
    git remote add origin ../../origin; git fetch -q origin; git config setup.key kept
    mkdir -p private.git clone.git/info; echo .env >clone.git/info/exclude
    for part in objects refs packed-refs logs worktrees; do ln -s ../clone.git/$part private.git/$part; done
    cp clone.git/config clone.git/HEAD private.git
    for name in work other gone; do
        git worktree add -q --no-track -b $name $name origin/main; touch $name.lock
        echo "{\"branch\":\"$name\",\"base\":\"main\",\"is_set_up\":true,\"published\":\"$(git rev-parse origin/main)\"}" >$name.json
    done; touch removed.lock"#;

#[tokio::test]
async fn all_of_their_work_moves_over_and_none_of_anothers() {
    let origin = Origin::with(
        "git init -q -b main ../lib; (cd ../lib; echo 1 >file; git add .; git commit -qm Lib)
        git submodule -q add ../lib; echo 1 >code",
    );
    let folder = origin.prepare(&origin.spec("work")).await.path().parent().unwrap().to_owned();
    shell(&folder, &LAY_OUT.replace("../../origin", &origin.folder().join("origin").to_string_lossy()));
    shell(
        &folder,
        "cd gone; echo 1 >survivor; git add .; git commit -qm Survivor; cd ..; rm -rf gone
        cd work; git submodule -q update --init; echo 1 >first; git stash -qu; cd ../other; echo 1 >theirs; git stash -qu; cd ../work
        echo 1 >second; git stash -qu; git switch -qc mine; echo 1 >committed; git add .; git commit -qm Mine
        echo 1 >staged; git add staged; echo 1 >loose; echo key >.env",
    );
    hc_workspace::tidy(folder.parent().unwrap()).await.unwrap();
    assert!(!folder.join("removed.lock").exists());
    for (name, work) in [("other", "a stash"), ("gone", "commits")] {
        let workspace = Workspace::at(&folder.join(name)).await.unwrap();
        assert_eq!(workspace.unpushed_work().await.unwrap().as_deref(), Some(work));
    }

    let agent = "test $(git config setup.key) = kept; git -C lib diff --quiet HEAD; test $(git stash list | wc -l) = 2
        git stash pop -q; git stash pop -q; ! git rev-parse -q --verify refs/heads/other";
    assert_eq!(origin.pushes("false", agent).await, "A committed A first A loose A second A staged");
    origin.run(&origin.spec("other"), "", "git stash pop -q").await.unwrap();
    origin.run(&origin.spec("gone"), "", "true").await.unwrap();
    assert_eq!(origin.git("diff --name-only main other; git -C origin diff --name-only main gone"), "theirs\nsurvivor");
}
