//! A hook's `steps` and follow-ups.

use std::path::Path;
use std::sync::Arc;

use hc_provider::Write;
use hc_template::{ShellTemplate, TextTemplate};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::scalars::{Names, ScalarString, any_case};
use super::script::{Placed, PlacedText, Script};
use super::verify::{Otherwise, Verify};
use super::workspace::WorkspaceSettings;
use super::{Place, Problem, stdin};

const MAX_STEPS: usize = 100;
const DEFAULT_TITLE: &str = "{{ticket.title}}";
const DEFAULT_BODY: &str = "{{run.summary}}";

/// One thing to do. It has one of these keys, and `stdin` only beside `run` or `verify`.
#[derive(Deserialize, schemars::JsonSchema)]
#[schemars(rename = "Step")]
#[serde(deny_unknown_fields, expecting = "a step, such as `run: make` or `comment: Done`")]
pub(super) struct RawStep {
    /// A shell command.
    run: Option<ScalarString>,
    /// A command that checks the work. If it fails, its output goes back to the `run` step before it.
    #[schemars(default, schema_with = "super::schema::verify")]
    verify: Option<Value>,
    /// What the command reads, in place of the hook's `stdin` for `run`, and of the ticket's text for `verify`.
    #[schemars(default, schema_with = "super::schema::stdin")]
    stdin: Option<Value>,
    /// A comment on the ticket, or on the pull request if the change was on one.
    comment: Option<ScalarString>,
    labels: Option<RawLabels>,
    /// Attrs of the ticket to set.
    set: Option<Map<String, Value>>,
    pull_request: Option<RawPullRequest>,
    merge: Option<RawMerge>,
}

/// Merges the pull request, only at the commit that the trigger saw.
#[derive(Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map such as `{ method: squash }`")]
struct RawMerge {
    #[serde(default, deserialize_with = "any_case")]
    method: MergeMethod,
}

#[derive(Default, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
enum MergeMethod {
    #[default]
    Merge,
    Squash,
    Rebase,
}

/// Labels of the ticket to change. The others stay.
#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map such as `{ add: [done], remove: [ready] }`")]
struct RawLabels {
    add: Option<Names>,
    remove: Option<Names>,
}

/// Commits what is left in the workspace, pushes its branch, and opens a pull request that closes the ticket.
#[derive(Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map such as `{ title: Fix it }`")]
struct RawPullRequest {
    /// The ticket's title by default.
    title: Option<ScalarString>,
    /// The run's summary by default.
    body: Option<ScalarString>,
    draft: Option<bool>,
    /// Whom to ask for a review: by default, whoever started the run.
    reviewers: Option<Names>,
}

pub(crate) struct Step {
    pub(crate) action: Action,
    pub(super) place: Place,
}

pub(crate) enum Action {
    Run {
        script: Script,
        stdin: Option<PlacedText>,
    },
    Verify(Box<Verify>),
    Comment(PlacedText),
    Labels {
        add: Vec<PlacedText>,
        remove: Vec<PlacedText>,
    },
    Set(Vec<(String, Setting)>),
    PullRequest {
        title: PlacedText,
        body: PlacedText,
        draft: bool,
        reviewers: Option<Vec<PlacedText>>,
    },
    /// With the name of its method.
    Merge(&'static str),
}

/// The value that `set` gives an attr.
pub(crate) enum Setting {
    Text(PlacedText),
    Names(Vec<PlacedText>),
    Fixed(Value),
}

/// All that an attempt or a follow-up does.
pub(crate) struct Steps {
    pub(crate) list: Vec<Step>,
    /// Each of them as it is written, with the text of any file in place of its name.
    pub(crate) raw_list: Vec<Value>,
    pub(crate) workspace: Option<Arc<WorkspaceSettings>>,
    /// What a run stores in order to finish with the same steps. A lone command needs no such record.
    pub(crate) record: Option<String>,
}

impl Steps {
    /// `written` is a command or a list of steps. With `needs_record`, even a lone command gets one.
    pub(super) fn compile(
        written: &Value,
        place: &Place,
        workspace: Option<Arc<WorkspaceSettings>>,
        needs_record: bool,
        root: &Path,
    ) -> Result<Self, Problem> {
        let (list, raw_list) = match written {
            Value::Array(steps) if steps.is_empty() => return Err(place.problem("there is no step to do")),
            Value::Array(steps) if steps.len() > MAX_STEPS => {
                return Err(place.key_problem(format!("a list may have at most {MAX_STEPS} steps")));
            }
            Value::Array(steps) => {
                let compile = |(index, step)| Step::compile(step, place.at(index), root);
                steps.iter().enumerate().map(compile).collect::<Result<(Vec<_>, Vec<_>), _>>()?
            }
            Value::Object(_) if serde_json::from_value::<RawStep>(written.clone()).is_ok() => {
                return Err(place.problem("expected a command, or a list of steps").help("put `- ` before the step"));
            }
            command => {
                let script = Placed::compile(place.read(command, &[])?, place.clone(), ShellTemplate::parse)?;
                let step = Step { action: Action::Run { script, stdin: None }, place: place.clone() };
                (vec![step], vec![json!({ "run": command })])
            }
        };
        check_order(&list, workspace.is_some())?;
        let record = (written.is_array() || workspace.is_some() || needs_record).then(|| {
            json!({ "steps": raw_list, "workspace": workspace.as_ref().map(|it| it.to_record()) }).to_string()
        });
        Ok(Self { list, raw_list, workspace, record })
    }

