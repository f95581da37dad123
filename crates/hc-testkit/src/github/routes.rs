//! The proper answer to each request.

use serde_json::json;

use super::paging::{listing, numbered};
use super::tokens::Caller;
use super::world::{Fate, MILESTONES, Repository, Ticket, World};
use super::{allowances, app, checks, git, graphql, images, render, reviews, writes};
use crate::{Reply, Request};

pub(super) fn answer(world: &mut World, request: &Request) -> Reply {
    if request.header("user-agent").is_none() {
        return Reply::error(403, "Request forbidden by administrative rules.");
    }
    let path: Vec<&str> = request.url.path().trim_start_matches("/api/v3").split('/').skip(1).collect();
    if request.header("authorization").is_some_and(|given| given.starts_with("Bearer eyJ")) {
        return app::answer(world, &path);
    }
    let Some(caller) = Caller::of(request, world) else { return Reply::error(401, "Bad credentials") };
    match path[..] {
        [checks::rest::STORAGE, job] => checks::rest::log_of(job),
        [checks::rest::STORAGE, "files", _] => Reply::binary(images::IMAGE.to_vec()),
        [owner, name, ref rest @ ..] if name.ends_with(".git") => {
            let Some(id) = world.find(&format!("{owner}/{}", name.trim_end_matches(".git"))) else {
                return not_found();
            };
            let now = world.step();
            git::answer(&mut world.repos[id], rest, request, &caller, now)
        }
        _ => {
            let reply = images::with_html(request, api(world, &path, request, &caller));
            match (caller.kind, caller.scopes()) {
                (None, _) => allowances::count_anonymous(world, reply),
                (_, Some(scopes)) => reply.header("x-oauth-scopes", scopes),
                _ => reply,
            }
        }
    }
}

fn api(world: &mut World, path: &[&str], request: &Request, caller: &Caller) -> Reply {
    match *path {
        [kind @ ("orgs" | "users"), login, "repos"] => owned_by(world, kind, login, request),
        ["users", login] => Reply::new(200, render::profile(&login.replace("%5B", "[").replace("%5D", "]"))),
        ["graphql"] | ["api", "graphql"] => graphql::answer(world, request, caller),
        ["user", ..] if !caller.is_person() => Reply::error(403, caller.refusal_message()),
        ["user", "repos"] => owned_by(world, "users", caller.login(), request),
        ["user"] => Reply::new(200, render::profile(caller.login())),
        ["repositories", id, ref rest @ ..] => below(world, id.parse().ok(), rest, request, caller),
        ["repos", owner, name, ref rest @ ..] => {
            let name = format!("{owner}/{name}");
            let had_it = |repo: &Repository| repo.former_names.iter().any(|former| former.eq_ignore_ascii_case(&name));
            match (world.find(&name), world.repos.iter().position(had_it)) {
                (None, Some(id)) => moved(request, id, rest),
                (id, _) => below(world, id, rest, request, caller),
            }
        }
        _ => not_found(),
    }
}

fn below(world: &mut World, id: Option<usize>, path: &[&str], request: &Request, caller: &Caller) -> Reply {
    let Some(id) = id.filter(|id| world.repos.get(*id).is_some_and(|repo| repo.is_readable)) else {
        return not_found();
    };
    if let Some(refusal) = caller.refusal(&request.method, path, &world.repos[id]) {
        return refusal;
    }
    if request.method != "GET" {
        let now = world.step();
        return writes::answer(id, &mut world.repos[id], path, request, caller, now);
    }
    let repo = &world.repos[id];
    let pulls =
        || repo.issues.iter().map(Ticket::newest).zip(1..).filter(|(content, _)| content.pull_request.is_some());
    match path {
        [] => {
            let mut json = render::repository(id, repo);
            // An installation has no role, so these are false whatever it may do.
            render::fill(&mut json["permissions"], "admin maintain push triage pull", "", &caller.is_person().into());
            Reply::new(200, json)
        }
        ["actions" | "commits", ..] => checks::rest::answer(id, repo, path, request),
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
        ["pulls", wanted, listing] => match pulls().find(|(_, number)| number.to_string() == *wanted) {
            Some((_, number)) => reviews::answer(&repo.issues[number - 1], listing, request),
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
                (Fate::Present, ["dependencies", "blocked_by"]) => {
                    let blocker = |(repo, number): &(usize, usize)| {
                        let repo = &world.repos[*repo];
                        render::issue(&repo.name, *number, repo.issues[number - 1].newest())
                    };
                    numbered(request, ticket.unlisted.blockers.iter().map(blocker).collect())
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

fn moved(request: &Request, id: usize, below: &[&str]) -> Reply {
    let mut url = request.url.clone();
    url.set_path(&[&["repositories", &id.to_string()], below].concat().join("/"));
    Reply::error(301, "Moved Permanently").header("location", url)
}

pub(super) fn not_found() -> Reply {
    Reply::error(404, "Not Found")
}
