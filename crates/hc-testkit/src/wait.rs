use std::time::{Duration, Instant};

/// Only a failing test ever waits this long.
const TIMEOUT: Duration = Duration::from_secs(120);

/// Asks until there is an answer, and panics with `what` if none comes.
#[track_caller]
pub fn wait_for<T>(what: &str, mut ask: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    let mut pause = Duration::from_millis(1);
    loop {
        if let Some(answer) = ask() {
            return answer;
        }
        assert!(began.elapsed() < TIMEOUT, "gave up waiting until {what}");
        std::thread::sleep(pause);
        pause = Duration::from_millis(50).min(pause * 2);
    }
}

/// Waits until `holds`, and panics with `what` if it never does.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}