    /// A follow-up has no attempt to repair.
    pub(super) fn refuse_verify(self: Arc<Self>) -> Result<Arc<Self>, Problem> {
        match self.list.iter().find(|step| matches!(step.action, Action::Verify(_))) {
            Some(step) => Err(step.place.key_problem("a follow-up cannot have `verify`").help("use `run`")),
            None => Ok(self),
        }
    }

    /// The steps that a [`record`](Self::record) stands for.
    pub(crate) fn from_record(record: &str, root: &Path) -> Result<Self, String> {
        let record: Value = serde_json::from_str(record).map_err(|error| error.to_string())?;
        let place = Place::default();
        let compile = || {
            let workspace = record["workspace"].as_object().map(|it| WorkspaceSettings::from_record(it, root));
            Self::compile(&record["steps"], &place, workspace.transpose()?.map(Arc::new), true, root)
        };
        compile().map_err(|problem| problem.to_string())
    }

    /// The step with this number, from 1.
    pub(crate) fn get(&self, number: u32) -> Option<&Step> {
        self.list.get((number as usize).checked_sub(1)?)
    }

    /// Each `verify` step, with its number.
    pub(crate) fn verifies(&self) -> impl Iterator<Item = (u32, &Verify)> {
        (1..=self.list.len() as u32).filter_map(|number| Some((number, self.verify_at(number)?)))
    }

    /// The checks between the step with this number and the `run` step before it. One may build what it tests.
    pub(crate) fn verifies_before(&self, number: u32) -> impl Iterator<Item = (u32, &Verify)> {
        let since = self.run_before(number).unwrap_or_default();
        self.verifies().filter(move |(earlier, _)| (since..number).contains(earlier))
    }

    pub(crate) fn has_command_after(&self, number: u32) -> bool {
        self.list.iter().skip(number as usize).any(Step::is_command)
    }

    pub(crate) fn verify_at(&self, number: u32) -> Option<&Verify> {
        if let Action::Verify(verify) = &self.get(number)?.action { Some(verify) } else { None }
    }

    /// The number of the nearest `run` step before this one.
    pub(crate) fn run_before(&self, number: u32) -> Option<u32> {
        (1..number).rfind(|earlier| self.get(*earlier).is_some_and(|step| matches!(step.action, Action::Run { .. })))
    }

    /// The number of the first step that checks or pushes the work.
    pub(crate) fn first_check_or_push(&self) -> u32 {
        let is_meant = |step: &Step| step.is_push() || matches!(step.action, Action::Verify(_));
        (1..).zip(&self.list).find(|(_, step)| is_meant(step)).map_or(1, |(number, _)| number)
    }

