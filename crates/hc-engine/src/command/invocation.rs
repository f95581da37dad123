//! A hook's templates, filled in for one run.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use hc_exec::Command;
use hc_sync::Cause;
use hc_template::Context;
use serde_json::json;

use crate::config::{Hook, Script};
use crate::error::{Error, Result};
use crate::paths::resolve;

/// Linux passes no variable of this length or more to a program.
const MAX_VARIABLE_BYTES: usize = 128 << 10;
/// What a shell searches when it has no `PATH`.
const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

pub(crate) struct Invocation<'a> {
    hook: &'a Hook,
    cause: &'a Cause,
    source: &'a str,
    context: Context,
}

impl<'a> Invocation<'a> {
    pub(crate) fn new(hook: &'a Hook, cause: &'a Cause, source: Option<&'a str>) -> Self {
        let change = cause.to_json();
        let node = &change["node"];
        let context = Context::new(&json!({
            "id": node["id"].as_str().unwrap_or_default(),
            "type": node["type"].as_str().unwrap_or_default(),
            "attrs": cause.node().map(|node| node.attrs.clone()).unwrap_or_default(),
            "prior": change["prior"]["attrs"],
            "changes": change["changes"],
            "source": source.unwrap_or_default(),
        }));
        Self { hook, cause, source: source.unwrap_or_default(), context }
    }

    /// The hook's command for people to read.
    pub(crate) fn preview(&self) -> Result<String> {
        Ok(self.hook.run.template.preview(&self.context)?.trim_end().to_owned())
    }

    pub(crate) fn preview_follow_ups(&self) -> Result<Vec<(String, String)>> {
        let mut previews = Vec::new();
        for (key, script) in [("on_success", &self.hook.on_success), ("on_failure", &self.hook.on_failure)] {
            if let Some(script) = script {
                previews.push((key.to_owned(), script.template.preview(&self.context)?.trim_end().to_owned()));
            }
        }
        Ok(previews)
    }

    pub(crate) fn stdin(&self) -> Result<Option<String>> {
        Ok(self.hook.stdin.as_ref().map(|stdin| stdin.template.render(&self.context)).transpose()?)
    }

    /// The variables of `env` that hold something of the node, as `NAME=value`.
    pub(crate) fn filled_variables(&self) -> Result<Vec<String>> {
        let templates = self.hook.env.iter().filter_map(|(name, value)| Some((name, &value.as_ref()?.template)));
        let filled = templates.filter(|(_, template)| template.expressions().next().is_some());
        filled.map(|(name, template)| Ok(format!("{name}={}", template.render(&self.context)?))).collect()
    }

    /// One of the hook's scripts, with all that does not depend on the attempt.
    pub(crate) fn command(&self, script: &Script, root: &Path) -> Result<Command> {
        let mut command = Command::new(script.template.render(&self.context)?)
            .without_git_repository()
            .shell(self.hook.shell)
            .stdin(self.stdin()?.unwrap_or_default())
            .cwd(self.cwd(root)?);
        let mut search_path = std::env::var_os("PATH");
        for (name, value) in &self.hook.env {
            let value =
                value.as_ref().map(|value| variable(name, value.template.render(&self.context)?)).transpose()?;
            if name == "PATH" {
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
        let node = self.cause.node();
        Ok(command
            .env("HC_NODE_ID", node.map_or("", |node| &node.id))
            .env("HC_NODE_TYPE", node.map_or("", |node| &node.node_type))
            .env("HC_CHANGE_TYPE", self.cause.name())
            .env("HC_SOURCE", self.source)
            .env("HC_HOOK", &self.hook.name))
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
