//! A bare repository in a folder, and a person's clone of it.

use std::path::Path;
use std::process::Command;

use hc_workspace::{Error, ErrorKind, Pushed, Remote, Spec, Workspace};

pub(crate) struct Origin(tempfile::TempDir);

impl Origin {
    pub(crate) fn new() -> Self {
        Self::with("echo one >readme; echo '*.log' >.gitignore")
    }

    /// Its first commit has what the script leaves.
    pub(crate) fn with(script: &str) -> Self {
        let origin = Self(tempfile::tempdir().expect("a temporary folder"));
        origin.shell("git init -q --bare -b main origin; git clone -q origin person");
        origin.person(&format!("git checkout -q -b main; {script}"));
        origin
    }

    pub(crate) fn folder(&self) -> &Path {
        self.0.path()
    }

    #[track_caller]
    pub(crate) fn shell(&self, script: &str) -> String {
        shell(self.folder(), script)
    }

    #[track_caller]
    pub(crate) fn git(&self, arguments: &str) -> String {
        self.shell(&format!("git -C origin {arguments}"))
    }

    /// Runs a script in the person's clone, and pushes what it has changed.
    #[track_caller]
    pub(crate) fn person(&self, script: &str) {
        self.shell(&format!(
            "cd person; git fetch -q\n{script}\ngit add -A; git commit -qm Edit --allow-empty; git push -q origin HEAD"
        ));
    }

    pub(crate) fn spec(&self, name: &str) -> Spec {
        Spec::new(Remote::new(self.folder().join("origin").to_string_lossy()), name, name)
    }

    pub(crate) async fn prepare(&self, spec: &Spec) -> Workspace {
        Workspace::prepare(&self.folder().join("workspaces"), spec).await.expect("a workspace")
    }

    /// A whole run, whose `setup` runs if it is due.
    pub(crate) async fn run(&self, spec: &Spec, setup: &str, agent: &str) -> Result<Pushed, Error> {
        let mut workspace = self.prepare(spec).await;
        if !setup.is_empty() && !workspace.is_set_up() {
            workspace.begin_setup().await?;
            shell(workspace.path(), setup);
            workspace.end_setup(true).await?;
        }
        shell(workspace.path(), agent);
        workspace.commit_all(spec, |files| format!("Change {files}")).await?;
        workspace.push(spec, agent, &[".github".to_owned()]).await
    }

    /// Returns what the pull request of `work` then shows, such as `A new M readme`.
    pub(crate) async fn pushes(&self, setup: &str, agent: &str) -> String {
        let pushed =
            self.run(&self.spec("work"), setup, agent).await.unwrap_or_else(|error| panic!("{agent}: {error}"));
        if pushed.has_changes { self.git("diff --name-status --no-renames main...work | xargs") } else { String::new() }
    }

    /// Checks that the remote is left as it was.
    pub(crate) async fn refuses(&self, spec: &Spec, agent: &str, words: &str) {
        let before = self.git("for-each-ref");
        let error = self.run(spec, "", agent).await.expect_err(agent);
        assert!(error.kind() == ErrorKind::Refused && error.to_string().contains(words), "{agent}: {error}");
        assert_eq!(self.git("for-each-ref"), before);
    }

    /// Each path that any commit of `work` changes.
    pub(crate) fn paths_in_history(&self) -> String {
        self.git("log --format= --name-only --cc main..work | sort -u | xargs")
    }

    pub(crate) fn files_on(&self, branch: &str) -> String {
        self.git(&format!("ls-tree -r --name-only {branch} | xargs"))
    }
}

#[track_caller]
pub(crate) fn shell(folder: &Path, script: &str) -> String {
    let mut command = Command::new("sh");
    command.args(["-ec", script]).current_dir(folder).env("GIT_CONFIG_GLOBAL", "/dev/null");
    command.env("GIT_ALLOW_PROTOCOL", "file");
    for role in ["AUTHOR", "COMMITTER"] {
        command.env(format!("GIT_{role}_NAME"), "Example").env(format!("GIT_{role}_EMAIL"), "example@example.com");
    }
    let output = command.output().expect("sh runs");
    assert!(output.status.success(), "{script}: {output:?}");
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}