    /// Whether a `pull_request` comes after the step with this number.
    pub(crate) fn pushes_after(&self, number: u32) -> bool {
        self.list.iter().skip(number as usize).any(Step::is_push)
    }
}

fn check_order(steps: &[Step], has_workspace: bool) -> Result<(), Problem> {
    let push = steps.iter().position(Step::is_push);
    for (index, step) in steps.iter().enumerate() {
        let refuse = |message: &str, help: &str| Err(step.place.key_problem(message).help(help));
        let add_workspace = "give the hook `workspace: true`";
        match &step.action {
            Action::PullRequest { .. } if !has_workspace => {
                return refuse("a pull request needs a workspace to take its branch from", add_workspace);
            }
            Action::Verify(_) if !has_workspace => return refuse("`verify` needs a workspace to check", add_workspace),
            Action::Verify(_) if push.is_some_and(|push| push < index) => {
                return refuse("this would check what has been pushed already", "put it before `pull_request`");
            }
            Action::Verify(verify) if verify.otherwise == Otherwise::Draft && push.is_none() => {
                return refuse("there is no pull request to make a draft of", "add `- pull_request: {}` after this");
            }
            _ => {}
        }
    }
    Ok(())
}

impl Step {
    /// Also returns the step as it is written, with the text of any file in place of its name.
    fn compile(value: &Value, place: Place, root: &Path) -> Result<(Self, Value), Problem> {
        let mut written: RawStep = place.read(value, &[])?;
        let mut keys = value.as_object().into_iter().flatten().map(|(key, _)| key).filter(|key| *key != "stdin");
        let Some(key) = keys.next() else {
            let help = "give it `run`, `verify`, `comment`, `labels`, `set`, `pull_request` or `merge`";
            return Err(place.problem("this step does nothing").help(help));
        };
        if let Some(second) = keys.next() {
            let message = format!("a step does one thing, and this has both `{key}` and `{second}`");
            return Err(place.at(second).key_problem(message).help(format!("put `- ` before `{second}`")));
        }
        if written.stdin.is_some() && written.run.is_none() && written.verify.is_none() {
            return Err(place.at("stdin").key_problem("only a `run` or a `verify` step has a `stdin`"));
        }
        // These two need no settings.
        match key.as_str() {
            "pull_request" => _ = written.pull_request.get_or_insert_default(),
            "merge" => _ = written.merge.get_or_insert_default(),
            _ => {}
        }
        let action = Action::compile(written, &place, root)?;
        let action = action.ok_or_else(|| place.at(key).key_problem(format!("`{key}` is empty")))?;
        let mut value = value.clone();
        if let Some(stdin) = action.own_stdin() {
            value["stdin"] = stdin.source.as_str().into();
        }
        Ok((Self { action, place: place.at(key) }, value))
    }

    pub(crate) fn is_command(&self) -> bool {
        matches!(self.action, Action::Run { .. } | Action::Verify(_))
    }

    fn is_push(&self) -> bool {
        matches!(self.action, Action::PullRequest { .. })
    }

    /// Its key in the config.
    pub(crate) fn name(&self) -> &'static str {
        match self.action {
            Action::Run { .. } => "run",
            Action::Verify(_) => "verify",
            Action::Comment(_) => "comment",
            Action::Labels { .. } => "labels",
            Action::Set(_) => "set",
            Action::PullRequest { .. } => "pull_request",
            Action::Merge(_) => "merge",
        }
    }

    /// Each of its templates but a command.
    pub(super) fn texts(&self) -> Vec<&PlacedText> {
        match &self.action {
            Action::Run { .. } | Action::Verify(_) => self.action.own_stdin().into_iter().collect(),
            Action::Comment(text) => vec![text],
            Action::Labels { add, remove } => add.iter().chain(remove).collect(),
            Action::Set(settings) => settings.iter().flat_map(|(_, setting)| setting.texts()).collect(),
            Action::PullRequest { title, body, reviewers, .. } => {
                [title, body].into_iter().chain(reviewers.iter().flatten()).collect()
            }
            Action::Merge(_) => Vec::new(),
        }
    }

