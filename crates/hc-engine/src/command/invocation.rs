//! A hook's templates, filled in for one run.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use hc_diff::Node;
use hc_exec::Command;
use hc_sync::{Cause, Queue, Run};
use hc_template::{Context, TextTemplate};
use hc_workspace::Workspace;
use serde_json::{Value, json};

use super::visible::{LeftOut, keep_visible};
use crate::config::{Config, Hook, PlacedText, Script, WORKERS_PATH, WorkspaceSettings};
use crate::error::{Error, Result};
use crate::paths::resolve;
use crate::text::LISTS;

/// Linux passes no variable of this length or more to a program.
const MAX_VARIABLE_BYTES: usize = 128 << 10;
/// What a shell searches when it has no `PATH`.
const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// What a run is about, as it stood when the run was queued.
pub(crate) struct Subject {
    pub(crate) cause: Cause,
    pub(crate) source: Option<String>,
    /// Its ticket, unless that is its own node.
    pub(crate) ticket: Option<Node>,
    /// `{{run.feedback}}`, which is looked up for each step that reads it.
    pub(crate) feedback: String,
}

impl Subject {
    pub(crate) fn new(cause: Cause, source: Option<String>, ticket: Option<Node>) -> Self {
        Self { cause, source, ticket, feedback: String::new() }
    }

    pub(crate) async fn of(run: &Run, queue: &Queue) -> Result<Self> {
        Ok(Self::new(queue.cause(run.id).await?, run.source.clone(), queue.ticket_copy(run).await?))
    }

    /// The commit of a pull request that its node spoke of.
    pub(crate) fn commit(&self, config: &Config) -> Option<&str> {
        let node = self.cause.node()?;
        node.attr(config.node_type(&node.node_type)?.commit_attr.as_ref()?).as_str()
    }

    pub(crate) fn ticket(&self) -> Option<&Node> {
        self.ticket.as_ref().or(self.cause.node())
    }
}

/// Where a run with a workspace works.
#[derive(Clone, Default)]
pub(crate) struct Checkout {
    pub(crate) path: PathBuf,
    pub(crate) branch: String,
    pub(crate) base: String,
    /// What a command there needs of the folders around it. A follow-up with no workspace has only a scratch folder.
    pub(crate) git_folder: Option<PathBuf>,
    pub(crate) shared_objects: Option<PathBuf>,
    pub(crate) scratch_folder: PathBuf,
    pub(crate) home: PathBuf,
}

impl Checkout {
    /// A command may read it, and cannot write there.
    pub(crate) fn images_folder(&self) -> PathBuf {
        self.scratch_folder.join("images")
    }

    pub(crate) fn of(workspace: &Workspace) -> Self {
        Self {
            path: workspace.path().to_owned(),
            branch: workspace.branch().to_owned(),
            base: workspace.base().to_owned(),
            git_folder: Some(workspace.git_folder().to_owned()),
            shared_objects: Some(workspace.shared_objects()),
            scratch_folder: workspace.scratch_folder(),
            home: workspace.home(),
        }
    }
}

pub(crate) struct Invocation<'a> {
    pub(super) config: &'a Config,
    pub(crate) hook: &'a Hook,
    pub(crate) subject: &'a Subject,
    pub(crate) checkout: Option<Checkout>,
    /// For a hook that [guards its text](Hook::guards_text), this lacks what the tracker's pages hide.
    pub(super) context: Context,
    /// For what is written back to the tracker.
    pub(super) exact_context: Context,
    /// What `context` is made of.
    values: Value,
    left_out: LeftOut,
}

impl<'a> Invocation<'a> {
    /// `run` is the run's JSON.
    pub(crate) fn new(
        config: &'a Config,
        hook: &'a Hook,
        subject: &'a Subject,
        run: Value,
        checkout: Option<Checkout>,
    ) -> Self {
        let change = subject.cause.to_json();
        let node = &change["node"];
        let attrs = |node: Option<&Node>| node.map(|node| node.attrs.clone()).unwrap_or_default();
        let Checkout { path, branch, base, .. } = checkout.clone().unwrap_or_default();
        let mut values = json!({
            "id": node["id"].as_str().unwrap_or_default(),
            "type": node["type"].as_str().unwrap_or_default(),
            "attrs": attrs(subject.cause.node()),
            "prior": change["prior"]["attrs"],
            "changes": change["changes"],
            "source": subject.source.as_deref().unwrap_or_default(),
            "ticket": attrs(subject.ticket()),
            "run": run,
            "workspace": { "path": path.to_string_lossy(), "branch": branch, "base": base },
        });
        values["run"]["feedback"] = subject.feedback.as_str().into();
        let exact_context = Context::new(&values);
        let left_out = if hook.guards_text() { keep_visible(&mut values, subject, config) } else { LeftOut::default() };
        Self { config, hook, subject, checkout, context: Context::new(&values), exact_context, values, left_out }
    }

