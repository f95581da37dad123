//! The proper answer to each request.

use std::hash::{DefaultHasher, Hash, Hasher};

use jiff::Timestamp;
use serde_json::json;

use super::world::{Content, Fate, MILESTONES, Query, Repository, Ticket, World};
use super::{TOKEN, app, graphql, render, writes};
use crate::{Reply, Request};

/// Past this, `page=N` is refused and only a link's cursor works.
const LAST_NUMBERED_PAGE: usize = 10;

pub(super) fn answer(world: &mut World, request: &Request) -> Reply {
    if request.header("user-agent").is_none() {
        return Reply::error(403, "Request forbidden by administrative rules.");
    }
    let path: Vec<&str> = request.url.path().trim_start_matches("/api/v3").split('/').skip(1).collect();
    let whole = format!("{} {}", request.url, String::from_utf8_lossy(&request.body));
    match request.header("authorization").and_then(|given| given.split_once(' ')) {
        Some(("Bearer", jwt)) if jwt.starts_with("eyJ") => return app::answer(world, &path),
        Some((_, token)) if token != TOKEN && !world.app.accepts(token, &whole) => {
            return Reply::error(401, "Bad credentials");
        }
        _ => {}
    }
    match path[..] {
        [kind @ ("orgs" | "users"), login, "repos"] => owned_by(world, kind, login, request),
        ["graphql"] | ["api", "graphql"] => graphql::answer(world, request),
        ["user", "repos"] => owned_by(world, "users", "ada", request),
        ["user"] => Reply::new(200, render::profile("ada")),
        ["repositories", id, ref rest @ ..] => below(world, id.parse().ok(), rest, request),
        ["repos", owner, name, ref rest @ ..] => {
            let name = format!("{owner}/{name}");
            let had_it = |repo: &Repository| repo.former_names.iter().any(|former| former.eq_ignore_ascii_case(&name));
            match (world.find(&name), world.repos.iter().position(had_it)) {
                (None, Some(id)) => moved(request, id, rest),
                (id, _) => below(world, id, rest, request),
            }
        }
        _ => not_found(),
    }
}

fn below(world: &mut World, id: Option<usize>, path: &[&str], request: &Request) -> Reply {
    let Some(id) = id.filter(|id| world.repos.get(*id).is_some_and(|repo| repo.is_readable)) else {
        return not_found();
    };
    if request.method != "GET" {
        let now = world.step();
        return writes::answer(id, &mut world.repos[id], path, request, now);
    }
    let repo = &world.repos[id];
    let pulls =
        || repo.issues.iter().map(Ticket::newest).zip(1..).filter(|(content, _)| content.pull_request.is_some());
    match path {
        [] => Reply::new(200, render::repository(id, repo)),
        ["issues"] => {
            listing(&format!("/repositories/{id}/issues"), repo, repo.issues.iter(), request, |number, copy| {
                render::issue(&repo.name, number, copy)
            })
        }
        ["labels"] => {
            let labels = repo.issues.iter().map(|ticket| render::labels(&repo.name, ticket.newest()));
            numbered(request, labels.filter(|labels| !labels.is_empty()).collect())
        }
        ["milestones"] => {
            numbered(request, (0..MILESTONES.len()).map(|index| render::milestone(index).to_string()).collect())
        }
        ["pulls"] => {
            let wanted = request.query("head").unwrap_or_default();
            let head = wanted.split_once(':').unwrap_or_default().1;
            let found = pulls().filter(|(content, _)| content.pull_request.as_ref().is_some_and(|it| it.head == head));
            numbered(
                request,
                found.map(|(content, number)| render::pull_request(id, repo, number, content).to_string()).collect(),
            )
        }
        ["pulls", wanted] => match pulls().find(|(_, number)| number.to_string() == *wanted) {
            Some((content, number)) => Reply::new(200, render::pull_request(id, repo, number, content)),
            None => not_found(),
        },
        ["issues", "comments"] => {
            let path = format!("/repositories/{id}/issues/comments");
            let comments = repo.comments.iter().map(|(_, comment)| comment);
            listing(&path, repo, comments, request, |id, copy| render::comment(repo, id, copy))
        }
        ["issues", "comments", id] => {
            let found = id.parse().ok().and_then(|id: usize| Some((id, &repo.comments.get(id.checked_sub(1)?)?.1)));
            let found = found.filter(|(_, comment)| comment.fate == Fate::Present);
            found.map_or_else(not_found, |(id, comment)| Reply::new(200, render::comment(repo, id, comment.newest())))
        }
        ["issues", number, rest @ ..] => {
            let found =
                number.parse().ok().and_then(|number: usize| Some((number, repo.issues.get(number.checked_sub(1)?)?)));
            let Some((number, ticket)) = found else { return not_found() };
            match (ticket.fate, rest) {
                (Fate::Deleted, _) => Reply::error(410, "This issue was deleted"),
                (Fate::Transferred { repo, number }, _) => {
                    moved(request, repo, &[&["issues", &number.to_string()], rest].concat())
                }
                (Fate::Present, ["events"]) => {
                    numbered(request, ticket.events.iter().map(ToString::to_string).collect())
                }
                (Fate::Present, ["comments"]) => {
                    let own = repo.comments.iter().zip(1..).filter(|((issue, _), _)| *issue == number);
                    let listed =
                        own.filter_map(|((_, comment), id)| Some(render::comment(repo, id, comment.as_listed()?)));
                    numbered(request, listed.collect())
                }
                (Fate::Present, _) => Reply::new(200, render::issue(&repo.name, number, ticket.newest())),
            }
        }
        ["collaborators", login, "permission"] => {
            let can_write = repo.writers.iter().any(|writer| writer == login);
            let permission = if can_write { "write" } else { "read" };
            Reply::new(200, json!({ "permission": permission, "role_name": permission, "user": null }))
        }
        _ => not_found(),
    }
}

