//! Each cell of the sandbox's table, on markers, variables and loopback servers of the tests' own.

mod cells;
mod models;
mod network;
mod setup_cache;
mod supervision;
mod toolchains;

use std::os::unix::fs::MetadataExt;

use hc_testkit::{GitHub, Output, Project};
use serde_json::Value;

use crate::support::*;

/// How the worker is started.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct System {
    pub(crate) has_user_namespaces: bool,
    /// If the tests run as root, this has the worker run as `nobody`.
    pub(crate) is_ordinary_user: bool,
}

impl System {
    pub(crate) const USUAL: Self = Self { has_user_namespaces: true, is_ordinary_user: false };
    pub(crate) const RESTRICTED: Self = Self { has_user_namespaces: false, is_ordinary_user: false };

    /// What a command is started with. A user namespace that allows no further one is as good as none.
    pub(crate) fn prefix(self) -> String {
        let is_root = std::fs::metadata("/proc/self").is_ok_and(|own| own.uid() == 0);
        let as_user =
            if is_root && self.is_ordinary_user { "setpriv --reuid=nobody --regid=nogroup --clear-groups" } else { "" };
        let denying =
            if self.has_user_namespaces { "" } else { "bwrap --dev-bind / / --unshare-user --disable-userns" };
        format!("{as_user} {denying}")
    }
}

/// Makes a module with a test for each kind of system.
macro_rules! on_each_system {
    ($test:ident) => {
        mod $test {
            use crate::sandbox::System;

            #[test]
            fn with_namespaces() {
                super::$test(System::USUAL);
            }

            #[test]
            #[ignore = "needs bubblewrap"]
            fn with_landlock() {
                super::$test(System::RESTRICTED);
            }

            #[test]
            fn with_namespaces_as_an_ordinary_user() {
                super::$test(System { is_ordinary_user: true, ..System::USUAL });
            }

            #[test]
            #[ignore = "needs bubblewrap"]
            fn with_landlock_as_an_ordinary_user() {
                super::$test(System { is_ordinary_user: true, ..System::RESTRICTED });
            }
        }
    };
}
use on_each_system;

/// A project whose hook `job` has a workspace on the items 1 and 2.
pub(crate) struct Machine {
    pub(crate) project: Project,
    system: System,
}

impl Machine {
    pub(crate) fn new(system: System, project: Project) -> Self {
        project.host_repositories(&GitHub::start(), &["acme/web"]);
        project.write("items.json", r#"[{ "id": 1, "title": "First" }, { "id": 2, "title": "The second item" }]"#);
        // The ordinary user may not be able to reach where the binary was built.
        project.shell(r#"mkdir -p programs; ln "$HARDCOPY" programs/ || cp "$HARDCOPY" programs/"#).exits(0);
        let machine = Self { project, system };
        machine.configure("true", "run: 'true'");
        machine.hardcopy("sync").exits(0);
        machine
    }

    /// `keys` are further keys of the hook, each on a line.
    pub(crate) fn configure(&self, sandbox: &str, keys: &str) {
        let keys = keys.replace('\n', "\n    ");
        let workspace = if keys.starts_with("workspace:") { "" } else { "workspace: true\n    " };
        self.project.write(
            "hardcopy.yaml",
            format!(
                "sources: [{{ name: items, provider: file, path: items.json, type: Item }}]
workspace: {{ repository: remotes/acme/web.git, sandbox: {sandbox} }}
hooks:
  - name: job
    {workspace}{keys}\n"
            ),
        );
    }

    pub(crate) fn start(&self, arguments: &str) -> hc_testkit::Process {
        if self.system.prefix().contains("setpriv") {
            // The binary may be a link to the one that was built.
            self.project.shell("find .. ! -path '*/programs/hardcopy' -exec chown -h nobody {} +").exits(0);
        }
        let script = format!("exec {} programs/hardcopy {arguments}", self.system.prefix());
        self.project.start(self.project.command("sh").args(["-c", &script]))
    }

    #[track_caller]
    pub(crate) fn hardcopy(&self, arguments: &str) -> Output {
        self.start(arguments).wait()
    }

    /// Runs the hook on an item, and returns the run and its log.
    #[track_caller]
    pub(crate) fn run(&self, item: u32) -> (Value, String) {
        let run = self.hardcopy(&format!("--json run job items:{item} --wait")).json()[0].take();
        let log = std::fs::read_to_string(text(&run["log"])).unwrap_or_default();
        (run, log)
    }

    /// The names of those `attempts` whose script succeeds as the hook's command, and the log.
    #[track_caller]
    pub(crate) fn succeeding(&self, sandbox: &str, attempts: &[(&str, String)]) -> (String, String) {
        self.configure(sandbox, &format!("run: {}", attempts_script(attempts)));
        let (run, log) = self.run(1);
        assert_eq!(run["state"], "succeeded", "{run}\n{log}");
        (succeeded_in(&log), log)
    }
}

/// As a value in YAML. Each attempt has `$P` for the project's folder.
fn attempts_script(attempts: &[(&str, String)]) -> Value {
    let lines = attempts
        .iter()
        .map(|(name, script)| format!("if (\n{script}\n) >/dev/null; then echo; echo could {name}; fi\n"));
    format!("P=$(dirname \"$HC_CONFIG\")\n{}", lines.collect::<String>()).into()
}

fn succeeded_in(log: &str) -> String {
    log.lines().filter_map(|line| line.strip_prefix("could ")).collect::<Vec<_>>().join(" ")
}

fn names(attempts: &[(&str, String)]) -> String {
    attempts.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(" ")
}
