//! Which forge a site is.

use std::time::Duration;

use hc_provider::http::Request;
use hc_provider::{Context, HttpOptions, HttpResponse};
use serde_json::Value;
use url::Url;

use crate::forge::Forge;
use crate::github::{VERSION_HEADER, has_dependencies};

const TIMEOUT: Duration = Duration::from_secs(3);

/// What a site has turned out to be.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DetectedForge {
    /// The name of its provider.
    pub provider: &'static str,
    /// Its `api_url`.
    pub api_url: String,
    /// Whether it is known to tell which issues block which.
    pub has_dependencies: bool,
}

impl Forge {
    /// Asks the site at this URL, with no token, and goes by the host's name if that does not tell.
    pub async fn detect(site: &str) -> Option<DetectedForge> {
        let url = Url::parse(site).ok()?;
        let host = url.host_str()?;
        let github = |api_url, has_dependencies| DetectedForge { provider: "github", api_url, has_dependencies };
        if host == "github.com" || host.ends_with(".ghe.com") {
            return Some(github(format!("https://api.{host}"), true));
        }
        let gitlab = DetectedForge {
            provider: "gitlab",
            api_url: format!("{}/api/v4", url.origin().ascii_serialization()),
            has_dependencies: true,
        };
        if host == "gitlab.com" {
            return Some(gitlab);
        }
        let gitea_api = format!("{site}/api/v1");
        let github_api = format!("{site}/api/v3");
        let client =
            Context::default().http_client(HttpOptions::new(site).timeout(TIMEOUT)).await.ok()?.without_retries();
        let ask =
            async |url: String| client.send_without_redirects::<Value>(Request::get(&url.parse().ok()?)).await.ok();
        // Either may refuse a stranger, but in its own way.
        let (version, meta) = tokio::join!(ask(format!("{gitea_api}/version")), ask(format!("{github_api}/meta")));
        if let Some(meta) =
            meta.filter(|meta| meta.header(VERSION_HEADER).or(meta.header("x-github-request-id")).is_some())
        {
            return Some(github(github_api, meta.header(VERSION_HEADER).is_some_and(has_dependencies)));
        }
        let is_named = |words: &[&str]| words.iter().any(|word| host.contains(word));
        let is_gitea = version.is_some_and(|version| match version.value() {
            Ok(answer) => answer["version"].is_string(),
            Err(refusal) => refusal.contains("Only signed in user"),
        });
        if is_gitea || is_named(&["gitea", "forgejo", "codeberg"]) {
            return Some(DetectedForge { provider: "gitea", api_url: gitea_api, has_dependencies: true });
        }
        let version = ask(format!("{}/version", gitlab.api_url)).await;
        let is_gitlab = |answer: HttpResponse<Value>| answer.header("x-gitlab-meta").is_some();
        if version.is_some_and(is_gitlab) || is_named(&["gitlab"]) {
            return Some(gitlab);
        }
        is_named(&["github"]).then(|| github(github_api, false))
    }
}
