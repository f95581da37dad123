//! From a settings file's JSON to hooks, checked in full.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use hc_exec::Shell;
use serde_json::{Map, Value};

use crate::hooks::bridge::bridge_options;
use crate::hooks::event::Kind;
use crate::hooks::handler::Action;
use crate::hooks::matcher::{Matcher, Rule};
use crate::{Dialect, Error, Installation};

/// One handler, with the event and the matcher that it stands under.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Hook {
    /// Where the hook is written, such as `hooks.PreToolUse[0].hooks[1]`.
    pub place: String,
    /// The name of its event.
    pub event: String,
    /// Its matcher, as written.
    pub matcher: String,
    /// Its `if`, as written.
    pub condition: Option<String>,
    /// Its command, or the text of a prompt.
    pub command: String,
    /// How long the hook may take.
    pub timeout: Duration,
    /// Whether the hook is skipped for the rest of a session once it has succeeded.
    pub once: bool,
    pub(crate) selector: Matcher,
    pub(crate) rule: Option<Rule>,
    pub(crate) action: Action,
    pub(crate) shell: Shell,
    pub(crate) is_async: bool,
    /// Whether any failure of the hook blocks, as `onFailure: block` asks.
    pub(crate) fails_closed: bool,
    /// The absolute path of the hook's settings file, if it came from a file.
    pub(crate) settings_file: Option<PathBuf>,
}

#[derive(Debug, Default)]
pub(crate) struct Config {
    pub(crate) dialect: Dialect,
    pub(crate) hooks: Vec<Hook>,
    pub(crate) warnings: Vec<Error>,
    /// For each bridge: the options that say which hooks it runs, and the first place where it is written.
    pub(crate) bridges: BTreeMap<String, String>,
    pub(crate) is_disabled: bool,
    /// The file that is being added.
    pub(crate) current_file: Option<PathBuf>,
}

/// A value, and where it is written.
struct Placed<'a> {
    value: &'a Value,
    place: String,
}

impl<'a> Placed<'a> {
    fn key(&self, key: &str) -> Self {
        Self { value: &self.value[key], place: format!("{}.{key}", self.place) }
    }

    fn error(&self, message: impl std::fmt::Display) -> Error {
        Error::new(&self.place, message)
    }

