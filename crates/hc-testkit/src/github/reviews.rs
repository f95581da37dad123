//! Reviews, the threads on their lines, and requests for one.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::Issue;
use super::paging::numbered;
use super::render::{fill, user_json};
use super::routes::not_found;
use super::world::Ticket;
use crate::{Reply, Request};

const FIRST_ID: usize = 3_000_000_000;

impl Issue {
    /// Has `person` review its head, with a state such as `APPROVED`, and a comment on one line.
    pub fn review(&self, person: &str, state: &str, body: &str) {
        self.with(|ticket, now| add(ticket, self.number, (person, state, body), line("work", "Here"), now));
    }

    /// Dismisses its latest review.
    pub fn dismiss_review(&self) {
        self.with(|ticket, now| {
            let review = ticket.unlisted.reviews.last_mut().expect("a review");
            (review["state"], review["updatedAt"]) = (json!("DISMISSED"), json!(now));
        });
    }

    /// Has `person` comment on the first line of a file, which is a review with no body. Returns the thread.
    pub fn comment_on_line(&self, person: &str, path: &str, body: &str) -> String {
        self.with(|ticket, now| add(ticket, self.number, (person, "COMMENTED", ""), line(path, body), now))
    }

    /// Has `person` answer in a thread.
    pub fn reply(&self, person: &str, thread: &str, body: &str) {
        self.with(|ticket, now| reply(ticket, self.number, thread, (person, body), now)).expect("a thread");
    }

    /// The text of each answer in a thread, oldest first.
    pub fn replies(&self, thread: &str) -> Vec<String> {
        self.with(|ticket, _| {
            let answers = line_comments(ticket).filter(|(_, comment)| comment["replyTo"]["fullDatabaseId"] == thread);
            answers.filter_map(|(_, comment)| Some(comment["body"].as_str()?.to_owned())).collect()
        })
    }

    /// Who was asked for a review, once for each time.
    pub fn requested_reviewers(&self) -> Vec<String> {
        self.with(|ticket, _| ticket.unlisted.requested_reviewers.clone())
    }
}

fn line(path: &str, body: &str) -> Value {
    let hunk = format!("@@ -0,0 +1 @@\n+the first line of {path}");
    json!({ "path": path, "line": null, "originalLine": 1, "body": body, "diffHunk": hunk, "replyTo": null })
}

/// A review has one comment, which shares its id. Returns that.
fn add(ticket: &mut Ticket, number: usize, said: (&str, &str, &str), mut comment: Value, now: Timestamp) -> String {
    let (person, state, body) = said;
    let id = (FIRST_ID + 100_000 * number + ticket.unlisted.reviews.len()).to_string();
    let commit = ticket.newest().pull_request.as_ref().expect("a pull request").commit.clone();
    comment["fullDatabaseId"] = id.clone().into();
    ticket.unlisted.reviews.push(json!({
        "fullDatabaseId": id, "state": state, "body": body, "submittedAt": now, "updatedAt": now,
        "url": format!("https://github.com/acme/web/pull/{number}#pullrequestreview-{id}"),
        "author": { "__typename": "User", "login": person }, "commit": { "oid": commit },
        "comments": { "nodes": [comment] },
    }));
    id
}

/// A reply is a review of its own. Only a thread's first comment takes one.
pub(super) fn reply(
    ticket: &mut Ticket,
    number: usize,
    thread: &str,
    (person, body): (&str, &str),
    now: Timestamp,
) -> Option<Value> {
    let is_first = |comment: &Value| comment["fullDatabaseId"] == thread && comment["replyTo"].is_null();
    let mut comment = line_comments(ticket).find(|(_, comment)| is_first(comment))?.1.clone();
    comment["body"] = body.into();
    comment["replyTo"] = json!({ "fullDatabaseId": thread });
    add(ticket, number, (person, "COMMENTED", ""), comment, now);
    line_comments(ticket).last().map(|(review, comment)| render_comment(review, comment))
}

pub(super) fn answer(ticket: &Ticket, listing: &str, request: &Request) -> Reply {
    let items: Vec<Value> = match listing {
        "comments" => line_comments(ticket).map(|(review, comment)| render_comment(review, comment)).collect(),
        "reviews" => ticket.unlisted.reviews.iter().map(render_review).collect(),
        _ => return not_found(),
    };
    numbered(request, items.iter().map(Value::to_string).collect())
}

fn line_comments(ticket: &Ticket) -> impl Iterator<Item = (&Value, &Value)> {
    ticket.unlisted.reviews.iter().map(|review| (review, &review["comments"]["nodes"][0]))
}

fn render_review(review: &Value) -> Value {
    let id: u64 = review["fullDatabaseId"].as_str().and_then(|id| id.parse().ok()).expect("an id");
    let mut json = json!({
        "id": id, "node_id": "x", "user": user_json(review["author"]["login"].as_str().unwrap_or_default()),
        "body": review["body"], "state": review["state"], "commit_id": review["commit"]["oid"], "author_association": "NONE",
    });
    fill(&mut json, "html pull_request", "_url", &review["url"]);
    fill(&mut json["_links"], "self html pull_request", "", &json!({ "href": review["url"] }));
    json
}

fn render_comment(review: &Value, comment: &Value) -> Value {
    let mut json = render_review(review);
    json.as_object_mut().expect("an object").remove("state");
    json["pull_request_review_id"] = json["id"].clone();
    json["original_commit_id"] = json["commit_id"].clone();
    json["url"] = review["url"].clone();
    json["body"] = comment["body"].clone();
    json["path"] = comment["path"].clone();
    json["diff_hunk"] = comment["diffHunk"].clone();
    fill(&mut json, "created updated", "_at", &review["submittedAt"]);
    json
}
