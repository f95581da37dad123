//! What an agent is told of a check that has failed.

use super::Check;
use crate::text::code_block;

pub(super) fn failure(check: &Check) -> String {
    let mut text = format!(
        "This check fails on your work:\n\n{}\n\nIt printed:\n\n{}",
        code_block(&check.command),
        code_block(check.verdict.output().unwrap_or_default())
    );
    if let Some(output) = check.base.as_ref().and_then(|base| base.output()) {
        text += &format!(
            "\n\nThe base fails it too, without your change. There it printed:\n\n{}\n\n\
             Fix only what your change has broken or was meant to fix. If that is nothing, change nothing.",
            code_block(output)
        );
    }
    text
}

pub(super) fn refusal(reason: &str) -> String {
    format!("Your work cannot be pushed as it is:\n\n{}", code_block(reason))
}

/// The agent's last words become the run's summary, so they have to cover more than the repair.
pub(super) fn repair(trouble: &str) -> String {
    format!(
        "{trouble}\n\nFix the cause. Do not weaken or delete a test to get past it, and do not push. \
         End with a short description of your whole change, for the pull request.\n"
    )
}

pub(super) fn earlier_failure(check: &Check) -> String {
    format!("An earlier attempt has left its work in this folder. {}", failure(check))
}
