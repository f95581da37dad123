//! The section of a pull request in which hardcopy says what it has checked.

use hc_provider::{ChecksSection, Write};
use hc_report::Usd;
use hc_sync::RunFilter;

use super::code::Code;
use super::step_error::StepError;
use super::supervisor::Supervisor;
use super::ticket::Ticket;
use crate::text::{Destination, TrackerText};
use crate::verify::Verification;

/// With the longest description that an agent can give, this still fits in what a forge takes.
const MAX_SECTION_CHARS: usize = 5000;

pub(super) struct Section {
    text: String,
    /// `None` if nothing was checked.
    passed: Option<bool>,
}

impl Section {
    pub(super) fn has_checked(&self) -> bool {
        self.passed.is_some()
    }

    /// Puts it into the write that opens a pull request.
    pub(super) fn add_to(&self, write: &mut Write) {
        if let (Write::PullRequest { body, draft, .. }, Some(passed)) = (write, self.passed) {
            *body = ChecksSection::put_into(body, &self.text, !passed && !*draft);
            *draft |= !passed;
        }
    }
}

impl Supervisor {
    pub(super) async fn section_for(&self, commit: &str, code: &Code<'_>) -> Result<Section, StepError> {
        let verification = Verification::of_current_steps(&self.run);
        let passed = verification.has_passed();
        let secrets = self.config.secrets(self.hook());
        let mut text = TrackerText::new(&secrets);
        let costs = self.costs().await?;
        match passed {
            Some(_) => text.push_fixed(&format!("**Checked by hardcopy** on {commit} · {costs}\n")),
            None => text.push_fixed(&format!("**Not checked by hardcopy:** {commit} · {costs}")),
        }
        verification.describe(&mut text);
        let destination = Destination::of(Some(code.host)).in_a_pull_request().cut_to(MAX_SECTION_CHARS);
        Ok(Section { text: text.into_markdown(destination), passed })
    }

    /// `run 7, $0.40`, and the ticket's total if that is more.
    async fn costs(&self) -> Result<String, StepError> {
        let mut filter = RunFilter::default();
        filter.ticket = self.run.ticket;
        let runs = self.context.queue.runs(&filter).await?;
        let total: Usd = runs.iter().filter_map(|run| run.report.cost_usd).sum();
        let mut parts = vec![format!("run {}", self.run.id)];
        parts.extend(self.run.report.cost_usd.map(|cost| cost.to_string()));
        parts.extend((total > self.run.report.cost_usd.unwrap_or_default()).then(|| format!("{total} for the ticket")));
        Ok(parts.join(" · "))
    }

    /// For the pull request with this key, which hardcopy has opened.
    pub(super) async fn update_section(
        &self,
        section: Section,
        ticket: &Ticket<'_>,
        code: &Code<'_>,
        key: String,
    ) -> Result<(), StepError> {
        let is_ever_written = self.config.hooks.iter().any(|hook| hook.steps.verifies().next().is_some());
        if section.passed.is_some() || is_ever_written {
            self.send_to_code_host(ticket, code, Write::Checks { key, text: section.text, passed: section.passed })
                .await?;
        }
        Ok(())
    }

    /// For someone else's pull request. To edit its description would approve all of that text in the token's name.
    pub(super) async fn comment_with_section(&self, section: Section, ticket: &Ticket<'_>) -> Result<(), StepError> {
        if section.passed.is_some() {
            self.send(ticket, Write::Comment(section.text)).await?;
        }
        Ok(())
    }
}
