//! What can happen to a run. [`lifecycle`](super::lifecycle) says what each event does at each stage.

use hc_report::Usd;

use super::{Ended, Next, NextStep, Postponement, StepResult};

/// Something that happens to a run.
#[derive(Clone, Copy, Debug)]
pub(super) enum Event<'a> {
    Claimed {
        by: WorkerId<'a>,
        max_cost: Option<Usd>,
        /// Whether it tries, after a hold, before the other runs of its hook.
        is_probe_after_hold: bool,
        uses_workspace: bool,
    },
    /// A condition holds it back for this reason, or none does.
    Awaits(Option<&'a str>),
    /// Its attempt or its follow-up turns out to have steps.
    StepsBegan {
        has_on_cancel: bool,
    },
    /// A step has ended with this result, or had nothing to do.
    StepEnded {
        next: NextStep<'a>,
        result: Option<StepResult>,
    },
    Postponed {
        postponement: &'a Postponement,
        site: &'a str,
    },
    TimedOut,
    AttemptEnded {
        ended: &'a Ended,
        next: Next,
    },
    FollowUpEnded {
        remark: Option<&'a str>,
        result: StepResult,
    },
    /// A person's cancel also stops a follow-up. A cancel by `while` or by a restart leaves it running.
    Cancelled {
        reason: &'a str,
        stops_follow_up: bool,
    },
    /// The worker that it was reserved for is gone.
    Unreserved,
    /// A worker that can see its process takes it over, or has it back after a silence.
    Adopted {
        by: WorkerId<'a>,
    },
    LeaseExpired,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct WorkerId<'a> {
    pub(super) name: &'a str,
    pub(super) label: &'a str,
}

impl Event<'_> {
    /// How the current step went, if it ran and this event ends it.
    pub(super) fn step_result(self) -> Option<StepResult> {
        match self {
            Self::StepEnded { result, .. } => result,
            Self::Postponed { postponement, .. } => postponement.holds_hook().then_some(postponement.result),
            Self::AttemptEnded { ended, .. } => Some(ended.last_step),
            Self::FollowUpEnded { result, .. } => Some(result),
            _ => None,
        }
    }

    /// Whether the run's current process, if it has one, is over.
    pub(super) fn ends_the_job(self) -> bool {
        matches!(
            self,
            Self::StepEnded { .. } | Self::Postponed { .. } | Self::AttemptEnded { .. } | Self::FollowUpEnded { .. }
        )
    }
}
