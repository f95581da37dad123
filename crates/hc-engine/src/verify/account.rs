//! What people are told of a run's checks, on the pull request and on the ticket.

use super::check::{Paths, Tests};
use super::excerpt::end_of;
use super::{Check, Proof, Verification};
use crate::text::{TrackerText, code_block, code_span, plural};

const MAX_OUTPUT_BYTES: usize = 2000;

impl Verification {
    /// For the log, once this step has run its command without the change and is done.
    pub(crate) fn settled_proof(&self, step: u32) -> Option<&'static str> {
        self.proof_of(step).filter(|_| self.check(step).is_some_and(|check| check.proof.is_some()))
    }

    /// What this step has found of the new tests, once it is done.
    pub(crate) fn proof_of(&self, step: u32) -> Option<&'static str> {
        let check = self.check(step).filter(|check| check.is_settled && !check.is_review)?;
        Some(proof_in_words(check)?.trim_matches('*'))
    }

    /// Adds a list of what has been found, and then the end of each failure's output.
    pub(crate) fn describe(&self, text: &mut TrackerText<'_>) {
        for (step, check) in &self.checks {
            text.push_fixed("\n- ");
            text.push_value(&code_span(&check.command));
            text.push_fixed(if check.verdict.has_passed() { " passes" } else { " **fails**" });
            if let repairs @ 1.. = self.repairs_of(*step) {
                text.push_fixed(&format!(", after {}", plural(repairs, "repair")));
            }
            text.push_fixed(if check.is_base_broken() { ". The base fails it, without this change." } else { "." });
            if check.verdict.has_passed() && !check.rewritten.named.is_empty() {
                text.push_fixed(" **It changed files as it ran**, and that is not in this commit: ");
                name_all(&check.rewritten, text);
            }
        }
        // Of several commands, such as a linter and the tests, the last that tells most of the new tests is quoted.
        let rank = |check: &&Check| {
            (check.fails_without_change() == Some(true), check.proof.is_some_and(|it| it != Proof::Passed))
        };
        let commands: Vec<&Check> = self.checks.values().filter(|check| !check.is_review).collect();
        if let Some(check) = commands.iter().copied().max_by_key(rank) {
            if let Some(sentence) = proof_in_words(check) {
                text.push_fixed(&format!("\n- {sentence}"));
            }
            if commands.len() > 1 && check.fails_without_change() == Some(true) {
                text.push_fixed(" That is by ");
                text.push_value(&code_span(&check.command));
                text.push_fixed(".");
            }
            describe_tests(&check.tests, text);
        }
        for output in self.checks.values().filter_map(|check| check.verdict.output()) {
            text.push_fixed("\n\n");
            text.push_value(&code_block(end_of(output, MAX_OUTPUT_BYTES)));
        }
    }
}

fn proof_in_words(check: &Check) -> Option<&'static str> {
    Some(match (check.fails_without_change(), check.proof) {
        (Some(true), _) => "The new tests fail without the change, and pass with it.",
        (Some(false), _) => "**The new tests pass without the change too.**",
        (None, Some(Proof::DidNotEnd)) => "The new tests did not end without the change, and were stopped.",
        (None, Some(_)) if check.is_base_broken() => {
            "With a base that fails, it is not known whether the new tests need the change."
        }
        _ if check.tests.has_other_files && !check.tests.has_new_ones => "The change adds to no test file.",
        _ => return None,
    })
}

fn describe_tests(tests: &Tests, text: &mut TrackerText<'_>) {
    let kinds = [
        ("**Existing tests were edited**", &tests.edited),
        ("**Existing tests were deleted**", &tests.deleted),
        ("Lines were added to existing tests", &tests.extended),
    ];
    for (words, paths) in kinds.into_iter().filter(|(_, paths)| !paths.named.is_empty()) {
        text.push_fixed(&format!("\n- {words}: "));
        name_all(paths, text);
    }
}

fn name_all(Paths { named, others }: &Paths, text: &mut TrackerText<'_>) {
    text.push_value(&named.iter().map(|path| code_span(path)).collect::<Vec<_>>().join(", "));
    if *others > 0 {
        text.push_fixed(&format!(" and {others} more"));
    }
}
