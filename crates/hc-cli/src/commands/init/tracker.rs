//! A tracker apart from the repository's own, for `--tracker`.

/// What `init` cannot know of it is marked TODO.
#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Tracker {
    Jira,
    Linear,
}

impl Tracker {
    pub(super) fn provider(self) -> &'static str {
        match self {
            Self::Jira => "jira",
            Self::Linear => "linear",
        }
    }

    /// The first lines of its source.
    pub(super) fn source(self) -> &'static [&'static str] {
        match self {
            Self::Jira => &[
                "provider: jira  # it signs in with JIRA_EMAIL and JIRA_API_TOKEN",
                "url: https://SITE.atlassian.net  # TODO: your site",
                "projects: [KEY]  # TODO: what its issues' keys begin with",
            ],
            Self::Linear => &[
                "provider: linear  # the token is LINEAR_API_KEY",
                "teams: [KEY]  # TODO: what its issues' keys begin with",
            ],
        }
    }

    /// The `by` of a hook on its tickets, which also holds for their pull requests, and a comment on that.
    pub(super) fn by(self) -> (&'static str, &'static str) {
        match self {
            Self::Jira => {
                ("[write, jira:ACCOUNT]", "TODO: each account in Jira that may start it; `check --online` shows yours")
            }
            Self::Linear => ("write", "only if whoever added the label is a member, and no guest"),
        }
    }
}
