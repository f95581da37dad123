//! A run's life as a state machine. Nothing here knows of a database or a clock.
//!
//! ```text
//!              ┌───────── retry ─────────┐
//!              ▼                         │
//!           Queued ── claim ──▶ Active(Attempt) ──▶ Active(FollowUp) ──▶ Ended
//!              │                     ▲     │              ▲     │          ▲
//!              │            it returns     │ its worker   │     │          │
//!              │                     │     ▼ goes silent  │     ▼          │
//!              │                InDoubt(Attempt)     InDoubt(FollowUp)     │
//!              └───────────────────────── cancel ──────────────────────────┘
//! ```
//!
//! An attempt with no follow-up goes straight to `Ended`, and a skipped run begins there. An attempt
//! or a follow-up may have steps. If a step of an attempt has to wait, the run goes back to `Queued`,
//! and its next claim goes on at that step. A step may also send the run back to an earlier one, for another round.

use super::event::Event;
use super::wait::Waiting;
use super::{Ended, Next, Outcome, StepResult, Stop};
use crate::store::{millis, time};

const SILENT_WORKER: &str = "its worker has gone silent; it may still be running";

/// All of a run that changes as it goes. Times are milliseconds since 1970.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Lifecycle {
    pub(super) stage: Stage,
    /// How many attempts have begun.
    pub(super) attempt: u32,
    pub(super) reason: Option<String>,
    pub(super) exit_code: Option<i32>,
    /// It does not start before this.
    pub(super) due_at: i64,
    pub(super) started_at: Option<i64>,
    /// The machine and process that last looked after it, for people.
    pub(super) worker_label: Option<String>,
    pub(super) is_end_announced: bool,
    pub(super) steps: Steps,
    pub(super) waiting: Waiting,
    /// Whether its attempt was the one to try after a hold, before the other runs of its hook.
    pub(super) is_probe_after_hold: bool,
    /// Whether its attempt works in its ticket's workspace.
    pub(super) uses_workspace: bool,
}

/// How far a run is within its attempt or its follow-up.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Steps {
    /// The step of its attempt, unless that is a single command.
    pub(super) of_attempt: Option<u32>,
    pub(super) of_follow_up: Option<u32>,
    pub(super) name: Option<String>,
    /// Whether it has a follow-up for when it is cancelled.
    pub(super) has_on_cancel: bool,
    /// How many times a step has ended or been postponed.
    pub(super) jobs: u32,
    /// How much of its timeout the earlier steps have used.
    pub(super) spent: i64,
    /// How many times its attempt or its follow-up has gone back to an earlier step.
    pub(super) repeats: u32,
    pub(super) memo: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Stage {
    /// It waits for an attempt, or to go on with one. If it is reserved, only the worker of that name may
    /// claim it. If it is cancelled, it is claimed only so that its `on_cancel` can run.
    Queued {
        reserved_for: Option<String>,
        is_cancelled: bool,
        /// The only machine that may go on with it, since its work is there.
        site: Option<String>,
    },
    /// A worker supervises its process.
    Active {
        phase: Phase,
        supervision: Supervision,
    },
    /// That worker's lease has run out, and the process may still be running. People see it as lost.
    InDoubt {
        phase: Phase,
        supervision: Supervision,
        since: i64,
    },
    Ended(End),
}

/// Which of a run's commands is under way.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Phase {
    Attempt,
    /// `on_success` or its like, with the result of the last attempt.
    FollowUp(End),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Supervision {
    /// The name of the worker.
    pub(super) holder: String,
    /// Set once the process is to be stopped.
    pub(super) stop: Option<Stop>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct End {
    pub(super) outcome: Outcome,
    pub(super) at: i64,
}

/// What the event stream is told of a transition. Each run has at most one of each.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Announcement {
    Fired,
    Ended,
}

impl Lifecycle {
    pub(super) fn queued(reserved_for: Option<String>, due_at: i64) -> Self {
        Self {
            stage: Stage::queued(reserved_for),
            attempt: 0,
            reason: None,
            exit_code: None,
            due_at,
            started_at: None,
            worker_label: None,
            is_end_announced: false,
            steps: Steps::default(),
            waiting: Waiting::No,
            is_probe_after_hold: false,
            uses_workspace: false,
        }
    }

    pub(super) fn skipped(reason: &str, now: i64) -> Self {
        let stage = Stage::Ended(End { outcome: Outcome::Skipped, at: now });
        Self { stage, reason: Some(reason.to_owned()), ..Self::queued(None, now) }
    }

