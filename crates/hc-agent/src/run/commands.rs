//! The shell commands that an agent may run, each given by its first words.

use std::sync::LazyLock;

use hc_template::{ShellTemplate, quote};
use regex::Regex;

use super::AgentRun;
use super::briefing::REPORT_COMMAND;

/// Git's subcommands are listed one by one. To allow `git` and refuse `git push` would let `git -C . push` through.
const GIT_READS: &[&str] = &[
    "blame",
    "cat-file",
    "config --get",
    "describe",
    "diff",
    "grep",
    "log",
    "ls-files",
    "ls-tree",
    "merge-base",
    "rev-list",
    "rev-parse",
    "shortlog",
    "show",
    "status",
];
const GIT_WRITES: &[&str] = &[
    "add",
    "apply",
    "branch",
    "checkout",
    "cherry-pick",
    "clean",
    "commit",
    "config user.email",
    "config user.name",
    "fetch",
    "merge",
    "mv",
    "pull",
    "rebase",
    "reset",
    "restore",
    "revert",
    "rm",
    "stash",
    "switch",
    "tag",
];
pub(super) const GIT_PUSH: &str = "git push";

/// Programs that change nothing, as agents use them.
const READING_PROGRAMS: &[&str] = &[
    "[", "cat", "cd", "cut", "diff", "du", "echo", "file", "find", "grep", "head", "jq", "ls", "nl", "printf", "pwd",
    "rg", "sed -n", "sleep", "sort", "stat", "tail", "test", "tr", "tree", "true", "uniq", "wc", "which",
];
/// Those of them that an argument can have write a file, or run another program.
const WRITING_WITH_A_FLAG: &[&str] = &["find", "rg", "sed -n", "sort", "tree", "uniq"];
/// These run the program or the script that is named next. Alone, they would allow any.
const LAUNCHERS: &[&str] = &[
    "bundle exec",
    "bunx",
    "go run",
    "hatch run",
    "npm exec",
    "npm run",
    "npx",
    "pdm run",
    "pipenv run",
    "pipx run",
    "pnpm dlx",
    "pnpm exec",
    "pnpm run",
    "poetry run",
    "uv run",
    "uvx",
    "yarn run",
];
/// So do these, unless a flag gives them code to run. A version may follow the name.
const INTERPRETERS: &[&str] = &["bash", "env", "node", "perl", "php", "python", "ruby", "sh", "sudo", "xargs", "zsh"];
const MAX_PREFIX_WORDS: usize = 12;
const HARMLESS_REDIRECTIONS: &[&str] = &["2>&1", ">&2", ">/dev/null", "> /dev/null"];
/// An escaped character, or text in quotes with no command in it.
static QUOTED_TEXT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"\\.|'[^']*'|"[^"\\$`]*""#).expect("a valid pattern"));

/// Refuses `,`, `(`, `)`, `*` and control characters. Hosts read them as rule syntax, so the rule would allow
/// something else.
pub(super) fn check_prefix(prefix: &str) -> Result<(), String> {
    if prefix.trim().is_empty() {
        return Err("an allowed command is empty".to_owned());
    }
    match prefix.chars().find(|c| ",()*".contains(*c) || c.is_control()) {
        Some(c) => {
            Err(format!("`{prefix}` cannot be allowed, since it has {c:?}; give only the first words of one command"))
        }
        None => Ok(()),
    }
}

/// The first words of each command that this run allows.
pub(super) fn allowed(run: &AgentRun) -> Vec<String> {
    let writes = if run.read_only { &[] } else { GIT_WRITES };
    let git = GIT_READS.iter().chain(writes).map(|subcommand| format!("git {subcommand}"));
    let report = run.can_ask.then(|| REPORT_COMMAND.to_owned());
    git.chain(report).chain(run.allow.iter().map(|prefix| prefix.trim().to_owned())).collect()
}

pub(super) fn allows_any(run: &AgentRun) -> bool {
    run.is_sandboxed && run.allow.is_empty() && !run.read_only
}

pub(super) fn may_push(run: &AgentRun) -> bool {
    run.allow.iter().map(|prefix| prefix.trim()).any(|prefix| prefix == "git" || begins_with(prefix, GIT_PUSH))
}

/// Whether the run allows each command of a script, for an agent that leaves this decision to hardcopy.
pub(super) fn is_allowed(script: &str, run: &AgentRun) -> bool {
    let allowed = allowed(run);
    // With no sandbox, even these could read any of the user's files.
    let is_harmless = |program: &&str| *program == "cd" || (run.is_sandboxed && !WRITING_WITH_A_FLAG.contains(program));
    let prefixes = || allowed.iter().map(String::as_str).chain(READING_PROGRAMS.iter().copied().filter(is_harmless));
    let commands = simple_commands(script);
    let may_write_anywhere = may_redirect(&QUOTED_TEXT.replace_all(script, "")) || script.contains("--output");
    !commands.is_empty()
        && commands.iter().all(|command| prefixes().any(|prefix| begins_with(command, prefix)))
        && (!may_write_anywhere || (run.is_sandboxed && !run.read_only))
}

/// Whether a script is known to change nothing. This is used to judge a finished run, and never to permit a command.
pub(super) fn only_reads(script: &str) -> bool {
    let commands = simple_commands(script);
    !may_redirect(script) && !commands.is_empty() && commands.iter().all(|command| is_reading(command))
}

fn may_redirect(script: &str) -> bool {
    HARMLESS_REDIRECTIONS.iter().fold(script.to_owned(), |rest, harmless| rest.replace(harmless, "")).contains('>')
}

/// The flags that would allow a script, such as `--allow 'npm test'`.
pub(super) fn flags_to_allow(script: &str, run: &AgentRun) -> Option<String> {
    if allows_any(run) {
        return None;
    }
    let allowed = allowed(run);
    let mut missing = simple_commands(script);
    missing.retain(|command| !allowed.iter().any(|prefix| begins_with(command, prefix)));
    // Claude Code runs read-only programs without a rule, so suggest them only if nothing else is missing.
    if !missing.iter().all(|command| is_reading(command)) {
        missing.retain(|command| !is_reading(command));
    }
    let mut flags: Vec<String> = Vec::new();
    for prefix in missing.iter().filter_map(|command| prefix_of(command)).filter(|it| check_prefix(it).is_ok()) {
        let flag = format!("--allow {}", quote(&prefix));
        if !flags.contains(&flag) {
            flags.push(flag);
        }
    }
    (!flags.is_empty()).then(|| flags.join(" "))
}

/// Each command of a script, up to its first word that is not known until it runs.
fn simple_commands(script: &str) -> Vec<String> {
    let commands = ShellTemplate::parse(script, &[]).map(|script| script.commands()).unwrap_or_default();
    commands.into_iter().map(|words| words.into_iter().map_while(|word| word).collect::<Vec<_>>().join(" ")).collect()
}

fn is_reading(command: &str) -> bool {
    match command.strip_prefix("git ") {
        Some(rest) => GIT_READS.iter().any(|subcommand| begins_with(rest, subcommand)),
        None => READING_PROGRAMS.iter().any(|program| begins_with(command, program)),
    }
}

/// The fewest first words that say what a command does. There are none if any such words would allow all code.
fn prefix_of(command: &str) -> Option<String> {
    let command = command.match_indices(' ').nth(MAX_PREFIX_WORDS - 1).map_or(command, |(end, _)| &command[..end]);
    let (program, arguments) = command.split_once(' ').unwrap_or((command, ""));
    let name = program.rsplit('/').next().unwrap_or(program).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let launcher = match LAUNCHERS.iter().find(|launcher| begins_with(command, launcher)) {
        Some(launcher) => Some((*launcher).to_owned()),
        None if name == "python" && begins_with(arguments, "-m") => Some(format!("{program} -m")),
        None => INTERPRETERS.contains(&name).then(|| program.to_owned()),
    };
    if let Some(launcher) = launcher {
        let launched = command[launcher.len()..].trim_start();
        let is_named = !launched.is_empty() && !launched.starts_with('-');
        return is_named.then(|| Some(format!("{launcher} {}", prefix_of(launched)?)))?;
    }
    let is_subcommand = |word: &&str| {
        word.starts_with(|c: char| c.is_ascii_lowercase()) && word.chars().all(|c| c.is_ascii_lowercase() || c == '-')
    };
    Some(match arguments.split(' ').next().filter(is_subcommand) {
        Some(subcommand) => format!("{program} {subcommand}"),
        // Never suggest `git` alone, which would allow a push.
        None if program == "git" => command.to_owned(),
        None => program.to_owned(),
    })
}

fn begins_with(command: &str, words: &str) -> bool {
    command.strip_prefix(words).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
}
