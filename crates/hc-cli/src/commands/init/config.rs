//! The text of the config and of the prompts, for one repository, its toolchains and an agent.

use hc_agent::{Agent, Host};

use super::remote::Remote;
use super::toolchain::{EVERY_FILE, Toolchain};
use super::tracker::Tracker;

const PROMPTS: [(&str, &str); 3] = [
    ("prompts/implement.md", include_str!("prompts/implement.md")),
    ("prompts/fix-checks.md", include_str!("prompts/fix-checks.md")),
    ("prompts/respond.md", include_str!("prompts/respond.md")),
];
const NO_VERIFY: &str =
    "      # - verify: COMMAND  # TODO: name the command that runs the tests, and remove the first #\n";
/// Where an idle poll counts against no limit: GitHub answers it with 304, and one's own Gitea has none.
const SHORT_INTERVAL: &str = "sync: { interval: 10s }  # for `sync --watch`; under cron, make it the job's period";
const INTERVAL: &str = "sync: { interval: 60s }  # for `sync --watch`; under cron, make it the job's period";
const PUBLIC_GITEAS: [&str; 2] = ["https://codeberg.org/", "https://gitea.com/"];
const COMMENTS: &str = "comments: true  # so that people can answer the agent";
const DEPENDENCIES: &str = "dependencies: true  # which issues block which";
const COLUMN_OF_COMMENTS: usize = 42;

pub(super) struct Config<'a> {
    pub(super) remote: Option<&'a Remote>,
    pub(super) toolchains: &'a [Toolchain],
    /// Without one, there is only the first hook, and its prompt is in the config.
    pub(super) agent: Option<Agent>,
    pub(super) tracker: Option<Tracker>,
}

