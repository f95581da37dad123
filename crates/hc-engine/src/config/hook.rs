//! An entry of `hooks`: what it waits for, and what it runs.

use std::num::NonZeroU32;
use std::path::Path;
use std::sync::Arc;

use hc_exec::Shell;
use hc_match::{Conditions, Trigger};
use hc_sync::Outcome;
use hc_template::{PathTemplate, TextTemplate};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::money::{Dollars, RawBudget};
use super::policy::{Policy, RawIfRunning, RawLeftovers, RawRetry};
use super::requests::{self, RequestKind};
use super::scalars::{Names, Period, ScalarString, any_case, check_name};
use super::script::{Placed, PlacedPath, PlacedText, Script, leading_attr};
use super::step::{Action, Step, Steps};
use super::{By, Config, Occasion, Place, Problem, abilities, stdin};

#[derive(Deserialize, schemars::JsonSchema)]
#[schemars(rename = "Hook")]
#[schemars(extend("anyOf" = [{ "required": ["run"] }, { "required": ["steps"] }, { "required": ["extends"] }]))]
#[serde(deny_unknown_fields, expecting = "a hook, with `name` and `run`")]
pub(super) struct RawHook {
    /// What commands and logs call it.
    pub(super) name: ScalarString,
    /// Another hook, from which it takes each key that it lacks, except `on` and `paused`.
    #[serde(rename = "extends")]
    _extends: Option<ScalarString>,
    /// The changes, times or events that start it. Without this it runs only by hand.
    #[schemars(default, schema_with = "super::schema::trigger")]
    on: Option<Value>,
    /// The shell command.
    run: Option<ScalarString>,
    /// What to do, in order, in place of `run`.
    #[schemars(with = "Option<Vec<super::step::RawStep>>")]
    steps: Option<Vec<Value>>,
    /// What its commands read.
    #[schemars(default, schema_with = "super::schema::stdin")]
    stdin: Option<Value>,
    /// Run in a git checkout of the ticket's own. A map overrides the top-level settings.
    #[schemars(default, schema_with = "super::schema::workspace")]
    workspace: Option<Value>,
    /// Keep one comment on the ticket that shows how its runs are doing.
    status_comment: Option<bool>,
    /// Where it runs: the workspace, or else the config's folder, by default.
    cwd: Option<ScalarString>,
    /// Variables to set, or with `null` to withhold.
    env: Option<Map<String, Value>>,
    /// The writes that its commands may ask for: by default, those that its `--mcp=` names.
    #[schemars(default, schema_with = "super::schema::requests")]
    requests: Option<Names>,
    #[serde(default, deserialize_with = "any_case")]
    shell: RawShell,
    /// A command or steps for when the run has succeeded.
    #[schemars(default, schema_with = "super::schema::follow_up")]
    on_success: Option<Value>,
    /// A command or steps for when the run has ended with a question.
    #[schemars(default, schema_with = "super::schema::follow_up")]
    on_asked: Option<Value>,
    /// A command or steps for when nothing needed changing.
    #[schemars(default, schema_with = "super::schema::follow_up")]
    on_unchanged: Option<Value>,
    /// A command or steps for when its last attempt has failed, timed out or been lost.
    #[schemars(default, schema_with = "super::schema::follow_up")]
    on_failure: Option<Value>,
    /// A command or steps for when a run that had begun is cancelled.
    #[schemars(default, schema_with = "super::schema::follow_up")]
    on_cancel: Option<Value>,
    /// Queue its runs, and start none.
    pub(super) paused: Option<bool>,
    /// Hooks of one group take turns on a ticket.
    pub(super) group: Option<ScalarString>,
    /// With `false`, the sync waits for the run, and fails if that does.
    pub(super) background: Option<bool>,
    /// How long an attempt may take.
    pub(super) timeout: Option<Period>,
    /// How long a command may go without output or a report.
    pub(super) idle_timeout: Option<Period>,
    /// The dollars that one attempt may spend.
    pub(super) max_cost: Option<Dollars>,
    /// The most that its runs may spend.
    pub(super) budget: Option<RawBudget>,
    /// How long an attempt keeps waiting when its command exits with 75.
    pub(super) max_hold: Option<Period>,
    /// Conditions. Waiting runs go in the order of the first that holds, and then by age.
    #[schemars(default, schema_with = "super::schema::priority")]
    pub(super) priority: Option<Vec<Value>>,
    /// What becomes of the processes that a command leaves running when it exits.
    #[serde(default, deserialize_with = "any_case")]
    pub(super) leftovers: Option<RawLeftovers>,
    pub(super) retry: Option<RawRetry>,
    /// The most of its runs under way at once.
    pub(super) concurrency: Option<NonZeroU32>,
    /// A run that would open one more pull request waits while so many are open or being made.
    pub(super) max_open_pull_requests: Option<NonZeroU32>,
    /// What a change does while the hook is queued or running for its node.
    #[serde(default, deserialize_with = "any_case")]
    pub(super) if_running: Option<RawIfRunning>,
    /// How long a node must stay quiet before the run starts.
    pub(super) debounce: Option<Period>,
    /// Conditions without which the run is cancelled.
    #[serde(rename = "while")]
    #[schemars(default, schema_with = "super::schema::conditions")]
    pub(super) only_while: Option<Value>,
    /// Conditions without which a queued run does not begin.
    #[schemars(default, schema_with = "super::schema::conditions")]
    pub(super) wait_for: Option<Value>,
    /// How often it may run on one ticket, or `none`.
    #[schemars(default, schema_with = "super::schema::limit")]
    pub(super) limit: Option<Value>,
}

