//! Where a ticket's code is: in its own repository, or in any that a source of the config hosts.

use hc_provider::{CodeHost, Repository, Role, Write, WriteResult};
use hc_sync::{Elsewhere, Target};
use hc_workspace::safe_name;

use super::step_error::StepError;
use super::supervisor::Supervisor;
use super::ticket::Ticket;
use crate::command::Subject;
use crate::config::{Hosted, WorkspaceSettings};
use crate::text::{Destination, TrackerText, code_span};

pub(super) struct Code<'a> {
    pub(super) host: &'a dyn CodeHost,
    pub(super) repository: Repository,
    /// Set unless it is the ticket's own repository.
    pub(super) elsewhere: Option<Elsewhere>,
    /// Whether the settings name it, and not some remote that no source hosts.
    pub(super) is_named: bool,
}

impl Code<'_> {
    pub(super) fn target<'t>(&'t self, ticket: &'t Ticket<'_>) -> Target<'t> {
        Target { node: &ticket.stored, elsewhere: self.elsewhere.as_ref() }
    }

    /// The key of the scope with its pull requests.
    pub(super) fn scope<'t>(&'t self, ticket: &'t Ticket<'_>) -> &'t str {
        self.elsewhere.as_ref().map_or(&ticket.scope, |elsewhere| &elsewhere.scope)
    }

    /// Whether the logins of the ticket's people mean the same people there.
    pub(super) fn knows_the_tickets_people(&self) -> bool {
        self.elsewhere.as_ref().is_none_or(|elsewhere| elsewhere.is_of_same_source)
    }
}

impl Ticket<'_> {
    /// Such as `HUM-1`.
    pub(super) fn key(&self) -> String {
        self.provider.key_of(&self.stored.node).unwrap_or_else(|| self.stored.node.id.clone())
    }

    /// Its key as a part of a branch's name. Trackers look for a key such as `HUM-1` there, in capitals.
    pub(super) fn key_in_a_branch(&self) -> String {
        let is_plain = |key: &String| key.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        let own_key = self.provider.key_of(&self.stored.node).filter(is_plain);
        own_key.unwrap_or_else(|| safe_name(&self.key().replace([':', '/', '#'], "-")))
    }
}

