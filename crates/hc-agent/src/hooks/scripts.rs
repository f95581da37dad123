//! The scripts that a hook names, and the folder in which they are to be found.
//!
//! A hook is written for its project's top folder. But its host may have started in a subfolder or
//! in a worktree that lacks uncommitted files, and the agent may have changed folder since.

use std::path::{Path, PathBuf};

use hc_template::ShellTemplate;

use crate::Hook;
use crate::hooks::checkout::project_folders;
use crate::hooks::handler::Action;

const SCRIPT_EXTENSIONS: &[&str] = &[".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl"];
/// `run` is for `uv run` and its like.
const INTERPRETERS: &[&str] =
    &[".", "source", "sh", "bash", "dash", "zsh", "python", "python3", "node", "bun", "ruby", "perl", "run"];
/// Stands for the project's folder while a command is split into words.
const PROJECT: &str = "/__project__";

/// The two folders that a hook's relative paths are resolved against.
#[derive(Clone, Debug)]
pub(crate) struct Location {
    pub(crate) cwd: PathBuf,
    /// The value of `CLAUDE_PROJECT_DIR`.
    pub(crate) project: PathBuf,
}

/// A file that a hook runs.
#[derive(Debug)]
pub(crate) struct Script {
    word: String,
    /// Whether the file is executed directly, instead of being passed to an interpreter.
    pub(crate) is_program: bool,
}

impl Script {
    pub(crate) fn path(&self, location: &Location) -> PathBuf {
        let word = Path::new(&self.word);
        match (word.strip_prefix(PROJECT), word.strip_prefix("~")) {
            (Ok(rest), _) => location.project.join(rest),
            (_, Ok(rest)) => std::env::home_dir().unwrap_or_default().join(rest),
            _ => location.cwd.join(word),
        }
    }

    /// The script's path as written, with the project's folder filled in.
    pub(crate) fn name(&self, location: &Location) -> String {
        self.word.replace(PROJECT, &location.project.to_string_lossy())
    }

    fn begins_at_cwd(&self) -> bool {
        !self.word.starts_with(['/', '~'])
    }
}

impl Hook {
    /// The words of each simple command in the hook. A word that is not known until the command runs is `None`.
    fn simple_commands(&self) -> Vec<Vec<Option<String>>> {
        let variables =
            [("${CLAUDE_PROJECT_DIR}", PROJECT), ("$CLAUDE_PROJECT_DIR", PROJECT), ("${HOME}", "~"), ("$HOME", "~")];
        let fill = |text: &str| variables.iter().fold(text.to_owned(), |text, (name, value)| text.replace(name, value));
        match &self.action {
            Action::Print => Vec::new(),
            Action::Program(words) => vec![words.iter().map(|word| Some(fill(word))).collect()],
            Action::Script | Action::Template(_) => {
                ShellTemplate::parse(&fill(&self.command), &[]).map(|script| script.commands()).unwrap_or_default()
            }
        }
    }

    /// Each file that the hook runs by its path, or passes to an interpreter.
    pub(crate) fn scripts(&self) -> Vec<Script> {
        let mut scripts = Vec::new();
        for words in self.simple_commands() {
            if let Some(Some(program)) = words.first()
                && program.contains('/')
            {
                scripts.push(Script { word: program.clone(), is_program: true });
            }
            scripts.extend(interpreted(&words).map(|word| Script { word: word.to_owned(), is_program: false }));
        }
        scripts
    }

    /// Where the hook should run so that its scripts are found. Returns `given` if they are there, or are nowhere.
    ///
    /// With `prefers_own_folder`, scripts beside the hook's settings file come before any in `given`.
    pub(crate) fn locate(&self, given: Location, prefers_own_folder: bool) -> Location {
        let scripts = self.scripts();
        let has_all = |location: &Location| scripts.iter().all(|script| script.path(location).exists());
        let moves_cwd = scripts.iter().any(Script::begins_at_cwd);
        let moves_project = moves_cwd || scripts.iter().any(|script| script.word.starts_with(PROJECT));
        if !moves_project || (!prefers_own_folder && has_all(&given)) {
            return given;
        }
        let in_folder = |folder: PathBuf| Location {
            cwd: if moves_cwd { folder.clone() } else { given.cwd.clone() },
            project: folder,
        };
        let agents_folders = [project_folders(&given.cwd), project_folders(&given.project)].concat();
        let folders = match prefers_own_folder {
            true => [self.own_folders(), agents_folders],
            false => [agents_folders, self.own_folders()],
        };
        let found = folders.into_iter().flatten().map(in_folder).find(has_all);
        found.unwrap_or(given)
    }

    /// The folders that may be the project of the hook's settings file, such as `P` for `P/guards/hooks.json`.
    fn own_folders(&self) -> Vec<PathBuf> {
        let Some(folder) = self.settings_file.as_deref().and_then(Path::parent) else { return Vec::new() };
        let mut folders = project_folders(folder);
        folders.extend(folder.parent().map(Path::to_owned));
        folders
    }
}

/// The script that a simple command gives to an interpreter, as in `python3 -u guard.py`.
fn interpreted(words: &[Option<String>]) -> Option<&str> {
    let is_interpreter = |word: &str| INTERPRETERS.contains(&word.rsplit('/').next().unwrap_or(word));
    let interpreter = words.iter().take(2).position(|word| word.as_deref().is_some_and(is_interpreter))?;
    let mut arguments = words[interpreter + 1..].iter().map(Option::as_deref);
    let operand = arguments.find(|word| word.is_none_or(|word| !word.starts_with('-') && !is_interpreter(word)))??;
    let is_path = operand.contains('/') || SCRIPT_EXTENSIONS.iter().any(|extension| operand.ends_with(extension));
    // After `-c` or `-e` comes code, which may well hold a slash.
    let is_code = operand.contains([';', '(', '\n']) || words.iter().flatten().any(|word| word == "-c");
    (is_path && !is_code).then_some(operand)
}
