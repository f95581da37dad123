//! What people have said on a ticket, cut into pieces and put into words for an agent. Nothing here does any I/O.

use hc_diff::Node;
use hc_provider::{NodeType, marker_in};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::text::{Visible, code_block, describe_line_comment};

/// A comment that begins with this is for the agent.
pub(crate) const CALL: &str = "/agent";
/// What the key of a ticket's own text begins with.
const TEXT_OF_TICKET: &str = "text:";
/// About 50,000 tokens. Of more than that, the latest is kept.
const MAX_BYTES: usize = 200_000;

/// One comment, the body of one review, one comment on a line, or one version of the ticket's text.
#[derive(Clone)]
pub(crate) struct Piece {
    /// It changes when the piece is edited.
    pub(crate) key: String,
    pub(crate) origin: Origin,
    /// When it was first said, in a form that sorts.
    pub(crate) at: String,
    /// With who said it, and where.
    pub(crate) text: String,
    /// Whether it is part of someone else's review.
    pub(crate) is_reply: bool,
}

/// Where a piece is answered.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Origin {
    pub(crate) author: String,
    /// The id of the issue or the pull request that it is on.
    pub(crate) place: String,
    pub(crate) thread: Option<Thread>,
    /// Whether it would start a run by itself.
    pub(crate) wants_answer: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Thread {
    /// As its provider knows it.
    pub(crate) id: String,
    /// Such as `src/cart.js:12`.
    pub(crate) line: String,
}

impl Piece {
    /// Those of a comment or a review on `place`, without what hardcopy has written and what its page hides.
    pub(crate) fn all_of(remark: &Node, place: &str, node_type: &NodeType) -> Vec<Self> {
        let author = text(remark.attr("author"));
        let name = name_of(remark);
        let place_in_words = place.rsplit('/').next().unwrap_or(place);
        let visible = |body: &Value| Visible::of_markdown(text(body), node_type.into()).text.trim().to_owned();
        let piece = |source: &[&str], author: &str, wants_answer, text| Self {
            key: format!("{name}:{}", digest(source)),
            origin: Origin { author: author.to_owned(), place: place.to_owned(), thread: None, wants_answer },
            at: self::text(remark.attr("created_at")).to_owned(),
            text,
            is_reply: false,
        };
        let (written, body) = (text(remark.attr("body")), visible(remark.attr("body")));
        let (verb, wants_answer) = match text(remark.attr("state")) {
            "dismissed" => return Vec::new(),
            "changes_requested" => ("asked for changes to the pull request", true),
            "approved" => ("approved the pull request", false),
            "commented" => ("reviewed the pull request", true),
            _ => ("commented on", is_call(&body)),
        };
        let lines = |attr| remark.attr(attr).as_array().into_iter().flatten();
        let is_bare_request = remark.attr("state") == "changes_requested" && lines("comments").next().is_none();

        let mut pieces: Vec<Self> = Vec::new();
        if (!body.is_empty() || is_bare_request) && marker_in(written).is_none() {
            let text =
                format!("{} {verb} {place_in_words}:\n\n{body}", remark.attr("author_name").as_str().unwrap_or(author));
            pieces.push(piece(&[written], author, wants_answer, text.trim_end().to_owned()));
        }
        let all_lines = lines("comments").map(|it| (it, false)).chain(lines("replies").map(|it| (it, true)));
        for (comment, is_reply) in all_lines.filter(|(comment, _)| marker_in(text(&comment["body"])).is_none()) {
            let author = if is_reply { text(&comment["author"]) } else { author };
            let mut shown = comment.clone();
            shown["body"] = visible(&comment["body"]).into();
            let (line, rest) = describe_line_comment(&shown);
            let source = [text(&comment["path"]), &comment["line"].to_string(), text(&comment["body"])];
            let mut piece =
                piece(&source, author, wants_answer || is_reply, format!("{author} commented on {line}\n\n{rest}"));
            // On Gitea a thread is within one review, and someone may say the same there twice.
            let repeats = pieces.iter().filter(|earlier| earlier.key.starts_with(&piece.key)).count();
            if repeats > 0 {
                piece.key += &format!("+{repeats}");
            }
            let thread = comment["thread"].as_str().filter(|id| !id.is_empty());
            piece.origin.thread = thread.map(|id| Thread { id: id.to_owned(), line });
            pieces.push(Self { is_reply, ..piece });
        }
        pieces
    }

