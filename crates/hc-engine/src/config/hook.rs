//! An entry of `hooks`: what it waits for, and what it runs.

use std::num::NonZeroU32;

use hc_exec::Shell;
use hc_match::{Conditions, Trigger};
use hc_template::{PathTemplate, ShellTemplate, TextTemplate};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::policy::{Policy, WrittenIfRunning, WrittenLeftovers, WrittenRetry};
use super::scalars::{Names, Period, Words, any_case, check_name};
use super::script::{Placed, PlacedPath, PlacedText, Script, leading_attr};
use super::{Config, Place, Problem, Source};

#[derive(Deserialize, schemars::JsonSchema)]
#[schemars(rename = "Hook")]
#[serde(deny_unknown_fields, expecting = "a hook, with `name` and `run`")]
pub(super) struct Written {
    /// What commands and logs call it.
    name: Words,
    /// The changes that start it. Without this it runs only by hand.
    #[schemars(default, schema_with = "super::schema::trigger")]
    on: Option<Value>,
    /// The shell command.
    run: Words,
    /// What the command reads.
    stdin: Option<Words>,
    /// Where it runs: the config's folder by default.
    cwd: Option<Words>,
    /// Variables to set, or with `null` to withhold.
    env: Option<Map<String, Value>>,
    #[serde(default, deserialize_with = "any_case")]
    shell: WrittenShell,
    /// A command for when the run has succeeded.
    on_success: Option<Words>,
    /// A command for when its last attempt has failed, timed out or been lost.
    on_failure: Option<Words>,
    /// Queue its runs, and start none.
    pub(super) paused: Option<bool>,
    /// Hooks of one group take turns on a node.
    pub(super) group: Option<Words>,
    /// With `false`, the sync waits for the run, and fails if that does.
    pub(super) background: Option<bool>,
    /// How long an attempt may take.
    pub(super) timeout: Option<Period>,
    /// What becomes of the processes that a command leaves running when it exits.
    #[serde(default, deserialize_with = "any_case")]
    pub(super) leftovers: WrittenLeftovers,
    pub(super) retry: Option<WrittenRetry>,
    /// The most of its runs under way at once.
    pub(super) concurrency: Option<NonZeroU32>,
    /// What a change does while the hook is queued or running for its node.
    #[serde(default, deserialize_with = "any_case")]
    pub(super) if_running: WrittenIfRunning,
    /// How long a node must stay quiet before the run starts.
    pub(super) debounce: Option<Period>,
    /// Conditions without which the run is cancelled.
    #[serde(rename = "while")]
    #[schemars(default, schema_with = "super::schema::conditions")]
    pub(super) only_while: Option<Value>,
    /// How often it may run on one node, or `none`.
    #[schemars(default, schema_with = "super::schema::limit")]
    pub(super) limit: Option<Value>,
}

#[derive(Clone, Copy, Default, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
enum WrittenShell {
    #[default]
    Sh,
    Bash,
}

/// Whose changes may start a hook.
#[derive(PartialEq)]
pub(crate) enum By {
    Anyone,
    Writers,
    Logins(Vec<String>),
}

pub(crate) struct Hook {
    pub(crate) name: String,
    pub(crate) trigger: Option<Trigger>,
    /// `None` if the config does not say, which admits anyone.
    pub(crate) by: Option<By>,
    pub(crate) run: Script,
    pub(crate) on_success: Option<Script>,
    pub(crate) on_failure: Option<Script>,
    pub(crate) stdin: Option<PlacedText>,
    pub(crate) cwd: Option<PlacedPath>,
    pub(crate) env: Vec<(String, Option<PlacedText>)>,
    pub(crate) shell: Shell,
    pub(crate) policy: Policy,
    caseless: Vec<Caseless>,
    pub(super) place: Place,
}

/// A hook's conditions as they apply to a source whose labels and logins ignore letter case.
struct Caseless {
    source: String,
    trigger: Option<Trigger>,
    only_while: Option<Conditions>,
}

