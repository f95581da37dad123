//! A hook's templates, each with its place for messages.

use std::collections::HashSet;

use hc_template::{PathTemplate, ShellTemplate, TextTemplate};

use super::scalars::ScalarString;
use super::{Config, Place, Problem};

/// What a placeholder may begin with. The last three count only before a field, so `<<run` stays a here-document.
#[rustfmt::skip]
pub(super) const ROOTS: &[&str] = &[
    "id", "type", "attrs", "prior", "changes", "source",
    "ticket.",
    "run.id", "run.hook", "run.node", "run.ticket", "run.change", "run.state", "run.reason", "run.error", "run.attempt",
    "run.step", "run.step_name", "run.progress", "run.summary", "run.session", "run.cost_usd", "run.tokens",
    "run.pull_request", "run.verified", "run.output", "run.worker", "run.pid", "run.exit_code", "run.log", "run.queued_at",
    "run.started_at", "run.finished_at", "run.rerun_of", "run.rerun_as", "run.feedback", "run.question", "run.no_change",
    "workspace.path", "workspace.branch", "workspace.base",
];

pub(crate) struct Placed<T> {
    pub(crate) template: T,
    pub(crate) source: String,
    pub(super) place: Place,
}

pub(crate) type Script = Placed<ShellTemplate>;
pub(crate) type PlacedText = Placed<TextTemplate>;
pub(super) type PlacedPath = Placed<PathTemplate>;

type Parse<T> = fn(&str, &[&str]) -> Result<T, hc_template::Error>;

impl<T> Placed<T> {
    pub(super) fn compile(ScalarString(source): ScalarString, place: Place, parse: Parse<T>) -> Result<Self, Problem> {
        match parse(&source, ROOTS) {
            Ok(template) => Ok(Self { template, source, place }),
            Err(error) => Err(place.template_problem(&source, &error)),
        }
    }

    pub(super) fn optional(
        source: Option<ScalarString>,
        place: Place,
        parse: Parse<T>,
    ) -> Result<Option<Self>, Problem> {
        source.map(|source| Self::compile(source, place, parse)).transpose()
    }
}

impl Script {
    /// This command, after the `earlier` ones have run, however they have ended.
    pub(crate) fn after<'a>(&self, earlier: impl Iterator<Item = &'a Self>) -> Result<Self, hc_template::Error> {
        let preparations = earlier.map(|script| format!("(\n{}\n) </dev/null || true\n", script.source));
        let source: String = preparations.chain([self.source.clone()]).collect();
        Ok(Self { template: ShellTemplate::parse(&source, ROOTS)?, source, place: Place::default() })
    }

    /// A command that is no part of the config. It has no placeholder.
    pub(crate) fn of_words(words: &[String]) -> Result<Self, hc_template::Error> {
        let source = words.iter().map(|word| hc_template::quote(word)).collect::<Vec<_>>().join(" ");
        Ok(Self { template: ShellTemplate::parse(&source, &[])?, source, place: Place::default() })
    }
}

/// Has each hook's shell read its commands without running them.
pub(super) fn check_syntax(config: &Config) -> Result<(), Problem> {
    let mut checked = HashSet::new();
    for hook in &config.hooks {
        for script in hook.scripts().filter(|script| checked.insert((hook.shell, &script.source))) {
            hook.shell.check_syntax(&script.template.outline()).map_err(|error| match error {
                hc_exec::Error::Syntax { line, .. } => {
                    let lines = script.source.split_inclusive('\n').take(line.unwrap_or(1));
                    let end = lines.map(str::len).sum();
                    script.place.problem_in(&script.source, end..end, error.to_string()).of_shell_syntax()
                }
                _ => hook.place.at("shell").problem(error.to_string()),
            })?;
        }
    }
    Ok(())
}

/// The attr of the node that an expression begins with, and what follows it.
pub(super) fn leading_attr(expression: &str) -> Option<(&str, &str)> {
    field_of("attrs.", expression).or_else(|| field_of("prior.", expression))
}

/// The field of `root` that an expression begins with, and what follows it.
pub(super) fn field_of<'a>(root: &str, expression: &'a str) -> Option<(&'a str, &'a str)> {
    let path = expression.strip_prefix(root)?;
    Some(path.split_at(path.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(path.len())))
}
