//! What `status --json` and `runs --json` print.

use axum::Json;
use axum::extract::Query;
use axum::extract::rejection::QueryRejection;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use hc_engine::{Engine, RunInfo};
use hc_sync::{RunFilter, RunId};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::State;
use crate::failure::{is_mistake, usage};

pub(crate) const MAX_QUEUED_IN_JSON: u32 = 1000;
const DEFAULT_RUNS: u32 = 50;
const MAX_RUNS: u32 = 1000;

/// What is empty filters nothing.
#[derive(Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Filter {
    hook: String,
    node: String,
    state: String,
    limit: String,
    before: String,
}

impl Filter {
    /// The runs, and whether there are older ones.
    pub(super) async fn runs(&self, engine: &Engine) -> anyhow::Result<(Vec<RunInfo>, bool)> {
        let given = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
        let limit = given(&self.limit).map_or(Ok(DEFAULT_RUNS), |limit| limit.parse());
        let limit = limit.map_err(|_| usage("`limit` must be a whole number"))?.min(MAX_RUNS);
        let before = given(&self.before).map(|before| before.parse().map(RunId)).transpose();

        let mut filter = RunFilter::default();
        filter.hook = given(&self.hook);
        filter.state = given(&self.state);
        filter.before = before.map_err(|_| usage("`before` must be a run's number"))?;
        filter.limit = Some(limit + 1);
        if let Some(name) = given(&self.node) {
            filter.ticket = Some(engine.node(&name).await?.node_ref);
        }
        let mut runs = engine.runs(&filter).await?;
        let has_older = runs.len() > limit as usize;
        runs.truncate(limit as usize);
        Ok((runs, has_older))
    }
}

pub(super) async fn status(site: State) -> Response {
    answer(site.engine.status(MAX_QUEUED_IN_JSON).await.map_err(Into::into))
}

pub(super) async fn runs(site: State, filter: Result<Query<Filter>, QueryRejection>) -> Response {
    let runs = match filter {
        Ok(filter) => filter.runs(&site.engine).await,
        Err(rejection) => Err(usage(rejection.body_text())),
    };
    answer(runs.map(|(runs, _)| runs))
}

/// Whether a script is asking, which gets its errors as JSON.
pub(super) fn is_api(uri: &Uri) -> bool {
    uri.path().starts_with("/api/") || uri.path() == "/metrics"
}

pub(super) fn answer(outcome: anyhow::Result<impl Serialize>) -> Response {
    match outcome {
        Ok(found) => Json(found).into_response(),
        Err(mistake) if is_mistake(&mistake) => error(StatusCode::BAD_REQUEST, &mistake.to_string()),
        Err(failure) => error(StatusCode::INTERNAL_SERVER_ERROR, &format!("{failure:#}")),
    }
}

pub(super) fn error(status: StatusCode, words: &str) -> Response {
    (status, Json(json!({ "error": words }))).into_response()
}