    /// What was left out of the tracker's text, if the hook's templates would have had any of that.
    pub(crate) fn left_out(&self) -> Vec<String> {
        let lines = self.left_out.lines();
        let differs =
            |template: &TextTemplate| template.render(&self.context).ok() != template.render(&self.exact_context).ok();
        let is_felt = !lines.is_empty() && self.hook.any_template(differs);
        if is_felt { lines } else { Vec::new() }
    }

    /// A command for people to read.
    pub(crate) fn preview(&self, script: &Script) -> Result<String> {
        Ok(script.template.preview(&self.context)?.trim_end().to_owned())
    }

    /// A step's `own` stdin, or else the hook's.
    pub(crate) fn stdin(&self, own: Option<&PlacedText>) -> Result<Option<String>> {
        let Some(stdin) = own.or(self.hook.stdin.as_ref()) else { return Ok(None) };
        let mut values = self.values.clone();
        // In a workspace it is a prompt, so a list that stands in it bare is put into words.
        for (attr, describe) in LISTS.into_iter().filter(|_| self.hook.steps.workspace.is_some()) {
            let path = format!("attrs.{attr}");
            let mut uses = stdin.template.expressions().map(|(_, it)| it.trim()).filter(|it| it.contains(&path));
            if let Some(items) = values["attrs"][attr].as_array().filter(|_| uses.all(|it| it == path)) {
                values["attrs"][attr] = items.iter().map(describe).collect::<Vec<_>>().join("\n\n").into();
            }
        }
        Ok(Some(stdin.template.render(&Context::new(&values))?))
    }

    /// The ticket's title and body, as its templates have them.
    pub(crate) fn text_of_ticket(&self) -> [&str; 2] {
        ["title", "body"].map(|attr| self.values["ticket"][attr].as_str().unwrap_or_default())
    }

    pub(crate) fn text(&self, text: &PlacedText) -> Result<String> {
        Ok(text.template.render(&self.context)?)
    }

    /// The name of a branch, in which each value is made fit for one.
    pub(crate) fn branch(&self, name: &PlacedText) -> Result<String> {
        Ok(name.template.render_with(&self.context, |value| hc_workspace::safe_name(&value))?)
    }

    /// The variables of `env` that hold something of the node, as `NAME=value`.
    pub(crate) fn filled_variables(&self) -> Result<Vec<String>> {
        let templates = self.hook.env.iter().filter_map(|(name, value)| Some((name, &value.as_ref()?.template)));
        let filled = templates.filter(|(_, template)| template.expressions().next().is_some());
        filled.map(|(name, template)| Ok(format!("{name}={}", template.render(&self.context)?))).collect()
    }

    /// The command of a step with its `own` stdin, and all that does not depend on the attempt.
    pub(crate) fn command(&self, script: &Script, own: Option<&PlacedText>, root: &Path) -> Result<Command> {
        let cwd = self.cwd(self.checkout.as_ref().map_or(root, |checkout| &checkout.path))?;
        Ok(self.with_environment(script)?.stdin(self.stdin(own)?.unwrap_or_default()).cwd(cwd))
    }

    /// `setup` is the workspace's and not the hook's, so it gets neither `stdin` nor `cwd`.
    pub(crate) fn setup_command(&self, setup: &Script) -> Result<Command> {
        Ok(self.with_environment(setup)?.cwd(self.checkout.clone().unwrap_or_default().path))
    }

