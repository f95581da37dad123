//! What the command of a `run` step reads: its own stdin, a failure to repair, or what people have said meanwhile.

use hc_exec::Job;

use super::feedback::{FEEDBACK_ROUND, Feedback};
use super::step_error::StepError;
use super::supervisor::Supervisor;
use crate::command::{HISTORY_FILE, Invocation, TASK_FILE};
use crate::config::{PlacedText, Script, Steps};
use crate::error::Error;
use crate::verify::Verification;

impl Supervisor {
    pub(super) async fn begin_run(
        &self,
        job: &mut Job,
        invocation: &Invocation<'_>,
        steps: &Steps,
        (script, own_stdin): (&Script, Option<&PlacedText>),
        feedback: &Feedback,
    ) -> Result<(), StepError> {
        let verification = Verification::of_current_steps(&self.run);
        let attach = |name, text: &str| job.attach(name, text).map_err(Error::from);
        let mut command = invocation.command(script, own_stdin, &self.context.root)?;
        let task = invocation.stdin(own_stdin)?.unwrap_or_default();
        let history = self.history(invocation, &task, feedback).await?;
        if !history.is_empty() {
            command = command.env("HC_HISTORY_FILE", attach(HISTORY_FILE, &history)?);
        }

        let is_for_feedback = self.run.position().step_name == Some(FEEDBACK_ROUND);
        let repair = verification.repair_for(self.step()).filter(|_| !is_for_feedback);
        if is_for_feedback || repair.is_some() {
            command = command.env("HC_TASK_FILE", attach(TASK_FILE, &task)?);
        }
        let mut stdin = match (repair, verification.earlier_failure_for(self.step())) {
            (Some(repair), _) => repair.to_owned(),
            _ if is_for_feedback => feedback.as_later_message(),
            (None, Some(failure)) => format!("{}\n\n{failure}\n", task.trim_end()),
            (None, None) => task,
        };
        // A check's output is no text that anyone has approved.
        if repair.is_none() {
            self.note_offer(job, invocation.hook, steps, feedback)?;
            if let Some(folder) = invocation.checkout.as_ref().map(|checkout| checkout.images_folder()) {
                stdin = self.with_images(stdin, &folder).await?;
                command = if folder.exists() { command.env("HC_IMAGES", folder) } else { command };
            }
        }
        Ok(self.start_command(job, invocation, steps, script, Ok(command.stdin(stdin))).await?)
    }

    /// What a prompt may take for known, and a new session would not know.
    async fn history(&self, invocation: &Invocation<'_>, task: &str, feedback: &Feedback) -> Result<String, StepError> {
        let is_sequel =
            invocation.subject.ticket.is_some() || self.context.queue.session_for(&self.run).await?.is_some();
        let [title, body] = invocation.text_of_ticket();
        let mut parts = Vec::new();
        if is_sequel && invocation.hook.guards_text() && !(task.contains(title) && task.contains(body)) {
            parts.push(format!("You work on this ticket.\n\n# {title}\n\n{body}"));
        }
        parts.extend(
            Some(feedback.earlier()).filter(|it| !it.is_empty()).map(|it| format!("This was said earlier:\n\n{it}")),
        );
        Ok(parts.join("\n\n"))
    }
}
