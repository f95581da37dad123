//! The end of a failed job's log, where the forge itself ran the job.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::PullHost;
use super::memo::Memo;
use super::pull::Check;

/// How much of a log's end is searched for the failure.
const SEARCHED_BYTES: usize = 256 << 10;
const KEPT_LINES: usize = 80;
const KEPT_BYTES: usize = 8 << 10;
/// What GitHub's runner writes where a step has failed. Its cleaning up comes after that.
const ERROR_MARK: &str = "##[error]";
/// The wait before each further try at a log. The last is repeated.
const RETRY_DELAYS_SECS: [i64; 5] = [0, 30, 120, 600, 3600];

/// When to try again to download a log.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Retry {
    failures: usize,
    at: Timestamp,
}

impl Retry {
    fn after_failure(self, now: Timestamp) -> Self {
        let delay = RETRY_DELAYS_SECS[self.failures.min(RETRY_DELAYS_SECS.len() - 1)];
        Self { failures: self.failures + 1, at: now.checked_add(SignedDuration::from_secs(delay)).unwrap_or(now) }
    }
}

impl dyn PullHost {
    /// A log only helps, so one that cannot be had now is left for a later poll.
    pub(crate) async fn add_logs(&self, memo: &mut Memo, now: Timestamp) {
        let missing: Vec<Check> =
            memo.failed_checks().filter(|check| !memo.logs.contains_key(&check.name)).cloned().collect();
        for check in missing {
            let retry = memo.log_retries.get(&check.name).copied().unwrap_or_default();
            if retry.at > now {
                continue;
            }
            match self.end_of_log(&check, &memo.pull, SEARCHED_BYTES).await {
                Ok(log) => {
                    memo.log_retries.remove(&check.name);
                    memo.logs.insert(check.name, log.as_deref().map(last_lines));
                }
                Err(error) => {
                    let warning = format!("the log of the check `{}` is left out for now: {error}", check.name);
                    self.context().warn(warning);
                    memo.log_retries.insert(check.name, retry.after_failure(now));
                }
            }
        }
    }
}

fn last_lines(log: &str) -> String {
    let log = anstream::adapter::strip_str(log).to_string();
    let without_time = |line| match str::split_once(line, ' ') {
        Some((time, rest)) if time.parse::<Timestamp>().is_ok() => rest,
        _ => line,
    };
    let lines: Vec<&str> = log.lines().map(without_time).collect();
    let end = lines.iter().rposition(|line| line.starts_with(ERROR_MARK)).map_or(lines.len(), |last| last + 1);
    let text = lines[end.saturating_sub(KEPT_LINES)..end].join("\n");
    text[text.ceil_char_boundary(text.len().saturating_sub(KEPT_BYTES))..].to_owned()
}