    /// The run after `event`, or `None` if the event means nothing at this stage.
    pub(super) fn after(&self, event: Event<'_>, now: i64) -> Option<(Self, Option<Announcement>)> {
        let mut run = self.clone();
        run.stage = match (self.stage.clone(), event) {
            (Stage::Queued { is_cancelled, .. }, Event::Claimed { by, is_probe_after_hold, uses_workspace, .. }) => {
                if let Some(wait) = self.waiting.current() {
                    run.waiting = Waiting::TryingAgain(wait.clone());
                } else if !is_cancelled {
                    run.begin_attempt(uses_workspace, now);
                }
                run.is_probe_after_hold |= is_probe_after_hold;
                run.worker_label = Some(by.label.to_owned());
                let stop = is_cancelled.then_some(Stop::Cancel);
                Stage::Active { phase: Phase::Attempt, supervision: Supervision { stop, ..Supervision::by(by.name) } }
            }
            (Stage::Queued { reserved_for, is_cancelled, site }, Event::Awaits(reason)) if self.attempt == 0 => {
                run.waiting = Waiting::for_condition(reason, time(now));
                // No one waits in the foreground for a condition.
                Stage::Queued { reserved_for: reserved_for.filter(|_| reason.is_none()), is_cancelled, site }
            }
            (Stage::Queued { is_cancelled, site, .. }, Event::Unreserved) => {
                Stage::Queued { reserved_for: None, is_cancelled, site }
            }
            (Stage::Queued { reserved_for, is_cancelled, .. }, Event::Cancelled { reason, stops_follow_up }) => {
                run.reason = Some(reason.to_owned());
                run.waiting = Waiting::No;
                // A person's second cancel gives up on `on_cancel`.
                if self.steps.has_on_cancel && !(is_cancelled && stops_follow_up) {
                    run.due_at = now;
                    Stage::Queued { reserved_for, is_cancelled: true, site: None }
                } else {
                    Stage::Ended(End { outcome: Outcome::Cancelled, at: now })
                }
            }

            (stage @ Stage::Active { phase, .. }, Event::StepsBegan { has_on_cancel }) => {
                *run.steps.of(phase) = Some(0);
                run.steps.has_on_cancel = has_on_cancel;
                stage
            }
            (stage @ Stage::Active { phase, .. }, Event::StepEnded { next, result }) => {
                let ended = run.steps.of(phase).replace(next.number)?;
                run.steps.repeats += u32::from(next.number < ended);
                run.steps.name = Some(next.name.to_owned());
                run.steps.note(next.memo);
                run.steps.end_job(result.unwrap_or_default());
                run.waiting = Waiting::No;
                stage
            }
            (Stage::Active { phase, supervision }, Event::Postponed { postponement, site }) => {
                run.due_at = postponement.until.as_millisecond();
                run.steps.end_job(postponement.result);
                if supervision.stop.is_none() {
                    run.waiting = self.waiting.after(postponement, time(now));
                }
                // A follow-up cannot be queued, since its run has ended. It waits with its worker.
                if phase == Phase::Attempt && supervision.stop.is_none() {
                    Stage::Queued {
                        reserved_for: postponement.stays_with_worker.then_some(supervision.holder),
                        is_cancelled: false,
                        site: postponement.stays_on_machine.then(|| site.to_owned()),
                    }
                } else {
                    Stage::Active { phase, supervision }
                }
            }
            (Stage::Active { phase, mut supervision }, Event::TimedOut) => {
                supervision.stop.get_or_insert(Stop::Timeout);
                Stage::Active { phase, supervision }
            }
            (Stage::Active { phase: Phase::Attempt, supervision }, Event::AttemptEnded { ended, next }) => {
                run.end_attempt(supervision, ended, next, now)
            }
            (Stage::Active { phase: Phase::Attempt, supervision }, Event::Cancelled { reason, .. }) => {
                if !supervision.is_cancelled() {
                    run.reason = Some(reason.to_owned());
                }
                Stage::Active { phase: Phase::Attempt, supervision: supervision.cancelled() }
            }
            (Stage::Active { phase, supervision }, Event::Cancelled { stops_follow_up: true, .. }) => {
                Stage::Active { phase, supervision: supervision.cancelled() }
            }
            (Stage::Active { phase, supervision }, Event::LeaseExpired) => {
                if phase == Phase::Attempt && !supervision.is_cancelled() {
                    run.reason = Some(SILENT_WORKER.to_owned());
                }
                Stage::InDoubt { phase, supervision, since: now }
            }
            (Stage::Active { phase, supervision }, Event::Adopted { by }) => {
                run.worker_label = Some(by.label.to_owned());
                Stage::Active { phase, supervision: supervision.taken_over_by(by.name) }
            }

            // It stops standing in the way of other runs, and is stopped should its worker return.
            (Stage::InDoubt { phase, supervision, since }, Event::Cancelled { reason, .. })
                if !supervision.is_cancelled() =>
            {
                run.reason = Some(reason.to_owned());
                Stage::InDoubt { phase, supervision: supervision.cancelled(), since }
            }
            (Stage::InDoubt { phase, supervision, .. }, Event::Adopted { by }) => {
                if phase == Phase::Attempt && !supervision.is_cancelled() {
                    run.reason = None;
                }
                run.worker_label = Some(by.label.to_owned());
                Stage::Active { phase, supervision: supervision.taken_over_by(by.name) }
            }

            (
                Stage::Active { phase: Phase::FollowUp(end), .. } | Stage::InDoubt { phase: Phase::FollowUp(end), .. },
                Event::FollowUpEnded { remark, .. },
            ) => {
                let sentences: Vec<&str> = self.reason.as_deref().into_iter().chain(remark).collect();
                run.reason = (!sentences.is_empty()).then(|| sentences.join("; "));
                run.waiting = Waiting::No;
                Stage::Ended(end)
            }
            _ => return None,
        };
        let announcement = run.announce(self);
        Some((run, announcement))
    }

