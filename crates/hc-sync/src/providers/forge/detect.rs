//! Which forge a site is.

use std::time::Duration;

use url::Url;

use super::Forge;

const TIMEOUT: Duration = Duration::from_secs(3);
/// Enterprise Server sends this with every answer, and github.com does not.
pub(super) const VERSION_HEADER: &str = "x-github-enterprise-version";
pub(super) const FIRST_VERSION_WITH_DEPENDENCIES: (u32, u32) = (3, 19);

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
        let gitea_api = format!("{site}/api/v1");
        let github_api = format!("{site}/api/v3");
        let client = crate::http::connections(&url, TIMEOUT).ok()?;
        // Either may refuse a stranger, but in its own way.
        let (version, meta) = tokio::join!(
            async { client.get(format!("{gitea_api}/version")).send().await.ok()?.text().await.ok() },
            client.get(format!("{github_api}/meta")).send(),
        );
        let headers = meta.map(|meta| meta.headers().clone()).unwrap_or_default();
        if headers.keys().any(|name| name.as_str().starts_with("x-github-")) {
            let version = headers.get(VERSION_HEADER).and_then(|version| version.to_str().ok());
            return Some(github(github_api, version.is_some_and(has_dependencies)));
        }
        let is_named = |words: &[&str]| words.iter().any(|word| host.contains(word));
        let is_gitea =
            version.is_some_and(|said| said.starts_with(r#"{"version""#) || said.contains("Only signed in user"));
        if is_gitea || is_named(&["gitea", "forgejo", "codeberg"]) {
            return Some(DetectedForge { provider: "gitea", api_url: gitea_api, has_dependencies: true });
        }
        is_named(&["github"]).then(|| github(github_api, false))
    }
}

/// `version` is Enterprise Server's, as in `3.19.2` or `enterprise-server@3.19.2`.
pub(super) fn has_dependencies(version: &str) -> bool {
    let mut numbers = version.split(|c: char| !c.is_ascii_digit()).filter_map(|number| number.parse().ok());
    numbers.next().zip(numbers.next()).is_some_and(|version| version >= FIRST_VERSION_WITH_DEPENDENCIES)
}
