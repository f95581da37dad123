//! The proper answer to each request that changes something.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::tokens::Caller;
use super::world::{Branches, Content, Fate, Repository, Ticket, made_up_commit};
use super::{checks, merging, render, reviews, routes};
use crate::{Reply, Request};

const MAX_BODY_CHARS: usize = 65_536;

pub(super) fn answer(
    id: usize,
    repo: &mut Repository,
    path: &[&str],
    request: &Request,
    caller: &Caller,
    now: Timestamp,
) -> Reply {
    let login = caller.login();
    let sent: Value = serde_json::from_slice(&request.body).unwrap_or_default();
    if sent["body"].as_str().is_some_and(|body| body.chars().count() > MAX_BODY_CHARS) {
        return invalid("body is too long (maximum is 65536 characters)");
    }
    let number_within = |text: &str, count: usize| text.parse::<usize>().ok().filter(|n| (1..=count).contains(n));
    match (request.method.as_str(), path) {
        ("POST", ["issues"]) => open_issue(repo, &sent, login, now),
        ("POST", ["pulls"]) => open_pull_request(id, repo, &sent, login, now),
        ("PATCH", ["pulls", number]) => match number_within(number, repo.issues.len()) {
            Some(number) => {
                change_issue(repo, number, ("PATCH", &[]), &sent, login, now);
                Reply::new(200, render::pull_request(id, repo, number, repo.issues[number - 1].newest()))
            }
            None => routes::not_found(),
        },
        ("PUT", ["pulls", number, "merge"]) => match number_within(number, repo.issues.len()) {
            Some(number) => merging::merge(repo, number, &sent, caller, now),
            None => routes::not_found(),
        },
        ("POST", ["pulls", number, "comments", thread, "replies"]) => {
            let body = sent["body"].as_str().unwrap_or_default();
            let number = number_within(number, repo.issues.len());
            let reply = number
                .and_then(|number| reviews::reply(&mut repo.issues[number - 1], number, thread, (login, body), now));
            reply.map_or_else(routes::not_found, |reply| Reply::new(201, reply))
        }
        ("POST", ["pulls", number, "requested_reviewers"]) => match number_within(number, repo.issues.len()) {
            Some(number) => request_reviews(id, repo, number, texts(&sent["reviewers"])),
            None => routes::not_found(),
        },
        ("POST", ["actions", "runs", run, "rerun-failed-jobs"]) => checks::rest::rerun(repo, run, now),
        (method, ["issues", "comments", comment]) => {
            let comment = number_within(comment, repo.comments.len());
            match comment.filter(|comment| repo.comments[comment - 1].1.fate == Fate::Present) {
                Some(comment) => change_comment(repo, comment, method, &sent, login, now),
                None => routes::not_found(),
            }
        }
        (method, ["issues", number, below @ ..]) => match number_within(number, repo.issues.len()) {
            Some(number) if repo.issues[number - 1].fate == Fate::Present => {
                change_issue(repo, number, (method, below), &sent, login, now)
            }
            Some(_) => Reply::error(410, "This issue was deleted"),
            None => routes::not_found(),
        },
        _ => routes::not_found(),
    }
}

fn change_comment(repo: &mut Repository, id: usize, method: &str, sent: &Value, login: &str, now: Timestamp) -> Reply {
    let comment = &mut repo.comments[id - 1].1;
    if method == "DELETE" {
        comment.fate = Fate::Deleted;
        return Reply::new(204, "");
    }
    comment.edit(now, |content| content.rewrite(login, sent["body"].as_str().unwrap_or_default()));
    Reply::new(200, render::comment(repo, id, repo.comments[id - 1].1.newest()))
}

