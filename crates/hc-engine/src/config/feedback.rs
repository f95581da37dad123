//! Which of a hook's steps read `{{run.feedback}}`, and what a hook on feedback needs.

use hc_provider::Role;
use hc_template::TextTemplate;

use super::lane::is_known_to_spend;
use super::{Action, Config, Hook, Problem, Step, Steps};

impl Hook {
    pub(crate) fn reads_feedback_in(&self, step: &Step) -> bool {
        let mut texts = step.texts();
        if let Action::Run { script, stdin } = &step.action {
            if has_feedback(script.template.as_text()) {
                return true;
            }
            texts.extend(self.stdin.iter().filter(|_| stdin.is_none()));
            texts.extend(self.env.iter().filter_map(|(_, value)| value.as_ref()));
        }
        texts.iter().any(|text| has_feedback(&text.template))
    }

    /// The number of the step whose command counts as having had the feedback. The hook's `stdin` also goes to
    /// commands that ignore it, so an agent comes before any other.
    pub(crate) fn reader_of_feedback(&self, steps: &Steps) -> Option<u32> {
        let readers = (1..).zip(&steps.list).filter_map(|(number, step)| match &step.action {
            Action::Run { script, .. } if self.reads_feedback_in(step) => {
                Some((number, is_known_to_spend(&script.source)))
            }
            _ => None,
        });
        let readers: Vec<(u32, bool)> = readers.collect();
        readers.iter().rfind(|(_, is_agent)| *is_agent).or(readers.first()).map(|(number, _)| *number)
    }
}

impl Config {
    pub(super) fn lint_feedback(&self, hook: &Hook) -> Vec<Problem> {
        if !hook.occasion.is_feedback() {
            return Vec::new();
        }
        let warn = |message: &str, help: &str| hook.place.at("on").at("feedback").key_problem(message).help(help);
        let types = || self.sources.iter().flat_map(|source| &source.node_types).filter(|it| it.role == Role::Comment);
        let mut problems = Vec::new();
        if types().all(|node_type| node_type.commit_attr.is_some()) {
            problems
                .push(warn("no source mirrors comments, so none will fire this", "give the source `comments: true`"));
        }
        if hook.steps.pushes_after(0) && types().all(|node_type| node_type.commit_attr.is_none()) {
            let help = "give the source `follow_pull_requests: ours`";
            problems.push(warn("no source follows pull requests, so no review will fire this", help));
        }
        if !hook.any_template(has_feedback) {
            problems.push(warn("no step is told what was said", "put `{{run.feedback}}` in the hook's `stdin`"));
        }
        problems
    }
}

fn has_feedback(template: &TextTemplate) -> bool {
    template.expressions().any(|(_, expression)| expression.contains("run.feedback"))
}
