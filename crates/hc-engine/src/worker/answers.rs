//! What a run says to people at its end, where they have spoken to it. It is [written after that end](super::last_words).

use hc_provider::Write;
use hc_sync::{Ended, Outcome, RunFilter, RunId, Starter, Target};

use super::step_error::StepError;
use super::supervisor::Supervisor;
use super::ticket::{Place, Ticket};
use crate::command::Subject;
use crate::config::Hook;
use crate::feedback::{Origin, Thread, answer_for};
use crate::text::{Destination, TrackerText};

/// The same words for each place.
struct Answer<'a> {
    mentions_starters: bool,
    /// The agent's own, or a reason.
    words: &'a str,
    /// Hardcopy's, after those.
    closing: String,
    /// Whether it also goes to where the run was asked for, if no feedback came from there.
    is_for_starter: bool,
}

impl Supervisor {
    /// For a run that has pushed this commit to the pull request with this key.
    pub(super) async fn answer_with_commit(
        &self,
        hook: &Hook,
        commit: &str,
        pull_request: Option<(Target<'_>, &str)>,
    ) -> Result<(), StepError> {
        let words = self.run.report.summary.as_deref().unwrap_or_default();
        let closing = format!("Pushed {commit}.");
        let answer = Answer { mentions_starters: false, words, closing, is_for_starter: hook.occasion.is_feedback() };
        // The push also settles what the runs before it have met with a question.
        let runs = [self.runs_awaiting_answer().await?, vec![self.run.id]].concat();
        let origins = self.origins_to_answer(&runs).await?;
        self.answer(&answer, origins.clone()).await?;
        match pull_request {
            Some((target, key)) => self.ask_to_look_again(origins, target, key).await,
            None => Ok(()),
        }
    }

    /// For an attempt that is its run's last.
    pub(super) async fn answer_at_end(
        &self,
        hook: &Hook,
        ended: &Ended,
        can_be_approved: bool,
    ) -> Result<(), StepError> {
        let report = &self.run.report;
        let reason =
            ended.reason.as_deref().unwrap_or_default().replace(&format!("{}/", self.context.root.display()), "");
        let mut answer =
            Answer { mentions_starters: false, words: &reason, closing: String::new(), is_for_starter: true };
        match ended.outcome {
            Outcome::Asked => {
                answer.mentions_starters = true;
                answer.words = report.question.as_deref().unwrap_or_default();
                if self.config.hooks.iter().any(|hook| hook.occasion.is_feedback()) {
                    "<sub>Answer here, and the agent goes on.</sub>".clone_into(&mut answer.closing);
                }
            }
            Outcome::Unchanged => {
                answer.words = report.no_change.as_deref().or(report.summary.as_deref()).unwrap_or_default();
                answer.closing = format!("Nothing was changed.{}", self.rerun_jobs(hook).await?);
            }
            // The status comment says the same, but only on the ticket.
            Outcome::Skipped if can_be_approved => {
                answer.is_for_starter = !hook.has_status_comment || self.run.node != self.run.ticket;
                answer.closing = format!(
                    "So **{}** has not started. `hardcopy rerun {}` starts it even so.",
                    hook.name, self.run.id
                );
            }
            outcome if outcome.is_failure() => {
                answer.is_for_starter = hook.occasion.is_feedback() && !hook.has_status_comment;
                answer.closing = format!("So **{}** could not finish.", hook.name);
            }
            _ => return Ok(()),
        }
        self.answer(&answer, self.origins_to_answer(&[self.run.id]).await?).await
    }

    /// Asks these people for a review, after the run's end.
    pub(super) async fn request_review(
        &self,
        name: &str,
        target: Target<'_>,
        key: &str,
        logins: Vec<String>,
    ) -> Result<(), StepError> {
        if !logins.is_empty() {
            let write = Write::RequestReview { key: key.to_owned(), logins };
            self.context.outbox.write_later(&self.run, name, target, &write).await?;
        }
        Ok(())
    }

    async fn ask_to_look_again(
        &self,
        mut origins: Vec<Origin>,
        target: Target<'_>,
        key: &str,
    ) -> Result<(), StepError> {
        origins.retain(|origin| Some(&origin.place) != self.run.ticket_id.as_ref());
        let mut logins: Vec<String> = origins.into_iter().map(|origin| origin.author).collect();
        logins.sort();
        logins.dedup();
        self.request_review("look-again", target, key, logins).await
    }

    /// Who has started the run, or else an earlier one on its ticket, of the people of this place's source.
    pub(super) async fn starters(&self, place: &Place<'_>) -> Result<Vec<String>, StepError> {
        let mut filter = RunFilter::default();
        filter.ticket = self.run.ticket;
        let mut earlier = if self.run.ticket.is_some() { self.context.queue.runs(&filter).await? } else { Vec::new() };
        earlier.retain(|run| run.id.0 <= self.run.id.0 && run.attempt > 0);
        earlier.retain(|run| run.source.as_deref() == Some(place.source.name()));
        // A run on a pull request's checks has the starter of the run that opened it, who is one of the ticket's people.
        earlier
            .retain(|run| run.node == run.ticket || self.config.hook(&run.hook).is_some_and(|hook| hook.by.is_some()));
        let people = earlier
            .into_iter()
            .find_map(|run| if let Starter::People(logins) = run.started_by { Some(logins) } else { None });
        Ok(people.unwrap_or_default())
    }

    /// A check that fails with nothing to mend may be flaky. Returns a sentence on what came of that.
    async fn rerun_jobs(&self, hook: &Hook) -> Result<&'static str, StepError> {
        let subject = Subject::of(&self.run, &self.context.queue).await?;
        let is_for_checks = subject.cause.node().is_some_and(|node| self.config.mends_checks(hook, node));
        let Some(commit) = subject.commit(&self.config).filter(|_| is_for_checks) else { return Ok("") };
        let ticket = Ticket::required(&self.run, &self.context.store, &self.config).await?;
        let write = Write::RerunJobs { commit: commit.to_owned() };
        let code = self.required_code(&ticket, None).await?;
        match self.context.outbox.write(code.host, &self.run, "rerun-jobs", code.target(&ticket), write).await {
            Ok(written) if written.key.is_some() => {
                return Ok(" The failed jobs run once more, in case they are flaky.");
            }
            Ok(_) => {}
            Err(error) => self.log(&format!("the failed jobs cannot be run again: {error}")),
        }
        Ok(" The failed checks need a person: they have been run again already, or hardcopy cannot run them.")
    }

