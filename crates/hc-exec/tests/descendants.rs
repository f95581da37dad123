//! What becomes of the processes that a command starts. Only Linux can follow them all.
#![cfg(target_os = "linux")]

use std::fs;
use std::path::Path;
use std::time::Duration;

use hc_exec::{Command, Exit, Job, Leftovers, Outcome, Output};

/// Starts a child in a new group, one in a new session, and one by a double fork that ignores TERM.
const START_THREE: &str = r#"linger='echo $$ >>pids; while [ -e pids ]; do sleep 0.02; done'
timeout 600 sh -c "$linger" &
setsid sh -c "$linger" &
(setsid env -i sh -c "trap '' TERM; $linger" &)
until [ "$(cat pids 2>/dev/null | wc -l)" = 3 ]; do sleep 0.01; done"#;

async fn pids(folder: &Path, count: usize) -> Vec<u32> {
    let read = async {
        loop {
            let text = fs::read_to_string(folder.join("pids")).unwrap_or_default();
            let pids: Vec<u32> = text.lines().filter_map(|line| line.parse().ok()).collect();
            if pids.len() == count {
                return pids;
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), read).await.expect("the processes start")
}

fn is_alive(pid: u32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

/// A process that was sent KILL may take a moment to go.
async fn assert_all_end(pids: &[u32]) {
    let ended = async {
        while pids.iter().copied().any(is_alive) {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), ended).await.expect("they all end");
}

fn job_in(folder: &Path) -> Job {
    Job::new(folder.join("job"), folder.join("log"))
}

#[tokio::test]
async fn stopping_a_job_ends_every_descendant_and_no_other_process() {
    let folder = tempfile::tempdir().unwrap();
    let mut bystander = std::process::Command::new("sleep").arg("600").spawn().unwrap();
    job_in(folder.path()).start(&Command::new(format!("{START_THREE}; wait")).cwd(folder.path())).unwrap();
    let pids = pids(folder.path(), 3).await;

    // Another supervisor than the one that started it.
    let outcome = job_in(folder.path()).stop(Duration::from_millis(200)).await.unwrap();
    assert!(matches!(outcome, Outcome::Stopped(_)));
    assert_all_end(&pids).await;
    assert_eq!(bystander.try_wait().unwrap(), None);
    bystander.kill().unwrap();
    bystander.wait().unwrap();
}

#[tokio::test]
async fn what_a_job_leaves_running_is_named_and_kept_or_killed() {
    for leftovers in [Leftovers::Keep, Leftovers::Kill] {
        let folder = tempfile::tempdir().unwrap();
        let mut job = job_in(folder.path()).leftovers(leftovers);
        job.start(&Command::new(format!("{START_THREE}; exit 3")).cwd(folder.path())).unwrap();
        assert_eq!(job.wait().await.unwrap(), Outcome::Exited(3));

        let pids = pids(folder.path(), 3).await;
        assert!(pids.iter().all(|pid| job.left_running().contains(&("sh".to_owned(), *pid))));
        match leftovers {
            Leftovers::Kill => assert_all_end(&pids).await,
            _ => assert!(pids.into_iter().all(is_alive)),
        }
    }
}

#[tokio::test]
async fn the_timeout_of_a_command_that_is_waited_for_ends_its_descendants() {
    let folder = tempfile::tempdir().unwrap();
    let command = Command::new(format!("{START_THREE}; wait")).cwd(folder.path());
    let exit = command.run(Duration::from_millis(500), &mut Vec::new(), &mut Vec::new()).await;
    assert_eq!(exit.unwrap(), Exit::TimedOut);
    // On a slow machine, not all of them may have begun by then.
    let begun = fs::read_to_string(folder.path().join("pids")).unwrap_or_default();
    assert_all_end(&begun.lines().map(|pid| pid.parse().unwrap()).collect::<Vec<_>>()).await;
}

#[tokio::test]
async fn a_process_gives_its_lines_and_its_status_and_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let command = Command::new(format!("cat; {START_THREE}; exit 4")).cwd(folder.path()).stdin("one\ntwo\n");
    let mut process = command.spawn().unwrap();
    assert_eq!(process.next().await, Output::Stdout(b"one\n".to_vec()));
    assert_eq!(process.next().await, Output::Stdout(b"two\n".to_vec()));
    process.close_stdin();
    let status = loop {
        if let Output::Exited(status) = process.next().await {
            break status;
        }
    };
    assert_eq!(status, 4);
    assert_all_end(&pids(folder.path(), 3).await).await;
}

#[tokio::test]
async fn a_process_that_is_dropped_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let process = Command::new(format!("{START_THREE}; wait")).cwd(folder.path()).spawn().unwrap();
    let pids = pids(folder.path(), 3).await;
    drop(process);
    assert_all_end(&pids).await;
}

#[tokio::test]
async fn a_line_that_is_too_long_is_left_out() {
    let mut process = Command::new("head -c 40000000 /dev/zero; echo; echo next").spawn().unwrap();
    assert_eq!(process.next().await, Output::LineTooLong);
    assert_eq!(process.next().await, Output::Stdout(b"next\n".to_vec()));
}
