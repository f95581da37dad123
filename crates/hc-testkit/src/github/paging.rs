//! Listings: their pages, their links and their ETags.

use std::hash::{DefaultHasher, Hash, Hasher};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::world::{Content, Query, Repository, Ticket};
use crate::{Reply, Request};

/// Past this, `page=N` is refused and only a link's cursor works.
const LAST_NUMBERED_PAGE: usize = 10;

pub(super) fn listing<'a>(
    path: &str,
    repo: &Repository,
    all: impl Iterator<Item = &'a Ticket>,
    request: &Request,
    render: impl Fn(usize, &Content) -> String,
) -> Reply {
    let (page, size) = paging(request);
    let after: Option<usize> = request.query("after").and_then(|after| after.parse().ok());
    if page > LAST_NUMBERED_PAGE && after.is_none() {
        let message = "Pagination with the page parameter is not supported for large datasets";
        return Reply::new(422, json!({ "message": message, "documentation_url": "https://docs.github.com/rest" }));
    }
    let since: Option<Timestamp> = request.query("since").and_then(|since| since.parse().ok());
    let wants_closed = request.query("state").is_some_and(|state| state == "all");
    let listed =
        all.zip(1..).skip(after.unwrap_or(0)).filter_map(|(ticket, number)| Some((number, ticket.as_listed()?)));
    let listed = listed.filter(|(_, copy)| Some(copy.updated_at) > since && (wants_closed || copy.closed_at.is_none()));
    let listed: Box<dyn Iterator<Item = _>> = match request.query("direction").as_deref() {
        Some("desc") => Box::new(listed.collect::<Vec<_>>().into_iter().rev()),
        _ => Box::new(listed),
    };
    let mut items: Vec<_> = listed.skip(if after.is_some() { 0 } else { (page - 1) * size }).take(size + 1).collect();
    let has_more = items.len() > size;
    items.truncate(size);

    let reply = conditional(request, (&repo.name, &items), || {
        format!("[{}]", items.iter().map(|(number, copy)| render(*number, copy)).collect::<Vec<_>>().join(","))
    });
    let cursor = items.last().filter(|_| page >= LAST_NUMBERED_PAGE).map(|(number, _)| *number);
    if has_more { link(reply, request, path, cursor) } else { reply }
}

pub(super) fn numbered(request: &Request, all: Vec<String>) -> Reply {
    numbered_page(request, &all, |items| format!("[{}]", items.join(",")))
}

/// A page whose items are in the field `key` of `object`, beside their `total_count`.
pub(super) fn numbered_within(request: &Request, mut object: Value, key: &str, all: Vec<Value>) -> Reply {
    object["total_count"] = all.len().into();
    numbered_page(request, &all, |items| {
        object[key] = items.into();
        object.to_string()
    })
}

fn numbered_page<T: Hash>(request: &Request, all: &[T], render: impl FnOnce(&[T]) -> String) -> Reply {
    let (page, size) = paging(request);
    let items = all.chunks(size).nth(page - 1).unwrap_or_default();
    let has_more = all.len() > page * size;
    let reply = conditional(request, items, || render(items));
    if has_more { link(reply, request, request.url.path(), None) } else { reply }
}

fn paging(request: &Request) -> (usize, usize) {
    let number =
        |name| request.query(name).and_then(|number| number.parse::<usize>().ok()).filter(|number| *number > 0);
    (number("page").unwrap_or(1), number("per_page").unwrap_or(30).min(100))
}

fn conditional(request: &Request, content: impl Hash, body: impl FnOnce() -> String) -> Reply {
    let mut digest = DefaultHasher::new();
    (request.url.query(), request.header("authorization"), content).hash(&mut digest);
    let etag = format!("W/\"{:x}\"", digest.finish());
    let is_known = request.header("if-none-match") == Some(&etag);
    if is_known { Reply::new(304, "") } else { Reply::new(200, body()) }.header("etag", etag)
}

fn link(reply: Reply, request: &Request, path: &str, after: Option<usize>) -> Reply {
    let mut query: Query = request.url.query_pairs().into_owned().collect();
    query.insert("page".to_owned(), (paging(request).0 + 1).to_string());
    query.extend(after.map(|after| ("after".to_owned(), after.to_string())));
    let mut url = request.url.clone();
    url.set_path(path);
    url.query_pairs_mut().clear().extend_pairs(query);
    if reply.status == 304 { reply } else { reply.header("link", format!("<{url}>; rel=\"next\"")) }
}
