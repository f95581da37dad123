//! A workspace's branch, and what people do to the remote's.

use hc_workspace::{Remote, Spec, Workspace, safe_name};

use crate::support::{Origin, shell};

#[tokio::test]
async fn a_push_has_what_was_left_beside_what_a_person_has_pushed_and_counts_once() {
    let origin = Origin::new();
    let spec = origin.spec("issue-1");
    let mut workspace = origin.prepare(&spec).await;
    assert!(!workspace.push(&spec, "run 1", &[]).await.unwrap().has_changes);

    shell(workspace.path(), "echo 1 >work; echo 1 >build.log");
    origin.person("git checkout -q -b issue-1; echo 1 >theirs");
    workspace.commit("Work").await.unwrap();
    for (pusher, is_new) in [("run 2", true), ("run 2", true), ("run 3", false)] {
        assert_eq!(workspace.push(&spec, pusher, &[]).await.unwrap().is_new, is_new, "{pusher}");
    }
    assert_eq!(origin.files_on("issue-1"), ".gitignore readme theirs work");
    assert_eq!(origin.files_on("main"), ".gitignore readme");
}

#[tokio::test]
async fn unpushed_work_outlasts_a_new_run_and_a_removal() {
    let origin = Origin::new();
    let spec = origin.spec("issue-1");
    shell(origin.prepare(&spec).await.path(), "echo draft >work");
    origin.person("echo two >readme");

    let workspace = origin.prepare(&spec).await;
    assert!(workspace.unpushed_work().await.unwrap().is_some());
    assert!(!workspace.remove().await.unwrap());

    let mut workspace = origin.prepare(&spec).await;
    assert_eq!(shell(workspace.path(), "cat work"), "draft");
    workspace.commit("Work").await.unwrap();
    workspace.push(&spec, "run 1", &[]).await.unwrap();
    let path = workspace.path().to_owned();
    assert!(workspace.remove().await.unwrap() && !path.exists());
}

#[test]
fn different_texts_get_different_plain_names() {
    let names = ["a-b", "A-B", "a b", "../a/b", "", "é"].map(safe_name);
    assert_eq!(names[0], "a-b");
    assert!(names.iter().all(|name| name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')));
    assert_eq!(std::collections::HashSet::from(names).len(), 6);
}

#[tokio::test]
async fn the_default_branch_is_asked_for_each_time() {
    let origin = Origin::new();
    let spec = origin.spec("work");
    let mut workspace = origin.prepare(&spec).await;
    shell(workspace.path(), "echo 1 >a");
    origin.git("branch -m main trunk");
    workspace.commit("Work").await.unwrap();
    workspace.push(&spec, "run 1", &[]).await.unwrap();
    assert_eq!(workspace.base(), "trunk");

    origin.shell("git -C origin branch develop trunk; git -C origin symbolic-ref HEAD refs/heads/develop");
    assert_eq!(origin.prepare(&origin.spec("other")).await.base(), "develop");
}

#[tokio::test]
async fn a_branch_that_is_in_the_way_gives_a_flat_name_for_good() {
    let origin = Origin::new();
    let mut spec = origin.spec("work");
    spec.branch = "hardcopy/issue-1".to_owned();
    origin.git("branch hardcopy");
    origin.run(&spec, "", "echo 1 >a").await.unwrap();
    origin.git("branch -D hardcopy");
    origin.run(&spec, "", "echo 1 >b").await.unwrap();
    assert_eq!(origin.files_on("hardcopy-issue-1"), ".gitignore a b readme");

    origin.git("branch other/below");
    let error = Workspace::prepare(&origin.folder().join("workspaces"), &origin.spec("other")).await.unwrap_err();
    assert!(error.to_string().contains("beside the repository's branch `other/below`"), "{error}");
}

#[tokio::test]
async fn unpushed_work_follows_a_renamed_branch() {
    let origin = Origin::new();
    let mut spec = origin.spec("work");
    origin.run(&spec, "", "echo 1 >a").await.unwrap();
    shell(origin.prepare(&spec).await.path(), "echo 1 >b");
    origin.git("branch -m work nicer");
    spec.branch = "nicer".to_owned();
    origin.run(&spec, "", "echo 1 >c").await.unwrap();
    assert_eq!(origin.files_on("nicer"), ".gitignore a b c readme");
}

#[tokio::test]
async fn an_empty_repository_is_said_to_be_empty_and_leaves_no_lock() {
    let folder = tempfile::tempdir().unwrap();
    shell(folder.path(), "git init -q --bare empty");
    let mut spec = Spec::new(Remote::new(folder.path().join("empty").to_string_lossy()), "work", "work");
    for base in [None, Some("main".to_owned())] {
        spec.base = base;
        let error = Workspace::prepare(&folder.path().join("root"), &spec).await.unwrap_err();
        assert!(error.to_string().starts_with("the repository is empty"), "{error}");
    }
    assert_eq!(shell(folder.path(), "find root -name 'work*'"), "");
}

#[tokio::test]
async fn what_the_agent_takes_back_of_pushed_work_is_taken_back() {
    let meanwhile = "(cd ../../../person; git fetch -q; git checkout -q work; touch theirs; git add .; git commit -qm T; git push -q)";
    for (agent, expected) in [
        ("rm a b".to_owned(), ""),
        ("git reset -q --hard HEAD~".to_owned(), "A a"),
        (format!("git rm -q b; git commit -q --amend --allow-empty -m B; {meanwhile}"), "A a A theirs"),
    ] {
        let origin = Origin::new();
        origin.pushes("", "echo 1 >a; git add a; git commit -qm A; echo 1 >b").await;
        assert!(origin.run(&origin.spec("work"), "", &agent).await.unwrap().is_new, "{agent}");
        assert_eq!(origin.git("diff --name-status main...work | xargs"), expected, "{agent}");
    }
}

#[tokio::test]
async fn what_a_person_has_purged_from_the_base_is_not_pushed_again() {
    let origin = Origin::new();
    origin.person("echo key >leak");
    shell(origin.prepare(&origin.spec("work")).await.path(), "echo 1 >a; git add a; git commit -qm A; echo 1 >b");
    origin.git("update-ref refs/heads/main main~");
    origin.pushes("", "true").await;
    assert_eq!(origin.paths_in_history(), "a b");
}

#[tokio::test]
async fn an_agent_that_has_only_looked_at_another_branch_blocks_nothing() {
    let origin = Origin::new();
    origin.pushes("", "echo 1 >a").await;
    assert_eq!(origin.pushes("", "git checkout -q main; echo 1 >b").await, "A a A b");
}

#[tokio::test]
async fn trusted_files_are_as_the_base_has_them_and_that_is_not_pushed() {
    let origin = Origin::with("mkdir .host; echo base >.host/settings");
    origin.person(
        "git checkout -q -b work; echo theirs >.host/settings; mkdir -p sub/.Host; echo theirs >sub/.Host/hook",
    );
    for round in ["1", "2"] {
        let mut workspace = origin.prepare(&origin.spec("work")).await;
        workspace.take_from_base(&[".host".to_owned()]).await.unwrap();
        assert_eq!(shell(workspace.path(), "cat .host/settings; test ! -e sub/.Host/hook"), "base");
        drop(workspace);
        origin.pushes("", &format!("echo {round} >a; git add -A; git commit -qm All")).await;
        assert_eq!(origin.git("show work:.host/settings work:sub/.Host/hook"), "theirs\ntheirs");
    }
}
