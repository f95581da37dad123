//! Images that people have pasted. Not every token may follow their links, but each gets signed ones in rendered HTML.

use hc_provider::WriteError;
use hc_provider::http::Request;
use serde_json::Value;
use url::Url;

use crate::forge::writing::Session;

const WITH_HTML: &str = "application/vnd.github.full+json";
const HOSTS_OF_IMAGES: [&str; 2] = ["private-user-images.githubusercontent.com", "user-images.githubusercontent.com"];

/// Where the image behind `link` can be had with no token, if the session's issue or one of its first hundred comments shows it.
pub(super) async fn signed_url(session: &Session, link: &str) -> Result<Option<Url>, WriteError> {
    let is_attachment = link.contains("/assets/") || HOSTS_OF_IMAGES.iter().any(|host| link.contains(host));
    let Some(id) = link.rsplit('/').next().filter(|id| is_attachment && !id.is_empty()) else { return Ok(None) };
    let client = session.api.client.clone().accepting(WITH_HTML);
    let number = session.number.as_str();
    let mut pages =
        vec![session.url(&["issues", number]), session.first_page(session.url(&["issues", number, "comments"]))];
    let mut index = 0;
    while let Some(url) = pages.get(index) {
        let page: Value = session.value(client.send(Request::get(url)).await?, "read access to the repository")?;
        if page.get("pull_request").is_some() {
            pages.extend(
                ["comments", "reviews"].map(|listing| session.first_page(session.url(&["pulls", number, listing]))),
            );
        }
        let texts = page.as_array().map_or(std::slice::from_ref(&page), Vec::as_slice);
        let mut images = texts.iter().filter_map(|text| text["body_html"].as_str()).flat_map(images_in);
        if let Some(url) = images.find(|url| url.path().contains(id) && is_githubs_own(url, session)) {
            return Ok(Some(url));
        }
        index += 1;
    }
    Ok(None)
}

fn images_in(html: &str) -> impl Iterator<Item = Url> {
    let source = |tag: &str| Url::parse(&tag.split_once(" src=\"")?.1.split('"').next()?.replace("&amp;", "&")).ok();
    html.split("<img").skip(1).filter_map(source)
}

/// An Enterprise Server keeps images itself. A path into its API must never be followed with the token.
fn is_githubs_own(url: &Url, session: &Session) -> bool {
    let own = &session.api.site.base;
    let host = url.host_str().unwrap_or_default();
    let is_on_own_server = url.origin() == own.origin() && url.path().starts_with("/storage/");
    let is_on_media_host = HOSTS_OF_IMAGES.contains(&host) || host.strip_prefix("media.") == own.host_str();
    is_on_own_server || (url.scheme() == "https" && is_on_media_host)
}