fn owned_by(world: &World, kind: &str, login: &str, request: &Request) -> Reply {
    if kind == "orgs" && world.people.iter().any(|person| person == login) {
        return not_found();
    }
    let is_theirs = |repo: &Repository| repo.name.to_lowercase().starts_with(&format!("{}/", login.to_lowercase()));
    let repos = world.repos.iter().enumerate().filter(|(_, repo)| repo.is_readable && is_theirs(repo));
    numbered(request, repos.map(|(id, repo)| render::repository(id, repo).to_string()).collect())
}

fn listing<'a>(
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
        items.iter().map(|(number, copy)| render(*number, copy)).collect()
    });
    let cursor = items.last().filter(|_| page >= LAST_NUMBERED_PAGE).map(|(number, _)| *number);
    if has_more { link(reply, request, path, cursor) } else { reply }
}

fn numbered(request: &Request, all: Vec<String>) -> Reply {
    let (page, size) = paging(request);
    let items = all.chunks(size).nth(page - 1).unwrap_or_default();
    let has_more = all.len() > page * size;
    let reply = conditional(request, items, || items.to_vec());
    if has_more { link(reply, request, request.url.path(), None) } else { reply }
}

fn paging(request: &Request) -> (usize, usize) {
    let number =
        |name| request.query(name).and_then(|number| number.parse::<usize>().ok()).filter(|number| *number > 0);
    (number("page").unwrap_or(1), number("per_page").unwrap_or(30).min(100))
}

fn conditional(request: &Request, content: impl Hash, items: impl FnOnce() -> Vec<String>) -> Reply {
    let mut digest = DefaultHasher::new();
    (request.url.query(), request.header("authorization"), content).hash(&mut digest);
    let etag = format!("W/\"{:x}\"", digest.finish());
    let is_known = request.header("if-none-match") == Some(&etag);
    if is_known { Reply::new(304, "") } else { Reply::new(200, format!("[{}]", items().join(","))) }
        .header("etag", etag)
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

fn moved(request: &Request, id: usize, below: &[&str]) -> Reply {
    let mut url = request.url.clone();
    url.set_path(&[&["repositories", &id.to_string()], below].concat().join("/"));
    Reply::error(301, "Moved Permanently").header("location", url)
}

pub(super) fn not_found() -> Reply {
    Reply::error(404, "Not Found")
}
