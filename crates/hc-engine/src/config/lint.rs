//! What is valid, and yet will never fire or is unsafe.

use std::ops::Range;
use std::path::Path;

use hc_diff::{Attrs, Node};
use hc_match::{Conditions, Lint, Trigger, closest};
use hc_provider::{NodeType, Role};
use hc_template::{ShellTemplate, TextTemplate};

use super::script::{field_of, leading_attr};
use super::{Config, ConfigFile, Hook, Occasion, Place, PlacedText, Problem, Script, unexpanded};
use crate::diagnostic::Diagnostic;
use crate::paths::resolve;

/// The fields of `run` that an agent or a person can fill with any text.
const REPORTED_TEXTS: [&str; 9] =
    ["feedback", "question", "no_change", "progress", "summary", "error", "reason", "session", "output"];
const REVIEW_STATES: [&str; 4] = ["approved", "changes_requested", "commented", "dismissed"];

/// One of a config's shell commands, for a caller that knows more of some programs than the engine does.
#[non_exhaustive]
pub struct CommandText<'a> {
    /// As it is written.
    pub text: &'a str,
    /// As it was parsed.
    pub template: &'a ShellTemplate,
    /// Whether the config gives it a `stdin`.
    pub has_stdin: bool,
    /// Whether the config gives it a `PATH` of its own.
    pub sets_path: bool,
    place: &'a Place,
    file: &'a ConfigFile,
}

impl CommandText<'_> {
    /// A warning about this part of its `text`, in bytes.
    pub fn warning(&self, span: Range<usize>, message: &str, help: &str) -> Diagnostic {
        let span = if self.text.get(span.clone()).is_some() { span } else { 0..0 };
        self.place.problem_in(self.text, span, message).help(help).into_diagnostic(self.file)
    }
}

impl Config {
    pub(crate) fn commands<'a>(&'a self, file: &'a ConfigFile) -> impl Iterator<Item = CommandText<'a>> {
        self.hooks.iter().flat_map(move |hook| {
            hook.commands().map(move |(script, has_stdin)| CommandText {
                text: &script.source,
                template: &script.template,
                has_stdin,
                sets_path: may_change_path(script)
                    || hook.env.iter().any(|(name, value)| name == "PATH" && !keeps_workers_path(value.as_ref())),
                place: &script.place,
                file,
            })
        })
    }

    pub(crate) fn lint(&self, file: &ConfigFile) -> Vec<Diagnostic> {
        let mut problems: Vec<Problem> = self.hooks.iter().flat_map(|hook| self.lint_hook(hook, file.root())).collect();
        problems.extend(file.document().iter().flat_map(unexpanded::lint));
        problems.extend(self.lint_budgets());
        if self.sources.is_empty() && self.schedules().is_empty() {
            let problem = Problem::at_offset(0, "the config has no source, so no change will ever start a hook");
            problems.push(problem.help("add one under `sources`"));
        }
        problems.into_iter().map(|problem| problem.into_diagnostic(file)).collect()
    }

    fn lint_hook(&self, hook: &Hook, root: &Path) -> Vec<Problem> {
        let mut problems = Vec::new();
        let mut node_type = None;
        let mut ticket = Attrs::new();
        if let Some(trigger) = &hook.trigger {
            let on = hook.place.at("on");
            let sources =
                self.sources.iter().filter(|source| trigger.source().is_none_or(|name| name == source.name()));
            let samples: Vec<Node> =
                sources.flat_map(|source| &source.node_types).map(|given| given.sample.clone()).collect();
            problems.extend(trigger.lint(&samples).into_iter().map(|lint| placed(lint, &on)));
            node_type = self.sources_for(trigger).find_map(|source| source.node_type(trigger.node_type()));
            if hook.occasion.is_change() && self.sources_for(trigger).any(|source| source.feed.provider.knows_people())
            {
                problems.extend(missing_by(hook, trigger, node_type));
            }
            // The ticket of a node may be of any of its source's types but a comment.
            let tickets = self.sources_for(trigger).flat_map(|source| &source.node_types);
            ticket.extend(tickets.filter(|it| it.role != Role::Comment).flat_map(|it| it.sample.attrs.clone()));
        }
        problems.extend(unknown_event_attrs(hook));
        problems.extend(self.lint_feedback(hook));
        let priority =
            hook.policy.priority.iter().enumerate().map(|(index, it)| (hook.place.at("priority").at(index), it));
        let conditions = hook.policy.conditions().map(|(key, it)| (hook.place.at(key), it)).chain(priority);
        for ((place, conditions), node_type) in conditions.filter_map(|it| Some((it, node_type?))) {
            let mut sample = node_type.sample.attrs.clone();
            if !sample.is_empty() {
                sample.entry("ticket").or_insert_with(|| ticket.clone().into());
            }
            let misdirected = self.meant_for_the_ticket(hook, conditions, &place, node_type, &ticket);
            let lints = conditions.lint(&sample).into_iter();
            let others =
                lints.filter(|lint| lint.path.first().is_none_or(|attr| !misdirected.contains(&attr.as_str())));
            problems.extend(others.map(|lint| placed(lint, &place)));
            problems.extend(misdirected.iter().map(|attr| {
                let (name, own_type) = (&hook.name, &node_type.sample.node_type);
                let message =
                    format!("for the hook `{name}`, this is the `{attr}` of a {own_type}, and not of its ticket");
                place
                    .at(attr)
                    .key_problem(message)
                    .help(format!("write `ticket.{attr}`, which holds for each hook that extends this too"))
            }));
        }
        // With a trigger, this is an error already.
        for attr in hook.policy.only_while.iter().filter(|_| hook.trigger.is_none()).flat_map(Conditions::attrs) {
            if let Some(source) = self.sources.iter().find(|source| source.ignores(attr)) {
                let message =
                    format!("the source `{}` ignores `{attr}`, so a change to it cancels no run", source.name());
                problems.push(hook.place.at("while").at(attr).key_problem(message));
            }
        }

        for (template, source, place) in hook.templates() {
            problems.extend(template.warnings().iter().map(|warning| place.template_problem(source, warning)));
            problems.extend(unknown_attrs(template, source, place, node_type, &ticket));
            if hook.steps.workspace.is_none() {
                let unfilled = template.expressions().filter(|(_, expression)| expression.starts_with("workspace."));
                let message = "this is always empty, since the hook has no `workspace`";
                problems.extend(unfilled.map(|(span, _)| place.problem_in(source, span, message)));
            }
        }
        problems.extend(hook.steps.workspace.iter().filter_map(|workspace| shared_branch(workspace.branch.as_ref()?)));
        problems.extend(hook.steps.workspace.iter().flat_map(|workspace| &workspace.sandbox).flat_map(|it| it.lint()));
        for script in hook.scripts() {
            problems.extend(missing_programs(script, hook, root));
            problems.extend(option_lookalikes(script, node_type));
        }
        problems
    }

