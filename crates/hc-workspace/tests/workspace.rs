//! Workspaces of a real repository in a folder.

use std::path::Path;
use std::process::Command;

use hc_workspace::{Remote, Spec, Workspace, safe_name};

struct Origin(tempfile::TempDir);

impl Origin {
    fn new() -> Self {
        let origin = Self(tempfile::tempdir().expect("a temporary folder"));
        origin.shell("git init -q --bare -b main origin; git clone -q origin person");
        origin.person("git checkout -q -b main; echo one >readme; echo '*.log' >.gitignore");
        origin
    }

    fn shell(&self, script: &str) -> String {
        shell(self.0.path(), script)
    }

    /// Runs a script in a person's clone, and pushes what it has changed.
    fn person(&self, script: &str) {
        self.shell(&format!(
            "cd person; git fetch -q; {script}; git add .; git commit -qm Edit; git push -q origin HEAD"
        ));
    }

    fn spec(&self, name: &str) -> Spec {
        Spec::new(Remote::new(self.0.path().join("origin").to_string_lossy()), name, name)
    }

    async fn prepare(&self, spec: &Spec) -> Workspace {
        Workspace::prepare(&self.0.path().join("workspaces"), spec).await.expect("a workspace")
    }

    fn files_on(&self, branch: &str) -> String {
        self.shell(&format!("git -C origin ls-tree -r --name-only {branch} | xargs"))
    }
}

#[track_caller]
fn shell(folder: &Path, script: &str) -> String {
    let mut command = Command::new("sh");
    command.args(["-ec", script]).current_dir(folder).env("GIT_CONFIG_GLOBAL", "/dev/null");
    for role in ["AUTHOR", "COMMITTER"] {
        command.env(format!("GIT_{role}_NAME"), "Example").env(format!("GIT_{role}_EMAIL"), "example@example.com");
    }
    let output = command.output().expect("sh runs");
    assert!(output.status.success(), "{script}: {output:?}");
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

#[tokio::test]
async fn a_push_has_what_was_left_beside_what_a_person_has_pushed_and_counts_once() {
    let origin = Origin::new();
    let spec = origin.spec("issue-1");
    let mut workspace = origin.prepare(&spec).await;
    assert!(!workspace.push(&spec, "run 1", &[]).await.unwrap().has_changes);

    shell(workspace.path(), "echo 1 >work; echo 1 >build.log");
    origin.person("git checkout -q -b issue-1; echo 1 >theirs");
    workspace.commit_all("Work").await.unwrap();
    for (pusher, is_new) in [("run 2", true), ("run 2", true), ("run 3", false)] {
        assert_eq!(workspace.push(&spec, pusher, &[]).await.unwrap().is_new, is_new, "{pusher}");
    }
    assert_eq!(origin.files_on("issue-1"), ".gitignore readme theirs work");
    assert_eq!(origin.files_on("main"), ".gitignore readme");
}

#[tokio::test]
async fn a_change_to_a_protected_path_is_not_pushed() {
    let origin = Origin::new();
    let spec = origin.spec("issue-1");
    let mut workspace = origin.prepare(&spec).await;
    shell(workspace.path(), "mkdir -p CI/deep; echo 1 >CI/deep/job");
    workspace.commit_all("Work").await.unwrap();
    let error = workspace.push(&spec, "run 1", &["/ci/".to_owned()]).await.unwrap_err();
    assert!(error.to_string().contains("CI/deep/job"), "{error}");
    assert_eq!(origin.shell("git -C origin branch --list issue-1"), "");
}

#[tokio::test]
async fn unpushed_work_outlasts_a_new_run_and_a_removal() {
    let origin = Origin::new();
    let spec = origin.spec("issue-1");
    shell(origin.prepare(&spec).await.path(), "echo draft >work");
    origin.person("echo two >readme");

    let workspace = origin.prepare(&spec).await;
    assert!(workspace.has_unpushed_work().await.unwrap());
    assert!(!workspace.remove().await.unwrap());

    let mut workspace = origin.prepare(&spec).await;
    assert_eq!(shell(workspace.path(), "cat work"), "draft");
    workspace.commit_all("Work").await.unwrap();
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
