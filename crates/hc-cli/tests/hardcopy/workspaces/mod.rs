//! Workspaces with real git. GitHub's imitation has its repositories in a folder.

mod changes;
mod commits;
mod conversation;
mod inherited_while;
mod lifecycle;
mod verify;

use hc_testkit::{GitHub, Issue, Project};
use serde_json::Value;

use crate::support::*;

/// The agent is the script `agent` in the project.
const IMPLEMENT: &str = "workspace: true, status_comment: true, limit: none, while: { ticket.state: open },
    steps: [{ run: 'sh -e \"$PROJECT/agent\"' }, { pull_request: {} }]";
const EDIT: &str = "echo $HC_RUN_ID >>work";
/// Keeps each prompt, and does what the file `turn-N` says.
const AGENT: &str = r#"turn=$(($(cat "$PROJECT/turns" 2>/dev/null || echo 0) + 1)); echo $turn >"$PROJECT/turns"
    cat >"$PROJECT/prompt-$turn"; record "agent in '$HC_SESSION'"; hardcopy report --session first --cost-usd 0.25 --cost-is-final
    [ ! -e "$PROJECT/turn-$turn" ] || . "$PROJECT/turn-$turn""#;

struct Forge {
    github: GitHub,
    issue: Issue,
    project: Project,
}

impl Forge {
    fn new() -> Self {
        Self::with(&label_hook("go", IMPLEMENT))
    }

    fn with(hooks: &str) -> Self {
        let (github, issue, project) = with_issue(hooks);
        project.host_repositories(&github, &["acme/web"]);
        project.write("agent", EDIT);
        Self { github, issue, project }
    }

    /// Has the agent do this on issue 1, and returns the run.
    #[track_caller]
    fn work(&self, script: &str, state: &str) -> Value {
        self.project.write("agent", script);
        let run = self.project.run("--json run go web#1 --wait").json()[0].take();
        assert_eq!(run["state"], state, "{run}\n{}", self.project.run(&format!("logs {}", run["id"])).stdout);
        run
    }

    #[track_caller]
    fn remote(&self, arguments: &str) -> String {
        self.project.shell(&format!("git -C remotes/acme/web.git {arguments}")).exits(0).stdout.trim().to_owned()
    }

    /// Runs a script in a person's clone.
    #[track_caller]
    fn person(&self, script: &str) {
        let clone = "rm -rf person; git clone -q remotes/acme/web.git person; cd person";
        let name = "git config user.name Ada; git config user.email ada@example.com";
        self.project.shell(&format!("set -e; {clone}; {name}; {script}")).exits(0);
    }

    /// What the agent does the next times that it is started.
    fn agent_will(&self, turns: &[&str]) {
        let done: usize = self.project.read("turns").trim().parse().unwrap_or(0);
        for (index, script) in turns.iter().enumerate() {
            self.project.write(&format!("turn-{}", done + index + 1), script);
        }
    }

    fn reconfigure(&self, old: &str, new: &str) {
        self.project.write("hardcopy.yaml", self.project.read("hardcopy.yaml").replace(old, new));
    }

    fn prompt(&self, turn: usize) -> Value {
        self.project.read(&format!("prompt-{turn}")).into()
    }

    fn pull(&self) -> Value {
        self.github.repo("acme/web").pull_requests().remove(0)
    }

    fn states(&self) -> Vec<String> {
        self.project
            .json("workspaces")
            .as_array()
            .into_iter()
            .flatten()
            .map(|it| text(&it["state"]).to_owned())
            .collect()
    }

    fn folder(&self) -> String {
        text(&self.project.json("workspaces")[0]["path"]).to_owned()
    }
}
