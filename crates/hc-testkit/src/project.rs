//! A folder with a config, in which the real binary runs with an environment of its own.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::Value;

use crate::{Database, GitHub, TOKEN, wait_for};

/// Programs on each project's `PATH`, for hooks to call.
const PROGRAMS: [(&str, &str); 4] = [
    // Appends its arguments to `ran`, as one line.
    ("record", r#"printf '%s\n' "$*" >>"$PROJECT/ran""#),
    // Waits for the file with this name, or `go`, and gives up when the project is gone.
    ("hold", r#"until [ -e "$PROJECT/${1:-go}" ]; do [ -d "$PROJECT" ] || exit 1; sleep 0.02; done"#),
    // Leaves its exact arguments in a file of the run's own.
    (
        "claude",
        r#"printf '%s\0' "$@" >"$PROJECT/.$HC_RUN_ID" && mv "$PROJECT/.$HC_RUN_ID" "$PROJECT/claude-$HC_RUN_ID""#,
    ),
    // Keeps the machine's own `gh`, and its token, out of reach.
    ("gh", "exit 1"),
];

/// A scratch project, which is removed when dropped.
#[derive(Debug)]
pub struct Project {
    binary: PathBuf,
    root: PathBuf,
    env: Vec<(String, String)>,
    processes: AtomicUsize,
    database: Option<Arc<Database>>,
    _folder: tempfile::TempDir,
}

/// How a command ended.
#[derive(Debug)]
pub struct Output {
    /// Its exit status, unless a signal ended it.
    pub code: Option<i32>,
    /// What it printed.
    pub stdout: String,
    /// What it reported.
    pub stderr: String,
}

/// A command that is still going, and is killed when dropped.
#[derive(Debug)]
pub struct Process {
    child: Child,
    streams: [PathBuf; 2],
}

impl Project {
    /// An empty project for this `hardcopy`. Its path has a space and a quote in it, as people's do.
    pub fn new(binary: impl Into<PathBuf>) -> Self {
        Self::new_in(&std::env::temp_dir(), binary.into())
    }

    pub(crate) fn new_in(parent: &Path, binary: PathBuf) -> Self {
        let folder = tempfile::tempdir_in(parent).expect("a temporary folder");
        let root = folder.path().canonicalize().expect("a real path").join("ada's project");
        let project = Self { binary, root, env: Vec::new(), processes: 0.into(), database: None, _folder: folder };
        for (name, script) in PROGRAMS.iter() {
            project.program(name, script);
        }
        project
    }

    /// Sets a variable for every command.
    #[must_use]
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Makes this server the project's GitHub.
    #[must_use]
    pub fn on(self, github: &GitHub) -> Self {
        self.env("GITHUB_API_URL", &github.url()).env("GITHUB_TOKEN", TOKEN)
    }

    /// Makes a bare repository in `remotes/` for each of these names, and has git go there in place of `github`.
    pub fn host_repositories(&self, github: &GitHub, names: &[&str]) {
        self.host_repositories_of(&github.url(), names);
    }

    /// The same, for the server at any URL.
    pub fn host_repositories_of(&self, url: &str, names: &[&str]) {
        let script = r#"set -e; mkdir -p home; git config --global "url.$PROJECT/remotes/.insteadOf" "$0/"
            for name; do
                git init -q -b main first; echo "$name" >first/README.md; git -C first add .
                git -C first -c user.name=Ada -c user.email=ada@example.com commit -qm Begin
                git clone -q --bare first "remotes/$name.git"; rm -rf first
            done"#;
        self.start(self.command("/bin/sh").args(["-c", script, url]).args(names)).wait().exits(0);
    }

    /// Has each [`config`](Self::config) name this database as its store.
    #[must_use]
    pub fn in_database(mut self, database: Arc<Database>) -> Self {
        let url = database.url.clone();
        self.database = Some(database);
        self.env("DATABASE_URL", &url)
    }

    /// The path of a file in it.
    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    /// Replaces a file in one step.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        let draft = self.path(".draft");
        let written = fs::create_dir_all(path.parent().unwrap_or(&self.root));
        written
            .and_then(|()| fs::write(&draft, content))
            .and_then(|()| fs::rename(draft, path))
            .expect("a writable folder");
    }

    /// Replaces `hardcopy.yaml`. Unless it speaks of the sandbox, that is widened to the project's folder,
    /// where `record` and `hold` meet the test.
    pub fn config(&self, yaml: &str) {
        let widened = "workspace: { sandbox: { write: ., env: PROJECT }";
        let yaml = match format!("\n{yaml}").split_once("\nworkspace: {") {
            _ if !yaml.contains("workspace") || yaml.contains("sandbox:") || self.path(".bin/claude").is_symlink() => {
                yaml.to_owned()
            }
            Some((before, after)) => format!("{before}\n{widened},{after}")[1..].to_owned(),
            None => format!("{widened} }}\n{yaml}"),
        };
        let needs_store = self.database.is_some() && !yaml.starts_with("store:");
        self.write("hardcopy.yaml", format!("{}{yaml}", if needs_store { "store: ${DATABASE_URL}\n" } else { "" }));
    }

    /// Puts a shell script on the `PATH`.
    pub fn program(&self, name: &str, script: &str) {
        let name = format!(".bin/{name}");
        self.write(&name, format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(self.path(&name), fs::Permissions::from_mode(0o755)).expect("a file of our own");
    }

    /// A file's text, which is empty if there is no such file.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// What hooks have given to `record` so far.
    pub fn ran(&self) -> Vec<String> {
        self.read("ran").lines().map(str::to_owned).collect()
    }

    /// Any program, with the project's folder and environment. `$HARDCOPY` is the binary.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let path = format!("{}:{}", self.path(".bin").display(), std::env::var("PATH").unwrap_or_default());
        let mut command = Command::new(program.as_ref());
        command.env_clear().env("PATH", path).env("HOME", self.path("home")).env("PROJECT", &self.root);
        command
            .env("HARDCOPY", &self.binary)
            .env("TMPDIR", self.root.with_file_name(""))
            .envs(self.env.iter().cloned())
            .current_dir(&self.root)
            .stdin(Stdio::null());
        command
    }

    /// `hardcopy`, as a [`command`](Self::command).
    pub fn hardcopy(&self) -> Command {
        self.command(&self.binary)
    }

    /// Starts `hardcopy` with these arguments, which are split at spaces.
    pub fn spawn(&self, arguments: &str) -> Process {
        self.start(self.hardcopy().args(arguments.split_whitespace()))
    }

    /// Starts a [`command`](Self::command) in a process group of its own, as a terminal does.
    pub fn start(&self, command: &mut Command) -> Process {
        let number = self.processes.fetch_add(1, Ordering::Relaxed);
        let streams = ["out", "err"].map(|stream| self.root.with_file_name(format!("{number}.{stream}")));
        let [stdout, stderr] = streams.each_ref().map(|path| File::create(path).expect("a writable folder"));
        Process {
            child: command.stdout(stdout).stderr(stderr).process_group(0).spawn().expect("the program starts"),
            streams,
        }
    }

    /// Runs `hardcopy` to its end.
    #[track_caller]
    pub fn run(&self, arguments: &str) -> Output {
        self.spawn(arguments).wait()
    }

    /// Runs a shell script to its end.
    #[track_caller]
    pub fn shell(&self, script: &str) -> Output {
        self.start(self.command("/bin/sh").args(["-c", script])).wait()
    }

    /// Runs `hardcopy --json`, which must succeed.
    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        self.run(&format!("--json {arguments}")).exits(0).json()
    }

    /// The pid of each process that is a worker for its store.
    pub fn workers(&self) -> Vec<u32> {
        let folders = [".hardcopy/hardcopy.db-locks", ".hardcopy/locks"].map(|folder| fs::read_dir(self.path(folder)));
        let locks = folders.into_iter().flatten().flatten().flatten();
        let held = locks.filter(|lock| File::open(lock.path()).is_ok_and(|file| file.try_lock_shared().is_err()));
        held.filter_map(|lock| lock.file_name().to_str()?.strip_prefix("worker-")?.split('-').next()?.parse().ok())
            .collect()
    }

    /// Ends every worker with `kill -9`, and returns how many there were.
    pub fn kill_workers(&self) -> usize {
        let mut workers = self.workers();
        workers.sort_unstable();
        workers.dedup();
        workers.iter().filter(|worker| kill_process(pid(**worker), Signal::KILL).is_ok()).count()
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        self.kill_workers();
    }
}

