/// Each tool under Claude Code's name, and then under those of Code Puppy, Gemini CLI, Codex and Cursor.
const TOOLS: &[&[&str]] = &[
    &["Bash", "agent_run_shell_command", "run_shell_command", "Shell", "shell", "exec_command", "WriteShellStdin"],
    &["Glob", "list_files", "glob", "list_directory", "List"],
    &["Read", "read_file", "read_many_files"],
    &["Grep", "grep", "grep_search", "search_file_content"],
    &["Edit", "edit_file", "replace_in_file", "replace", "apply_patch", "StrReplace"],
    &["Write", "edit_file", "create_file", "write_file", "apply_patch"],
    &["Delete", "delete_file"],
    &["AskUserQuestion", "ask_user_question", "ask_user"],
    &["Agent", "Task", "invoke_agent", "spawn_agent"],
    &["Skill", "activate_skill"],
    &["ToolSearch", "list_or_search_skills"],
    &["WebFetch", "web_fetch", "Fetch"],
    &["WebSearch", "google_web_search"],
    &["TodoWrite", "write_todos"],
];

/// The names that different agents have for one tool. A matcher with any of a tool's names matches them all.
///
/// `edit_file` matches both `Edit` and `Write`, but `Edit` does not match `Write`. So one name may stand for
/// several tools without making them aliases of each other.
#[derive(Clone, Debug)]
pub struct Aliases(Vec<Vec<String>>);

impl Default for Aliases {
    fn default() -> Self {
        Self(TOOLS.iter().map(|names| names.iter().map(|name| (*name).to_owned()).collect()).collect())
    }
}

impl Aliases {
    /// Makes `alias` another name for `tool`, and so for each of that tool's other names.
    #[must_use]
    pub fn with(mut self, alias: &str, tool: &str) -> Self {
        if self.tools(tool).next().is_none() {
            self.0.push(vec![tool.to_owned()]);
        }
        let same = self.0.iter_mut().filter(|names| names.iter().any(|name| name == tool));
        for names in same {
            names.push(alias.to_owned());
        }
        self
    }

    /// `name`, followed by all its aliases.
    pub(crate) fn of<'a>(&'a self, name: &'a str) -> Vec<&'a str> {
        let others = self.tools(name).flatten().map(String::as_str).filter(|other| *other != name);
        [name].into_iter().chain(others).collect()
    }

    pub(crate) fn in_claude_code<'a>(&'a self, name: &'a str) -> &'a str {
        self.tools(name).next().map_or(name, |names| &names[0])
    }

    /// The known name that equals `name`, or else one that differs from it only in letter case.
    pub(crate) fn spelling(&self, name: &str) -> Option<&str> {
        let all = || self.0.iter().flatten().map(String::as_str);
        all().find(|known| *known == name).or_else(|| all().find(|known| known.eq_ignore_ascii_case(name)))
    }

    fn tools<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Vec<String>> {
        self.0.iter().filter(move |names| names.iter().any(|known| known == name))
    }
}
