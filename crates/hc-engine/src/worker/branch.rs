//! Which branch a run works on. The forge is asked each time, since people rename, retarget and close.

use hc_provider::{PullRequest, Role, WriteError};
use hc_workspace::flat_branch_name;

use super::step_error::StepError;
use super::supervisor::Supervisor;
use super::workspace::Location;
use crate::command::Subject;
use crate::config::{Hook, Steps};
use crate::context::Context;

/// A pull request from the workspace's branch that has not been merged.
pub(super) struct Existing {
    pub(super) pull: PullRequest,
    pub(super) key: String,
    /// Whether it is someone else's, and so is the ticket itself.
    pub(super) is_the_ticket: bool,
}

impl Supervisor {
    /// Work goes on in the branch of the ticket's pull request. Once that is merged, it begins in a new branch,
    /// since the old one could be brought back to the base only by force.
    pub(super) async fn choose_branch(
        &self,
        location: &mut Location<'_>,
        hook: &Hook,
        steps: &Steps,
        subject: &Subject,
    ) -> Result<Option<Existing>, StepError> {
        if let Some(branch) = &location.settings.branch {
            location.spec.branch = self.invocation(hook, subject, None).branch(branch)?;
        }
        let Location { ticket: Some(ticket), code: Some(code), spec, .. } = location else { return Ok(None) };
        let Context { outbox, store, queue, .. } = &self.context;
        let (code_host, repository) = (code.host, &code.repository.name);
        if self.config.role_of(&ticket.stored.node) == Role::PullRequest && code.elsewhere.is_none() {
            let (_, key) = store.keys_of(&ticket.stored).await?;
            let pull = code_host.pull_request(&outbox.context(), repository, &key).await?;
            spec.base = Some(pull.base.clone());
            if !pull.is_merged {
                self.respect_rejection(&pull, steps)?;
                spec.read_only_ref.clone_from(&pull.read_only_ref);
                if spec.read_only_ref.is_none() {
                    spec.branch.clone_from(&pull.head);
                }
                return Ok(Some(Existing { pull, key, is_the_ticket: true }));
            }
        }

        let mut opened = outbox.pull_requests(&ticket.stored).await?;
        opened.retain(|opened| opened.scope == code.scope(ticket));
        let place = ticket.place_of_change(&self.run, queue).await?;
        let place_of_change = Some(store.keys_of(&place.stored).await?.1).filter(|_| place.scope == code.scope(ticket));
        let meant = match opened.iter().find(|opened| Some(&opened.key) == place_of_change.as_ref()) {
            Some(opened) => Some(opened),
            None => opened.iter().rfind(|opened| self.is_same_base(spec.base.as_deref(), &opened.base)),
        };
        if let Some(meant) = meant {
            // A base that no hook names was the default branch, which may have another name by now.
            if !self.is_same_base(None, &meant.base) {
                spec.base = Some(meant.base.clone());
            }
            match code_host.pull_request(&outbox.context(), repository, &meant.key).await {
                Ok(pull) if pull.is_open => {
                    spec.branch.clone_from(&pull.head);
                    spec.base = Some(pull.base.clone());
                    return Ok(Some(Existing { pull, key: meant.key.clone(), is_the_ticket: false }));
                }
                Ok(pull) if !pull.is_merged => {
                    if Some(&meant.key) == place_of_change.as_ref() || self.run.pull_request.as_ref() == Some(&pull.url)
                    {
                        self.respect_rejection(&pull, steps)?;
                    }
                    spec.branch.clone_from(&meant.head);
                    return Ok(Some(Existing { pull, key: meant.key.clone(), is_the_ticket: false }));
                }
                Ok(_) | Err(WriteError::Gone(_)) => {}
                Err(error) => return Err(error.into()),
            }
        }
        let first_choice = spec.branch.clone();
        for number in 2.. {
            if opened.iter().all(|opened| flat_branch_name(&opened.head) != flat_branch_name(&spec.branch)) {
                break;
            }
            spec.branch = format!("{first_choice}-{number}");
        }
        Ok(None)
    }

    /// Ends a run that would push to the pull request that it is on, if that was closed.
    fn respect_rejection(&self, pull: &PullRequest, steps: &Steps) -> Result<(), StepError> {
        if pull.is_open || !self.has_yet_to_push(steps) {
            return Ok(());
        }
        Err(StepError::Cancelled(format!(
            "the pull request {} was closed without being merged; only a new start on its ticket opens another",
            pull.url
        )))
    }

    /// The default branch is not known before a fetch. It is taken to be any base that no hook names.
    fn is_same_base(&self, wanted: Option<&str>, base: &str) -> bool {
        let mut named = self.config.hooks.iter().filter_map(|hook| hook.steps.workspace.as_ref()?.base.as_deref());
        wanted.map_or_else(|| named.all(|named| named != base), |wanted| wanted == base)
    }
}
