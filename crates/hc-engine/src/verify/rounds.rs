//! Where a run goes after a check, or after a push that was not made.

use super::{Check, Message, Proof, Stage, Verdict, Verification, prompt};
use crate::config::{Otherwise, Steps, Verify};
use crate::text::{one_line, plural};

/// Each takes a push by someone else, or a process that keeps changing the files.
const MAX_RECHECKS: u32 = 10;
const MAX_COMMAND_CHARS: usize = 100;

/// Where the run goes.
pub(crate) enum Turn {
    /// As after any step that has succeeded.
    Onward,
    /// To the step with this number, under this name.
    To(u32, String),
    Fail(String),
}

impl Verification {
    pub(crate) fn note_check(&mut self, step: u32, check: Check) {
        self.checks.insert(step, check);
    }

    pub(crate) fn note_base(&mut self, step: u32, verdict: Verdict) {
        self.checks.entry(step).and_modify(|check| check.base = Some(verdict));
    }

    pub(crate) fn note_proof(&mut self, step: u32, proof: Proof) {
        self.checks.entry(step).and_modify(|check| check.proof = Some(proof));
    }

    /// For a `verify` step that has noted what its command has found.
    pub(crate) fn after_check(&mut self, step: u32, verify: &Verify, steps: &Steps) -> Turn {
        let Some(check) = self.checks.get(&step) else { return Turn::Onward };
        let has_passed = check.verdict.has_passed();
        let needs_base =
            check.base.is_none() && !check.is_review && (!has_passed || check.proof == Some(Proof::Failed));
        if needs_base {
            return self.enter(Stage::Base, step, "verify on the base");
        }
        if has_passed && check.can_be_proved() && check.proof.is_none() {
            return self.enter(Stage::Proof, step, "verify without the change");
        }
        if has_passed {
            return self.go_on(step, steps);
        }
        let failure = prompt::failure(check);
        self.ask_for_repair(step, verify, steps, &failure).unwrap_or_else(|| {
            let repairs = self.repairs_of(step);
            let how = if repairs == 0 { String::new() } else { format!(" after {}", plural(repairs, "repair")) };
            self.give_up(step, verify, steps, &how)
        })
    }

    /// For a `verify` step that finds the very files that it has checked last.
    pub(crate) fn after_no_change(&mut self, step: u32, verify: &Verify, steps: &Steps) -> Turn {
        if self.check(step).is_some_and(|check| check.is_settled) {
            return self.go_on(step, steps);
        }
        self.give_up(step, verify, steps, ", and its repair has changed nothing")
    }

    /// For work that may not be pushed. It is a repair of the nearest `verify`.
    pub(crate) fn after_refusal(&mut self, step: u32, steps: &Steps, reason: &str) -> Turn {
        let Some((number, verify)) = steps.verifies().filter(|(number, _)| *number <= step).last() else {
            return Turn::Fail(reason.to_owned());
        };
        let refused = self.check(number).filter(|_| number < step).map_or(reason, |check| &check.files).to_owned();
        let is_new = self.refused.replace(refused.clone()) != Some(refused);
        let repair = is_new.then(|| self.ask_for_repair(number, verify, steps, &prompt::refusal(reason))).flatten();
        repair.unwrap_or_else(|| Turn::Fail(reason.to_owned()))
    }

    /// For a `pull_request` step that finds other files than were checked. Only the checks are repeated.
    pub(crate) fn after_change(&mut self, step: u32, steps: &Steps) -> Turn {
        self.rechecks += 1;
        if self.rechecks > MAX_RECHECKS {
            return Turn::Fail(format!(
                "nothing was pushed, since the files changed after each of {MAX_RECHECKS} checks"
            ));
        }
        self.rechecks_for = Some(step);
        self.go_on(0, steps)
    }

    fn enter(&mut self, stage: Stage, step: u32, name: &str) -> Turn {
        self.stage = stage;
        Turn::To(step, name.to_owned())
    }

    fn go_on(&mut self, step: u32, steps: &Steps) -> Turn {
        self.stage = Stage::Work;
        self.checks.entry(step).and_modify(|check| check.is_settled = true);
        let Some(push) = self.rechecks_for else { return Turn::Onward };
        if let Some((next, _)) = steps.verifies().find(|(number, _)| (step + 1..push).contains(number)) {
            return Turn::To(next, "verify".to_owned());
        }
        self.rechecks_for = None;
        Turn::To(push, "pull_request".to_owned())
    }

    /// There is none if the step has used up its repairs, or has no one to ask.
    fn ask_for_repair(&mut self, step: u32, verify: &Verify, steps: &Steps, trouble: &str) -> Option<Turn> {
        let number = self.repairs_of(step) + 1;
        let agent = steps.run_before(step).filter(|_| number <= verify.repairs)?;
        self.repairs.insert(step, number);
        self.repair = Some(Message { step: agent, text: prompt::repair(trouble) });
        self.rechecks_for = None;
        Some(self.enter(Stage::Work, agent, &format!("repair {number} of {}", verify.repairs)))
    }

    /// A broken base is not the work's fault, so that work is shown as a draft.
    fn give_up(&mut self, step: u32, verify: &Verify, steps: &Steps, how: &str) -> Turn {
        let Some(check) = self.checks.get(&step) else { return Turn::Onward };
        if (verify.otherwise == Otherwise::Draft || check.is_base_broken()) && steps.pushes_after(step) {
            return self.go_on(step, steps);
        }
        let base = if check.is_base_broken() { "; the base fails it too" } else { "" };
        let reason = format!("`{}` fails{how}{base}", one_line(&check.command, MAX_COMMAND_CHARS));
        self.failure = steps.run_before(step).map(|step| Message { step, text: prompt::earlier_failure(check) });
        self.enter(Stage::GivingUp(reason), step, "verify")
    }

    /// What a run says that has succeeded with a check that fails.
    pub(crate) fn why_draft(&self) -> Option<String> {
        let check = self.checks.values().find(|check| !check.verdict.has_passed())?;
        let base = if check.is_base_broken() { ", as it does on the base" } else { "" };
        Some(format!("`{}` fails{base}", one_line(&check.command, MAX_COMMAND_CHARS)))
    }
}
