//! The edges that an issue's or a comment's attrs imply.

use hc_diff::Node;
use hc_provider::{Edge, Implied};
use serde_json::Value;

use crate::names::{is_name, parent_of};

/// So that one stranger's body cannot add thousands of rows.
const MAX_REFERENCES: usize = 100;
const CLOSING_WORDS: [&str; 9] =
    ["close", "closes", "closed", "fix", "fixes", "fixed", "resolve", "resolves", "resolved"];

/// Those to its people, labels, milestone, parent and blockers. `repository` is whatever its labels belong to.
pub(crate) fn of(node: &Node, forge: &str, repository: &str, name_in_ids: &str) -> Vec<Edge> {
    let names = |attr| {
        let value: &Value = node.attr(attr);
        value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().filter_map(Value::as_str)
    };
    let implying = |edge: &str, id: String, kind: &str, attrs: String| Edge {
        implied: Some(Implied { node_type: [forge, kind].concat(), attrs }),
        ..Edge::to([forge, edge].concat(), id)
    };
    let user = |edge, login: &str| {
        implying(edge, [forge, "user", login].join(":"), ".User", format!(r#"{{"login":{}}}"#, Value::from(login)))
    };
    let home = Value::from(repository).to_string();
    let owned = |edge, kind, (word, attr), name: &str| {
        let attrs = format!(r#"{{"{attr}":{},"repository":{home}}}"#, Value::from(name));
        implying(edge, [forge, word, name_in_ids, name].join(":"), kind, attrs)
    };

    let mut edges: Vec<Edge> = names("author").map(|login| user(".AUTHORED_BY", login)).collect();
    edges.extend(names("assignees").map(|login| user(".ASSIGNED_TO", login)));
    edges.extend(names("labels").map(|name| owned(".HAS_LABEL", ".Label", ("label", "name"), name)));
    edges.extend(names("milestone").map(|title| owned(".IN_MILESTONE", ".Milestone", ("milestone", "title"), title)));
    let to_parent = if node.node_type.ends_with(".Review") { ".REVIEW_OF" } else { ".COMMENT_ON" };
    edges.extend(parent_of(node).map(|parent| Edge::to([forge, to_parent].concat(), parent)));
    edges.extend(names("blocked_by").map(|id| Edge::to(format!("{forge}.BLOCKED_BY"), id)));
    edges
}

/// Those to the issues that its body names by number.
pub(crate) fn references(node: &Node, forge: &str, issue_id: impl Fn(&str, u64) -> String) -> Vec<Edge> {
    let [body, repository] = ["body", "repository"].map(|attr| node.attr(attr).as_str().unwrap_or_default());
    let ids = numbers_in(body).map(|(other, number)| issue_id(other.unwrap_or(repository), number));
    ids.filter(|id| *id != node.id).take(MAX_REFERENCES).map(|id| Edge::to(format!("{forge}.REFERENCES"), id)).collect()
}

/// Whether the pull request's description names the ticket right after a closing word.
pub(crate) fn would_close(pull_request: &Node, ticket: &Node) -> bool {
    let text = |node: &Node, attr| node.attr(attr).as_str().unwrap_or_default().to_lowercase();
    let (own_repository, body) = (text(pull_request, "repository"), text(pull_request, "body"));
    let names_ticket = |word: &str| {
        numbers_in(word).any(|(repository, number)| {
            *ticket.attr("number") == number && repository.unwrap_or(&own_repository) == text(ticket, "repository")
        })
    };
    let words: Vec<&str> = body.split('`').step_by(2).flat_map(str::split_whitespace).collect();
    let is_closing = |word: &str| CLOSING_WORDS.contains(&word.trim_matches(|c: char| !c.is_alphabetic()));
    words.windows(2).any(|pair| is_closing(pair[0]) && names_ticket(pair[1]))
}

/// Each `#12` and `owner/name#12` that stands as a word of its own, outside code.
fn numbers_in(body: &str) -> impl Iterator<Item = (Option<&str>, u64)> {
    body.split('`').step_by(2).flat_map(|prose| {
        prose.match_indices('#').filter_map(|(at, _)| {
            let number = prose[at + 1..].split(|c: char| !c.is_alphanumeric() && c != '_').next()?.parse().ok()?;
            match prose[..at].rsplit(|c: char| !c.is_alphanumeric() && !"-_./&".contains(c)).next()? {
                "" => Some((None, number)),
                name => name
                    .split_once('/')
                    .filter(|(owner, repo)| is_name(owner) && is_name(repo))
                    .map(|_| (Some(name), number)),
            }
        })
    })
}
