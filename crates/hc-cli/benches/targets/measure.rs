//! Stopwatches and gauges.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use hc_testkit::{GitHub, Process, Project, TOKEN, eventually};

use super::Bench;

/// Fires for the label `go`, and tells [`await_signal`] so through the named pipe `pipe`.
pub(super) const SIGNAL_HOOK: &str =
    "{ name: go, on: { type: github.Issue, match: { labels: { contains: go } } }, run: ': >pipe' }";

/// Starts `command` on a project with [`SIGNAL_HOOK`] and one more `key` in its source, and waits for the baseline.
pub(super) fn watch_for_signals(bench: &Bench, github: &GitHub, key: &str, command: &str) -> (Project, Process) {
    let project = bench.project(github, &format!("    {key}\nhooks: [{SIGNAL_HOOK}]"));
    project.shell("mkfifo pipe").exits(0);
    let mut watch = project.spawn(command);
    eventually("the baseline is taken", || watch.output().stdout.contains("baseline"));
    (project, watch)
}

/// When the command of [`SIGNAL_HOOK`] next starts.
pub(super) fn await_signal(project: &Project) -> Result<Instant> {
    // Opening a pipe waits for its other end.
    let mut pipe = std::fs::File::open(project.path("pipe"))?;
    let started = Instant::now();
    pipe.read_to_end(&mut Vec::new())?;
    Ok(started)
}

pub(super) fn median(times: usize, mut measure: impl FnMut() -> Result<Duration>) -> Result<Duration> {
    let mut all = (0..times).map(|_| measure()).collect::<Result<Vec<_>>>()?;
    all.sort();
    Ok(all[times / 2])
}

/// From a command's start to its successful end.
pub(super) fn time(command: &mut Command) -> Result<Duration> {
    let began = Instant::now();
    ensure!(command.stdout(Stdio::null()).status()?.success(), "{command:?} failed");
    Ok(began.elapsed())
}

pub(super) fn time_hardcopy(project: &Project, arguments: &str) -> Result<Duration> {
    time(project.hardcopy().args(arguments.split(' ')))
}

/// A line of Linux's `/proc/PID/status` that is a size, in MB.
pub(super) fn megabytes(pid: u32, name: &str) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let line = status.lines().find(|line| line.starts_with(name))?;
    Some(line.split_whitespace().nth(1)?.parse::<f64>().ok()? * 1024.0 / 1e6)
}

/// The most memory that a command had resident.
pub(super) fn peak_megabytes(project: &Project, arguments: &str) -> f64 {
    let mut process = project.spawn(arguments);
    let mut peak = 0.0;
    while process.is_running() {
        peak = megabytes(process.pid(), "VmHWM").unwrap_or(peak);
        std::thread::sleep(Duration::from_millis(2));
    }
    process.wait().exits(0);
    peak
}

/// The processor time that all of a process's threads have had.
pub(super) fn cpu_time(pid: u32) -> Result<Duration> {
    let mut nanoseconds = 0;
    for thread in std::fs::read_dir(format!("/proc/{pid}/task"))? {
        let figures = std::fs::read_to_string(thread?.path().join("schedstat"))?;
        nanoseconds += figures.split(' ').next().unwrap_or_default().parse::<u64>()?;
    }
    Ok(Duration::from_nanos(nanoseconds))
}

/// Fetches every page of each repository's issues over one connection, and reads none of them.
pub(super) fn download(github: &GitHub, repos: &[String]) -> Result<Duration> {
    let began = Instant::now();
    let origin = github.url();
    let mut connection = BufReader::new(TcpStream::connect(origin.trim_start_matches("http://"))?);
    for repo in repos {
        let mut next = Some(format!("/repos/{repo}/issues?state=all&per_page=100"));
        while let Some(path) = next.take() {
            let request = format!("GET {path} HTTP/1.1\r\nuser-agent: bench\r\nauthorization: Bearer {TOKEN}\r\n\r\n");
            connection.get_mut().write_all(request.as_bytes())?;
            let mut status = String::new();
            connection.read_line(&mut status)?;
            anyhow::ensure!(status.contains(" 200"), "the download has failed: {status}");
            let mut length = 0;
            for header in connection.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()) {
                match header.split_once(": ") {
                    Some(("content-length", bytes)) => length = bytes.parse()?,
                    Some(("link", link)) => {
                        next = Some(link[1 + origin.len()..link.find('>').context("a link")?].to_owned())
                    }
                    _ => {}
                }
            }
            connection.read_exact(&mut vec![0; length])?;
        }
    }
    Ok(began.elapsed())
}
