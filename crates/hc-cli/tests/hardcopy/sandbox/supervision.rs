//! Stopping a command in the sandbox, and what it leaves running.

use super::{Machine, System, on_each_system};
use crate::support::*;

/// Starts a process that tries every way to be overlooked, and that holds a lock for as long as it lives.
const ESCAPE: &str = "_HC_INDEPENDENT=1 setsid -f flock held sh -c 'touch ready; exec sleep 100'; until [ -e ready ]; do sleep 0.02; done; rm ready";

fn is_held(machine: &Machine) -> bool {
    machine.project.shell("flock -n .hardcopy/workspaces/*/items-1-*/held true").code != Some(0)
}

on_each_system!(a_timeout_and_leftovers_reach_every_process);
fn a_timeout_and_leftovers_reach_every_process(system: System) {
    let machine = Machine::new(system, project());
    machine.configure("true", &format!("run: {ESCAPE}; exit 3"));
    let (run, _) = machine.run(1);
    assert_has(&run["reason"], "exit code 3; it left flock (pid");
    assert!(!text(&run["reason"]).contains("sandbox") && !is_held(&machine), "{run}");

    machine.configure(
        "true",
        &format!("idle_timeout: 3s\nrun: trap 'echo asked to stop; exit 7' TERM; {ESCAPE}; sleep 100 & wait"),
    );
    let (run, log) = machine.run(1);
    assert_eq!((text(&run["state"]), log.as_str(), is_held(&machine)), ("timed_out", "asked to stop\n", false));

    machine.configure("true", "run: 'true'");
    assert_eq!(machine.run(1).0["reason"], serde_json::Value::Null);
    machine.configure("true", &format!("leftovers: keep\nrun: {}", ESCAPE.replace("sleep 100", "sleep 10")));
    assert_eq!((text(&machine.run(1).0["state"]), is_held(&machine)), ("succeeded", true));
}

on_each_system!(a_takeover_leaves_no_process);
fn a_takeover_leaves_no_process(system: System) {
    let project = project();
    project.program("typist", &format!("{ESCAPE}; echo escaped"));
    let shell = project.path(".bin/typist");
    let machine = Machine::new(system, project.env("SHELL", &shell.to_string_lossy()));
    machine.run(1);
    machine.hardcopy("takeover items:1 --shell --then keep").exits(0).says("escaped");
    assert!(!is_held(&machine));
}
