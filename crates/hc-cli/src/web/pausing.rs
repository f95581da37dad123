//! Pause and resume, of one hook or of all, for the page's buttons and for scripts.

use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use axum::extract::Path;
use axum::http::{HeaderMap, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use hc_engine::Engine;
use serde_json::{Value, json};

use super::{Failure, Site, State, api, back};

type Hook = Option<Path<String>>;

pub(super) fn routes(prefix: &str) -> Router<Arc<Site>> {
    Router::new()
        .route(&format!("{prefix}/pause"), post(pause))
        .route(&format!("{prefix}/resume"), post(resume))
        .route(&format!("{prefix}/hooks/{{hook}}/pause"), post(pause))
        .route(&format!("{prefix}/hooks/{{hook}}/resume"), post(resume))
}

async fn pause(site: State, uri: Uri, headers: HeaderMap, hook: Hook) -> Response {
    let outcome = site.engine.pause(hook.as_deref().map(String::as_str)).await;
    answer(&site.engine, &uri, &headers, outcome).await
}

async fn resume(site: State, uri: Uri, headers: HeaderMap, hook: Hook) -> Response {
    let outcome = site.engine.resume(hook.as_deref().map(String::as_str)).await;
    answer(&site.engine, &uri, &headers, outcome).await
}

async fn answer(engine: &Engine, uri: &Uri, headers: &HeaderMap, outcome: Result<(), hc_engine::Error>) -> Response {
    match (api::is_api(uri), outcome) {
        (true, Ok(())) => api::answer(paused(engine).await),
        (true, Err(error)) => api::answer(Err::<(), _>(error.into())),
        (false, Ok(())) => back(headers),
        (false, Err(error)) => Failure::from(error).into_response(),
    }
}

/// As `pause --json` prints it.
async fn paused(engine: &Engine) -> Result<Value> {
    let hooks = engine.hook_statuses().await?;
    Ok(json!({ "paused": hooks.into_iter().filter(|hook| hook.paused).map(|hook| hook.name).collect::<Value>() }))
}