impl Hook {
    /// `config` has all of the sources, and the hooks before this one.
    pub(super) fn compile(value: &Value, place: Place, config: &Config) -> Result<Self, Problem> {
        let mut written: Written =
            place.read(value, &[]).map_err(|problem| misplaced(value, &place).unwrap_or(problem))?;
        check_name(&written.name.0, &place.at("name"), config.hooks.iter().map(|hook| hook.name.as_str()))?;
        if written.run.0.trim().is_empty() {
            return Err(place.at("run").problem("there is no command to run"));
        }
        let by = written.on.as_mut().and_then(Value::as_object_mut).and_then(|on| on.shift_remove("by"));
        let trigger = written.on.as_ref().map(Trigger::parse).transpose();
        let mut hook = Self {
            trigger: trigger.map_err(|error| trigger_problem(error, &place.at("on")))?,
            by: by.map(|by| By::compile(&by, &place.at("on").at("by"))).transpose()?,
            policy: Policy::compile(&written, &place)?,
            name: written.name.0,
            run: Placed::compile(written.run, place.at("run"), ShellTemplate::parse)?,
            on_success: Placed::optional(written.on_success, place.at("on_success"), ShellTemplate::parse)?,
            on_failure: Placed::optional(written.on_failure, place.at("on_failure"), ShellTemplate::parse)?,
            stdin: Placed::optional(written.stdin, place.at("stdin"), TextTemplate::parse)?,
            cwd: Placed::optional(written.cwd, place.at("cwd"), PathTemplate::parse)?,
            env: environment(written.env.unwrap_or_default(), &place.at("env"))?,
            shell: match written.shell {
                WrittenShell::Sh => Shell::Sh,
                WrittenShell::Bash => Shell::Bash,
            },
            caseless: Vec::new(),
            place,
        };
        hook.check_against(config)?;
        for source in &config.sources {
            let attrs = source.caseless_attrs();
            if !attrs.is_empty() {
                hook.caseless.push(Caseless {
                    source: source.name().to_owned(),
                    trigger: hook.trigger.clone().map(|trigger| trigger.ignoring_case(&attrs)),
                    only_while: hook.policy.only_while.clone().map(|conditions| conditions.ignoring_case(&attrs)),
                });
            }
        }
        Ok(hook)
    }

    /// Its trigger, as it applies to a node of these sources.
    pub(crate) fn trigger_for(&self, sources: &[&str]) -> Option<&Trigger> {
        self.caseless_for(sources).map_or(&self.trigger, |caseless| &caseless.trigger).as_ref()
    }

    /// Its `while`, as it applies to a node of these sources.
    pub(crate) fn while_for(&self, sources: &[&str]) -> Option<&Conditions> {
        self.caseless_for(sources).map_or(&self.policy.only_while, |caseless| &caseless.only_while).as_ref()
    }

    fn caseless_for(&self, sources: &[&str]) -> Option<&Caseless> {
        self.caseless.iter().find(|caseless| sources.contains(&caseless.source.as_str()))
    }

    pub(super) fn scripts(&self) -> impl Iterator<Item = &Script> {
        [&self.run].into_iter().chain(&self.on_success).chain(&self.on_failure)
    }

    /// Each of its templates as text, with its source and its place.
    pub(super) fn templates(&self) -> impl Iterator<Item = (&TextTemplate, &String, &Place)> {
        let texts = self.stdin.iter().chain(self.env.iter().filter_map(|(_, value)| value.as_ref()));
        (self.scripts().map(|script| (script.template.as_text(), &script.source, &script.place)))
            .chain(self.cwd.iter().map(|cwd| (cwd.template.as_text(), &cwd.source, &cwd.place)))
            .chain(texts.map(|text| (&text.template, &text.source, &text.place)))
    }

    /// The attr that each of its placeholders begins with.
    pub(crate) fn attrs_used(&self) -> impl Iterator<Item = &str> {
        let expressions = self.templates().flat_map(|(template, ..)| template.expressions());
        expressions.filter_map(|(_, expression)| Some(leading_attr(expression)?.0))
    }