    fn begin_attempt(&mut self, uses_workspace: bool, now: i64) {
        self.attempt += 1;
        self.exit_code = None;
        self.started_at = Some(now);
        self.is_probe_after_hold = false;
        self.uses_workspace = uses_workspace;
        self.steps.restart();
    }

    fn end_attempt(&mut self, supervision: Supervision, ended: &Ended, next: Next, now: i64) -> Stage {
        self.waiting = Waiting::No;
        self.exit_code = ended.exit_code;
        self.reason.clone_from(&ended.reason);
        self.steps.note(ended.memo.as_deref());
        let end = End { outcome: ended.outcome, at: now };
        let may_retry = !supervision.is_cancelled();
        // A command that ended before the cancel reached it keeps its follow-up. But once a run was
        // given up as lost and then cancelled, another run may have taken its place.
        let may_follow_up = !(supervision.is_cancelled() && self.is_end_announced);
        match next {
            _ if ended.outcome == Outcome::Cancelled && !(self.steps.has_on_cancel && next == Next::FollowUp) => {
                Stage::Ended(end)
            }
            Next::Retry(pause) | Next::RetryHere(pause) if may_retry => {
                self.due_at = now + millis(pause);
                Stage::queued(matches!(next, Next::RetryHere(_)).then_some(supervision.holder))
            }
            Next::FollowUp if may_follow_up => {
                self.steps.spent = 0;
                self.steps.repeats = 0;
                Stage::Active { phase: Phase::FollowUp(end), supervision: Supervision::by(&supervision.holder) }
            }
            _ => Stage::Ended(end),
        }
    }

    fn announce(&mut self, before: &Self) -> Option<Announcement> {
        let has_fired = self.attempt > 0;
        if has_fired && before.attempt == 0 {
            return Some(Announcement::Fired);
        }
        if has_fired && self.stage.end().is_some() && !self.is_end_announced {
            self.is_end_announced = true;
            return Some(Announcement::Ended);
        }
        None
    }
}

impl Steps {
    fn of(&mut self, phase: Phase) -> &mut Option<u32> {
        if phase == Phase::Attempt { &mut self.of_attempt } else { &mut self.of_follow_up }
    }

    /// A new attempt begins at the first step.
    fn restart(&mut self) {
        self.of_attempt = self.of_attempt.map(|_| 0);
        self.name = None;
        self.spent = 0;
        self.repeats = 0;
    }

    fn note(&mut self, memo: Option<&str>) {
        self.memo = memo.map(str::to_owned).or(self.memo.take());
    }

    fn end_job(&mut self, result: StepResult) {
        self.jobs += 1;
        self.spent += millis(result.took);
    }
}

impl Stage {
    fn queued(reserved_for: Option<String>) -> Self {
        Self::Queued { reserved_for, is_cancelled: false, site: None }
    }

    /// How the run has ended, as far as anyone knows.
    pub(super) fn end(&self) -> Option<End> {
        match *self {
            Self::Queued { .. } | Self::Active { phase: Phase::Attempt, .. } => None,
            Self::InDoubt { phase: Phase::Attempt, since, .. } => Some(End { outcome: Outcome::Lost, at: since }),
            Self::Active { phase: Phase::FollowUp(end), .. }
            | Self::InDoubt { phase: Phase::FollowUp(end), .. }
            | Self::Ended(end) => Some(end),
        }
    }

    pub(super) fn stop(&self) -> Option<Stop> {
        match self {
            Self::Queued { is_cancelled, .. } => is_cancelled.then_some(Stop::Cancel),
            _ => self.supervision()?.stop,
        }
    }

    pub(super) fn supervision(&self) -> Option<&Supervision> {
        match self {
            Self::Active { supervision, .. } | Self::InDoubt { supervision, .. } => Some(supervision),
            Self::Queued { .. } | Self::Ended(_) => None,
        }
    }

    /// Whether it keeps other runs of its hook or group off its node.
    pub(super) fn occupies_its_node(&self) -> bool {
        match self {
            Self::Active { .. } => true,
            Self::InDoubt { supervision, .. } => !supervision.is_cancelled(),
            Self::Queued { .. } | Self::Ended(_) => false,
        }
    }
}

impl Supervision {
    fn by(holder: &str) -> Self {
        Self { holder: holder.to_owned(), stop: None }
    }

    fn taken_over_by(self, holder: &str) -> Self {
        Self { holder: holder.to_owned(), ..self }
    }

    fn cancelled(self) -> Self {
        Self { stop: Some(Stop::Cancel), ..self }
    }

    fn is_cancelled(&self) -> bool {
        self.stop == Some(Stop::Cancel)
    }
}
