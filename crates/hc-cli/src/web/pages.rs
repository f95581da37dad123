//! What each page shows.

use std::collections::HashMap;

use axum::extract::Query;
use axum::extract::rejection::QueryRejection;
use axum::http::{StatusCode, Uri};
use axum::response::{Html, IntoResponse, Response};
use hc_diff::{Change, ChangeType, Node};
use hc_engine::{Engine, Happening, HookStatus, Moment, RunInfo, Story};
use hc_report::Usd;
use hc_sync::{Cost, Run, RunId};
use serde_json::{Value, json};

use super::api::{self, Filter};
use super::{Failure, State, chart, spend, templates, work, worth};
use crate::failure::usage;
use crate::output::change::heading;
use crate::output::run::when;

const NODES_FOUND: u32 = 50;

pub(super) type Page = Result<Html<String>, Failure>;
pub(super) type Parameters = HashMap<String, String>;

pub(super) async fn overview(
    site: State,
    Query(query): Query<Parameters>,
    filter: Result<Query<Filter>, QueryRejection>,
) -> Page {
    let Query(filter) = filter.map_err(|rejection| usage(rejection.body_text()))?;
    let engine = &site.engine;
    let status = engine.status_without_files(0).await?;
    let (runs, has_older, trouble) = match filter.runs(engine).await {
        Ok((runs, has_older)) => (runs, has_older, None),
        Err(error) => (Vec::new(), false, Some(error.to_string())),
    };
    let mut context = json!({
        "status": status,
        "chart": chart::of(engine.queue()).await?,
        "hooks": engine.hooks().await,
        "states": hc_sync::State::NAMES,
        "filter": filter,
        "trouble": trouble,
        "runs": titled(engine, &runs).await?,
        "has_older": has_older,
    });
    context["status"]["hooks"] = status.hooks.iter().map(shown_hook).collect();
    // Whoever filters wants the list, and should not have to scroll to it.
    if filter == Filter::default() {
        context["work"] = work::of(engine, &status, query.contains_key("more")).await?;
        context["spend"] = spend::of(engine, &site.past_days, &status.budgets).await?;
        context["worth"] = worth::of(engine).await?;
    }
    render("overview.html", context, engine).await
}

pub(super) async fn node(site: State, Query(query): Query<Parameters>) -> Page {
    let engine = &site.engine;
    let stored = engine.node(query.get("id").map_or("", String::as_str)).await?;
    let explanation = engine.why(&stored, None).await?;
    let attrs = stored
        .node
        .attrs
        .iter()
        .map(|(name, value)| json!([name, value.as_str().map_or_else(|| value.to_string(), str::to_owned)]));
    // The attrs are shown below, so a node that was created or deleted needs no diff.
    let changes = explanation.latest.as_ref().map_or(&[][..], |latest| &latest.changes);

    let verdicts = explanation.verdicts.iter().map(|verdict| {
        let mut entry = json!(verdict);
        entry["last_run"] = verdict.last_run.as_ref().map(shown).into();
        entry
    });
    let context = json!({
        "node": stored.node,
        "attrs": attrs.collect::<Value>(),
        "heading": heading(&stored, explanation.latest.as_ref()),
        "changes": diff(ChangeType::Updated, &stored.node, changes),
        "verdicts": verdicts.collect::<Value>(),
        "story": shown_story(&engine.story(&stored).await?, &stored.node),
    });
    render("node.html", context, engine).await
}

pub(super) async fn search(site: State, Query(query): Query<Parameters>) -> Page {
    let engine = &site.engine;
    let words = query.get("q").map_or("", String::as_str);
    let found = engine.store().search_nodes(words, NODES_FOUND + 1).await?;
    let nodes = found.iter().take(NODES_FOUND as usize).map(|stored| {
        let Node { id, node_type, .. } = &stored.node;
        json!({ "id": id, "type": node_type, "title": stored.node.attr("title"), "is_deleted": stored.deleted_at.is_some() })
    });
    let number =
        words.to_lowercase().trim().trim_start_matches("run").trim().trim_start_matches('#').parse().map(RunId);
    let runs = titled(engine, &engine.runs_numbered(number.ok().as_slice()).await?).await?;
    let context = json!({ "q": words, "runs": runs, "nodes": nodes.collect::<Value>(), "has_more": found.len() > NODES_FOUND as usize });
    render("search.html", context, engine).await
}

