//! Warnings for settings that are valid, but will not do what their author meant.

use std::path::Path;

use hc_template::ShellTemplate;

use crate::hooks::event::Kind;
use crate::hooks::handler::Action;
use crate::hooks::matcher::Matcher;
use crate::hooks::scripts::Location;
use crate::{Aliases, Dialect, Error, Hook};

pub(crate) fn timeout(hook: &Hook, dialect: Dialect) -> Option<Error> {
    let written = hook.timeout.div_duration_f64(dialect.timeout_unit());
    let message = match dialect {
        Dialect::CodePuppy if written <= 120.0 || written == 300.0 || written == 600.0 => {
            format!("{written} looks like seconds, but in the code-puppy dialect it is milliseconds")
        }
        Dialect::Claude if written >= 1000.0 && written % 500.0 == 0.0 => {
            format!("{written} looks like milliseconds, but in the claude dialect it is seconds")
        }
        _ => return None,
    };
    Some(Error::new(format!("{}.timeout", hook.place), message))
}

pub(crate) fn matcher(hook: &Hook, dialect: Dialect, aliases: &Aliases) -> Option<Error> {
    let kind = Kind::of(&hook.event)?;
    let written = hook.matcher.trim();
    if hook.rule.is_some() && !kind.has_tool() {
        return Some(Error::new(
            format!("{}.if", hook.place),
            format!("this never holds, since {} has no tool", kind.name),
        ));
    }
    let fault = match (&hook.selector, dialect) {
        (Matcher::Everything, _) => return None,
        (_, Dialect::Claude) if kind.matched_field.is_empty() => {
            format!("is ignored, since {} has nothing to match", kind.name)
        }
        _ if kind.matched_field.is_empty() => format!("never fires, since {} has nothing to match", kind.name),
        _ if !kind.has_tool() => return None,
        (selector, _) => format!("can never fire: {}", why_never_fires(selector, dialect, aliases)?),
    };
    let group = hook.place.rsplit_once(".hooks[").map_or(hook.place.as_str(), |(group, _)| group);
    Some(Error::new(format!("{group}.matcher"), format!("`{written}` {fault}")))
}

fn why_never_fires(matcher: &Matcher, dialect: Dialect, aliases: &Aliases) -> Option<String> {
    let within = |parts: &[Matcher]| parts.iter().find_map(|part| why_never_fires(part, dialect, aliases));
    match matcher {
        Matcher::AnyOf(parts) => within(parts),
        Matcher::AllOf(parts) => within(parts).or_else(|| {
            parts.iter().enumerate().flat_map(|(index, a)| parts[..index].iter().map(move |b| (b, a))).find_map(
                |pair| match pair {
                    (Matcher::NameInAnyCase(a), Matcher::NameInAnyCase(b)) => {
                        let is_same = aliases
                            .of(aliases.spelling(a).unwrap_or(a))
                            .iter()
                            .any(|name| name.eq_ignore_ascii_case(b));
                        (!is_same).then(|| format!("no tool is both {a} and {b}; write `||`"))
                    }
                    (Matcher::Extension(a), Matcher::Extension(b)) => (!a.ends_with(b) && !b.ends_with(a))
                        .then(|| format!("no file ends in both {a} and {b}; write `||`")),
                    _ => None,
                },
            )
        }),
        Matcher::Name(name) if name.contains(' ') => {
            Some("no tool's name has a space; put `|` between names".to_owned())
        }
        Matcher::Name(name) => {
            aliases.spelling(name).filter(|known| known != name).map(|known| format!("the tool is spelt {known}"))
        }
        Matcher::Pattern { regex, .. } => {
            let pattern = regex.as_str();
            let first = pattern
                .split(['(', ',', ' '])
                .next()
                .filter(|name| name.len() < pattern.len() && aliases.spelling(name).is_some());
            match (first.map(|name| &pattern[name.len()..]), dialect) {
                (Some(rest), Dialect::Claude) if rest.starts_with('(') => {
                    Some("a matcher sees only the tool's name; put this in the hook's `if`".to_owned())
                }
                (Some(rest), _) if rest.starts_with('(') => {
                    Some("a matcher does not see a command; test it in the hook".to_owned())
                }
                (_, Dialect::Claude) if pattern.contains("&&") || pattern.contains("\\.") || is_extension(pattern) => {
                    Some(
                        "in the claude dialect a matcher sees only the tool's name; name files in the hook's `if`"
                            .to_owned(),
                    )
                }
                (Some(_), _) => Some("put `|` between names".to_owned()),
                (None, _) => None,
            }
        }
        Matcher::Everything | Matcher::NameInAnyCase(_) | Matcher::Extension(_) | Matcher::Wildcard { .. } => None,
    }
}

fn is_extension(pattern: &str) -> bool {
    pattern.strip_prefix('.').is_some_and(|rest| rest.chars().all(|c| c.is_ascii_lowercase()))
}

pub(crate) fn programs(hook: &Hook, project: &Path) -> Vec<Error> {
    let programs = match &hook.action {
        Action::Print => Vec::new(),
        Action::Program(words) => words[..1].to_vec(),
        Action::Template(template) => template.programs(),
        Action::Script => ShellTemplate::parse(&hook.command, &[]).map(|script| script.programs()).unwrap_or_default(),
    };
    let off_path = programs.iter().filter(|program| !program.contains(['/', '$']) && which::which(program).is_err());
    let mut faults: Vec<String> = off_path.map(|program| format!("`{program}` is not found")).collect();

    let location = hook.locate(Location { cwd: project.to_owned(), project: project.to_owned() }, false);
    for script in hook.scripts() {
        let path = script.path(&location);
        if !path.exists() {
            faults.push(format!("`{}` is not found", script.name(&location)));
        } else if script.is_program && which::which(path).is_err() {
            faults.push(format!("`{}` is not executable", script.name(&location)));
        }
    }
    faults.into_iter().map(|fault| Error::new(format!("{}.command", hook.place), fault)).collect()
}