#[derive(Clone, Copy, Default, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
enum RawShell {
    #[default]
    Sh,
    Bash,
}

pub(crate) struct Hook {
    pub(crate) name: String,
    pub(crate) occasion: Occasion,
    /// The nodes that it is for, and the changes that it waits for if that is its occasion.
    pub(crate) trigger: Option<Trigger>,
    /// `None` if the config does not say, which admits anyone.
    pub(crate) by: Option<By>,
    pub(crate) steps: Arc<Steps>,
    on_success: Option<Arc<Steps>>,
    on_asked: Option<Arc<Steps>>,
    on_unchanged: Option<Arc<Steps>>,
    on_failure: Option<Arc<Steps>>,
    on_cancel: Option<Arc<Steps>>,
    pub(crate) has_status_comment: bool,
    pub(crate) stdin: Option<PlacedText>,
    pub(crate) cwd: Option<PlacedPath>,
    pub(crate) env: Vec<(String, Option<PlacedText>)>,
    pub(crate) shell: Shell,
    pub(crate) requests: Vec<RequestKind>,
    pub(crate) policy: Policy,
    caseless: Vec<Caseless>,
    /// As the config has it, with all that it inherits.
    raw: Value,
    pub(super) place: Place,
}

/// A hook's conditions as they apply to a source whose labels and logins ignore letter case.
struct Caseless {
    source: String,
    trigger: Option<Trigger>,
    only_while: Option<Conditions>,
    wait_for: Option<Conditions>,
    priority: Vec<Conditions>,
}

impl Hook {
    /// `config` has all of the sources, and the hooks before this one.
    pub(super) fn compile(value: &Value, place: Place, config: &Config, root: &Path) -> Result<Self, Problem> {
        let mut written: RawHook =
            place.read(value, &[]).map_err(|problem| misplaced(value, &place).unwrap_or(problem))?;
        check_name(&written.name.0, &place.at("name"), config.hooks.iter().map(|hook| hook.name.as_str()))?;
        let workspace = config.workspace.for_hook(written.workspace.as_ref(), &place.at("workspace"), root)?;
        let workspace = workspace.map(Arc::new);
        let steps_at = |key: &str, needs_record| {
            Steps::compile(&value[key], &place.at(key), workspace.clone(), needs_record, root).map(Arc::new)
        };
        let follow_up =
            |key, written: &Option<Value>| written.as_ref().map(|_| steps_at(key, false)?.refuse_verify()).transpose();
        let steps = steps_at(key_of_steps(&written, &place)?, written.on_cancel.is_some())?;
        let by = written.on.as_mut().and_then(Value::as_object_mut).and_then(|on| on.shift_remove("by"));
        let (occasion, trigger) = Occasion::compile(written.on.as_ref(), &place.at("on"))?;
        let by = by.or(occasion.is_feedback().then(|| "write".into()));
        if by.is_some() && !occasion.is_change() && !occasion.is_feedback() {
            let message = "`by` asks who made a change, and no one makes a time or an event";
            return Err(place.at("on").at("by").key_problem(message));
        }
        let mut hook = Self {
            trigger,
            by: by.map(|by| By::compile(&by, &place.at("on").at("by"))).transpose()?,
            policy: Policy::compile(&written, &occasion, workspace.is_some(), &place)?,
            occasion,
            name: written.name.0,
            steps,
            on_success: follow_up("on_success", &written.on_success)?,
            on_asked: follow_up("on_asked", &written.on_asked)?,
            on_unchanged: follow_up("on_unchanged", &written.on_unchanged)?,
            on_failure: follow_up("on_failure", &written.on_failure)?,
            on_cancel: follow_up("on_cancel", &written.on_cancel)?,
            has_status_comment: written.status_comment.unwrap_or(false),
            stdin: written.stdin.map(|written| stdin::compile(&written, place.at("stdin"), root)).transpose()?,
            cwd: Placed::optional(written.cwd, place.at("cwd"), PathTemplate::parse)?,
            env: environment(written.env.unwrap_or_default(), &place.at("env"))?,
            shell: match written.shell {
                RawShell::Sh => Shell::Sh,
                RawShell::Bash => Shell::Bash,
            },
            requests: Vec::new(),
            caseless: Vec::new(),
            raw: value.clone(),
            place,
        };
        hook.requests = requests::compile(written.requests, &hook, &hook.place.at("requests"))?;
        abilities::check(&hook, config)?;
        for source in &config.sources {
            let attrs = source.caseless_attrs();
            if !attrs.is_empty() {
                let of_ticket = attrs.iter().map(|attr| format!("ticket.{attr}"));
                let with_ticket: Vec<String> = attrs.iter().cloned().chain(of_ticket).collect();
                let caseless = |conditions: &Conditions| conditions.clone().ignoring_case(&with_ticket);
                hook.caseless.push(Caseless {
                    source: source.name().to_owned(),
                    trigger: hook.trigger.clone().map(|trigger| trigger.ignoring_case(&attrs)),
                    only_while: hook.policy.only_while.as_ref().map(caseless),
                    wait_for: hook.policy.wait_for.as_ref().map(caseless),
                    priority: hook.policy.priority.iter().map(caseless).collect(),
                });
            }
        }
        Ok(hook)
    }

