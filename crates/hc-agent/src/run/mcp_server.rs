//! An MCP server for one run.

use std::path::PathBuf;

use serde_json::{Value, json};

/// A server on stdio, which the host starts with this process's environment. Nothing is written to the agent's
/// folder or to the user's settings for it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct McpServer {
    /// What the host calls it. Use only letters, digits and `-`.
    pub name: String,
    /// Its program.
    pub program: PathBuf,
    /// That program's arguments.
    pub arguments: Vec<String>,
    /// Its tools that do none of the agent's work, and so do not make up for changes that were refused.
    pub passive_tools: Vec<String>,
    /// Its tool with which the agent reports progress. Once that is called, other calls are not reported as progress.
    pub progress_tool: Option<String>,
}

impl McpServer {
    /// The server that this program is, with no arguments.
    pub fn new(name: impl Into<String>, program: impl Into<PathBuf>) -> Self {
        Self {
            name: name.into(),
            program: program.into(),
            arguments: Vec::new(),
            passive_tools: Vec::new(),
            progress_tool: None,
        }
    }

    /// The keys that every host has for a server.
    pub(super) fn settings(&self) -> Value {
        json!({ "command": self.program.to_string_lossy(), "args": self.arguments })
    }

    /// The names of this process's variables, for a host that passes on only those that it is told to.
    pub(super) fn inherited_variables() -> Vec<String> {
        let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        names.filter(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')).collect()
    }

    /// Claude Code's name for one of its tools, if `called` is any agent's name for one.
    pub(super) fn full_name(&self, called: &str) -> Option<String> {
        let rest = called.trim_start_matches("mcp__").strip_prefix(&self.name)?;
        let tool = ["__", "_", "-"].iter().find_map(|separator| rest.strip_prefix(separator))?;
        tool.chars().all(|c| c.is_ascii_alphanumeric() || c == '_').then(|| format!("mcp__{}__{tool}", self.name))
    }

    pub(super) fn changes_nothing(&self, called: &str) -> bool {
        self.passive_tools.iter().any(|tool| self.is_named(tool, called))
    }

    pub(super) fn reports_progress(&self, called: &str) -> bool {
        self.progress_tool.as_ref().is_some_and(|tool| self.is_named(tool, called))
    }

    /// Gemini CLI joins the parts with one underscore, and the others with two.
    fn is_named(&self, tool: &str, called: &str) -> bool {
        ["__", "_"].iter().any(|separator| called == ["mcp", &self.name, tool].join(separator))
    }
}
