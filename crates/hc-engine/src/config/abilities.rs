//! Refuses a hook that asks what its sources cannot give or do.

use hc_match::Trigger;
use hc_provider::{Needs, Role, Write};

use super::step::sample_pull_request;
use super::{Action, By, Config, Hook, Place, Problem, Source};

pub(super) fn check(hook: &Hook, config: &Config) -> Result<(), Problem> {
    if let Some(trigger) = &hook.trigger {
        check_trigger(hook, trigger, config)?;
    }
    if hook.occasion.is_feedback() && !config.sources.iter().any(|source| source.feed.provider.knows_people()) {
        return Err(hook.place.at("on").at("feedback").key_problem("no source can tell who has said what"));
    }
    let setting = hook.steps.workspace.as_ref().and_then(|workspace| workspace.repository.as_ref());
    let is_hosted = setting.is_some_and(|setting| config.sources.iter().any(|it| config.may_choose(setting, it)));
    if setting.is_some_and(|setting| setting.template().is_some()) && !is_hosted {
        let problem =
            hook.place.at("workspace").key_problem("`repository` is a template, and no source hosts repositories");
        return Err(problem.help("add a `github`, `gitea` or `gitlab` source with those that it may choose"));
    }
    for step in hook.all_steps().filter(|step| !(is_hosted && matches!(step.action, Action::PullRequest { .. }))) {
        if let Some((source, why)) = step.sample_write().and_then(|write| refusal(hook, &write, config)) {
            let problem = step.place.key_problem(format!("the source `{source}` cannot do `{}`: {why}", step.name()));
            return Err(match step.action {
                Action::PullRequest { .. } => {
                    problem.help("name a repository of another source: `workspace: { repository: acme/web }`")
                }
                _ => problem,
            });
        }
    }
    let sees_no_commit = |trigger: &Trigger| {
        config
            .sources_for(trigger)
            .any(|source| source.node_type(trigger.node_type()).is_some_and(|it| it.commit_attr.is_none()))
    };
    let merge = hook.all_steps().find(|step| matches!(step.action, Action::Merge(_)));
    let sees_no_commit = hook.trigger.as_ref().map_or(!hook.occasion.is_change(), sees_no_commit);
    if let Some(step) = merge.filter(|_| sees_no_commit) {
        let problem =
            step.place.key_problem("`merge` goes by the commit that the trigger saw, and this trigger sees none");
        return Err(problem.help("put the hook on a pull request or a review, of a source with `follow_pull_requests`"));
    }
    let edit = Write::EditComment { key: String::new(), text: String::new() };
    if let Some((source, why)) = refusal(hook, &edit, config).filter(|_| hook.has_status_comment) {
        let message = format!("the source `{source}` cannot keep a status comment: {why}");
        return Err(hook.place.at("status_comment").key_problem(message));
    }
    let needs_repository = hook.steps.workspace.as_ref().is_some_and(|workspace| workspace.repository.is_none());
    if let Some((source, _)) = refusal(hook, &sample_pull_request(), config).filter(|_| needs_repository) {
        let problem = hook.place.at("workspace").key_problem(format!("the tickets of `{source}` have no repository"));
        return Err(problem.help("name one: `workspace: { repository: URL }`"));
    }
    Ok(())
}

/// A source that the hook may run on and that cannot make such a write, with the reason.
fn refusal<'a>(hook: &'a Hook, write: &Write, config: &'a Config) -> Option<(&'a str, String)> {
    let of = |source: &'a Source| Some((source.name(), source.feed.provider.writer_for(write).err()?));
    let is_for_any_ticket = |trigger: &Trigger| {
        let is_on_a_pull_request = config.node_type(trigger.node_type()).is_some_and(|it| it.commit_attr.is_some());
        is_on_a_pull_request && !write.is_for_code_host()
    };
    match &hook.trigger {
        Some(trigger) if !is_for_any_ticket(trigger) => config.sources_for(trigger).find_map(of),
        // A person chooses its node, or its ticket may be any source's. So one source that can is enough.
        _ => config.sources.iter().map(of).collect::<Option<Vec<_>>>()?.pop(),
    }
}

