//! A command's own say in how its run goes on: a question, or that nothing needs changing.

use hc_exec::Outcome as Exit;
use hc_sync::Outcome;

use super::conclusion::StepEnd;
use super::step_error::StepError;
use super::supervisor::Supervisor;
use crate::config::Steps;
use crate::error::Result;

impl Supervisor {
    /// How a step has ended whose command, if it had one, has ended so.
    pub(super) async fn after_command(&mut self, end: StepEnd, steps: Option<&Steps>) -> Result<StepEnd> {
        if self.run.outcome().is_some() {
            return Ok(end);
        }
        if matches!(end, StepEnd::Exited(Exit::Exited(0))) {
            self.note_given().await?;
            match self.end_asked_for(steps).await {
                Ok(Some(StepEnd::Concluded(outcome))) => return Ok(StepEnd::Concluded(outcome)),
                Ok(Some(other)) => return self.forget_its_say().await.map(|()| other),
                Err(StepError::Store(error)) => return Err(error),
                Ok(None) | Err(_) => {}
            }
        }
        self.forget_its_say().await.map(|()| end)
    }

    async fn end_asked_for(&self, steps: Option<&Steps>) -> Result<Option<StepEnd>, StepError> {
        let report = &self.run.report;
        let outcome = match (&report.question, &report.no_change) {
            (Some(_), _) => Outcome::Asked,
            (_, Some(_)) if !self.has_worked_in_an_earlier_round(steps).await? => Outcome::Unchanged,
            _ => return Ok(None),
        };
        // The answer may have been given meanwhile. If that cannot be learnt, the next run has it.
        if let Some((hook, steps)) = self.hook().zip(steps).filter(|_| self.run.position().step.is_some()) {
            match self.step_with_news(hook, steps).await {
                Ok(Some(reader)) => return Ok(Some(StepEnd::Feedback(reader))),
                Err(StepError::Store(error)) => return Err(StepError::Store(error)),
                Ok(None) | Err(_) => {}
            }
        }
        Ok(Some(StepEnd::Concluded(outcome)))
    }

    /// "Nothing needs changing" then speaks of one failure or one remark, and must not throw that work away.
    async fn has_worked_in_an_earlier_round(&self, steps: Option<&Steps>) -> Result<bool, StepError> {
        let is_later_round = self.run.position().step_name.is_some_and(|name| name != "run");
        let Some(steps) = steps.filter(|steps| is_later_round && steps.workspace.is_some()) else { return Ok(false) };
        let (workspace, limits) = self.open_workspace(steps).await?;
        let own_part = workspace.difference_of(&self.context.files(&self.run).lasting_name(), false, limits).await?;
        Ok(own_part.is_some_and(|part| !part.files.is_empty()))
    }

    async fn forget_its_say(&mut self) -> Result<()> {
        let mut report = self.run.report.clone();
        if report.question.take().or(report.no_change.take()).is_some() {
            let offset = self.run.report_offset;
            self.worker.record_report(&mut self.run, report, offset).await?;
        }
        Ok(())
    }
}
