//! A terminal that a test types into, by way of tmux.

use std::time::{Duration, Instant};

use crate::{Project, eventually};

/// A screen that has not changed for so long shows all that the last key has done.
const AT_REST: Duration = Duration::from_secs(2);

/// A shell in a project's folder. It dies, as a closed window does, when this is dropped.
pub struct Terminal<'a> {
    project: &'a Project,
}

impl<'a> Terminal<'a> {
    /// Opens one. A project has one at a time.
    pub fn open(project: &'a Project) -> Self {
        let terminal = Self { project };
        terminal.tmux(&["new-session", "-d", "-x", "160", "-y", "60", "-e", "SHELL=/bin/bash", "/bin/bash --norc"]);
        terminal
    }

    /// Types a line, and presses Enter once that shows.
    #[track_caller]
    pub fn enter(&self, line: &str) {
        self.tmux(&["send-keys", "-l", line]);
        self.shows(line);
        self.press("Enter");
    }

    /// Presses a key, such as `C-c`.
    pub fn press(&self, key: &str) {
        self.tmux(&["send-keys", key]);
    }

    /// Picks an entry of a menu, which may ignore keys in its first moments.
    #[track_caller]
    pub fn choose(&self, entry: &str) {
        self.shows(entry);
        let mut last = (String::new(), Instant::now());
        eventually(&format!("{entry:?} is chosen"), || {
            let screen = self.screen();
            if screen != last.0 {
                last = (screen.clone(), Instant::now());
            } else if last.1.elapsed() > AT_REST {
                self.press(if screen.contains(&format!("❯ {entry}")) { "Enter" } else { "Down" });
                last.1 = Instant::now();
            }
            !screen.contains(entry)
        });
    }

    /// Waits for these words.
    #[track_caller]
    pub fn shows(&self, words: &str) {
        eventually(&format!("the terminal shows {words:?}"), || self.screen().contains(words));
    }

    /// What it shows.
    pub fn screen(&self) -> String {
        self.tmux(&["capture-pane", "-p", "-J"])
    }

    fn tmux(&self, arguments: &[&str]) -> String {
        let mut command = self.project.command("tmux");
        command.arg("-u").arg("-S").arg(self.project.path("tmp/tmux")).args(arguments);
        String::from_utf8_lossy(&command.output().expect("tmux is installed").stdout).into_owned()
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.screen());
        }
        self.tmux(&["kill-server"]);
    }
}
