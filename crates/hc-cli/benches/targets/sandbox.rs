//! What the sandbox and its proxy add, with namespaces and without.

use std::time::Duration;

use anyhow::{Context, Result};
use hc_testkit::{GitHub, Project, Reply, Server, eventually};
use serde_json::{Value, json};

use super::Bench;
use super::measure::{megabytes, time};

/// Each with what the worker is started under. A user namespace that allows no further one is as good as none.
const MECHANISMS: [(&str, &str); 2] =
    [("namespaces", ""), ("Landlock", "bwrap --dev-bind / / --unshare-user --disable-userns")];
const STEPS: u32 = 40;
const TRIES: usize = 9;

/// Writes 100 modules of tests, which compute, use files and start processes.
const WRITE_SUITE: &str = r#"for n in $(seq 100); do cat >test_$n.py <<END
import json, pathlib, subprocess, tempfile, unittest
class Tests(unittest.TestCase):
    def test_computes(self):
        self.assertEqual(len(json.loads(json.dumps(sorted(map(str, range(40000)))))), 40000)
    def test_uses_files(self):
        with tempfile.TemporaryDirectory() as folder:
            for name in "abcde":
                pathlib.Path(folder, name).write_text(name)
                self.assertEqual(pathlib.Path(folder, name).read_text(), name)
    def test_starts_a_process(self):
        subprocess.run(["git", "--version"], check=True, capture_output=True)
END
done"#;
/// Prints the median time of a call in nanoseconds, and then waits, so that its proxy can be measured.
const CALL_MODEL: &str = r#"python3 - <<END
import http.client, os, statistics, time, urllib.parse
url = urllib.parse.urlparse(os.environ["ANTHROPIC_BASE_URL"])
connection, times = http.client.HTTPConnection(url.netloc), []
body = b'{"model": "claude-haiku-4-5", "system": "%s"}' % (b"word " * 20000)
for _ in range(501):
    began = time.perf_counter_ns()
    connection.request("POST", url.path + "/v1/messages", body, {"x-api-key": os.environ["ANTHROPIC_API_KEY"]})
    assert b"usage" in connection.getresponse().read()
    times.append(time.perf_counter_ns() - began)
print("median", statistics.median(times))
END
sleep 600"#;

pub(super) fn overhead(bench: &mut Bench) -> Result<()> {
    let model = Server::start(|_| Reply::new(200, json!({ "usage": { "input_tokens": 1, "output_tokens": 1 } })));
    let project =
        Project::new(&bench.binary).env("ANTHROPIC_API_KEY", "sk-bench").env("ANTHROPIC_BASE_URL", &model.url());
    project.host_repositories(&GitHub::start(), &["acme/web"]);
    project.write("items.json", r#"[{ "id": 1 }]"#);
    let hooks = [
        ("steps", json!(vec![json!({ "run": "true" }); STEPS as usize])),
        ("suite", json!([{ "run": "python3 -m unittest discover" }])),
        ("calls", json!([{ "run": CALL_MODEL }])),
    ];
    let both = |(name, steps): &(&str, Value)| {
        [true, false]
            .map(|on| json!({ "name": format!("{name}-{on}"), "workspace": { "sandbox": on }, "steps": steps }))
    };
    let config = json!({
        "sources": [{ "name": "items", "provider": "file", "path": "items.json", "type": "Item" }],
        "workspace": { "repository": "remotes/acme/web.git", "setup": WRITE_SUITE },
        "hooks": hooks.iter().flat_map(both).collect::<Vec<_>>(),
    });
    project.write("hardcopy.yaml", config.to_string());
    project.run("sync").exits(0);

    for (mechanism, prefix) in MECHANISMS {
        let (with, without) = with_and_without(&project, prefix, "steps")?;
        let added = with.saturating_sub(without) / STEPS;
        let work = format!("What the sandbox adds to a command's start, with {mechanism}");
        bench.report(&work, format!("{added:.1?}"), "at most 30 ms", added <= Duration::from_millis(30));

        let (with, without) = with_and_without(&project, prefix, "suite")?;
        let percent = (with.div_duration_f64(without) - 1.0) * 100.0;
        let work = format!("What it adds to a suite of 300 tests, with {mechanism}");
        bench.report(&work, format!("{percent:.1}% of {without:.1?}"), "at most 5%", percent <= 5.0);
    }

    let (direct, _) = calls(&project, "calls-false")?;
    let (proxied, memory) = calls(&project, "calls-true")?;
    let (added, memory) = (proxied.saturating_sub(direct), memory.context("no proxy was found")?);
    let is_met = added <= Duration::from_millis(2) && memory < 15.0;
    let measured = format!("{added:.2?}, in {memory:.0} MB");
    bench.report("What the proxy adds to a model's call of 100 KB", measured, "at most 2 ms, under 15 MB", is_met);
    Ok(())
}

/// The median times of a whole run in the sandbox and out of it. The two take turns, so that both meet the same machine.
fn with_and_without(project: &Project, prefix: &str, hook: &str) -> Result<(Duration, Duration)> {
    let run = |on: bool| {
        let script = format!(r#"exec {prefix} "$HARDCOPY" --quiet run {hook}-{on} items:1 --wait"#);
        time(project.command("sh").args(["-c", &script]))
    };
    let tries = (0..TRIES).map(|_| Ok((run(true)?, run(false)?))).collect::<Result<Vec<_>>>()?;
    let (mut with, mut without): (Vec<_>, Vec<_>) = tries.into_iter().unzip();
    with.sort();
    without.sort();
    Ok((with[TRIES / 2], without[TRIES / 2]))
}

/// The median time of a call, and the most memory that the proxy has had.
fn calls(project: &Project, hook: &str) -> Result<(Duration, Option<f64>)> {
    let id = project.json(&format!("run {hook} items:1"))[0]["id"].take();
    let log = || project.run(&format!("logs {id}")).stdout;
    eventually("it has called", || log().contains("median "));
    let nanoseconds = log().lines().find_map(|line| line.strip_prefix("median ")?.parse().ok());
    let memory = proxy_of(project).and_then(|pid| megabytes(pid, "VmHWM"));
    project.run(&format!("cancel {id}")).exits(0);
    Ok((Duration::from_nanos(nanoseconds.context("no median")?), memory))
}

fn proxy_of(project: &Project) -> Option<u32> {
    let start = format!("\0sandbox\0{}", project.path(".hardcopy").display());
    let mut pids =
        std::fs::read_dir("/proc").ok()?.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.find(|pid| {
        let command = std::fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default();
        command.find('\0').is_some_and(|end_of_program| command[end_of_program..].starts_with(&start))
    })
}
