//! The hooks that an agent waits for at each step.

use std::fs::File;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::Result;
use hc_agent::{Dialect, Event, HookEngine};
use hc_testkit::Project;
use serde_json::{Value, json};

use super::Bench;
use super::measure::{median, time};

const MATCHERS: [&str; 6] = ["Bash", "Edit|Write", "mcp__*", ".py", "Edit && (.js || *.ts)", r"src/.*\.rs$"];

fn config(matchers: usize) -> Value {
    let groups = MATCHERS
        .iter()
        .cycle()
        .take(matchers)
        .map(|matcher| json!({ "matcher": matcher, "hooks": [{ "command": "exit 1" }] }));
    json!({ "PreToolUse": groups.collect::<Value>() })
}

/// How much longer than `true` a command takes, with the file `payload` on stdin.
fn overhead(
    project: &Project,
    arguments: &str,
    payload: &str,
    prepare: impl Fn() -> Result<Duration>,
) -> Result<Duration> {
    let run = |mut command: Command| time(command.stdin(File::open(project.path(payload))?));
    let floor = median(201, || run(project.command("/usr/bin/true")))?;
    Ok(median(201, || prepare().and_then(|_| run(hardcopy(project, arguments))))?.saturating_sub(floor))
}

fn hardcopy(project: &Project, arguments: &str) -> Command {
    let mut command = project.hardcopy();
    command.args(arguments.split(' '));
    command
}

pub(super) fn engine(bench: &mut Bench) -> Result<()> {
    let project = Project::new(&bench.binary);
    let input = json!({ "file_path": "/home/ada/project/docs/notes.md" });
    project.write("hooks.json", config(MATCHERS.len()).to_string());
    project.write("event", json!({ "tool_name": "Read", "tool_input": input }).to_string());
    let cost = overhead(&project, "agent hook PreToolUse --settings hooks.json", "event", || Ok(Duration::ZERO))?;
    bench.report(
        "`agent hook` with six matchers, none of which holds",
        format!("{cost:.1?} more than `true`"),
        "within 2 ms",
        cost.as_millis() < 2,
    );

    let engine = HookEngine::new(Dialect::CodePuppy, &config(600))?;
    let event = Event::new("PreToolUse").tool("Read", input);
    let each = median(1001, || {
        let began = Instant::now();
        anyhow::ensure!(engine.hooks_for(&event).is_empty(), "a matcher held");
        Ok(began.elapsed() / 600)
    })?;
    bench.report("One of those matchers, in the library", format!("{each:?}"), "under 1 µs", each.as_micros() < 1);
    Ok(())
}

pub(super) fn discuss(bench: &mut Bench) -> Result<()> {
    let project = Project::new(&bench.binary);
    for n in 0..20_000 {
        project.write(&format!("src/{}/{n}.rs", n % 100), "");
    }
    for n in 0..20 {
        project.write(&format!(".discuss/topic/decisions/{n}.md"), "Decided");
    }
    project.write(".discuss/topic/outline.md", "# Topic");
    project.write(".discuss/topic/meta.yaml", "config: { stale_threshold: 1000 }");
    project.write(
        "edit",
        json!({ "tool_name": "Edit", "tool_input": { "file_path": ".discuss/topic/outline.md" } }).to_string(),
    );
    project.write("stop", "{}");
    let track = overhead(&project, "discuss track", "edit", || Ok(Duration::ZERO))?;
    let check = overhead(&project, "discuss check", "stop", || {
        time(hardcopy(&project, "discuss track").stdin(File::open(project.path("edit"))?))
    })?;
    anyhow::ensure!(project.json("discuss status")[0]["round"] == 201, "rounds were not counted");
    let measured = format!("{track:.1?} and {check:.1?} more than `true`");
    bench.report(
        "`discuss track` and `check`, among 20,000 files",
        measured,
        "within 5 ms",
        track.max(check).as_millis() < 5,
    );
    Ok(())
}
