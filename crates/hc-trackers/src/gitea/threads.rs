//! Replies to comments on lines. Gitea's API has none, so a reply is a review with a comment on the same line.

use hc_provider::http::Method;
use hc_provider::{Outgoing, WriteError, WriteResult};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use crate::forge::User;
use crate::forge::writing::comments::Comment;
use crate::forge::writing::{MAX_CLOCK_SKEW, Session};

/// A line of the new file or of the old one. The other position is 0.
pub(super) struct Thread {
    pub(super) path: String,
    pub(super) new_position: u64,
    pub(super) old_position: u64,
}

#[derive(Deserialize)]
struct Review {
    id: u64,
    state: String,
    user: Option<User>,
    comments_count: usize,
    html_url: Option<String>,
    submitted_at: Timestamp,
}

impl std::fmt::Display for Thread {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}:{}", self.new_position, self.old_position, self.path)
    }
}

impl Thread {
    fn parse(text: &str) -> Option<Self> {
        let [new, old, path] = text.splitn(3, ':').collect::<Vec<_>>()[..] else { return None };
        Some(Self { path: path.to_owned(), new_position: new.parse().ok()?, old_position: old.parse().ok()? })
    }
}

pub(super) async fn reply(
    session: &Session,
    thread: &str,
    text: &str,
    outgoing: Outgoing<'_>,
) -> Result<WriteResult, WriteError> {
    let login = session.api.login().await?;
    let is_own_draft =
        |review: &Review| review.state == "PENDING" && review.user.as_ref().map(|user| &user.login) == login.as_ref();
    // A new review would publish the one that the token's owner is still writing.
    let has_draft = reviews(session).await?.iter().any(is_own_draft);
    let Some(Thread { path, new_position, old_position }) = Thread::parse(thread).filter(|_| !has_draft) else {
        return session.comment(text, outgoing).await;
    };
    let comment = json!({ "path": path, "new_position": new_position, "old_position": old_position, "body": outgoing.marked(text) });
    let request = json!({ "event": "COMMENT", "body": "", "comments": [comment] });
    let review: Review =
        session.write(Method::POST, &session.url(&["pulls", &session.number, "reviews"]), request).await?;
    Ok(WriteResult { url: review.html_url, key: Some(review.id.to_string()), ..WriteResult::default() })
}

pub(super) async fn find_reply(session: &Session, outgoing: Outgoing<'_>) -> Result<Option<WriteResult>, WriteError> {
    let mut reviews = reviews(session).await?;
    reviews.retain(|review| review.comments_count > 0 && review.submitted_at >= outgoing.since - MAX_CLOCK_SKEW);
    for review in reviews.iter().rev() {
        let url = session.url(&["pulls", &session.number, "reviews", &review.id.to_string(), "comments"]);
        let comments: Vec<Comment> = session.get(&url).await?;
        if let Some(found) = comments.iter().find(|comment| comment.marker() == Some(outgoing.marker)) {
            return Ok(Some(found.written()));
        }
    }
    session.find_comment(outgoing).await
}

async fn reviews(session: &Session) -> Result<Vec<Review>, WriteError> {
    session.get_all(session.first_page(session.url(&["pulls", &session.number, "reviews"]))).await
}
