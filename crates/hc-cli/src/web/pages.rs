//! What each page shows.

use std::collections::HashMap;

use axum::extract::rejection::QueryRejection;
use axum::extract::{Path, Query};
use axum::http::{StatusCode, Uri};
use axum::response::{Html, IntoResponse, Response};
use hc_diff::{Change, ChangeType, Node};
use hc_sync::{Cause, Run, RunFilter};
use serde_json::{Value, json};

use super::api::{self, Filter};
use super::offer::Offer;
use super::{Failure, State, chart, run_at, templates};
use crate::failure::usage;
use crate::hooks::end_of;
use crate::inquiry::status::Status;
use crate::inquiry::{Reader, find_node, why};
use crate::output::run::{RunJson, note, sequel, when};

const LOG_BYTES_SHOWN: u64 = 256 << 10;
const RUNS_OF_A_NODE: u32 = 20;
const NODES_FOUND: u32 = 50;

type Page = Result<Html<String>, Failure>;
type Parameters = HashMap<String, String>;

pub(super) async fn overview(site: State, filter: Result<Query<Filter>, QueryRejection>) -> Page {
    let Query(filter) = filter.map_err(|rejection| usage(rejection.body_text()))?;
    let reader = site.engine.reader().await;
    let status = Status::of(&reader, 0).await?;
    let (runs, has_older, trouble) = match filter.runs(&reader).await {
        Ok((runs, has_older)) => (runs, has_older, None),
        Err(error) => (Vec::new(), false, Some(error.to_string())),
    };
    let titles = reader.store.titles(&runs).await?;
    let rows = runs.iter().map(|run| {
        let mut row = shown(run, &reader);
        row["title"] = json!(titles.get(&run.id));
        row
    });
    let context = json!({
        "status": status.to_json(&reader.project),
        "chart": chart::of(&reader.store).await?,
        "hooks": reader.config.hooks.iter().map(|hook| &hook.name).collect::<Vec<_>>(),
        "states": hc_sync::State::NAMES,
        "filter": filter,
        "trouble": trouble,
        "runs": rows.collect::<Value>(),
        "has_older": has_older,
    });
    render("overview.html", context, &reader)
}

pub(super) async fn run(site: State, Path(id): Path<String>) -> Page {
    let reader = site.engine.reader().await;
    let run = run_at(&reader.store, &id).await?;
    let cause = reader.store.cause(run.id).await?;
    let files = reader.project.files(&run);
    files.fetch(&reader.store).await?;
    let logs = files.logs().into_iter().map(|(title, log)| {
        let is_cut = log.metadata().is_ok_and(|log| log.len() > LOG_BYTES_SHOWN);
        json!({ "title": title, "text": end_of(&log, LOG_BYTES_SHOWN), "is_cut": is_cut })
    });
    let changes = match &cause {
        Cause::Change(change) => diff(change.change_type, &change.node, &change.changes),
        _ => json!([]),
    };
    let offer = if can_cancel(&run) || run.rerun_as.is_some() {
        Value::Null
    } else {
        Offer::of(&reader, &run)
            .await
            .map_or_else(|error| json!({ "error": format!("{error:#}") }), |offer| json!(offer))
    };
    let context = json!({
        "run": shown(&run, &reader),
        "node": cause.node(),
        "changes": changes,
        "offer": offer,
        "logs": logs.collect::<Value>(),
    });
    render("run.html", context, &reader)
}

pub(super) async fn node(site: State, Query(query): Query<Parameters>) -> Page {
    let reader = site.engine.reader().await;
    let stored = find_node(&reader.store, query.get("id").map_or("", String::as_str)).await?;
    let explanation = why::explain(&reader, &stored, None).await?;
    let verdicts = explanation
        .verdicts
        .iter()
        .map(|verdict| json!({ "hook": verdict.hook, "fired": verdict.fired, "reasons": verdict.reasons }));
    let attrs = stored
        .node
        .attrs
        .iter()
        .map(|(name, value)| json!([name, value.as_str().map_or_else(|| value.to_string(), str::to_owned)]));
    // The attrs are shown below, so a node that was created or deleted needs no diff.
    let changes = explanation.latest.as_ref().map_or(&[][..], |latest| &latest.changes);

    let mut filter = RunFilter::default();
    filter.node = Some(stored.node_ref);
    filter.limit = Some(RUNS_OF_A_NODE + 1);
    let runs = reader.store.runs(&filter).await?;
    let context = json!({
        "node": stored.node,
        "attrs": attrs.collect::<Value>(),
        "heading": explanation.heading,
        "changes": diff(ChangeType::Updated, &stored.node, changes),
        "verdicts": verdicts.collect::<Value>(),
        "runs": runs.iter().take(RUNS_OF_A_NODE as usize).map(|run| shown(run, &reader)).collect::<Value>(),
        "has_older": runs.len() > RUNS_OF_A_NODE as usize,
    });
    render("node.html", context, &reader)
}

