//! Which forge and repository this folder is a clone of.

use std::process::{Command, Stdio};

use hc_sync::Forge;

pub(super) struct Remote {
    pub(super) provider: &'static str,
    /// Unless it is github.com's.
    pub(super) api_url: Option<String>,
    /// `owner/name`.
    pub(super) repository: String,
}

impl Remote {
    pub(super) fn example() -> Self {
        Self { provider: "github", api_url: None, repository: "OWNER/REPO".to_owned() }
    }

    /// That of the remote `origin`.
    pub(super) async fn of_this_clone() -> Option<Self> {
        let output = Command::new("git").args(["remote", "get-url", "origin"]).stdin(Stdio::null()).output().ok()?;
        let (site, repository) = split(String::from_utf8_lossy(&output.stdout).trim())?;
        // Only plain names, so that a remote's URL cannot write config.
        Forge::github(None).and_then(|github| github.repo(&repository)).ok()?;
        if !site.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:/".contains(c)) {
            return None;
        }
        let (provider, api_url) = Forge::detect(&site).await?;
        Some(Self { provider, api_url: Some(api_url).filter(|url| url != "https://api.github.com"), repository })
    }
}

/// The URL of the site, with no login in it, and the repository's name.
fn split(url: &str) -> Option<(String, String)> {
    let (scheme, rest) = match url.split_once("://") {
        Some((scheme, rest)) => (scheme, rest.to_owned()),
        None => ("ssh", url.split_once(':').map(|(host, path)| format!("{host}/{path}"))?),
    };
    let (authority, path) = rest.split_once('/')?;
    let host = authority.rsplit('@').next()?;
    let mut folders: Vec<&str> = path.trim_matches('/').trim_end_matches(".git").split('/').collect();
    let repository = folders.split_off(folders.len().checked_sub(2)?).join("/");
    let origin = match scheme {
        "http" | "https" => format!("{scheme}://{host}"),
        // The port of SSH is not that of the site.
        _ => format!("https://{}", host.split(':').next()?.replace("ssh.github.com", "github.com")),
    };
    Some(([origin.as_str()].into_iter().chain(folders).collect::<Vec<_>>().join("/"), repository))
}
