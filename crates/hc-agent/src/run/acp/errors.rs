//! What an agent's error means. The protocol has no code for a provider's refusal, so only the words can tell.

use std::sync::LazyLock;

use regex::Regex;

use super::Profile;
use crate::run::transcript::Ending;

static USAGE_LIMIT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"usage[ _-]?limit|quota|(hourly|daily|weekly|monthly) (rate )?limit"));
static RATE_LIMIT: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b429\b|rate[ _-]?limit|too many requests"));
static NO_LOGIN: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b401\b|authenticat|unauthorized|api[ _-]?key"));
static PASSING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b5[0-9][0-9]\b|overloaded|unavailable|server error|timed? ?out|connect|network|(retry|again) in [0-9.]+ ?m?s",
    )
});

fn pattern(source: &str) -> Regex {
    Regex::new(&format!("(?i-u){source}")).expect("a valid pattern")
}

/// How a run ends whose turn has ended in this error.
pub(super) fn ending_of(error: &str, profile: &Profile) -> Ending {
    let error = error.trim_start_matches("Internal error: ").to_owned();
    if USAGE_LIMIT.is_match(&error) || RATE_LIMIT.is_match(&error) {
        Ending::UsageLimit(error, None)
    } else if NO_LOGIN.is_match(&error) {
        no_login(&error, profile)
    } else if PASSING.is_match(&error) {
        // A new session would meet the same, so this is no reason to give up the old one.
        Ending::Failed(error)
    } else {
        Ending::BadRequest(error)
    }
}

pub(super) fn no_login(error: &str, profile: &Profile) -> Ending {
    Ending::Failed(format!("{} is not logged in; {} ({error})", profile.name, profile.login_advice))
}

/// The error of a call of the model in a line of stderr, which the agent may be about to repeat.
pub(super) fn logged<'a>(line: &'a str, profile: &Profile) -> Option<&'a str> {
    Some(line.split_once(profile.error_marker?)?.1.trim().trim_matches('"'))
}

/// Whether it is not worth waiting for the agent's own next try.
pub(super) fn is_usage_limit(error: &str) -> bool {
    USAGE_LIMIT.is_match(error) && !PASSING.is_match(error)
}
