//! The names of repositories, and the ids of nodes.

use hc_diff::Node;
use url::Url;

/// The path of a repository that is `written` as that path, or as a URL of the server at `site`, also for SSH.
pub(crate) fn name_in<'a>(written: &'a str, site: &str) -> Option<&'a str> {
    let written = written.trim().trim_end_matches('/');
    let Some((start, rest)) = written.split_once(':') else { return Some(written) };
    let site = Url::parse(site).ok()?;
    let (authority, path) = match rest.strip_prefix("//") {
        Some(rest) => rest.split_once('/')?,
        None => (start, rest),
    };
    let host = authority.rsplit('@').next()?;
    let path = if start.starts_with("http") && rest.starts_with("//") {
        let folder = site.path().trim_end_matches(".git").trim_matches('/');
        path.strip_prefix(folder).filter(|_| host.eq_ignore_ascii_case(site.authority()))?
    } else {
        // The port of SSH is not that of the site.
        Some(path).filter(|_| host.split(':').next() == site.host_str())?
    };
    Some(path.trim_start_matches('/').trim_end_matches(".git"))
}

/// Whether a repository belongs to this owner or group.
pub(crate) fn is_below(name: &str, owner: &str) -> bool {
    name.to_lowercase().starts_with(&format!("{}/", owner.to_lowercase()))
}

/// Whether it can be one segment of a repository's path.
pub(crate) fn is_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

/// The id of the issue or pull request that a comment or a review is on. Its own id goes on from that.
pub(crate) fn parent_of(node: &Node) -> Option<String> {
    let is_part = node.node_type.ends_with(".Comment") || node.node_type.ends_with(".Review");
    node.id.rsplit_once('/').filter(|_| is_part).map(|(parent, _)| parent.to_owned())
}
