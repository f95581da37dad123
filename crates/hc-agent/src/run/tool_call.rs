//! A tool call, as far as a transcript needs to know it.

use std::path::Path;

use serde_json::Value;

use super::commands;
use crate::Aliases;

/// The arguments that say most about a call, best first.
const MAIN_ARGUMENTS: &[&str] =
    &["command", "file_path", "notebook_path", "pattern", "dir_path", "path", "url", "query", "description", "prompt"];
const MAX_OTHER_INPUT_CHARS: usize = 500;
const MAX_OUTPUT_LINES: usize = 5;
const MAX_OUTPUT_LINE_CHARS: usize = 200;

#[derive(Clone, Debug)]
pub(super) struct ToolCall {
    /// Claude Code's name for the tool, or else the host's own.
    pub(super) tool: String,
    pub(super) input: String,
}

impl ToolCall {
    pub(super) fn new(tool: &str, input: impl Into<String>) -> Self {
        Self { tool: Aliases::default().in_claude_code(tool).to_owned(), input: input.into() }
    }

    pub(super) fn with_arguments(tool: &str, arguments: &Value) -> Self {
        match MAIN_ARGUMENTS.iter().find_map(|key| arguments[key].as_str()) {
            Some(main) => Self::new(tool, main),
            None => Self::new(tool, one_line(&arguments.to_string(), MAX_OTHER_INPUT_CHARS)),
        }
    }

    /// Shortens a path that is inside `folder`.
    pub(super) fn relative_to(mut self, folder: &Path) -> Self {
        if !self.is_command()
            && let Ok(inside) = Path::new(&self.input).strip_prefix(folder)
            && !inside.as_os_str().is_empty()
        {
            self.input = inside.to_string_lossy().into_owned();
        }
        self
    }

    pub(super) fn is_command(&self) -> bool {
        self.tool == "Bash"
    }

    pub(super) fn is_edit(&self) -> bool {
        ["Edit", "Write", "MultiEdit", "NotebookEdit", "Delete"].contains(&self.tool.as_str())
    }

    /// What an MCP server's tool does is unknown, so it may change something too.
    pub(super) fn may_change_something(&self) -> bool {
        self.is_edit() || self.tool.starts_with("mcp_") || (self.is_command() && !commands::only_reads(&self.input))
    }
}

/// The text with each run of white space as one space, and `…` in place of what is past `max_chars`.
pub(super) fn one_line(text: &str, max_chars: usize) -> String {
    let mut chars = text.split_whitespace().flat_map(|word| " ".chars().chain(word.chars())).skip(1);
    let mut line: String = chars.by_ref().take(max_chars).collect();
    if chars.next().is_some() {
        line.pop();
        line.push('…');
    }
    line
}

/// The end of a tool's output, with no colours and no blank lines.
pub(super) fn last_lines(output: &str) -> String {
    let plain = output.lines().rev().map(|line| anstream::adapter::strip_str(line).to_string());
    let shortened = plain.map(|line| one_line(&line, MAX_OUTPUT_LINE_CHARS));
    let mut lines: Vec<String> = shortened.filter(|line| !line.is_empty()).take(MAX_OUTPUT_LINES).collect();
    lines.reverse();
    lines.join("\n")
}
