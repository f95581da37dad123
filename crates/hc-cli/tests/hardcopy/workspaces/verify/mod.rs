//! The step `verify`, on a project whose tests are shell scripts.

mod proof;
mod repairs;
mod review;
mod section;

use serde_json::Value;

use super::Forge;
use crate::support::*;

/// Records what `value` holds, and runs each test.
const CHECK: &str = r#"record "check $(cat value)"; for test in tests/*; do sh -e $test || exit 1; done"#;
/// Keeps each prompt, and does what the file `turn-N` says.
const AGENT: &str = r#"turn=$(($(cat "$PROJECT/turns" 2>/dev/null || echo 0) + 1)); echo $turn >"$PROJECT/turns"
    cat >"$PROJECT/prompt-$turn"; record "agent in '$HC_SESSION'"; hardcopy report --session first --cost-usd 0.25 --cost-is-final
    [ ! -e "$PROJECT/turn-$turn" ] || . "$PROJECT/turn-$turn""#;
const STEPS: &str = "{ verify: check }, { pull_request: {} }";

impl Forge {
    /// Its base has `value`, and a test that this is not `bad`.
    fn verifying(steps: &str) -> Self {
        let keys = "workspace: true, status_comment: true, limit: none, stdin: 'Do {{ticket.title}}'";
        let forge = Self::with(&label_hook("go", &format!("{keys}, steps: [{{ run: agent }}, {steps}]")));
        forge.project.program("check", CHECK);
        forge.project.program("agent", AGENT);
        forge.person(
            r#"mkdir tests; echo old >value
            echo '! grep -q bad value || { echo "error: $PWD/value is $(cat value)"; false; }' >tests/good
            git add .; git commit -qm Test; git push -q"#,
        );
        forge
    }

    /// What the agent does the next times that it is started.
    fn agent_will(&self, turns: &[&str]) {
        let done: usize = self.project.read("turns").trim().parse().unwrap_or(0);
        for (index, script) in turns.iter().enumerate() {
            self.project.write(&format!("turn-{}", done + index + 1), script);
        }
    }

    #[track_caller]
    fn turns(&self, turns: &[&str], state: &str) -> Value {
        self.agent_will(turns);
        self.work("", state)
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

    /// What `value` held at each check.
    fn checked(&self) -> Vec<String> {
        self.project.ran().iter().filter_map(|line| line.strip_prefix("check ")).map(str::to_owned).collect()
    }
}
