//! Whether the Gemini CLI that called this hook has a person at its terminal.
//!
//! The payload does not say. Without a person, Gemini CLI waits for ever for the answer to an `ask`.

use std::fs;

const SHELLS: &[&str] = &["sh", "bash", "dash", "zsh"];

/// Returns false if it cannot tell, as on a system without `/proc`.
pub(super) fn is_interactive() -> bool {
    let is_ci = ["CI", "GITHUB_ACTIONS"].iter().any(|name| std::env::var(name).is_ok_and(|value| value == "true"));
    let Some(host) = calling_program().filter(|_| !is_ci) else { return false };

    let is_terminal = |descriptor: u8| {
        let file = fs::read_link(format!("/proc/{host}/fd/{descriptor}")).unwrap_or_default();
        file.starts_with("/dev/pts") || file.to_string_lossy().starts_with("/dev/tty")
    };
    let Ok(arguments) = fs::read_to_string(format!("/proc/{host}/cmdline")) else { return false };
    is_terminal(0) && is_terminal(1) && !arguments.split('\0').any(is_headless_flag)
}

fn is_headless_flag(argument: &str) -> bool {
    let name = argument.split('=').next().unwrap_or(argument);
    match name.strip_prefix("--") {
        Some(long) => long == "prompt",
        // Short flags may stand together, as in `-yp`.
        None => name.starts_with('-') && name.contains('p'),
    }
}

/// The pid of the nearest ancestor that is not a shell.
fn calling_program() -> Option<u32> {
    let mut pid = std::os::unix::process::parent_id();
    loop {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        let field = |name: &str| status.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
        if !SHELLS.contains(&field("Name:")?) {
            return Some(pid);
        }
        pid = field("PPid:")?.parse().ok()?;
    }
}
