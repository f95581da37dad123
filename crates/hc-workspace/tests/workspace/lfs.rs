//! With the real git-lfs, and a remote in a folder.

use hc_workspace::Secret;

use crate::support::{Origin, shell};

fn with_lfs() -> Origin {
    Origin::with(
        "echo outside >raw.bin; git add .; git commit -qm Raw; git lfs install --local
        echo '*.bin filter=lfs -text' >.gitattributes; echo one >a.bin; git update-index --assume-unchanged raw.bin",
    )
}

#[tokio::test]
#[ignore = "needs git-lfs"]
async fn files_are_checked_out_and_pushed_to_the_remotes_own_store() {
    let origin = with_lfs();
    let agent =
        "test $(cat a.bin) = one; touch raw.bin; echo two >a.bin; echo new >b.bin; git add b.bin; git commit -qm B
        git init -q --bare ../../../elsewhere; git config -f .lfsconfig lfs.url file://$PWD/../../../elsewhere";
    assert_eq!(origin.pushes("", agent).await, "A .lfsconfig M a.bin A b.bin");
    assert!(origin.git("show work:a.bin").starts_with("version https://git-lfs"));
    assert_eq!(origin.shell("test ! -e elsewhere/lfs; rm -rf workspaces"), "");
    assert_eq!(shell(origin.prepare(&origin.spec("work")).await.path(), "cat a.bin b.bin"), "two\nnew");
}

#[tokio::test]
#[ignore = "needs git-lfs"]
async fn their_content_is_checked_and_a_pointer_to_nothing_is_refused() {
    let origin = with_lfs();
    let mut spec = origin.spec("work");
    spec.rules.secrets.push(Secret { name: "MY_KEY".into(), value: "hunter2".into() });
    origin.refuses(&spec, "echo hunter2 >a.bin", "a.bin holds the value of MY_KEY").await;
    origin.refuses(&spec, "echo unknown | git lfs pointer --file=/dev/stdin >a.bin", "its content is not there").await;
}

#[tokio::test]
#[ignore = "needs git-lfs"]
async fn an_object_that_only_an_earlier_commit_points_to_is_uploaded_too() {
    let origin = with_lfs();
    origin
        .pushes(
            "",
            "echo new >n.bin; git add n.bin; git commit -qm One; : >.gitattributes; git add --renormalize n.bin",
        )
        .await;
    assert_eq!(origin.shell("grep -rlx new origin/lfs/objects | wc -l"), "1");
}
