//! What people and an agent say to each other, under a config like that of `init`.

mod asking;
mod feedback;
mod replies;
mod reviewers;
mod takeover;

use hc_testkit::{Issue, eventually};

use super::{AGENT, Forge};
use crate::support::*;

const HOOKS: &str = r#"
  - name: implement
    on: { type: github.Issue, match: { state: open, labels: { contains: implement } }, by: write }
    while: { ticket.state: open, ticket.labels: { contains: implement } }
    workspace: true
    status_comment: true
    limit: none
    stdin: "Do {{ticket.title}}\n\n{{ticket.body}}\n\n{{run.feedback}}"
    steps: [{ run: agent }, { pull_request: {} }]
  - name: fix-checks
    extends: implement
    on: { type: github.PullRequest, match: { ours: true, checks: failure }, each: head_sha }
    stdin: "Fix\n\n{{attrs.failed_checks}}"
    limit: { runs: 1, per: 24h }
  - name: respond
    extends: implement
    on: { feedback: true, by: write }
    stdin: "Answer\n\n{{run.feedback}}"
"#;
const EDIT: &str = "echo $turn >>work; hardcopy report --summary \"Did $turn.\"";
const ASK: &str = "echo notes >scratch; hardcopy report --question 'Which colour?'";

impl Forge {
    /// The token is `ada`'s. `alan` has write access too, and `eve` is a stranger.
    fn talking() -> Self {
        let forge = Self::with(HOOKS);
        forge.github.repo("acme/web").add_writer("alan");
        forge.project.program("agent", AGENT);
        add_to_source(&forge.project, "follow_pull_requests: ours\nsettle_time: 0");
        forge.project.settle("");
        forge
    }

    /// As [`talking`](Self::talking), and the agent has opened this pull request in its first turn.
    fn with_pull_request() -> (Self, Issue) {
        let forge = Self::talking();
        forge.issue.label("alan", "implement");
        assert_eq!(forge.go_on(&[EDIT]), ["succeeded"]);
        forge.project.settle("");
        let pull = forge.github.repo("acme/web").issue(2);
        (forge, pull)
    }

    /// Syncs, lets the agent take these turns, and returns the state of each new run.
    #[track_caller]
    fn go_on(&self, turns: &[&str]) -> Vec<String> {
        let before = self.project.runs().len();
        self.agent_will(turns);
        self.project.run("sync --wait");
        self.project.states().split_off(before)
    }

    /// Returns once the agent is in the middle of a turn, which it ends with `rest` when the file `go` is there.
    fn begin_turn(&self, rest: &str) {
        self.agent_will(&[&format!("record holding; hold; {rest}")]);
        self.project.run("sync").exits(0);
        eventually("the agent is at work", || self.project.ran().contains(&"holding".to_owned()));
    }

    /// The comments that have these words.
    fn said(issue: &Issue, words: &str) -> Vec<String> {
        comments(issue).into_iter().filter(|comment| comment.contains(words)).collect()
    }
}