    /// The ticket's own text, as news.
    pub(crate) fn of_edit(ticket: &Node, node_type: &NodeType) -> Self {
        let source: Vec<&str> = node_type.text_attrs.iter().map(|attr| text(ticket.attr(attr))).collect();
        let visible: Vec<String> = source.iter().map(|it| Visible::of_markdown(it, node_type.into()).text).collect();
        Self {
            key: format!("{TEXT_OF_TICKET}{}", digest(&source)),
            origin: Origin::default(),
            at: String::new(),
            text: format!("The ticket has been edited, and now reads:\n\n{}", code_block(&visible.join("\n\n"))),
            is_reply: false,
        }
    }

    pub(crate) fn is_from(&self, remark: &Node) -> bool {
        is_key_of(&self.key, remark)
    }
}

pub(crate) fn is_key_of(key: &str, remark: &Node) -> bool {
    key.split_once(':').is_some_and(|(name, _)| name == name_of(remark))
}

pub(crate) fn is_key_of_a_tickets_text(key: &str) -> bool {
    key.starts_with(TEXT_OF_TICKET)
}

/// Whether a review holds nothing but hardcopy's own replies.
pub(crate) fn is_own_review(review: &Node) -> bool {
    let comments = review.attr("comments").as_array().map_or(&[][..], Vec::as_slice);
    let is_marked = |comment: &Value| marker_in(text(&comment["body"])).is_some();
    text(review.attr("body")).is_empty() && !comments.is_empty() && comments.iter().all(is_marked)
}

/// The pieces as one text, oldest first.
pub(crate) fn in_words<'a>(pieces: impl DoubleEndedIterator<Item = &'a Piece>) -> String {
    let mut kept = Vec::new();
    let mut size = 0;
    for piece in pieces.rev().filter(|piece| !piece.text.is_empty()) {
        size += piece.text.len();
        if size > MAX_BYTES && !kept.is_empty() {
            kept.push("(Earlier remarks are left out, since there are too many.)");
            break;
        }
        kept.push(&piece.text);
    }
    kept.reverse();
    kept.join("\n\n---\n\n")
}

/// The part of an `answer` that is about this thread: the paragraphs that begin with its line, or else all of it.
pub(crate) fn answer_for(thread: &Thread, answer: &str) -> String {
    let about_it = |paragraph: &'_ str| {
        let rest = paragraph.trim_start_matches(['-', '*', '`', ' ']).strip_prefix(&thread.line)?;
        rest.starts_with([':', '`', '*', ' ']).then(|| rest.trim_start_matches([':', '`', '*', ' ']).to_owned())
    };
    let own: Vec<String> = answer.split("\n\n").flat_map(|it| it.split("\n- ")).filter_map(about_it).collect();
    if own.is_empty() { answer.to_owned() } else { own.join("\n\n") }
}

fn is_call(body: &str) -> bool {
    let first_word = body.split(|c: char| c.is_whitespace() || ",:".contains(c)).next();
    first_word.is_some_and(|word| word.eq_ignore_ascii_case(CALL))
}

/// The end of its id, such as `comment-12`, which outlasts a rename of its repository.
fn name_of(remark: &Node) -> &str {
    remark.id.rsplit('/').next().unwrap_or_default()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn digest(texts: &[&str]) -> String {
    hex::encode(&Sha256::digest(texts.join("\0"))[..8])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Gitea's API cannot answer in a thread, so no test with a server can make such a review.
    #[test]
    fn words_that_are_repeated_in_a_thread_are_a_new_piece() {
        let keys = |replies: usize| {
            let reply = json!({ "path": "work", "line": 1, "body": "Still failing", "author": "ada" });
            let attrs = json!({ "state": "commented", "replies": vec![reply; replies] });
            let review = Node::from_json("gitea:acme/web#2/review-1", "gitea.Review", attrs);
            let pieces = Piece::all_of(&review, "gitea:acme/web#2", &NodeType::new(review.clone()));
            pieces.into_iter().map(|piece| piece.key).collect::<Vec<_>>()
        };
        let [first, second, third] = &keys(3)[..] else { panic!("three pieces were expected") };
        assert!(first != second && second != third && first != third);
        assert_eq!(keys(2), [first.clone(), second.clone()]);
    }
}