    /// A write of its kind with no text, to ask a source whether it can make one.
    pub(super) fn sample_write(&self) -> Option<Write> {
        Some(match &self.action {
            Action::Run { .. } | Action::Verify(_) => return None,
            Action::Comment(_) => Write::Comment(String::new()),
            Action::Labels { .. } => Write::Labels { add: Vec::new(), remove: Vec::new() },
            Action::Set(settings) => Write::Set(settings.iter().map(|(attr, _)| (attr.clone(), Value::Null)).collect()),
            Action::PullRequest { .. } => sample_pull_request(),
            Action::Merge(_) => Write::Merge { key: String::new(), commit: String::new(), method: String::new() },
        })
    }
}

pub(super) fn sample_pull_request() -> Write {
    let none = String::new;
    Write::PullRequest { title: none(), body: none(), draft: false, head: none(), base: none() }
}

impl Action {
    pub(crate) fn own_stdin(&self) -> Option<&PlacedText> {
        match self {
            Self::Run { stdin, .. } => stdin.as_ref(),
            Self::Verify(verify) => verify.own_stdin(),
            _ => None,
        }
    }

    fn compile(written: RawStep, step: &Place, root: &Path) -> Result<Option<Self>, Problem> {
        Ok(Some(match written {
            RawStep { run: Some(command), stdin, .. } if !command.0.trim().is_empty() => Self::Run {
                script: Placed::compile(command, step.at("run"), ShellTemplate::parse)?,
                stdin: stdin.map(|written| stdin::compile(&written, step.at("stdin"), root)).transpose()?,
            },
            RawStep { verify: Some(verify), stdin, .. } => {
                let verify = Verify::compile(&verify, stdin.as_ref(), step, root)?;
                return Ok(verify.map(|verify| Self::Verify(Box::new(verify))));
            }
            RawStep { comment: Some(comment), .. } => Self::Comment(text(comment.0, step.at("comment"))?),
            RawStep { labels: Some(RawLabels { add, remove }), .. } if add.is_some() || remove.is_some() => {
                let place = step.at("labels");
                Self::Labels { add: names(add, &place.at("add"))?, remove: names(remove, &place.at("remove"))? }
            }
            RawStep { set: Some(attrs), .. } if !attrs.is_empty() => {
                let setting = |(attr, value)| Setting::compile(value, step.at("set").at(&attr)).map(|it| (attr, it));
                Self::Set(attrs.into_iter().map(setting).collect::<Result<_, _>>()?)
            }
            RawStep { pull_request: Some(RawPullRequest { title, body, draft, reviewers }), .. } => {
                let place = step.at("pull_request");
                Self::PullRequest {
                    title: text(title.map_or(DEFAULT_TITLE.to_owned(), |title| title.0), place.at("title"))?,
                    body: text(body.map_or(DEFAULT_BODY.to_owned(), |body| body.0), place.at("body"))?,
                    draft: draft.unwrap_or(false),
                    reviewers: reviewers.map(|given| names(Some(given), &place.at("reviewers"))).transpose()?,
                }
            }
            RawStep { merge: Some(RawMerge { method }), .. } => Self::Merge(match method {
                MergeMethod::Merge => "merge",
                MergeMethod::Squash => "squash",
                MergeMethod::Rebase => "rebase",
            }),
            _ => return Ok(None),
        }))
    }
}

impl Setting {
    fn compile(value: Value, place: Place) -> Result<Self, Problem> {
        Ok(match value {
            Value::String(source) => Self::Text(text(source, place)?),
            Value::Array(_) => Self::Names(names(Some(place.read(&value, &[])?), &place)?),
            fixed => Self::Fixed(fixed),
        })
    }

    fn texts(&self) -> &[PlacedText] {
        match self {
            Self::Text(text) => std::slice::from_ref(text),
            Self::Names(names) => names,
            Self::Fixed(_) => &[],
        }
    }
}

fn text(source: String, place: Place) -> Result<PlacedText, Problem> {
    Placed::compile(ScalarString(source), place, TextTemplate::parse)
}

fn names(written: Option<Names>, place: &Place) -> Result<Vec<PlacedText>, Problem> {
    let names = written.into_iter().flat_map(|names| names.0).enumerate();
    names.map(|(index, name)| text(name, place.at(index))).collect()
}
