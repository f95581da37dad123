//! A mistake in the config, and how its place in the file is found.

use std::ops::Range;

use hc_match::closest;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;

use super::ConfigFile;
use crate::diagnostic::Diagnostic;

/// The keys and indexes that lead to a value.
#[derive(Clone, Debug, Default)]
pub(super) struct Place {
    path: Vec<String>,
    /// Keys that the map here has inherited, each with the place where it is written.
    inherited: Vec<(String, Place)>,
}

#[derive(Clone, Debug)]
pub(crate) struct Problem {
    message: String,
    help: Option<String>,
    target: Box<Target>,
}

#[derive(Clone, Debug)]
enum Target {
    Offset(usize),
    Key(Place),
    Value(Place),
    /// A piece of a text value, and how often it occurs earlier in that value.
    Piece(Place, String, usize),
    /// Such a piece of a command that the shell cannot read.
    BadSyntax(Place, String, usize),
}

impl Place {
    pub(super) fn at(&self, step: impl ToString) -> Self {
        self.below([step.to_string()])
    }

    pub(super) fn below(&self, steps: impl IntoIterator<Item = String>) -> Self {
        let mut steps = steps.into_iter().peekable();
        let inherited = self.inherited.iter().find(|(key, _)| Some(key) == steps.peek());
        let start = inherited.map_or(self, |(_, owner)| owner);
        Self { path: start.path.iter().cloned().chain(steps).collect(), inherited: Vec::new() }
    }

    pub(super) fn is_within(&self, other: &Self) -> bool {
        self.path.starts_with(&other.path)
    }

    /// The same place, for a map that has inherited `key` from the map at `owner`.
    pub(super) fn with_key_from(mut self, key: &str, owner: &Self) -> Self {
        self.inherited.push((key.to_owned(), owner.clone()));
        self
    }

    pub(super) fn problem(&self, message: impl Into<String>) -> Problem {
        Problem::new(message, Target::Value(self.clone()))
    }

    pub(super) fn key_problem(&self, message: impl Into<String>) -> Problem {
        Problem::new(message, Target::Key(self.clone()))
    }

    /// A problem with a `span` of the text `value` that stands here. An empty span means its line.
    pub(super) fn problem_in(&self, value: &str, span: Range<usize>, message: impl Into<String>) -> Problem {
        let line_start = value[..span.start].trim_end().rfind('\n').map_or(0, |end| end + 1);
        let start = if span.is_empty() { value.len() - value[line_start..].trim_start().len() } else { span.start };
        let end = if span.is_empty() { value.len() } else { span.end };
        let piece = value[start..end].lines().next().unwrap_or_default();
        Problem::new(message, Target::Piece(self.clone(), piece.to_owned(), value[..start].matches(piece).count()))
    }

    pub(super) fn template_problem(&self, source: &str, error: &hc_template::Error) -> Problem {
        let problem = self.problem_in(source, error.span.clone(), &error.message).maybe_help(error.help.clone());
        if error.kind() == hc_template::ErrorKind::ShellSyntax { problem.of_shell_syntax() } else { problem }
    }

    pub(super) fn match_problem(&self, error: hc_match::Error) -> Problem {
        let place = self.below(error.path);
        let problem = if error.in_key { place.key_problem(error.message) } else { place.problem(error.message) };
        Problem { help: error.help, ..problem }
    }

    /// Reads the value that stands here. `siblings` are keys that were read before, for suggestions.
    pub(super) fn read<T: DeserializeOwned>(&self, value: &Value, siblings: &[&str]) -> Result<T, Problem> {
        serde_path_to_error::deserialize(value).map_err(|error| {
            let steps = error.path().iter().filter_map(|segment| match segment {
                Segment::Seq { index } => Some(index.to_string()),
                Segment::Map { key } => Some(key.clone()),
                Segment::Enum { .. } | Segment::Unknown => None,
            });
            let steps: Vec<String> = steps.collect();
            let found = steps.iter().try_fold(value, |value, key| value.get(key));
            self.below(steps).explain(&error.inner().to_string(), found, siblings)
        })
    }

