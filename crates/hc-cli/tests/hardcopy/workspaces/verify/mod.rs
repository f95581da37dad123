//! The step `verify`, on a project whose tests are shell scripts.

mod proof;
mod repairs;
mod review;
mod section;

use serde_json::Value;

use super::{AGENT, Forge};
use crate::support::*;

/// Records what `value` holds, and runs each test.
const CHECK: &str = r#"record "check $(cat value)"; for test in tests/*; do sh -e $test || exit 1; done"#;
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

    #[track_caller]
    fn turns(&self, turns: &[&str], state: &str) -> Value {
        self.agent_will(turns);
        self.work("", state)
    }

    /// What `value` held at each check.
    fn checked(&self) -> Vec<String> {
        self.project.ran().iter().filter_map(|line| line.strip_prefix("check ")).map(str::to_owned).collect()
    }
}