fn check_trigger(hook: &Hook, trigger: &Trigger, config: &Config) -> Result<(), Problem> {
    let on = hook.place.at("on");
    if let Some(name) = trigger.source().filter(|name| config.source(name).is_none()) {
        let names = config.sources.iter().map(Source::name);
        return Err(on.at("source").problem(format!("unknown source `{name}`")).suggest(name, names));
    }
    // A schedule reads attrs as they are stored, and waits for no change of them.
    let awaited = trigger.waits_on().filter(|_| hook.occasion.is_change());
    let awaited = awaited.map(|(key, attr)| (on.at(key).at(attr), attr));
    let kept = hook.policy.conditions().flat_map(|(key, conditions)| conditions.attrs().map(move |path| (key, path)));
    let kept = kept.map(|(key, path)| (hook.place.at(key).at(path), path.strip_prefix("ticket.").unwrap_or(path)));
    let awaited: Vec<(Place, &str)> = awaited.chain(kept).collect();
    for source in config.sources_for(trigger) {
        let name = source.name();
        if let Some((place, attr)) = awaited.iter().find(|(_, attr)| source.ignores(attr)) {
            let kept: Vec<&str> =
                source.feed.ignore.iter().map(String::as_str).filter(|path| !attr.starts_with(path)).collect();
            return Err(place
                .key_problem(format!("the source `{name}` ignores `{attr}`, so no change to it is ever seen"))
                .help(format!("give that source `ignore: [{}]`", kept.join(", "))));
        }
        if hook.restricted_to().is_some() && !source.feed.provider.knows_people() {
            let message = format!("the source `{name}` cannot tell who made a change");
            return Err(on.at("by").key_problem(message).help("remove `by`, or limit the hook to another `source`"));
        }
        if hook.by.as_ref() == Some(By::WRITERS) && !source.feed.provider.knows_writers() {
            let message = format!("the source `{name}` cannot tell who has write access");
            return Err(on
                .at("by")
                .key_problem(message)
                .help("list their accounts; `hardcopy check --online` shows the token's"));
        }
    }
    Ok(())
}

impl Config {
    /// What the hooks that may run on this source's nodes ask of it.
    pub(crate) fn needs_of(&self, source: &Source) -> Needs {
        let may_run_there = |hook: &&Hook| {
            hook.trigger
                .as_ref()
                .is_none_or(|trigger| self.sources_for(trigger).any(|other| other.name() == source.name()))
        };
        let mut needs = Needs::default();
        for hook in &self.hooks {
            let setting = hook.steps.workspace.as_ref().and_then(|workspace| workspace.repository.as_ref());
            let is_elsewhere =
                setting.is_some_and(|setting| self.sources.iter().any(|it| self.may_choose(setting, it)));
            let has_its_code = match setting.filter(|_| is_elsewhere) {
                Some(setting) => self.may_choose(setting, source),
                None => may_run_there(&hook),
            };
            if has_its_code && hook.all_steps().any(|step| matches!(step.action, Action::PullRequest { .. })) {
                (needs.push, needs.pull_requests) = (true, true);
                needs.bases.extend(hook.steps.workspace.as_ref().and_then(|workspace| workspace.base.clone()));
            }
            if !may_run_there(&hook) {
                continue;
            }
            needs.permissions |= hook.by.as_ref().is_some_and(By::has_writers);
            needs.write |= hook.has_status_comment || hook.all_steps().any(|step| !step.is_command());
            needs.push |= hook.all_steps().any(|step| matches!(step.action, Action::Merge(_)));
            // Such a hook's labels are its ticket's, and the source has only its pull request.
            let is_on_pull_request = hook
                .trigger
                .as_ref()
                .is_none_or(|it| source.node_type(it.node_type()).is_none_or(|it| it.role != Role::Item));
            if is_elsewhere && has_its_code && is_on_pull_request {
                continue;
            }
            needs.labels.extend(labels_named(hook));
        }
        needs.bases.sort();
        needs.bases.dedup();
        needs.labels.sort();
        needs.labels.dedup();
        needs
    }
}

fn labels_named(hook: &Hook) -> Vec<String> {
    let mut items = hook.trigger.as_ref().map(|trigger| trigger.items_named("labels")).unwrap_or_default();
    for (_, conditions) in hook.policy.conditions() {
        items.extend(["labels", "ticket.labels"].iter().flat_map(|path| conditions.items_named(path)));
    }
    let added =
        hook.all_steps().flat_map(|step| if let Action::Labels { add, .. } = &step.action { &add[..] } else { &[] });
    let fixed = added.filter(|label| label.template.expressions().next().is_none()).map(|label| label.source.as_str());
    items.into_iter().filter_map(|item| item.as_str()).chain(fixed).map(str::to_owned).collect()
}