fn change_issue(
    repo: &mut Repository,
    number: usize,
    route: (&str, &[&str]),
    sent: &Value,
    login: &str,
    now: Timestamp,
) -> Reply {
    let issue = &mut repo.issues[number - 1];
    match route {
        ("POST", ["comments"]) => {
            let id = repo.add_comment(number, login, sent["body"].as_str().unwrap_or_default(), now);
            return Reply::new(201, render::comment(repo, id, repo.comments[id - 1].1.newest()));
        }
        ("POST", ["labels"]) => {
            for name in texts(&sent["labels"]) {
                issue.events.push(render::event("labeled", login, Some(&name), now));
                issue.edit(now, |content| content.labels.push(name));
            }
        }
        ("DELETE", ["labels", name]) => {
            let name: String = url::form_urlencoded::parse(name.as_bytes()).map(|(name, _)| name).collect();
            if !issue.newest().labels.contains(&name) {
                return Reply::error(404, "Label does not exist");
            }
            issue.events.push(render::event("unlabeled", login, Some(&name), now));
            issue.edit(now, |content| content.labels.retain(|label| *label != name));
        }
        ("PATCH", []) => {
            if let Some(state) = sent["state"].as_str() {
                issue.events.push(render::event(
                    if state == "closed" { "closed" } else { "reopened" },
                    login,
                    None,
                    now,
                ));
                issue.edit(now, |content| content.closed_at = (state == "closed").then_some(now));
            }
            issue.events.extend(sent["title"].as_str().map(|title| render::event("renamed", login, Some(title), now)));
            issue.edit(now, |content| {
                take_attrs(content, sent, &repo.writers);
                sent["body"].as_str().into_iter().for_each(|body| content.rewrite(login, body));
            });
            return Reply::new(200, render::issue(&repo.name, number, issue.newest()));
        }
        _ => return routes::not_found(),
    }
    Reply::new(200, format!("[{}]", render::labels(&repo.name, issue.newest())))
}

fn request_reviews(id: usize, repo: &mut Repository, number: usize, logins: Vec<String>) -> Reply {
    if logins.contains(&repo.issues[number - 1].newest().author) {
        return invalid("Review cannot be requested from pull request author.");
    }
    if logins.iter().any(|login| !repo.writers.contains(login)) {
        return invalid("Reviews may only be requested from collaborators.");
    }
    repo.issues[number - 1].unlisted.requested_reviewers.extend(logins);
    Reply::new(201, render::pull_request(id, repo, number, repo.issues[number - 1].newest()))
}

fn texts(list: &Value) -> Vec<String> {
    list.as_array().into_iter().flatten().filter_map(|item| Some(item.as_str()?.to_owned())).collect()
}

fn take_attrs(content: &mut Content, sent: &Value, assignable: &[String]) {
    content.title = sent["title"].as_str().unwrap_or(&content.title).to_owned();
    content.body = sent["body"].as_str().map(str::to_owned).or(content.body.take());
    if let Some(number) = sent.get("milestone") {
        content.milestone = number.as_u64().map(|number| number as usize - 1);
    }
    if sent["assignees"].is_array() {
        // Anyone who cannot be assigned is dropped in silence.
        content.assignees = texts(&sent["assignees"]);
        content.assignees.retain(|login| assignable.contains(login));
    }
}

fn open_issue(repo: &mut Repository, sent: &Value, login: &str, now: Timestamp) -> Reply {
    let mut content = Content { labels: texts(&sent["labels"]), ..Content::new(login, "", now) };
    take_attrs(&mut content, sent, &repo.writers);
    let answer = render::issue(&repo.name, repo.issues.len() + 1, &content);
    repo.issues.push(Ticket::new(content));
    Reply::new(201, answer)
}

fn open_pull_request(id: usize, repo: &mut Repository, sent: &Value, login: &str, now: Timestamp) -> Reply {
    let text = |key: &str| sent[key].as_str().unwrap_or_default().to_owned();
    if sent["head"] == sent["base"] {
        return invalid(&format!("No commits between {0} and {0}", text("head")));
    }
    let commit = repo.commit_of(&text("head")).unwrap_or_else(|| made_up_commit(repo.issues.len() + 1, 0));
    let branches = Branches { head: text("head"), base: text("base"), commit, ..Branches::default() };
    let is_open_from_there = |other: &Content| {
        other.closed_at.is_none()
            && other.pull_request.as_ref().is_some_and(|other| other.head == branches.head && !other.is_fork)
    };
    if repo.issues.iter().map(Ticket::newest).any(is_open_from_there) {
        return invalid(&format!("A pull request already exists for acme:{}.", branches.head));
    }
    let mut content = Content::new(login, &text("title"), now);
    content.body = Some(text("body"));
    content.is_draft = sent["draft"] == true;
    content.pull_request = Some(branches);
    let answer = render::pull_request(id, repo, repo.issues.len() + 1, &content);
    repo.issues.push(Ticket::new(content));
    Reply::new(201, answer)
}

fn invalid(message: &str) -> Reply {
    let errors = json!([{ "resource": "Issue", "code": "custom", "message": message }]);
    Reply::new(
        422,
        json!({ "message": "Validation Failed", "errors": errors, "documentation_url": "https://docs.github.com/rest" }),
    )
}
