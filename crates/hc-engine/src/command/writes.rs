//! A step's write, filled in for one run.

use hc_provider::{Write, Writer};
use serde_json::Value;

use super::Invocation;
use crate::config::{Action, PlacedText, Secrets, Setting, Step};
use crate::error::Result;
use crate::text::{Destination, TrackerText};

const UNTITLED: &str = "Work by hardcopy";

impl Invocation<'_> {
    /// What `step` writes, unless that is nothing.
    pub(crate) fn write(&self, step: &Step, writer: Option<&dyn Writer>) -> Result<Option<Write>> {
        let secrets = self.config.secrets(Some(self.hook));
        let destination = Destination::of(writer);
        // A pull request's title is also a commit's message, which the next agent reads.
        let context =
            if matches!(step.action, Action::PullRequest { .. }) { &self.context } else { &self.exact_context };
        let text = |placed: &PlacedText| TrackerText::from_template(&placed.template, context, &secrets);
        Ok(match &step.action {
            Action::Run { .. } | Action::Verify(_) => None,
            Action::Merge(method) => self.subject.commit(self.config).map(|commit| Write::Merge {
                // The worker knows which pull request it is.
                key: String::new(),
                commit: commit.to_owned(),
                method: (*method).to_owned(),
            }),
            Action::Comment(comment) => {
                let comment = text(comment)?.into_markdown(destination);
                (!comment.trim().is_empty()).then(|| Write::Comment(comment.trim_end().to_owned()))
            }
            Action::Labels { add, remove } => {
                let add = self.names(add, &secrets)?;
                let remove = self.names(remove, &secrets)?;
                (!add.is_empty() || !remove.is_empty()).then_some(Write::Labels { add, remove })
            }
            Action::Set(settings) => {
                let mut attrs = hc_diff::Attrs::new();
                for (attr, setting) in settings {
                    let value = match setting {
                        Setting::Text(title) if attr == "title" => text(title)?.into_title().into(),
                        Setting::Text(other) => text(other)?.into_markdown(destination).into(),
                        Setting::Names(names) => Value::from(self.names(names, &secrets)?),
                        Setting::Fixed(value) => value.clone(),
                    };
                    attrs.insert(attr.clone(), value);
                }
                Some(Write::Set(attrs))
            }
            Action::PullRequest { title, body, draft, .. } => {
                let title = text(title)?.into_title();
                let checkout = self.checkout.clone().unwrap_or_default();
                Some(Write::PullRequest {
                    title: if title.is_empty() { UNTITLED.to_owned() } else { title },
                    body: text(body)?.into_markdown(destination.in_a_pull_request()),
                    draft: *draft,
                    head: checkout.branch,
                    base: checkout.base,
                })
            }
        })
    }

    /// Whom a `pull_request` step asks for a review, if it says.
    pub(crate) fn reviewers(&self, step: &Step) -> Result<Option<Vec<String>>> {
        let Action::PullRequest { reviewers: Some(reviewers), .. } = &step.action else { return Ok(None) };
        let names = self.names(reviewers, &self.config.secrets(Some(self.hook)))?;
        Ok(Some(names.iter().map(|name| name.trim_start_matches('@').to_owned()).collect()))
    }

    /// Labels or logins. One that comes out empty is left out.
    fn names(&self, templates: &[PlacedText], secrets: &Secrets) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for name in templates {
            names.push(secrets.mask(name.template.render(&self.exact_context)?.trim()));
        }
        names.retain(|name| !name.is_empty());
        Ok(names)
    }
}
