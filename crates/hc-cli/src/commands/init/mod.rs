//! `hardcopy init`, which never overwrites.

mod remote;

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use hc_agent::{AgentRun, Host};
use hc_engine::CONFIG_NAME;

use self::remote::Remote;
use super::agent::one_of;
use crate::globals::Globals;

const PROMPTS: [(&str, &str); 3] = [
    ("prompts/implement.md", include_str!("prompts/implement.md")),
    ("prompts/fix-checks.md", include_str!("prompts/fix-checks.md")),
    ("prompts/address-review.md", include_str!("prompts/address-review.md")),
];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Write the whole job for this agent: from a label to a pull request, its checks and its reviews
    #[arg(long, value_parser = one_of(AgentRun::HOSTS, Host::name))]
    agent: Option<Host>,
}

impl Args {
    pub(crate) async fn run(self, globals: &Globals) -> Result<ExitCode> {
        let path = globals.config.as_deref().unwrap_or(Path::new(CONFIG_NAME));
        let printer = globals.printer();
        let remote = if path.exists() { None } else { Remote::of_this_clone().await };
        let is_new = create(path, &self.config(remote.as_ref()))?;
        let mut prompts = Vec::new();
        for (name, text) in PROMPTS.iter().filter(|_| is_new && self.agent.is_some()) {
            let prompt = path.with_file_name(name);
            fs::create_dir_all(prompt.with_file_name("")).with_context(|| format!("cannot write {name}"))?;
            prompts.extend(create(&prompt, text)?.then_some(prompt));
        }
        if printer.json {
            printer.json(&serde_json::json!({ "path": path, "created": is_new, "prompts": prompts }))?;
        }
        let written = format!("{}{}", path.display(), if prompts.is_empty() { "" } else { " and prompts/" });
        printer.remark(match remote {
            _ if !is_new => format!("{} already exists, and is left as it is.", path.display()),
            Some(Remote { repository, .. }) => format!(
                "Wrote {written} for {repository}. Read it, then run `hardcopy check --online` and `hardcopy sync --watch`."
            ),
            None => format!(
                "Wrote {written}. This is no clone of a repository on GitHub or Gitea, so name one there, then run `hardcopy check`."
            ),
        });
        Ok(ExitCode::SUCCESS)
    }

    fn config(&self, remote: Option<&Remote>) -> String {
        if let Some(remote) = remote {
            return format!("# `hardcopy check` validates this file.\n\n{}", self.config_for(remote));
        }
        let comment_out = |line: &str| if line.starts_with(' ') { format!("#{line}\n") } else { format!("{line}\n") };
        let example: String = self.config_for(&Remote::example()).lines().map(comment_out).collect();
        format!("# Name a repository in place of OWNER/REPO, and remove the first # of each line below.\n\n{example}")
    }

    fn config_for(&self, Remote { provider, api_url, repository, has_dependencies }: &Remote) -> String {
        let token = match (*provider, api_url) {
            ("gitea", _) => "GITEA_TOKEN",
            (_, Some(url)) if url.ends_with("/v3") => "GH_ENTERPRISE_TOKEN, or that of `gh auth login`",
            _ => "GH_TOKEN, GITHUB_TOKEN, or that of `gh auth login`",
        };
        let mut lines = vec![format!("{:28}# the token is {token}", format!("provider: {provider}"))];
        lines.extend(api_url.iter().map(|url| format!("api_url: {url}")));
        lines.push(format!("repos: [{repository}]"));
        lines.push("sync: { interval: 60s }     # for `sync --watch`; under cron, make it the job's period".to_owned());
        let hooks = match self.agent {
            Some(agent) => {
                lines.push("follow_pull_requests: ours  # their checks and reviews".to_owned());
                let mut job = include_str!("whole_job.yaml").to_owned();
                if *has_dependencies {
                    lines.push("dependencies: true          # which issues block which".to_owned());
                } else {
                    job = job.split_inclusive('\n').filter(|line| !line.contains("ticket.blocked")).collect();
                }
                job.replace("AGENT", agent.name())
            }
            None => include_str!("first_hook.yaml").to_owned(),
        };
        format!("sources:\n  - name: issues\n    {}\n\n{}", lines.join("\n    "), hooks.replace("PROVIDER", provider))
    }
}

/// Returns whether the file is new.
fn create(path: &Path, text: &str) -> Result<bool> {
    match File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes())) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        written => written.map(|()| true).with_context(|| format!("cannot write {}", path.display())),
    }
}