    /// The attrs in `conditions` that were written with an issue in mind, and that the hook's own node will not satisfy.
    fn meant_for_the_ticket<'a>(
        &self,
        hook: &Hook,
        conditions: &'a Conditions,
        place: &Place,
        node_type: &NodeType,
        ticket: &Attrs,
    ) -> Vec<&'a str> {
        let is_for_items = |other: &Hook| {
            let node_type = other.trigger.as_ref().and_then(|trigger| self.node_type(trigger.node_type()));
            node_type.is_none_or(|node_type| node_type.role == Role::Item)
        };
        let author = self.hooks.iter().find(|other| place.is_within(&other.place));
        let is_inherited = author.is_some_and(|author| author.name != hook.name && is_for_items(author));
        // A review has a `state` too, which is never that of an issue.
        let fails_for_any_review = |attr: &str| {
            let is_missed = |state: &&str| {
                let review = Attrs::from_iter([("state".to_owned(), (*state).into())]);
                conditions.explain(&review).iter().any(|miss| miss.condition == attr)
            };
            attr == "state" && REVIEW_STATES.iter().all(is_missed)
        };
        let is_misdirected = |attr: &&str| match node_type.role {
            Role::Comment => !node_type.sample.attrs.contains_key(*attr) || fails_for_any_review(attr),
            // To go on while the pull request is open makes sense as it stands.
            Role::PullRequest => is_inherited && !["state", "repository"].contains(attr),
            _ => false,
        };
        let mut attrs: Vec<&str> =
            conditions.attrs().filter(|attr| ticket.contains_key(*attr)).filter(is_misdirected).collect();
        attrs.dedup();
        attrs
    }
}

fn placed(mut lint: Lint, under: &Place) -> Problem {
    let is_about_value = lint.path == ["type"] || lint.path == ["each"];
    if lint.path == ["type"] {
        lint.help.get_or_insert("a forge gives some types only with `comments` or `follow_pull_requests`".to_owned());
    }
    let place = under.below(lint.path);
    if is_about_value { place.problem(lint.message) } else { place.key_problem(lint.message) }.maybe_help(lint.help)
}

/// Only hardcopy opens a pull request that is `ours`. Anyone may review one, though.
fn missing_by(hook: &Hook, trigger: &Trigger, node_type: Option<&NodeType>) -> Option<Problem> {
    let is_pull_request = node_type.is_some_and(|node_type| node_type.role == Role::PullRequest);
    if hook.by.is_some() || (is_pull_request && trigger.requires("ours", &true.into())) {
        return None;
    }
    let (risk, help) = if is_pull_request && hook.steps.workspace.is_some() {
        (
            "a stranger's pull request is checked out in its workspace, where `setup` and the steps may run their code",
            "add `by: write` under `on`, or `ours: true` under `match`",
        )
    } else {
        ("anyone who can open an issue may start it", "add `by: write` under `on`, or `by: anyone` if that is meant")
    };
    Some(hook.place.at("on").key_problem(format!("`{}` has no `by`, so {risk}", hook.name)).help(help))
}

