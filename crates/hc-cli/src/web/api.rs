//! What `status --json` and `runs --json` print.

use axum::Json;
use axum::extract::Query;
use axum::extract::rejection::QueryRejection;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use hc_sync::{Run, RunFilter, RunId};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::State;
use crate::failure::{Usage, usage};
use crate::inquiry::status::{MOST_QUEUED, Status};
use crate::inquiry::{Reader, find_runs};
use crate::output::run::RunJson;

const DEFAULT_RUNS: u32 = 50;
const MOST_RUNS: u32 = 1000;

/// What is empty filters nothing.
#[derive(Default, Deserialize, Serialize)]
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
    pub(super) async fn runs(&self, reader: &Reader) -> anyhow::Result<(Vec<Run>, bool)> {
        let given = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
        let limit = given(&self.limit).map_or(Ok(DEFAULT_RUNS), |limit| limit.parse());
        let limit = limit.map_err(|_| usage("`limit` must be a whole number"))?.min(MOST_RUNS);
        let before = given(&self.before).map(|before| before.parse().map(RunId)).transpose();

        let mut filter = RunFilter::default();
        filter.hook = given(&self.hook);
        filter.state = given(&self.state);
        filter.before = before.map_err(|_| usage("`before` must be a run's number"))?;
        filter.limit = Some(limit + 1);
        let mut runs = find_runs(reader, filter, given(&self.node).as_deref()).await?;
        let has_older = runs.len() > limit as usize;
        runs.truncate(limit as usize);
        Ok((runs, has_older))
    }
}

pub(super) async fn status(site: State) -> Response {
    let status = Status::of(&site.engine.reader().await, MOST_QUEUED).await;
    answer(status.map(|status| status.to_json(&site.engine.project)))
}

pub(super) async fn runs(site: State, filter: Result<Query<Filter>, QueryRejection>) -> Response {
    let runs = match filter {
        Ok(filter) => filter.runs(&site.engine.reader().await).await,
        Err(rejection) => Err(usage(rejection.body_text())),
    };
    answer(runs.map(|(runs, _)| RunJson::list(&runs, &site.engine.project)))
}

fn answer(outcome: anyhow::Result<impl Serialize>) -> Response {
    match outcome {
        Ok(found) => Json(found).into_response(),
        Err(mistake) if mistake.is::<Usage>() => error(StatusCode::BAD_REQUEST, &mistake.to_string()),
        Err(failure) => error(StatusCode::INTERNAL_SERVER_ERROR, &format!("{failure:#}")),
    }
}

pub(super) fn error(status: StatusCode, words: &str) -> Response {
    (status, Json(json!({ "error": words }))).into_response()
}