pub(super) async fn search(site: State, Query(query): Query<Parameters>) -> Page {
    let reader = site.engine.reader().await;
    let words = query.get("q").map_or("", String::as_str);
    let found = reader.store.search_nodes(words, NODES_FOUND + 1).await?;
    let nodes = found.iter().take(NODES_FOUND as usize).map(|stored| {
        let Node { id, node_type, .. } = &stored.node;
        json!({ "id": id, "type": node_type, "title": stored.node.attr("title"), "is_deleted": stored.deleted_at.is_some() })
    });
    let context =
        json!({ "q": words, "nodes": nodes.collect::<Value>(), "has_more": found.len() > NODES_FOUND as usize });
    render("search.html", context, &reader)
}

pub(super) async fn not_found(uri: Uri) -> Response {
    let refuse = if uri.path().starts_with("/api/") { api::error } else { message };
    refuse(StatusCode::NOT_FOUND, "There is nothing at this address.")
}

pub(super) async fn wrong_method(uri: Uri) -> Response {
    let refuse = if uri.path().starts_with("/api/") { api::error } else { message };
    refuse(StatusCode::METHOD_NOT_ALLOWED, "This address does not take such a request, so nothing was done.")
}

pub(super) fn message(status: StatusCode, words: &str) -> Response {
    render_message(status, words, Value::Null)
}

/// Asks for the token, and then leads to the page at `path`, or to the page whose button that is.
pub(super) fn login(words: &str, path: &str, query: &Parameters) -> Response {
    let page = path.trim_end_matches("/cancel").trim_end_matches("/rerun");
    let fields: Vec<_> = query.iter().filter(|(name, _)| *name != "token").collect();
    render_message(StatusCode::UNAUTHORIZED, words, json!({ "action": page, "fields": fields }))
}

fn render_message(status: StatusCode, words: &str, login: Value) -> Response {
    let context = json!({ "title": status.canonical_reason(), "words": words, "login": login });
    match templates::render("message.html", &context) {
        Ok(page) => (status, Html(page)).into_response(),
        Err(_) => (status, words.to_owned()).into_response(),
    }
}

fn render(name: &str, mut context: Value, reader: &Reader) -> Page {
    context["config_error"] = json!(reader.config_error);
    Ok(Html(templates::render(name, &context)?))
}

fn can_cancel(run: &Run) -> bool {
    run.is_active() || run.is_in_doubt
}

fn shown(run: &Run, reader: &Reader) -> Value {
    let mut shown = json!(RunJson::new(run, &reader.project));
    shown["when"] = when(run).into();
    shown["note"] = note(run, &reader.config).into();
    shown["sequel"] = sequel(run).into();
    shown["can_cancel"] = can_cancel(run).into();
    shown
}

/// For each field, lines that begin as those of a unified diff do.
fn diff(change_type: ChangeType, node: &Node, changes: &[Change]) -> Value {
    let whole = |sign: char| {
        let attrs = node.attrs.iter().filter(|(_, value)| !value.is_null() && *value != "");
        let attrs =
            attrs.map(|(name, value)| format!("{name}: {}", value.as_str().map_or(value.to_string(), str::to_owned)));
        let text = attrs.collect::<Vec<_>>().join("\n");
        json!([{ "field": change_type, "lines": text.lines().map(|line| format!("{sign}{line}")).collect::<Value>() }])
    };
    match change_type {
        ChangeType::Created => whole('+'),
        ChangeType::Deleted => whole('-'),
        ChangeType::Updated => {
            let each = changes.iter().flat_map(Change::by_path).map(|change| {
                let text = change.unified().unwrap_or_else(|| format!("-{}\n+{}", change.old_value, change.new_value));
                json!({ "field": change.field, "lines": text.lines().collect::<Vec<_>>() })
            });
            each.collect()
        }
    }
}