pub(super) async fn not_found(uri: Uri) -> Response {
    let refuse = if api::is_api(&uri) { api::error } else { message };
    refuse(StatusCode::NOT_FOUND, "There is nothing at this address.")
}

pub(super) async fn wrong_method(uri: Uri) -> Response {
    let refuse = if api::is_api(&uri) { api::error } else { message };
    refuse(StatusCode::METHOD_NOT_ALLOWED, "This address does not take such a request, so nothing was done.")
}

pub(super) fn message(status: StatusCode, words: &str) -> Response {
    render_message(status, words, Value::Null)
}

/// Asks for the token, and then leads to the page at `path`, or to the page whose button that is.
pub(super) fn login(words: &str, path: &str, query: &Parameters) -> Response {
    let is_of_overview = path.ends_with("/pause") || path.ends_with("/resume");
    let page = if is_of_overview {
        "/"
    } else {
        ["/cancel", "/rerun", "/dismiss"].into_iter().fold(path, str::trim_end_matches)
    };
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

pub(super) async fn render(name: &str, mut context: Value, engine: &Engine) -> Page {
    context["config_error"] = json!(engine.config_error().await.map(|error| error.to_string()));
    Ok(Html(templates::render(name, &context)?))
}

pub(super) fn can_cancel(run: &Run) -> bool {
    run.is_active() || run.is_in_doubt
}

pub(super) fn shown(run: &RunInfo) -> Value {
    let mut shown = json!(run);
    shown["when"] = when(run).into();
    shown["note"] = run.note().into();
    shown["result"] = run.result().filter(|_| run.report.summary.is_some()).into();
    shown["cost"] = run.report.cost_usd.map(|cost| cost.to_string()).into();
    shown["max_cost"] = run.max_cost().map(|cost| cost.to_string()).into();
    shown["rerun_note"] = run.rerun_note().into();
    shown["can_dismiss"] = (run.can_be_dismissed() && !run.is_dismissed && run.rerun_as.is_none()).into();
    shown["has_failed_follow_up"] = run.has_failed_follow_up.into();
    shown["can_cancel"] = can_cancel(run).into();
    shown
}

/// The runs as they are shown, each with the title of its node.
pub(super) async fn titled(engine: &Engine, runs: &[RunInfo]) -> anyhow::Result<Value> {
    let titles = engine.queue().titles(runs.iter().map(|run| run.id).collect()).await?;
    let rows = runs.iter().map(|run| {
        let mut row = shown(run);
        row["title"] = json!(titles.get(&run.id));
        row
    });
    Ok(rows.collect())
}

fn shown_hook(hook: &HookStatus) -> Value {
    let mut shown = json!(hook);
    shown["can_resume"] = (!hook.paused_in_config && (hook.paused || hook.held_until.is_some())).into();
    shown
}

fn shown_story(story: &Story, node: &Node) -> Value {
    let shown_moment = |moment: &Moment| {
        let mut entry = json!(moment);
        if let Happening::Run(run) = &moment.what {
            entry["detail"] = shown(run);
            entry["cost"] = story.costs_of_runs.get(&run.id).map(shown_cost).into();
        }
        entry
    };
    // The runs on a pull request are charged to its issue, which has the whole story.
    let ticket = story.moments.iter().rev().find_map(|moment| match &moment.what {
        Happening::Run(run) if run.ticket != run.node && run.node_id.as_ref() == Some(&node.id) => {
            run.ticket_id.clone()
        }
        _ => None,
    });
    json!({
        "moments": story.moments.iter().map(shown_moment).collect::<Value>(),
        "is_cut": story.is_cut,
        "ticket": ticket,
        "urls": story.urls,
        "cost": (story.cost.runs > 0).then(|| shown_cost(&story.cost)),
    })
}

fn shown_cost(cost: &Cost) -> Value {
    let assumed = (cost.assumed > Usd::ZERO).then(|| cost.assumed.to_string());
    json!({ "total": cost.total.to_string(), "assumed": assumed, "runs": cost.runs })
}

/// For each field, lines that begin as those of a unified diff do.
pub(super) fn diff(change_type: ChangeType, node: &Node, changes: &[Change]) -> Value {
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