    /// All but the repository's files that decides what `setup` makes.
    pub(crate) fn recipe_of(&self, setup: &Script, settings: &WorkspaceSettings) -> Result<String> {
        let mut variables = Vec::new();
        for (name, value) in &self.hook.env {
            variables.push((name, value.as_ref().map(|value| value.template.render(&self.context)).transpose()?));
        }
        let command = setup.template.render(&self.context)?;
        let passed_on = settings.sandbox.iter().flat_map(|sandbox| &sandbox.env).map(String::as_str).chain(["PATH"]);
        let inherited: Vec<Option<String>> = passed_on.map(|name| std::env::var(name).ok()).collect();
        Ok(serde_json::json!([command, variables, inherited, settings.to_record()["sandbox"]]).to_string())
    }

    fn with_environment(&self, script: &Script) -> Result<Command> {
        let mut command =
            Command::new(script.template.render(&self.context)?).without_git_repository().shell(self.hook.shell);
        if let Some(checkout) = &self.checkout {
            command = self.config.token_variables().into_iter().fold(command, Command::env_remove);
            // If the workspace's `.git` is deleted, git must not go up and find the project's repository.
            command = command.env("GIT_CEILING_DIRECTORIES", checkout.path.parent().unwrap_or(&checkout.path));
        }
        let mut search_path = std::env::var_os("PATH");
        for (name, value) in &self.hook.env {
            let mut value =
                value.as_ref().map(|value| variable(name, value.template.render(&self.context)?)).transpose()?;
            if name == "PATH" {
                value = value.map(|written| self.search_path(&written));
                search_path = value.clone().map(OsString::from);
            }
            command = match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        if let Some(extended) = path_with_hardcopy(search_path) {
            command = command.env("PATH", extended);
        }
        let node = self.subject.cause.node();
        Ok(command
            .env("HC_NODE_ID", node.map_or("", |node| &node.id))
            .env("HC_NODE_TYPE", node.map_or("", |node| &node.node_type))
            .env("HC_CHANGE_TYPE", self.subject.cause.name())
            .env("HC_TICKET", self.subject.ticket().map_or("", |ticket| &ticket.id))
            .env("HC_SOURCE", self.subject.source.as_deref().unwrap_or_default())
            .env("HC_HOOK", &self.hook.name))
    }

    /// In a workspace, a relative folder begins at its top, and so holds wherever a command goes.
    fn search_path(&self, written: &str) -> String {
        let folder = |part: &str| match &self.checkout {
            _ if WORKERS_PATH.contains(&part) => std::env::var("PATH").unwrap_or_else(|_| DEFAULT_PATH.to_owned()),
            Some(checkout) => checkout.path.join(part).to_string_lossy().into_owned(),
            None => part.to_owned(),
        };
        written.split(':').map(folder).collect::<Vec<_>>().join(":")
    }

    fn cwd(&self, root: &Path) -> Result<PathBuf> {
        let Some(cwd) = &self.hook.cwd else { return Ok(root.to_owned()) };
        let real = |path: &Path| {
            path.canonicalize().map_err(|cause| Error::system(format!("cannot use `cwd` {}: {cause}", path.display())))
        };
        let folder = resolve(root, cwd.template.folder());
        let rendered = cwd.template.render(&self.context)?;
        let path = real(&folder.join(rendered.strip_prefix(cwd.template.folder()).map_err(Error::system)?))?;
        if !path.starts_with(real(&folder)?) {
            return Err(Error::system(format!("`cwd` leads through a link out of {}", folder.display())));
        }
        Ok(path)
    }
}

/// `PATH` with this program's folder at its end, if `hardcopy` is not found without that, as under cron.
fn path_with_hardcopy(search_path: Option<OsString>) -> Option<OsString> {
    let search_path = search_path.unwrap_or_else(|| DEFAULT_PATH.into());
    if which::which_in("hardcopy", Some(&search_path), "/").is_ok() {
        return None;
    }
    let own_folder = std::env::current_exe().ok()?.parent()?.to_owned();
    std::env::join_paths(std::env::split_paths(&search_path).chain([own_folder])).ok()
}

fn variable(name: &str, value: String) -> Result<String> {
    let refuse = |fault| Err(Error::system(format!("{name} {fault}; pass the text on `stdin`")));
    if value.contains('\0') {
        return refuse("would hold a NUL byte, which no variable can");
    }
    if name.len() + value.len() + 1 >= MAX_VARIABLE_BYTES {
        return refuse("would be over 128 KiB");
    }
    Ok(value)
}