    fn optional<T>(&self, what: &str, read: impl FnOnce(&'a Value) -> Option<T>) -> Result<Option<T>, Error> {
        if self.value.is_null() { Ok(None) } else { self.required(what, read).map(Some) }
    }

    fn required<T>(&self, what: &str, read: impl FnOnce(&'a Value) -> Option<T>) -> Result<T, Error> {
        read(self.value).ok_or_else(|| match self.value {
            Value::Null => self.error(format!("this is missing; it must be {what}")),
            Value::Array(_) => self.error(format!("expected {what}, found a list")),
            Value::Object(_) => self.error(format!("expected {what}, found an object")),
            other => self.error(format!("expected {what}, found {other}")),
        })
    }

    fn items(&self, what: &str) -> Result<impl Iterator<Item = Self>, Error> {
        let items = self.required(what, Value::as_array)?.iter().enumerate();
        Ok(items.map(|(index, value)| Self { value, place: format!("{}[{index}]", self.place) }))
    }

    fn flag(&self, key: &str) -> Result<Option<bool>, Error> {
        self.key(key).optional("true or false", Value::as_bool)
    }
}

impl Config {
    /// Adds the hooks of a bare map of events, or of a whole settings file. Places begin with `origin`.
    pub(crate) fn add(&mut self, settings: &Map<String, Value>, origin: &str) -> Result<(), Error> {
        if let Some(is_disabled) =
            settings.get("disableAllHooks").and_then(Value::as_bool).filter(|_| self.dialect == Dialect::Claude)
        {
            self.is_disabled = is_disabled;
            if is_disabled {
                self.warnings.push(Error::new(format!("{origin}disableAllHooks"), "no hook runs while this is true"));
            }
        }
        let nested = Placed { value: settings.get("hooks").unwrap_or(&Value::Null), place: format!("{origin}hooks") };
        let nested = nested.optional("a map of events", Value::as_object)?.into_iter().flatten();
        // Events may also be top-level keys, among other settings. Recognise them by name, or by their shape.
        let bare = settings
            .iter()
            .filter(|(name, groups)| *name != "hooks" && (Kind::of(name).is_some() || groups[0]["hooks"].is_array()));
        for (path, (name, value)) in nested.map(|event| ("hooks.", event)).chain(bare.map(|event| ("", event))) {
            if !name.starts_with(['_', '$']) && !value.is_null() {
                self.add_event(name, &Placed { value, place: format!("{origin}{path}{name}") })?;
            }
        }
        Ok(())
    }

    fn add_event(&mut self, name: &str, groups: &Placed<'_>) -> Result<(), Error> {
        let kind = Kind::of(name);
        let event = kind.map_or(name, |kind| kind.name);
        let mut add_groups =
            || groups.items("a list of matchers with their hooks")?.try_for_each(|group| self.add_group(event, &group));
        let added = add_groups();
        if kind.is_some_and(|kind| kind.is_common || self.dialect == Dialect::Claude) {
            return added;
        }
        let effect = if added.is_ok() { "run only if a host sends an event of this name" } else { "are ignored" };
        self.warnings
            .push(groups.error(format!("the {} dialect knows no such event; its hooks {effect}", self.dialect.name())));
        Ok(())
    }

    fn add_group(&mut self, event: &str, group: &Placed<'_>) -> Result<(), Error> {
        group.required("an object with `matcher` and `hooks`", Value::as_object)?;
        let matcher = group.key("matcher");
        let written = matcher.optional("text", Value::as_str)?.unwrap_or_default();
        let selector = Matcher::parse(written, self.dialect).map_err(|cause| matcher.error(cause))?;
        for handler in group.key("hooks").items("a list of hooks")? {
            handler.required("an object with `type` and `command`", Value::as_object)?;
            let Some((command, action)) = self.action(&handler)? else { continue };
            let condition = self.extra(&handler, "if", Dialect::Claude);
            let rule = condition.optional("a rule such as `Bash(git *)`", Value::as_str)?;
            let unit = self.dialect.timeout_unit();
            let length = |value: &Value| {
                Duration::try_from_secs_f64(value.as_f64()? * unit.as_secs_f64())
                    .ok()
                    .filter(|length| !length.is_zero())
            };
            let units =
                if unit.as_secs() == 1 { "a number of seconds above 0" } else { "a number of milliseconds above 0" };
            let is_async = self.extra(&handler, "async", Dialect::Claude).optional("true or false", Value::as_bool)?;
            let on_failure = self.extra(&handler, "onFailure", Dialect::Claude).optional("text", Value::as_str)?;
            self.hooks.push(Hook {
                event: event.to_owned(),
                matcher: written.to_owned(),
                condition: rule.map(str::to_owned),
                timeout: handler.key("timeout").optional(units, length)?.unwrap_or(self.dialect.default_timeout()),
                once: handler.flag("once")?.unwrap_or(false),
                selector: selector.clone(),
                rule: rule.map(Rule::parse).transpose().map_err(|cause| condition.error(cause))?,
                shell: if handler.value["shell"] == "bash" { Shell::Bash } else { Shell::Sh },
                is_async: is_async.unwrap_or(false),
                fails_closed: on_failure == Some("block"),
                settings_file: self.current_file.clone(),
                place: handler.place,
                command,
                action,
            });
        }
        Ok(())
    }

    /// A handler's command and action, or `None` if the handler is disabled, unsupported or a bridge.
    fn action(&mut self, handler: &Placed<'_>) -> Result<Option<(String, Action)>, Error> {
        let text = |key| {
            handler
                .key(key)
                .required("text that is not empty", |value| value.as_str().filter(|text| !text.trim().is_empty()))
        };
        if self.extra(handler, "enabled", Dialect::CodePuppy).optional("true or false", Value::as_bool)? == Some(false)
        {
            return Ok(None);
        }
        let kind = handler.key("type").optional("`command`", Value::as_str)?.unwrap_or("command");
        if kind.eq_ignore_ascii_case("prompt") && self.dialect == Dialect::CodePuppy {
            return Ok(Some((
                text("prompt").or_else(|missing| text("command").map_err(|_| missing))?.to_owned(),
                Action::Print,
            )));
        }
        if !kind.eq_ignore_ascii_case("command") {
            self.warnings.push(
                handler.key("type").error(format!("a hook of type `{kind}` cannot be run here, and is left out")),
            );
            return Ok(None);
        }
        let command = text("command")?;
        if Installation::is_bridge(command) {
            self.bridges.entry(bridge_options(command).to_owned()).or_insert_with(|| handler.place.clone());
            return Ok(None);
        }
        let words = |value: &Value| value.as_array()?.iter().map(|word| word.as_str().map(str::to_owned)).collect();
        let arguments: Option<Vec<String>> =
            self.extra(handler, "args", Dialect::Claude).optional("a list of texts", words)?;
        let shown =
            [command].into_iter().chain(arguments.iter().flatten().map(String::as_str)).collect::<Vec<_>>().join(" ");
        let action =
            Action::new(command, arguments, self.dialect).map_err(|cause| handler.key("command").error(cause))?;
        Ok(Some((shown, action)))
    }

    /// Reads a key that only the dialect `owner` has. In the other dialect, the key is ignored with a warning.
    fn extra<'a>(&mut self, handler: &Placed<'a>, key: &str, owner: Dialect) -> Placed<'a> {
        let placed = handler.key(key);
        if owner == self.dialect || placed.value.is_null() {
            return placed;
        }
        self.warnings.push(placed.error(format!("this is ignored, since only the {} dialect has it", owner.name())));
        Placed { value: &Value::Null, ..placed }
    }
}
