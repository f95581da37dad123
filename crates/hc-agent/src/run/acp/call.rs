//! A tool call, which an agent tells in pieces.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use agent_client_protocol_schema::v1::{ContentBlock, ToolCallContent, ToolCallStatus, ToolCallUpdateFields, ToolKind};
use serde_json::{Map, Value};

use super::Profile;
use crate::host::without_dots;
use crate::run::AgentRun;
use crate::run::tool_call::ToolCall;

/// The arguments that name a file, where the call's locations may not.
const PATH_KEYS: &[&str] = &["file_path", "filePath", "path"];

#[derive(Default)]
pub(super) struct Call {
    /// Its first title. A later one describes the call, and no longer names the tool.
    title: String,
    pub(super) kind: ToolKind,
    pub(super) status: ToolCallStatus,
    arguments: Map<String, Value>,
    paths: Vec<PathBuf>,
    content: Vec<ToolCallContent>,
    raw_output: Value,
    pub(super) is_permitted: bool,
}

impl Call {
    pub(super) fn update(&mut self, fields: ToolCallUpdateFields) {
        if self.title.is_empty() {
            self.title = fields.name.or(fields.title).unwrap_or_default();
        }
        if self.kind == ToolKind::Other {
            self.kind = fields.kind.unwrap_or_default();
        }
        self.status = fields.status.unwrap_or(self.status);
        if let Some(Value::Object(arguments)) = fields.raw_input {
            self.arguments.extend(arguments);
        }
        if let Some(locations) = fields.locations.filter(|locations| !locations.is_empty()) {
            self.paths = locations.into_iter().map(|location| location.path).collect();
        }
        if let Some(content) = fields.content {
            self.content = content;
        }
        if let Some(raw_output) = fields.raw_output {
            self.raw_output = raw_output;
        }
    }

    /// OpenCode first tells of a call with nothing but its folder.
    pub(super) fn has_arguments(&self) -> bool {
        self.arguments.keys().any(|key| key != "cwd")
    }

    pub(super) fn command(&self) -> Option<String> {
        match self.arguments.get("command").filter(|_| self.kind == ToolKind::Execute)? {
            Value::Array(words) => Some(match words.iter().filter_map(Value::as_str).collect::<Vec<_>>()[..] {
                ["sh" | "bash" | "zsh" | "/bin/sh" | "/bin/bash" | "/bin/zsh", "-c" | "-lc", script] => {
                    script.to_owned()
                }
                ref words => words.iter().map(|word| hc_template::quote(word)).collect::<Vec<_>>().join(" "),
            }),
            script => script.as_str().map(str::to_owned),
        }
    }

    pub(super) fn is_edit(&self) -> bool {
        matches!(self.kind, ToolKind::Edit | ToolKind::Delete | ToolKind::Move)
    }

    /// The files that it acts on, as absolute paths.
    pub(super) fn files(&self, folder: &Path) -> Vec<PathBuf> {
        let of_arguments = PATH_KEYS.iter().filter_map(|key| self.arguments.get(*key)?.as_str()).map(Path::new);
        let of_diffs = self.content.iter().filter_map(|content| match content {
            ToolCallContent::Diff(diff) => Some(diff.path.as_path()),
            _ => None,
        });
        let named = of_arguments.chain(of_diffs).chain(self.paths.iter().map(PathBuf::as_path));
        let mut seen = HashSet::new();
        named.map(|path| without_dots(&folder.join(path))).filter(|file| seen.insert(file.clone())).collect()
    }

    /// OpenCode completes the call of a tool that does not exist, and puts the error among its arguments.
    pub(super) fn has_failed(&self) -> bool {
        self.status == ToolCallStatus::Failed || ["tool", "error"].iter().all(|key| self.arguments.contains_key(*key))
    }

    /// Claude Code's name for the tool, or else the agent's own.
    pub(super) fn tool(&self, run: &AgentRun) -> String {
        if let Some(tool) = run.mcp_server.as_ref().and_then(|server| server.full_name(&self.title))
            && !self.is_edit()
            && self.kind != ToolKind::Execute
        {
            return tool;
        }
        let is_whole_file =
            self.title == "write" || self.arguments.contains_key("content") || self.arguments.contains_key("file_text");
        let name = match self.kind {
            ToolKind::Execute => "Bash",
            ToolKind::Edit if is_whole_file => "Write",
            ToolKind::Edit | ToolKind::Move => "Edit",
            ToolKind::Delete => "Delete",
            ToolKind::Read => "Read",
            ToolKind::Search if self.title == "glob" => "Glob",
            ToolKind::Search => "Grep",
            ToolKind::Fetch => "WebFetch",
            _ => &self.title,
        };
        name.to_owned()
    }

    pub(super) fn for_transcript(&self, run: &AgentRun) -> ToolCall {
        let is_on_a_file = self.is_edit() || self.kind == ToolKind::Read;
        let file = self.files(&run.folder).into_iter().next().filter(|_| is_on_a_file);
        let main = self.command().or(file.map(|file| file.to_string_lossy().into_owned()));
        match main {
            Some(main) => ToolCall::new(&self.tool(run), main),
            None if self.has_arguments() => ToolCall::with_arguments(&self.tool(run), &self.arguments.clone().into()),
            None => ToolCall::new(&self.tool(run), &self.title),
        }
    }

    /// Its arguments as a guard expects them, once for each of its files.
    pub(super) fn inputs_for_guards(&self, folder: &Path) -> Vec<Value> {
        let mut input = Value::from(self.arguments.clone());
        if self.kind == ToolKind::Execute {
            input["command"] = self.command().unwrap_or_else(|| self.title.clone()).into();
            return vec![input];
        }
        let renamed = [
            ("content", &["file_text"][..]),
            ("old_string", &["oldString", "old_str"]),
            ("new_string", &["newString", "new_str"]),
        ];
        for (usual, own) in renamed {
            if let Some(value) = own.iter().find_map(|key| self.arguments.get(*key)) {
                input[usual] = value.clone();
            }
        }
        if let [ToolCallContent::Diff(diff)] = &self.content[..]
            && input["content"].is_null()
            && input["new_string"].is_null()
        {
            input["content"] = diff.new_text.as_str().into();
        }
        let for_file = |file: &PathBuf| {
            let mut input = input.clone();
            input["file_path"] = file.to_string_lossy().into();
            input
        };
        let files = self.files(folder);
        if files.is_empty() { vec![input] } else { files.iter().map(for_file).collect() }
    }

    pub(super) fn exit_code(&self, profile: &Profile) -> Option<i32> {
        self.raw_output.pointer(profile.exit_code_pointer?)?.as_i64()?.try_into().ok()
    }

    pub(super) fn output(&self) -> String {
        let texts = self.content.iter().filter_map(|content| match content {
            ToolCallContent::Content(content) => text_of(&content.content),
            _ => None,
        });
        let whole = self.raw_output["message"].as_str().map_or_else(|| texts.collect::<String>(), str::to_owned);
        // Copilot CLI adds this line for its model.
        whole.rsplit_once("<shellId: ").map_or(whole.as_str(), |(output, _)| output).to_owned()
    }
}

pub(super) fn text_of(block: &ContentBlock) -> Option<&str> {
    match block {
        ContentBlock::Text(block) => Some(&block.text),
        _ => None,
    }
}
