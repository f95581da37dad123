//! Which forge and repository this folder is a clone of.

use std::net::IpAddr;
use std::process::{Command, Stdio};

use hc_trackers::{DetectedForge, Forge};

pub(super) struct Remote {
    pub(super) provider: &'static str,
    /// Unless it is github.com's or gitlab.com's.
    pub(super) api_url: Option<String>,
    /// `owner/name`, or on GitLab the whole path.
    pub(super) repository: String,
    pub(super) has_dependencies: bool,
}

impl Remote {
    pub(super) fn example() -> Self {
        Self { provider: "github", api_url: None, repository: "OWNER/REPO".to_owned(), has_dependencies: true }
    }

    /// That of the remote `origin`.
    pub(super) async fn of_this_clone() -> Option<Self> {
        let (site, repository) = split(super::git(&["remote", "get-url", "origin"])?.trim())?;
        // Only plain names, so that a remote's URL cannot write config.
        Forge::github(None).and_then(|github| github.repo(&repository)).ok()?;
        if !site.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:/".contains(c)) {
            return None;
        }
        let DetectedForge { provider, api_url, has_dependencies, .. } = Forge::detect(&site).await?;
        // What is a folder of the site elsewhere is a group on GitLab.
        let groups = site.splitn(4, '/').nth(3).filter(|_| provider == "gitlab");
        let repository = groups.map_or(repository.clone(), |groups| format!("{groups}/{repository}"));
        let api_url = Some(api_url).filter(|url| url != "https://api.github.com" && url != "https://gitlab.com/api/v4");
        Some(Self { provider, api_url, repository, has_dependencies })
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
        _ => format!("https://{}", site_behind(host.split(':').next()?)),
    };
    Some(([origin.as_str()].into_iter().chain(folders).collect::<Vec<_>>().join("/"), repository))
}

/// The site's host for an SSH host, which may be an alias such as `github.com-work`.
fn site_behind(ssh_host: &str) -> String {
    // An address is no name that the site's certificate is likely to have.
    let resolved = resolve_alias(ssh_host).filter(|host| host.parse::<IpAddr>().is_err());
    let host = resolved.unwrap_or_else(|| ssh_host.to_lowercase());
    // The usual aliases are known even if their config is somewhere that only git is told of.
    let is_github = host == "ssh.github.com" || host.starts_with("github.com-") || host.starts_with("github.com_");
    if is_github { "github.com".to_owned() } else { host }
}

/// With `-G`, SSH prints its settings for a host and does not connect.
fn resolve_alias(host: &str) -> Option<String> {
    let output = Command::new("ssh").args(["-G", "--", host]).stdin(Stdio::null()).output().ok()?;
    let settings = String::from_utf8_lossy(&output.stdout);
    settings.lines().find_map(|line| line.strip_prefix("hostname ")).map(str::to_owned)
}