    /// Where the pieces that these runs have given were said, of those that ask for something.
    async fn origins_to_answer(&self, runs: &[RunId]) -> Result<Vec<Origin>, StepError> {
        let Some(ticket) = self.run.ticket else { return Ok(Vec::new()) };
        let given = self.context.queue.given(ticket).await?.into_iter().filter(|mark| runs.contains(&mark.run));
        let origins = given.filter_map(|mark| serde_json::from_str::<Origin>(&mark.origin).ok());
        Ok(origins.filter(|origin| origin.wants_answer).collect())
    }

    async fn answer(&self, answer: &Answer<'_>, origins: Vec<Origin>) -> Result<(), StepError> {
        let Some(ticket) = Ticket::of(&self.run, &self.context.store, &self.config).await? else { return Ok(()) };
        let places = ticket.with_pull_requests(&self.context).await?;
        let mut targets: Vec<(Place<'_>, Option<Thread>)> = Vec::new();
        for Origin { place, thread, .. } in origins {
            targets
                .extend(places.iter().find(|known| known.stored.node.id == place).map(|place| (place.clone(), thread)));
        }
        let start = ticket.place_of_change(&self.run, &self.context.queue).await?;
        if answer.is_for_starter && targets.iter().all(|(place, _)| place.stored.node_ref != start.stored.node_ref) {
            targets.push((start, None));
        }

        let secrets = self.config.secrets(self.hook());
        for (place, thread) in targets {
            let (Ok(writer), Ok(tracker)) = (place.writer_for(&Write::Comment(String::new())), place.tracker()) else {
                continue;
            };
            let mut text = TrackerText::new(&secrets);
            for login in if answer.mentions_starters { self.starters(&place).await? } else { Vec::new() } {
                text.push_fixed(&format!("{} ", tracker.mention(&login, &place.stored.node)));
            }
            text.push_value(
                &thread.as_ref().map_or(answer.words.to_owned(), |thread| answer_for(thread, answer.words)),
            );
            text.push_fixed(&format!("\n\n{}", answer.closing));
            let text = text.into_markdown(Destination::of(Some(writer))).trim().to_owned();
            // Several pieces in one place get one answer, since its name is the same.
            let name = format!("answer/{}/{}", place.stored.node.id, thread.as_ref().map_or("", |thread| &thread.id));
            let write = match thread {
                Some(thread) => Write::Reply { thread: thread.id, text },
                None => Write::Comment(text),
            };
            self.context.outbox.write_later(&self.run, &name, (&place.stored).into(), &write).await?;
        }
        Ok(())
    }
}