impl Config<'_> {
    pub(super) fn text(&self) -> String {
        if let Some(remote) = self.remote {
            return format!("# `hardcopy check` validates this file.\n\n{}", self.text_for(remote));
        }
        let comment_out = |line: &str| if line.starts_with(' ') { format!("#{line}\n") } else { format!("{line}\n") };
        let example: String = self.text_for(&Remote::example()).lines().map(comment_out).collect();
        format!("# Name a repository in place of OWNER/REPO, and remove the first # of each line below.\n\n{example}")
    }

    /// Each with its path from the config's folder.
    pub(super) fn prompts(&self) -> Vec<(&'static str, String)> {
        let commands: Vec<String> = self.checks().iter().map(|command| format!("`{command}`")).collect();
        let checks = if commands.is_empty() {
            "Run the project's tests.".to_owned()
        } else {
            format!("Your work will be checked with {}.", commands.join(" and "))
        };
        let prompts = PROMPTS.into_iter().filter(|_| self.agent.is_some());
        prompts.map(|(name, text)| (name, text.replace("CHECKS", &checks))).collect()
    }

    pub(super) fn checks(&self) -> Vec<&str> {
        self.toolchains.iter().filter_map(|toolchain| toolchain.verify.as_deref()).collect()
    }

    fn text_for(&self, remote: &Remote) -> String {
        let template =
            if self.agent.is_some() { include_str!("whole_job.yaml") } else { include_str!("first_hook.yaml") };
        let mut text = String::new();
        for line in template.split_inclusive('\n') {
            match line.trim() {
                "SOURCE" => text += &self.source(remote),
                "SETUP" => text += &self.setup(remote),
                "ENV" => text += &self.env(),
                "VERIFY" => text += &self.verify(),
                _ if line.contains("ticket.blocked") && !remote.has_dependencies && self.tracker.is_none() => {}
                _ => text += &self.filled_in(line, remote),
            }
        }
        text.lines().map(align_comment).collect()
    }

    fn filled_in(&self, line: &str, remote: &Remote) -> String {
        let mut line = line
            .replace("PROVIDER.Issue", &format!("{}.Issue", self.tracker.map_or(remote.provider, Tracker::provider)));
        line = line.replace("PROVIDER", remote.provider);
        line = match self.agent.unwrap_or(Host::Claude.into()) {
            agent if agent == Agent::ACP => line.replace(
                "AGENT --resume",
                "acp --resume --program PROGRAM  # TODO: your agent, and its flags after --",
            ),
            agent => line.replace("AGENT", agent.name()),
        };
        match self.tracker.map(Tracker::by) {
            Some((by, comment)) if line.trim_start().starts_with("by: write") => {
                format!("      by: {by}  # {comment}\n")
            }
            Some((by, _)) => line.replace("by: write", &format!("by: {by}")),
            // Its text must not reach a pull request that anyone can read.
            None if remote.provider == "gitlab" => {
                line.replace("state: open, labels", "state: open, confidential: false, labels")
            }
            None => line,
        }
    }

    fn source(&self, Remote { provider, api_url, repository, has_dependencies }: &Remote) -> String {
        let token = match (*provider, api_url) {
            ("gitea", _) => "GITEA_TOKEN",
            ("gitlab", _) => "GITLAB_TOKEN",
            (_, Some(url)) if url.ends_with("/v3") => "GH_ENTERPRISE_TOKEN, or that of `gh auth login`",
            _ => "GH_TOKEN, GITHUB_TOKEN, or that of `gh auth login`",
        };
        let mut lines = vec![format!("provider: {provider}  # the token is {token}")];
        lines.extend(api_url.iter().map(|url| format!("api_url: {url}")));
        lines.push(format!("repos: [{repository}]"));
        let is_public = api_url.as_ref().is_some_and(|url| PUBLIC_GITEAS.iter().any(|start| url.starts_with(start)));
        lines.push(if *provider == "gitlab" || is_public { INTERVAL } else { SHORT_INTERVAL }.to_owned());
        if self.agent.is_some() {
            lines.push("follow_pull_requests: ours  # their checks and reviews".to_owned());
            lines.push(COMMENTS.to_owned());
            lines.extend((*has_dependencies && self.tracker.is_none()).then(|| DEPENDENCIES.to_owned()));
        }
        let of_code: String = lines.iter().map(|line| format!("    {line}\n")).collect();
        let Some(tracker) = self.tracker else { return of_code };
        let for_agent = [COMMENTS, DEPENDENCIES].into_iter().filter(|_| self.agent.is_some());
        let lines = tracker.source().iter().copied().chain([INTERVAL]).chain(for_agent);
        format!("{}  - name: code\n{of_code}", lines.map(|line| format!("    {line}\n")).collect::<String>())
    }

    fn setup(&self, remote: &Remote) -> String {
        let commands: Vec<&str> = self.toolchains.iter().filter_map(|toolchain| toolchain.setup.as_deref()).collect();
        let mut keys = self
            .tracker
            .map(|_| format!("  repository: {}  # where the pull requests go\n", remote.repository))
            .unwrap_or_default();
        if !commands.is_empty() {
            keys += &format!(
                "  # Once for each issue. Only this command has the internet.\n  setup: {}\n",
                commands.join(" && ")
            );
            let inputs = self.toolchains.iter().map(|toolchain| toolchain.inputs);
            let globs = if inputs.clone().any(|it| it == EVERY_FILE) {
                EVERY_FILE.to_vec()
            } else {
                inputs.flatten().copied().collect()
            };
            keys += "  # While these files stay the same, further issues get a copy of what it has installed.\n";
            keys += &format!("  cache: {globs:?}\n");
        }
        if keys.is_empty() { keys } else { format!("workspace:\n{keys}\n") }
    }

    fn env(&self) -> String {
        let folders: Vec<&str> = self.toolchains.iter().filter_map(|toolchain| toolchain.programs).collect();
        if folders.is_empty() {
            return String::new();
        }
        let others = self.toolchains.iter().flat_map(|toolchain| &toolchain.env);
        let others: String = others.map(|entry| format!("      {entry}\n")).collect();
        format!("    env:\n      PATH: {}:$PATH  # the workspace's own tools come first\n{others}", folders.join(":"))
    }

    fn verify(&self) -> String {
        let step =
            |command: &str| format!("      - verify: {command}  # a failure goes back to the agent, up to 3 times\n");
        let steps: String = self.checks().into_iter().map(step).collect();
        if steps.is_empty() { NO_VERIFY.to_owned() } else { steps }
    }
}

fn align_comment(line: &str) -> String {
    match line.trim_start().split_once("  # ") {
        Some((_, comment)) => {
            let code = line[..line.len() - comment.len() - "# ".len()].trim_end();
            format!("{code:width$}  # {comment}\n", width = COLUMN_OF_COMMENTS - 2)
        }
        None => format!("{line}\n"),
    }
}
