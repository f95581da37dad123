//! Mistakes in the commands that start a coding agent.

use std::path::Path;

use hc_agent::Agent;
use hc_engine::{CommandText, Diagnostic};
use hc_provider::Finding;
use hc_template::ShellTemplate;

use crate::confine::{agents_in, arguments_of_agent, values};

struct BareHost {
    program: &'static str,
    /// The arguments that make it run without a person.
    headless: &'static [&'static str],
    /// How each argument begins that may let the agent change something.
    permissions: &'static [&'static str],
}

const HOSTS: &[BareHost] = &[
    BareHost {
        program: "claude",
        headless: &["-p", "--print"],
        permissions: &["--permission-", "--allowedTools", "--allowed-tools", "--dangerously-", "--settings"],
    },
    BareHost {
        program: "codex",
        headless: &["exec", "e"],
        permissions: &[
            "-s",
            "--sandbox",
            "--full-auto",
            "--yolo",
            "--dangerously-bypass-approvals",
            "-p",
            "--profile",
            "sandbox_mode",
            "default_permissions",
        ],
    },
    BareHost {
        program: "gemini",
        headless: &["-p", "--prompt"],
        permissions: &["-y", "--yolo", "--approval-mode", "--allowed-tools", "--policy"],
    },
];

pub(super) fn lint(command: &CommandText<'_>) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    for words in command.template.commands() {
        let mut words = words.iter().flatten().map(String::as_str);
        let Some(path) = words.next() else { continue };
        let arguments: Vec<&str> = words.collect();
        let program = path.rsplit('/').next().unwrap_or(path);
        let span = command.text.find(path).map_or(0..0, |start| start..start + path.len());
        let mut warn = |message: &str, help: &str| warnings.push(command.warning(span.clone(), message, help));

        if let Some(flag) = headless_without_permissions(program, &arguments) {
            warn(
                &format!("`{program} {flag}` has no permission flag, so it will change nothing and still exit 0"),
                &format!("use `hardcopy agent run {program}`, with the prompt in `stdin`"),
            );
        }
        if program != "hardcopy" || arguments_of_agent(&arguments).is_none() {
            continue;
        }
        let needs_prompt = arguments.windows(2).any(|pair| pair == ["agent", "run"]);
        if needs_prompt && !command.has_stdin && !command.text.contains(['|', '<']) {
            warn("the agent has no prompt", "give the hook a `stdin`");
        }
        let (agent, fallback) = agents_in(&arguments);
        let names_program = values(&arguments, "--program").next().is_some();
        if agent == Some(Agent::ACP) && !names_program && !command.text.contains("--program") {
            warn("`acp` is any agent that speaks the protocol", "name its program with --program");
        }
        let programs = agent.filter(|_| !names_program).into_iter().chain(fallback).filter_map(Agent::program);
        for program in programs.filter(|program| !command.sets_path && which::which(program).is_err()) {
            warn(&format!("`{program}` is not on PATH"), "install it, or name it with --program");
        }
    }
    warnings
}

/// The argument that makes this command a headless host, if nothing gives that host a permission.
fn headless_without_permissions<'a>(program: &str, arguments: &[&'a str]) -> Option<&'a str> {
    let host = HOSTS.iter().find(|host| host.program == program)?;
    let is_permission = |argument: &&str| host.permissions.iter().any(|start| argument.starts_with(start));
    let is_headless = |argument: &&str| host.headless.contains(&argument.split('=').next().unwrap_or(argument));
    arguments.iter().copied().find(is_headless).filter(|_| !arguments.iter().any(is_permission))
}

/// The program of each agent that the command starts with `hardcopy agent`.
pub(super) fn agents(command: &ShellTemplate) -> Vec<String> {
    let programs = |words: Vec<Option<String>>| {
        let words: Vec<String> = words.into_iter().flatten().collect();
        let arguments = arguments_of_agent(&words).unwrap_or_default();
        let (agent, fallback) = agents_in(arguments);
        let first = values(arguments, "--program").next().or(agent.and_then(Agent::program));
        first.into_iter().chain(fallback.and_then(Agent::program)).map(str::to_owned).collect::<Vec<_>>()
    };
    command.commands().into_iter().flat_map(programs).collect()
}

pub(super) fn probe(program: &str, folder: &Path) -> Finding {
    let path = match (program.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => program.into(),
    };
    let found = which::which_in(path, std::env::var_os("PATH"), folder);
    Finding::new(program, "installed", found.map(drop).map_err(|_| "it is not on PATH; install it"))
}