    /// Puts serde's complaint in a config's terms.
    fn explain(&self, complaint: &str, found: Option<&Value>, siblings: &[&str]) -> Problem {
        let mut names = complaint.split('`').skip(1).step_by(2);
        let first = names.next().unwrap_or_default();
        if complaint.starts_with("unknown field") {
            self.key_problem(format!("unknown key `{first}`")).suggest(first, names.chain(siblings.iter().copied()))
        } else if complaint.starts_with("unknown variant") {
            self.problem(format!("unknown value `{first}`")).suggest(first, names)
        } else if complaint.starts_with("missing field") {
            let keys = found.and_then(Value::as_object).into_iter().flatten().map(|(key, _)| key.as_str());
            match closest(first, keys) {
                Some(typed) => self.at(typed).key_problem(format!("unknown key `{typed}`")).suggest(typed, [first]),
                None => self.problem(format!("missing key `{first}`")),
            }
        } else {
            let words =
                [("sequence", "list"), ("a nonzero u32", "a whole number from 1"), ("a boolean", "true or false")];
            self.problem(words.iter().fold(complaint.to_owned(), |text, (serde, ours)| text.replace(serde, ours)))
        }
    }
}

impl Problem {
    fn new(message: impl Into<String>, target: Target) -> Self {
        Self { message: message.into(), help: None, target: Box::new(target) }
    }

    pub(super) fn at_offset(offset: usize, message: impl Into<String>) -> Self {
        Self::new(message, Target::Offset(offset))
    }

    pub(super) fn help(self, help: impl Into<String>) -> Self {
        self.maybe_help(Some(help.into()))
    }

    pub(super) fn maybe_help(self, help: Option<String>) -> Self {
        Self { help, ..self }
    }

    pub(super) fn suggest<'a>(self, typed: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let known: Vec<&str> = known.into_iter().collect();
        match closest(typed, known.iter().copied()) {
            Some(meant) => self.help(format!("did you mean `{meant}`?")),
            None if known.is_empty() => self,
            None => self.help(format!("use one of: {}", known.join(", "))),
        }
    }

    /// Marks a problem in a piece of text as a mistake in a shell's syntax.
    pub(super) fn of_shell_syntax(mut self) -> Self {
        if let Target::Piece(place, piece, earlier) = *self.target {
            self.target = Box::new(Target::BadSyntax(place, piece, earlier));
        }
        self
    }

    pub(super) fn into_diagnostic(mut self, file: &ConfigFile) -> Diagnostic {
        if self.is_cut_short_by_a_comment(&file.text) {
            self = self.help("in YAML ` #` begins a comment; put the command on its own line, below `|`");
        }
        let span = self.span(&file.text);
        Diagnostic { message: self.message, help: self.help, path: file.path.clone(), text: file.text.clone(), span }
    }

    fn is_cut_short_by_a_comment(&self, text: &str) -> bool {
        let Target::BadSyntax(place, ..) = &*self.target else { return false };
        let value = &text[hc_yaml::locate_value(text, &place.path)..];
        let is_plain_scalar = !value.starts_with(['|', '>', '"', '\'']);
        is_plain_scalar && value.lines().next().is_some_and(|line| line.contains(" #"))
    }

    fn span(&self, text: &str) -> Range<usize> {
        let word = |start: usize, ends: &[char]| {
            let length = text[start..].find(|c: char| c.is_whitespace() || ends.contains(&c));
            start..length.map_or(text.len(), |length| start + length)
        };
        match &*self.target {
            Target::Offset(offset) => *offset..*offset,
            Target::Key(place) => word(hc_yaml::locate_key(text, &place.path), &[':']),
            Target::Value(place) => word(hc_yaml::locate_value(text, &place.path), &[',']),
            Target::Piece(place, piece, earlier) | Target::BadSyntax(place, piece, earlier) => {
                let start = hc_yaml::locate_value(text, &place.path);
                match text[start..].match_indices(piece.as_str()).nth(*earlier) {
                    Some((offset, _)) => start + offset..start + offset + piece.len(),
                    None => word(start, &[]),
                }
            }
        }
    }
}

impl std::fmt::Display for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.message.fmt(f)
    }
}
