//! What an agent is sent.

use std::path::Path;

use agent_client_protocol_schema::v1::{ContentBlock, EnvVariable, ImageContent, McpServer, McpServerStdio};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::Profile;
use crate::run::AgentRun;

/// The protocol has no place for the reason of a refusal, and agents end their turn at one.
const GO_ON: &str = "Go on with the task. When you have finished, give your whole answer again.";

pub(super) fn first(run: &AgentRun, takes_images: bool) -> Vec<ContentBlock> {
    // An agent runs a prompt that begins with a slash as one of its own commands.
    let heading = if run.prompt.trim_start().starts_with('/') { "The task:\n\n" } else { "" };
    let folder = run.images.as_ref().filter(|_| takes_images).and_then(|folder| folder.read_dir().ok());
    let mut named: Vec<_> = folder.into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    named.retain(|path| run.prompt.contains(&*path.to_string_lossy()));
    named.sort();
    [format!("{heading}{}", run.prompt).into()].into_iter().chain(named.iter().filter_map(|path| image(path))).collect()
}

fn image(path: &Path) -> Option<ContentBlock> {
    let format = match path.extension()?.to_str()? {
        "jpg" | "jpeg" => "jpeg",
        format @ ("png" | "gif" | "webp") => format,
        _ => return None,
    };
    let data = BASE64_STANDARD.encode(std::fs::read(path).ok()?);
    Some(ContentBlock::Image(ImageContent::new(data, format!("image/{format}"))))
}

pub(super) fn follow_up(remarks: &[String]) -> Vec<ContentBlock> {
    vec![
        format!(
            "No person has stopped you. This comes from the rules of this run:\n\n{}\n\n{GO_ON}",
            remarks.join("\n")
        )
        .into(),
    ]
}

pub(super) fn mcp_servers(run: &AgentRun, profile: &Profile) -> Vec<McpServer> {
    let Some(server) = run.mcp_server.as_ref().filter(|_| profile.mcp_flag.is_none()) else { return Vec::new() };
    let mut stdio = McpServerStdio::new(&server.name, &server.program);
    stdio.args.clone_from(&server.arguments);
    // An agent need not pass on its own.
    let with_value = |name: String| Some(EnvVariable::new(&name, std::env::var(&name).ok()?));
    stdio.env = crate::McpServer::inherited_variables().into_iter().filter_map(with_value).collect();
    vec![McpServer::Stdio(stdio)]
}
