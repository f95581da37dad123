//! How well it is known what a command has spent.

use std::ops::RangeInclusive;
use std::time::Duration;

use hc_exec::Outcome as Exit;
use hc_sync::{Spending, StepReport};

/// A shell exits with 128 plus the signal's number when its command is killed.
const KILLED: RangeInclusive<i32> = 129..=192;
const NOT_EXECUTABLE: i32 = 126;
const NOT_FOUND: i32 = 127;
/// A script that lacks a program only after this long may have paid for another before.
const MAX_TIME_TO_NOT_FOUND: Duration = Duration::from_secs(5);

/// A command that has been started, and has ended.
pub(super) struct EndedCommand<'a> {
    pub(super) report: &'a StepReport,
    pub(super) exit: Exit,
    pub(super) took: Duration,
    /// `setup`, checks and follow-ups are taken to be free, unless they report a cost.
    pub(super) is_free_by_default: bool,
}

impl EndedCommand<'_> {
    pub(super) fn spending(&self) -> Spending {
        match (self.report.cost_is_final.or(self.report.is_meter_complete), self.report.cost_usd) {
            (Some(true), _) => Spending::Reported,
            (Some(false), _) => Spending::Unknown,
            (None, Some(_)) => match self.exit {
                // One that handles TERM, and then exits, has had its chance to report.
                Exit::Exited(code) | Exit::Stopped(Some(code)) if !KILLED.contains(&code) => Spending::Reported,
                _ => Spending::Unknown,
            },
            (None, None) if self.is_free_by_default => Spending::Nothing,
            (None, None) => match self.exit {
                Exit::Exited(NOT_EXECUTABLE | NOT_FOUND) if self.took < MAX_TIME_TO_NOT_FOUND => Spending::Nothing,
                Exit::Exited(code) if !KILLED.contains(&code) => Spending::Unreported,
                _ => Spending::Unknown,
            },
        }
    }
}
