//! A handler's `if`, such as `Bash(git *)` or `Edit(*.ts)`. If the event lacks the command or file, the hook runs.

use std::path::Path;

use glob::{MatchOptions, Pattern};

use super::{LazyRegex, Subject, is_name_char};
use crate::Event;

const FILE_TOOLS: &[&str] = &["Read", "Edit", "Write", "MultiEdit", "NotebookEdit"];
/// Words that may stand before the name of the program that a command runs.
const PREFIXES: &[&str] =
    &["!", "{", "if", "then", "elif", "else", "while", "until", "do", "time", "nohup", "nice", "env", "command"];

#[derive(Clone, Debug)]
pub(crate) struct Rule {
    tool: String,
    detail: Detail,
}

#[derive(Clone, Debug)]
enum Detail {
    Any,
    Command(LazyRegex),
    File(Pattern),
}

impl Rule {
    pub(crate) fn parse(written: &str) -> Result<Self, String> {
        let (tool, detail) =
            written.trim().strip_suffix(')').and_then(|rest| rest.split_once('(')).unwrap_or((written.trim(), "*"));
        if tool.is_empty() || !tool.chars().all(|c| is_name_char(c) || c == '*') {
            return Err(format!("`{written}` is no rule; write one such as `Bash(git *)` or `Edit(*.ts)`"));
        }
        let detail = match detail {
            "" | "*" => Detail::Any,
            _ if tool == "Bash" => {
                let pattern = match detail.strip_suffix(" *").or(detail.strip_suffix(":*")) {
                    Some(words) => format!("^{}( .*)?$", wildcard(words)),
                    None => format!("^{}$", wildcard(detail)),
                };
                Detail::Command(LazyRegex::new(&pattern, false)?)
            }
            _ if FILE_TOOLS.contains(&tool) => {
                let anywhere = format!("**/{}", detail.trim_start_matches("./").trim_start_matches(['~', '/']));
                Detail::File(
                    Pattern::new(&anywhere).map_err(|error| format!("`{detail}` is no valid glob: {}", error.msg))?,
                )
            }
            _ => Detail::Any,
        };
        Ok(Self { tool: tool.to_owned(), detail })
    }

    pub(crate) fn holds(&self, subject: Subject<'_>, event: &Event) -> bool {
        let is_named = |name: &&str| match self.tool.strip_suffix('*') {
            Some(start) => name.starts_with(start),
            // `Edit` covers every tool that edits, and `mcp__SERVER` covers every tool of that server.
            None if self.tool == "Edit" => FILE_TOOLS[1..].contains(name),
            None => name.strip_prefix(&self.tool).is_some_and(|rest| rest.is_empty() || rest.starts_with("__")),
        };
        event.field("tool_name").is_string()
            && subject.names.iter().any(is_named)
            && match &self.detail {
                Detail::Any => true,
                Detail::Command(pattern) => event.field("tool_input")["command"].as_str().is_none_or(|line| {
                    pattern.is_match(line) || commands(line).iter().any(|command| pattern.is_match(command))
                }),
                Detail::File(pattern) => subject.file.is_none_or(|file| {
                    let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
                    event.cwd().join(file).ancestors().any(|path: &Path| pattern.matches_path_with(path, options))
                }),
            }
    }
}

/// Each simple command in a line, from its program on. The `;` in `echo 'a; b'` does not split the line. But
/// if the line has a command substitution, a here-document, a comment or `$'…'`, quotes cannot be tracked
/// reliably, so quoted operators split it too.
fn commands(line: &str) -> Vec<String> {
    let tracks_quotes = !["$(", "`", "<<", "#", "$'"].iter().any(|opener| line.contains(opener));
    let mut quote = None;
    let mut is_escaped = false;
    let ends_command = |c: char| {
        match (std::mem::take(&mut is_escaped), quote, c) {
            (true, ..) => {}
            (_, None | Some('"'), '\\') => is_escaped = true,
            (_, None, '\'' | '"') if tracks_quotes => quote = Some(c),
            (_, None, _) => return ";&|\n()`".contains(c),
            (_, Some(open), _) => quote = quote.filter(|_| open != c),
        }
        false
    };
    let is_prefix = |word: &&str| {
        PREFIXES.contains(word) || word.split_once('=').is_some_and(|(name, _)| name.chars().all(is_name_char))
    };
    let from_program = |command: &str| command.split_whitespace().skip_while(is_prefix).collect::<Vec<_>>().join(" ");
    line.split(ends_command).map(from_program).collect()
}

/// A regex for text in which `*` stands for anything.
fn wildcard(text: &str) -> String {
    text.split('*').map(regex::escape).collect::<Vec<_>>().join(".*")
}