fn unknown_event_attrs(hook: &Hook) -> Vec<Problem> {
    let Occasion::Event { conditions, .. } = &hook.occasion else { return Vec::new() };
    let known = hook.occasion.event_attrs();
    let unknown = conditions.attrs().filter(|path| !known.contains(&path.split('.').next().unwrap_or_default()));
    let problems = unknown.map(|path| {
        let problem = hook.place.at("on").at("match").at(path).key_problem(format!("the event has no attr `{path}`"));
        problem.suggest(path, known.iter().copied())
    });
    problems.collect()
}

fn shared_branch(branch: &PlacedText) -> Option<Problem> {
    let is_unique =
        |(_, expression): (_, &str)| ["number", "id", "key", "identifier"].iter().any(|end| expression.ends_with(end));
    let problem = branch.place.problem("two tickets could get the same branch, and so the same pull request");
    (!branch.template.expressions().any(is_unique)).then(|| problem.help("put `{{ticket.number}}` in it"))
}

fn unknown_attrs(
    template: &TextTemplate,
    source: &str,
    place: &Place,
    node_type: Option<&NodeType>,
    ticket: &Attrs,
) -> Vec<Problem> {
    let Some(sample) = node_type.map(|given| &given.sample).filter(|sample| !sample.attrs.is_empty()) else {
        return Vec::new();
    };
    let unknown = template.expressions().filter_map(|(span, expression)| {
        let (attr, owner, known) = match field_of("ticket.", expression) {
            Some((attr, _)) => (attr, "ticket", ticket),
            None => (leading_attr(expression)?.0, sample.node_type.as_str(), &sample.attrs),
        };
        let help = closest(attr, known.keys().map(String::as_str)).map(|meant| format!("did you mean `{meant}`?"));
        let problem = place.problem_in(source, span, format!("a {owner} has no attr `{attr}`")).maybe_help(help);
        (!known.contains_key(attr)).then_some(problem)
    });
    unknown.collect()
}

fn missing_programs(script: &Script, hook: &Hook, root: &Path) -> Vec<Problem> {
    let cwd_varies = hook.steps.workspace.is_some()
        || hook.cwd.as_ref().is_some_and(|cwd| cwd.template.as_text().expressions().next().is_some());
    let cwd = hook.cwd.as_ref().map_or_else(|| root.to_owned(), |cwd| resolve(root, cwd.template.folder()));
    let sets_path = hook.env.iter().any(|(name, _)| name == "PATH") || may_change_path(script);

    let mut programs = script.template.programs();
    programs.sort();
    programs.dedup();
    // A run always finds this one.
    programs.retain(|program| program != "hardcopy");
    programs.retain(|program| if program.contains('/') { !cwd_varies } else { !sets_path });
    programs.retain(|program| which::which_in(resolve_home(program), std::env::var_os("PATH"), &cwd).is_err());
    let problems = programs.iter().map(|program| {
        let span = script.source.find(program).map_or(0..0, |start| start..start + program.len());
        let fault = if program.contains('/') { "is no executable file" } else { "is not on PATH" };
        script.place.problem_in(&script.source, span, format!("`{program}` {fault}"))
    });
    problems.collect()
}

fn keeps_workers_path(path: Option<&PlacedText>) -> bool {
    path.is_some_and(|path| path.source.split(':').any(|part| unexpanded::WORKERS_PATH.contains(&part)))
}

/// By an assignment, or by a file that it reads, such as a virtual environment's `activate`.
fn may_change_path(script: &Script) -> bool {
    let reads_script = |words: &Vec<Option<String>>| matches!(words[0].as_deref(), Some("." | "source" | "eval"));
    script.source.contains("PATH=") || script.template.commands().iter().any(reads_script)
}

fn resolve_home(program: &str) -> std::path::PathBuf {
    resolve(Path::new(""), Path::new(program))
}

fn option_lookalikes(script: &Script, node_type: Option<&NodeType>) -> Vec<Problem> {
    let is_plain = |attr: &str| {
        node_type.is_some_and(|given| {
            given.plain_attrs.iter().any(|plain| plain == attr) || given.sample.attr(attr).is_array()
        })
    };
    let is_free_text = |expression: &str| {
        let last_filter = expression.rsplit('|').next().unwrap_or_default().trim();
        let has_fixed_form = ["tojson", "length", "int"].contains(&last_filter);
        let is_reported = field_of("run.", expression).is_some_and(|(field, _)| REPORTED_TEXTS.contains(&field));
        let attr = leading_attr(expression).or_else(|| field_of("ticket.", expression));
        !has_fixed_form
            && (is_reported || attr.is_some_and(|(attr, rest)| !is_plain(attr) || rest.contains(['[', '|', '~'])))
    };
    let exposed = script.template.leading_expressions().filter(|(_, expression)| is_free_text(expression));
    let problems = exposed.map(|(span, expression)| {
        let message =
            format!("`{expression}` begins an argument, so text such as `--force` would be read as an option");
        script
            .place
            .problem_in(&script.source, span, message)
            .help("put `--` or some fixed text before it, or pass it on `stdin`")
    });
    problems.collect()
}
