//! Which forge a site is.

use std::time::Duration;

use url::Url;

use super::Forge;

const TIMEOUT: Duration = Duration::from_secs(3);

impl Forge {
    /// The name of the provider for the site at this URL, and its `api_url`. It asks the site, with no
    /// token, and goes by the host's name if that does not tell.
    pub async fn detect(site: &str) -> Option<(&'static str, String)> {
        let url = Url::parse(site).ok()?;
        let host = url.host_str()?;
        if host == "github.com" || host.ends_with(".ghe.com") {
            return Some(("github", format!("https://api.{host}")));
        }
        let gitea = ("gitea", format!("{site}/api/v1"));
        let github = ("github", format!("{site}/api/v3"));
        let client = crate::http::connections(&url, TIMEOUT).ok()?;
        // Either may refuse a stranger, but in its own way.
        let (version, meta) = tokio::join!(
            async { client.get(format!("{}/version", gitea.1)).send().await.ok()?.text().await.ok() },
            client.get(format!("{}/meta", github.1)).send(),
        );
        if meta.is_ok_and(|meta| meta.headers().keys().any(|name| name.as_str().starts_with("x-github-"))) {
            return Some(github);
        }
        let is_named = |words: &[&str]| words.iter().any(|word| host.contains(word));
        let is_gitea =
            version.is_some_and(|said| said.starts_with(r#"{"version""#) || said.contains("Only signed in user"));
        if is_gitea || is_named(&["gitea", "forgejo", "codeberg"]) {
            return Some(gitea);
        }
        is_named(&["github"]).then_some(github)
    }
}