    /// Whether it was written for a node: it has a trigger, and placeholders to fill in.
    pub(crate) fn reads_its_node(&self) -> bool {
        self.trigger.is_some() && self.templates().any(|(template, ..)| template.expressions().next().is_some())
    }

    /// Who may start it, unless anyone may.
    pub(crate) fn restricted_to(&self) -> Option<&By> {
        self.by.as_ref().filter(|by| **by != By::Anyone)
    }

    /// Refuses a trigger that asks what its sources cannot give.
    fn check_against(&self, config: &Config) -> Result<(), Problem> {
        let Some(trigger) = &self.trigger else { return Ok(()) };
        let on = self.place.at("on");
        if let Some(name) = trigger.source().filter(|name| !config.sources.iter().any(|source| source.name() == *name))
        {
            let names = config.sources.iter().map(Source::name);
            return Err(on.at("source").problem(format!("unknown source `{name}`")).suggest(name, names));
        }
        let awaited = trigger.waits_on().map(|(key, attr)| (on.at(key), attr));
        let kept = self.policy.only_while.iter().flat_map(|conditions| conditions.attrs());
        let awaited: Vec<(Place, &str)> = awaited.chain(kept.map(|attr| (self.place.at("while"), attr))).collect();
        for source in config.sources_for(trigger) {
            let name = source.name();
            if let Some((place, attr)) = awaited.iter().find(|(_, attr)| source.ignores(attr)) {
                let kept: Vec<&str> =
                    source.feed.ignore.iter().map(String::as_str).filter(|path| !attr.starts_with(path)).collect();
                return Err(place
                    .at(attr)
                    .key_problem(format!("the source `{name}` ignores `{attr}`, so no change to it is ever seen"))
                    .help(format!("give that source `ignore: [{}]`", kept.join(", "))));
            }
            if self.restricted_to().is_some() && !source.feed.provider.knows_people() {
                let message = format!("the source `{name}` cannot tell who made a change");
                return Err(on
                    .at("by")
                    .key_problem(message)
                    .help("remove `by`, or limit the hook to another `source`"));
            }
        }
        Ok(())
    }
}

impl By {
    fn compile(written: &Value, place: &Place) -> Result<Self, Problem> {
        const HELP: &str = "use `write`, `anyone`, or a list of logins such as `[octocat]`";
        match written {
            Value::String(word) if word.eq_ignore_ascii_case("write") => Ok(Self::Writers),
            Value::String(word) if word.eq_ignore_ascii_case("anyone") => Ok(Self::Anyone),
            Value::Array(logins) if !logins.is_empty() => {
                let Names(logins) = place.read(written, &[])?;
                Ok(Self::Logins(logins.iter().map(|login| login.trim_start_matches('@').to_owned()).collect()))
            }
            // A lone word is not taken for a login: anyone could register `wirte`.
            _ => Err(place.problem(format!("{written} does not say who may start this hook")).help(HELP)),
        }
    }
}

/// `by` stands among a trigger's keys, which `Trigger` does not know.
fn trigger_problem(error: hc_match::Error, on: &Place) -> Problem {
    match error.path.as_slice() {
        [key] if error.in_key => {
            on.at(key).key_problem(error.message).suggest(key, Trigger::KEYS.iter().copied().chain(["by"]))
        }
        _ => on.match_problem(error),
    }
}

/// A trigger's key that was indented too little.
fn misplaced(hook: &Value, place: &Place) -> Option<Problem> {
    let key = ["by", "match", "transition", "type", "source"].into_iter().find(|key| hook.get(key).is_some())?;
    Some(place.at(key).key_problem(format!("unknown key `{key}`")).help("it belongs under `on`"))
}

fn environment(written: Map<String, Value>, place: &Place) -> Result<Vec<(String, Option<PlacedText>)>, Problem> {
    let variables = written.into_iter().map(|(name, value)| {
        let place = place.at(&name);
        if name.is_empty() || name.contains(['=', '\0']) {
            return Err(place.key_problem(format!("{name:?} cannot be the name of a variable")));
        }
        Ok((name, Placed::optional(place.read(&value, &[])?, place, TextTemplate::parse)?))
    });
    variables.collect()
}