impl Process {
    /// Its pid.
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// What it has printed so far, and its exit status if it has one.
    pub fn output(&mut self) -> Output {
        let code = self.child.try_wait().expect("a child of ours").and_then(|status| status.code());
        let [stdout, stderr] = self
            .streams
            .each_ref()
            .map(|path| String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned());
        Output { code, stdout, stderr }
    }

    /// Suspends it, as when its machine sleeps, or lets it go on.
    pub fn freeze(&self, is_frozen: bool) {
        kill_process(pid(self.pid()), if is_frozen { Signal::STOP } else { Signal::CONT }).expect("it is still there");
    }

    /// Whether it has yet to end.
    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().expect("a child of ours").is_none()
    }

    /// Waits for its end.
    #[track_caller]
    pub fn wait(mut self) -> Output {
        wait_for("the command has ended", || (!self.is_running()).then(|| self.output()))
    }

    /// Sends TERM to its group, as a timeout does, and waits for its end.
    #[track_caller]
    pub fn terminate(self) -> Output {
        kill_process_group(pid(self.pid()), Signal::TERM).expect("it is still there");
        self.wait()
    }

    /// Presses Ctrl-C, and waits for its end.
    #[track_caller]
    pub fn interrupt(self) -> Output {
        kill_process_group(pid(self.pid()), Signal::INT).expect("it is still there");
        self.wait()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

impl Output {
    /// Asserts its exit status.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that it printed or reported this.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(
            self.stdout.contains(words) || self.stderr.contains(words),
            "no {words:?} in:\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    /// Its stdout, which must be JSON.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in {self:#?}"))
    }
}

fn pid(pid: u32) -> Pid {
    i32::try_from(pid).ok().and_then(Pid::from_raw).expect("a real pid")
}
