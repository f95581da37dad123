//! The real Claude Code, Codex, Gemini CLI, OpenCode and Copilot CLI, each with an empty home and a scripted model.

use hc_testkit::{Model, Output, Process, Project};
use serde_json::Value;

/// Makes an ignored test for each of these agents, of a function that takes an agent's name.
macro_rules! for_each {
    ($test:ident: $($agent:ident),+) => {
        mod $test {
            $(
                #[test]
                #[ignore = "needs the agent hosts"]
                fn $agent() {
                    super::$test(stringify!($agent));
                }
            )+
        }
    };
}

macro_rules! for_each_host {
    ($test:ident) => { for_each!($test: claude, codex, gemini); };
}

macro_rules! for_each_agent {
    ($test:ident) => { for_each!($test: claude, codex, gemini, opencode, copilot); };
}

mod examples;
mod guards;
mod mcp;
mod protocol;
mod recording;
mod running;
mod sandboxed;

/// A project with the repository `repo`, its worktree `tree`, and its remote `remote.git`.
struct Workplace {
    model: Model,
    project: Project,
}

impl Workplace {
    /// For the hosts' own permissions. `agent run` makes no sandbox here, though a workspace has one.
    fn new() -> Self {
        let Self { model, project } = Self::sandboxed();
        Self { model, project: project.env("HC_SANDBOX", "off") }
    }

    fn sandboxed() -> Self {
        let model = Model::start();
        let project = Project::with_hosts(env!("CARGO_BIN_EXE_hardcopy"), &model);
        project.write("repo/src/lib.txt", "");
        let setup = "git init -q --bare remote.git && cd repo && git init -q && git add . && git commit -qm Begin
            git remote add origin ../remote.git && git worktree add -q ../tree";
        project.shell(setup).exits(0);
        Self { model, project }
    }

    /// Starts `hardcopy agent run` in `tree`. A shell reads the arguments.
    fn start(&self, arguments: &str) -> Process {
        self.start_in("tree", &format!("\"$HARDCOPY\" agent run {arguments}"))
    }

    /// Starts a command that takes the file `prompt` on its stdin.
    fn start_in(&self, folder: &str, command: &str) -> Process {
        if !self.project.path("prompt").exists() {
            self.project.write("prompt", "Do the job.");
        }
        let script = format!("cd {folder} && exec env {command} <\"$PROJECT/prompt\"");
        self.project.start(self.project.command("/bin/sh").args(["-c", &script]))
    }

    #[track_caller]
    fn run(&self, arguments: &str) -> Output {
        self.start(arguments).wait()
    }

    #[track_caller]
    fn git(&self, arguments: &str) -> String {
        self.project.shell(&format!("git {arguments}")).exits(0).stdout.trim().to_owned()
    }

    fn has_pushed(&self) -> bool {
        !self.git("-C remote.git branch").is_empty()
    }
}

/// The events of this kind in the output of `--json`.
fn events(output: &Output, kind: &str) -> Vec<Value> {
    let all = output.stdout.lines().map(|line| serde_json::from_str::<Value>(line).expect("a line of JSON"));
    all.filter(|event| event["event"] == kind).collect()
}

fn result(output: &Output) -> Value {
    events(output, "result").pop().expect("a result")
}
