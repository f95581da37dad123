//! What a new session is told beyond its prompt.

use super::AgentRun;

/// The agent may always run this.
pub(super) const REPORT_COMMAND: &str = "hardcopy report";

const HOW_TO_ASK: &str = "\
No one reads along while you work. In two cases, run one of these commands, and then stop:
- If you cannot go on without an answer, do not guess: hardcopy report --question 'YOUR QUESTION'
- If nothing needs changing, as when it works already: hardcopy report --no-change 'WHY'
Either is posted to the people who asked, and nothing is pushed. An answer comes to you as a later message.";

pub(super) fn for_new_session(run: &AgentRun) -> String {
    let task = run.task.as_deref().filter(|task| !task.trim().is_empty());
    let parts = [
        run.history.as_deref(),
        task,
        task.map(|_| "You have begun this already, in this folder."),
        Some(run.prompt.as_str()),
        run.can_ask.then_some(HOW_TO_ASK),
    ];
    match parts.into_iter().flatten().collect::<Vec<_>>()[..] {
        [prompt] => prompt.to_owned(),
        ref parts => parts.iter().map(|part| part.trim_end()).collect::<Vec<_>>().join("\n\n"),
    }
}