    /// What a run keeps in order to finish if its hook leaves the config. It has the text of each prompt's file.
    pub(crate) fn to_record(&self) -> String {
        let mut record = self.raw.clone();
        if let Some(stdin) = &self.stdin {
            record["stdin"] = stdin.source.as_str().into();
        }
        if record["steps"].is_array() {
            record["steps"] = self.steps.raw_list.clone().into();
        }
        record.to_string()
    }

    /// The hook that a [record](Self::to_record) stands for, unless that no longer fits the config's sources.
    pub(crate) fn from_record(record: &str, config: &Config, root: &Path) -> Option<Self> {
        Self::compile(&serde_json::from_str(record).ok()?, Place::default(), config, root).ok()
    }

    /// Its trigger, as it applies to a node of these sources.
    pub(crate) fn trigger_for(&self, sources: &[&str]) -> Option<&Trigger> {
        self.caseless_for(sources).map_or(&self.trigger, |caseless| &caseless.trigger).as_ref()
    }

    /// Its `while`, as it applies to a node of these sources.
    pub(crate) fn while_for(&self, sources: &[&str]) -> Option<&Conditions> {
        self.caseless_for(sources).map_or(&self.policy.only_while, |caseless| &caseless.only_while).as_ref()
    }

    /// Its `wait_for`, as it applies to a node of these sources.
    pub(crate) fn wait_for(&self, sources: &[&str]) -> Option<&Conditions> {
        self.caseless_for(sources).map_or(&self.policy.wait_for, |caseless| &caseless.wait_for).as_ref()
    }

    /// Its `priority`, as it applies to a node of these sources.
    pub(crate) fn priority(&self, sources: &[&str]) -> &[Conditions] {
        self.caseless_for(sources).map_or(&self.policy.priority, |caseless| &caseless.priority)
    }

    fn caseless_for(&self, sources: &[&str]) -> Option<&Caseless> {
        self.caseless.iter().find(|caseless| sources.contains(&caseless.source.as_str()))
    }

    /// What a run with this outcome, or with none yet, has to do.
    pub(crate) fn steps_after(&self, outcome: Option<Outcome>) -> Option<&Arc<Steps>> {
        match outcome {
            None => Some(&self.steps),
            Some(Outcome::Succeeded) => self.on_success.as_ref(),
            Some(Outcome::Asked) => self.on_asked.as_ref(),
            Some(Outcome::Unchanged) => self.on_unchanged.as_ref(),
            Some(Outcome::Cancelled) => self.on_cancel.as_ref(),
            Some(outcome) => self.on_failure.as_ref().filter(|_| outcome.is_failure()),
        }
    }

    /// The name of the hook that it extends.
    pub(super) fn parent(&self) -> Option<&str> {
        self.raw["extends"].as_str()
    }

    /// Its `cwd` and `env` as they are written, by which the same command may give another result.
    pub(crate) fn surroundings(&self) -> [&Value; 2] {
        [&self.raw["cwd"], &self.raw["env"]]
    }

    pub(crate) fn has_on_cancel(&self) -> bool {
        self.on_cancel.is_some()
    }

    /// Whether it writes something that could fire another hook.
    pub(crate) fn changes_tickets(&self) -> bool {
        self.all_steps().any(|step| !step.is_command() && !matches!(step.action, Action::Comment(_)))
    }

