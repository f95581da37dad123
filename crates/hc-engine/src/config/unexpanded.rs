//! A `${VAR}` or a placeholder in a key that takes it for plain text.

use std::ops::Range;

use serde_json::Value;

use super::script::ROOTS;
use super::{Place, Problem};

/// In a hook's own `PATH`, each of these stands for the worker's.
pub(crate) const WORKERS_PATH: [&str; 2] = ["$PATH", "${PATH}"];

/// What a key does with the two kinds of reference.
struct Expansion {
    /// Whether hardcopy, or else the shell that gets the text, replaces `${VAR}`.
    variables: bool,
    placeholders: bool,
}

/// `keys` leads to a value, and leaves out the indexes of lists.
fn expansion(keys: &[&str]) -> Expansion {
    let (variables, placeholders) = match keys {
        ["hooks", "env", ..] => (false, true),
        ["hooks", "on_success" | "on_failure" | "on_cancel" | "on_asked" | "on_unchanged"]
        | ["hooks", .., "run" | "verify"] => (true, true),
        [.., "workspace", "setup"] | ["sources", "writes", ..] | ["views", "description"] => (true, true),
        ["store"] | ["sources", "api_url" | "url" | "headers" | "body" | "run" | "webhook", ..] => (true, false),
        ["sources", "token" | "write_token" | "email" | "app", ..] => (true, false),
        ["hooks", .., "stdin", "file"] => (false, false),
        [
            "hooks",
            "stdin" | "cwd" | "steps" | "on_success" | "on_failure" | "on_cancel" | "on_asked" | "on_unchanged",
            ..,
        ] => (false, true),
        [.., "workspace", "branch" | "repository"] | ["sources", "links", "match"] => (false, true),
        ["views", "render", "path" | "template"] => (false, true),
        _ => (false, false),
    };
    Expansion { variables, placeholders }
}

pub(super) fn lint(document: &Value) -> Vec<Problem> {
    let mut problems = Vec::new();
    visit(document, &Place::default(), &[], &mut problems);
    problems
}

fn visit(value: &Value, place: &Place, keys: &[&str], problems: &mut Vec<Problem>) {
    match value {
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                visit(item, &place.at(index), keys, problems);
            }
        }
        Value::Object(entries) => {
            for (key, entry) in entries {
                visit(entry, &place.at(key), &[keys, &[key]].concat(), problems);
            }
        }
        // Blanks keep the places of all else.
        Value::String(text) if keys == ["hooks", "env", "PATH"] => {
            let blank =
                |part: &str| if WORKERS_PATH.contains(&part) { " ".repeat(part.len()) } else { part.to_owned() };
            problems.extend(lint_text(&text.split(':').map(blank).collect::<Vec<_>>().join(":"), place, keys));
        }
        Value::String(text) => problems.extend(lint_text(text, place, keys)),
        _ => {}
    }
}

fn lint_text(text: &str, place: &Place, keys: &[&str]) -> Vec<Problem> {
    let Expansion { variables, placeholders } = expansion(keys);
    let key = keys.get(1).or(keys.first()).copied().unwrap_or_default();
    let warn = |span: Range<usize>, help: &str| {
        let message = format!("`{}` is not expanded in `{key}`, and stays as it is written", &text[span.clone()]);
        place.problem_in(text, span, message).help(help)
    };
    let mut problems = Vec::new();
    if !variables && let Some(span) = find_variable(text) {
        let help = match key {
            "env" => "a command inherits its worker's variables; to rename one, begin `run` with `NEW=$OLD`",
            _ => "variables are expanded in `store`, in a source's URLs, requests and secrets, and by the shell",
        };
        problems.push(warn(span, help));
    }
    if key == "env"
        && problems.is_empty()
        && let Some(span) = find_bare_variable(text)
    {
        problems
            .push(warn(span, "no shell reads `env`; to build a variable from another, begin `run` with `NEW=$OLD`"));
    }
    let takes_position = matches!(keys, ["sources", "url" | "body", ..]);
    if keys.first() == Some(&"sources")
        && !takes_position
        && let Some(span) = find_position(text)
    {
        problems.push(warn(span, "it is filled in only in an `http` source's `url` and `body`"));
    }
    if !placeholders && let Some(span) = find_placeholder(text) {
        let help = match key {
            "group" => "hooks of one group take turns on each ticket already, so a fixed name is enough",
            _ => "placeholders are filled in a hook's commands, steps, `stdin`, `cwd` and `env`",
        };
        problems.push(warn(span, help));
    }
    problems
}

fn find_variable(text: &str) -> Option<Range<usize>> {
    find_between(text, "${", "}", |name| name.starts_with(is_in_name))
}

/// A `$NAME` at the start of a value or of a part of a `PATH`. Elsewhere, a `$` is more often meant as it is.
fn find_bare_variable(text: &str) -> Option<Range<usize>> {
    text.match_indices('$').find_map(|(start, _)| {
        let name = text[start + 1..].split(|c| !is_in_name(c)).next()?;
        let begins_a_part = start == 0 || text[..start].ends_with(':');
        (begins_a_part && name.starts_with(|c: char| c.is_ascii_uppercase())).then(|| start..start + 1 + name.len())
    })
}

fn find_position(text: &str) -> Option<Range<usize>> {
    find_between(text, "{{", "}}", |name| ["cursor", "since", "since_ms"].contains(&name))
}

fn find_placeholder(text: &str) -> Option<Range<usize>> {
    let begins_with_root = |expression: &str| {
        let expression = expression.trim_start();
        let name = expression.split(|c| !is_in_name(c)).next().unwrap_or_default();
        ROOTS.iter().any(|root| *root == name || (root.contains('.') && expression.starts_with(root)))
    };
    find_between(text, "{{", "}}", begins_with_root).or_else(|| find_between(text, "<<", ">>", begins_with_root))
}

fn find_between(text: &str, open: &str, close: &str, is_wanted: impl Fn(&str) -> bool) -> Option<Range<usize>> {
    let mut start = 0;
    for piece in text.split_inclusive(close) {
        let inside = piece.strip_suffix(close).and_then(|piece| piece.rsplit_once(open));
        if let Some((before, _)) = inside.filter(|(_, inside)| is_wanted(inside)) {
            return Some(start + before.len()..start + piece.len());
        }
        start += piece.len();
    }
    None
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}