impl Supervisor {
    /// A run on a pull request stays in that one's repository, whatever the `settings` say by now.
    pub(super) async fn code<'a>(
        &'a self,
        ticket: &Ticket<'a>,
        settings: Option<&WorkspaceSettings>,
    ) -> Result<Option<Code<'a>>, StepError> {
        let context = self.context.outbox.context();
        let place = ticket.place_of_change(&self.run, &self.context.queue).await?;
        if self.config.role_of(&place.stored.node) == Role::PullRequest
            && place.scope != ticket.scope
            && let Some(host) = place.provider.code_host()
            && let Some(repository) = host.repository(&context, &place.stored.node).await?
        {
            let is_of_same_source = place.is_of_same_source(ticket);
            let elsewhere = Elsewhere { name: repository.name.clone(), scope: place.scope, is_of_same_source };
            return Ok(Some(Code { host, repository, elsewhere: Some(elsewhere), is_named: true }));
        }
        let mut own = None;
        if let Some(host) = ticket.provider.code_host() {
            let repository = host.repository(&context, &ticket.stored.node).await?;
            own = repository.map(|repository| Code { host, repository, elsewhere: None, is_named: false });
        }
        let Some(Hosted { source, host, name, is_by_url }) = self.hosted(settings, ticket).await? else {
            return Ok(own);
        };
        let scope = host.scope_key(&context, &name).await?;
        if scope == ticket.scope {
            return Ok(own.map(|own| Code { is_named: !is_by_url, ..own }));
        }
        let repository = host.repository_named(&context, &name).await?;
        let elsewhere = Elsewhere { name, scope, is_of_same_source: source == ticket.source.name() };
        Ok(Some(Code { host, repository, elsewhere: Some(elsewhere), is_named: true }))
    }

    pub(super) async fn required_code<'a>(
        &'a self,
        ticket: &Ticket<'a>,
        settings: Option<&WorkspaceSettings>,
    ) -> Result<Code<'a>, StepError> {
        self.code(ticket, settings).await?.ok_or_else(no_code_host)
    }

    async fn hosted(
        &self,
        settings: Option<&WorkspaceSettings>,
        ticket: &Ticket<'_>,
    ) -> Result<Option<Hosted<'_>>, StepError> {
        let Some(setting) = settings.and_then(|settings| settings.repository.as_ref()) else { return Ok(None) };
        let preferred = Some(ticket.source.name());
        let Some((template, hook)) = setting.template().zip(self.hook()) else {
            return Ok(self.config.host_of(setting, preferred));
        };
        let subject = Subject::of(&self.run, &self.context.queue).await?;
        let name = self.invocation(hook, &subject, None).text(template)?;
        let hosted = self.config.hosted(name.trim(), preferred).filter(|hosted| !hosted.is_by_url);
        let refuse = || {
            format!(
                "`repository` gives {} for this ticket, and no source hosts that",
                code_span(&crate::text::one_line(&name, 100))
            )
        };
        hosted.map(Some).ok_or_else(|| StepError::failed(refuse()))
    }

    /// Has a new pull request name a ticket that is elsewhere, in its title and in its description.
    pub(super) fn name_ticket(&self, write: &mut Write, ticket: &Ticket<'_>, code: &Code<'_>) {
        let (Write::PullRequest { title, body, .. }, Some(elsewhere)) = (write, &code.elsewhere) else { return };
        let (key, secrets) = (ticket.key(), self.config.secrets(self.hook()));
        if !title.split(|c: char| c.is_whitespace() || ":[]()".contains(c)).any(|word| word == key) {
            let mut text = TrackerText::new(&secrets);
            text.push_value(&format!("{key}: {title}"));
            *title = text.into_title();
        }
        // A code host says by itself which of its own tickets it closes.
        if !elsewhere.is_of_same_source {
            let mut text = TrackerText::new(&secrets);
            text.push_fixed("For ");
            let url = ticket.stored.node.attr("url").as_str();
            let is_plain = |url: &&str| !url.contains(|c: char| c.is_whitespace() || "<>\\".contains(c));
            match url.filter(|url| url.starts_with("https://") || url.starts_with("http://")).filter(is_plain) {
                Some(url) => text.push_value(&format!("[{}](<{url}>)", code_span(&key))),
                None => text.push_value(&code_span(&key)),
            }
            let line = text.into_markdown(Destination::of(Some(code.host)).in_a_pull_request());
            *body = format!("{line}\n\n{body}");
        }
    }

    /// Has a ticket that is elsewhere show its new pull request, after the run's end.
    pub(super) async fn link_ticket(
        &self,
        ticket: &Ticket<'_>,
        code: &Code<'_>,
        opened: &WriteResult,
    ) -> Result<(), StepError> {
        let Some(url) = opened.url.clone().filter(|_| !code.knows_the_tickets_people()) else { return Ok(()) };
        let comment = Write::Comment(format!("Pull request: {url}"));
        let link = Write::Link { title: format!("Pull request in {}", code.repository.name), url };
        let has_status_comment = self.hook().is_some_and(|hook| hook.has_status_comment);
        let mut choices = [link].into_iter().chain((!has_status_comment).then_some(comment));
        if let Some(write) = choices.find(|write| ticket.writer_for(write).is_ok()) {
            self.context.outbox.write_later(&self.run, "link", (&ticket.stored).into(), &write).await?;
        }
        Ok(())
    }
}

pub(super) fn no_code_host() -> StepError {
    StepError::failed("no source hosts its repository, so it can have no pull request")
}