    /// Each follow-up that it has, with its key.
    pub(crate) fn follow_ups(&self) -> impl Iterator<Item = (&'static str, &Arc<Steps>)> {
        let outcomes =
            [Outcome::Succeeded, Outcome::Asked, Outcome::Unchanged, Outcome::Failed, Outcome::Cancelled].into_iter();
        outcomes.filter_map(|outcome| Some((follow_up_key(outcome), self.steps_after(Some(outcome))?)))
    }

    /// Its steps, and those of its follow-ups.
    pub(crate) fn all_steps(&self) -> impl Iterator<Item = &Step> {
        self.steps.list.iter().chain(self.follow_ups().flat_map(|(_, steps)| &steps.list))
    }

    /// Each of its commands, and whether that has a `stdin`.
    pub(super) fn commands(&self) -> impl Iterator<Item = (&Script, bool)> {
        let setup = self.steps.workspace.iter().filter_map(|workspace| Some((workspace.setup.as_ref()?, false)));
        setup.chain(self.all_steps().filter_map(|step| match &step.action {
            Action::Run { script, stdin } => Some((script, stdin.is_some() || self.stdin.is_some())),
            Action::Verify(verify) => Some((&verify.script, true)),
            _ => None,
        }))
    }

    pub(super) fn scripts(&self) -> impl Iterator<Item = &Script> {
        self.commands().map(|(script, _)| script)
    }

    /// Each of its templates as text, with its source and its place.
    pub(super) fn templates(&self) -> impl Iterator<Item = (&TextTemplate, &String, &Place)> {
        let texts = (self.stdin.iter().chain(self.env.iter().filter_map(|(_, value)| value.as_ref())))
            .chain(self.steps.workspace.iter().filter_map(|workspace| workspace.branch.as_ref()))
            .chain(self.all_steps().flat_map(Step::texts));
        (self.scripts().map(|script| (script.template.as_text(), &script.source, &script.place)))
            .chain(self.cwd.iter().map(|cwd| (cwd.template.as_text(), &cwd.source, &cwd.place)))
            .chain(texts.map(|text| (&text.template, &text.source, &text.place)))
    }

    pub(crate) fn any_template(&self, test: impl Fn(&TextTemplate) -> bool) -> bool {
        self.templates().any(|(template, ..)| test(template))
    }

    /// The attr that each of its placeholders begins with.
    pub(crate) fn attrs_used(&self) -> impl Iterator<Item = &str> {
        let expressions = self.templates().flat_map(|(template, ..)| template.expressions());
        expressions.filter_map(|(_, expression)| Some(leading_attr(expression)?.0))
    }

    /// Whether it was written for a node: it has a trigger, and placeholders to fill in.
    pub(crate) fn reads_its_node(&self) -> bool {
        let has_subject = self.trigger.is_some() || self.occasion.is_feedback() || !self.occasion.events().is_empty();
        has_subject && self.any_template(|template| template.expressions().next().is_some())
    }

    /// Whether it is taken to give a tracker's text to an agent.
    pub(crate) fn guards_text(&self) -> bool {
        self.restricted_to().is_some() || self.steps.workspace.is_some()
    }

    /// Who may start it, unless anyone may.
    pub(crate) fn restricted_to(&self) -> Option<&By> {
        self.by.as_ref().filter(|by| **by != By::Anyone)
    }
}

/// The key of the follow-up of a run with this outcome.
pub(crate) fn follow_up_key(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Succeeded => "on_success",
        Outcome::Asked => "on_asked",
        Outcome::Unchanged => "on_unchanged",
        Outcome::Cancelled => "on_cancel",
        _ => "on_failure",
    }
}

fn key_of_steps(written: &RawHook, place: &Place) -> Result<&'static str, Problem> {
    match (&written.run, &written.steps) {
        (Some(ScalarString(command)), None) if command.trim().is_empty() => {
            Err(place.at("run").problem("there is no command to run"))
        }
        (Some(_), None) => Ok("run"),
        (None, Some(_)) => Ok("steps"),
        (None, None) => Err(place.problem("missing key `run`").help("give the hook a command in `run`, or `steps`")),
        (Some(_), Some(_)) => {
            Err(place.at("run").key_problem("a hook has `run` or `steps`, and not both").help("make this a step"))
        }
    }
}

/// A trigger's key that was indented too little.
fn misplaced(hook: &Value, place: &Place) -> Option<Problem> {
    let keys = ["by", "match", "transition", "each", "type", "source", "schedule", "timezone", "event", "feedback"];
    let key = keys.into_iter().find(|key| hook.get(key).is_some())?;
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
