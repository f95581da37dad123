//! A run's buttons. Each counts once, however often it is pressed. The server's own worker acts on what they store.

use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use hc_engine::{Preview, Wait};
use hc_sync::{RunId, Selection};
use sha2::{Digest, Sha256};

use super::{Failure, State, back, pages, run_at};

pub(super) async fn cancel(site: State, uri: Uri) -> Result<Response, Failure> {
    let run = run_at(&site.engine, &uri).await?;
    let mut selection = Selection::default();
    selection.run = Some(run.id);
    site.engine.cancel(&selection, "stopped from the page").await?;
    Ok(redirect_to(run.id))
}

pub(super) async fn dismiss(site: State, uri: Uri, headers: HeaderMap) -> Result<Response, Failure> {
    site.engine.dismiss(&*run_at(&site.engine, &uri).await?).await?;
    Ok(back(&headers))
}

pub(super) async fn rerun(site: State, uri: Uri, form: Bytes) -> Result<Response, Failure> {
    let earlier = run_at(&site.engine, &uri).await?;
    if let Some(run) = earlier.rerun_as {
        return Ok(redirect_to(run));
    }
    // A script has been shown nothing, and sends no digest.
    if let Some(shown) = form.strip_prefix(b"shown=")
        && shown != digest(&site.engine.preview_rerun(&earlier).await?).as_bytes()
    {
        let words = "Nothing was started: what this would run has changed since the page showed it. \
                     Go back, reload the page, and read it again.";
        return Ok(pages::message(StatusCode::CONFLICT, words));
    }
    Ok(redirect_to(site.engine.rerun(&earlier, Wait::No).await?.id))
}

/// The button sends this back, so that what is approved is what was shown.
pub(super) fn digest(preview: &Preview) -> String {
    hex::encode(Sha256::digest(
        serde_json::json!([preview.command, preview.stdin, preview.variables, preview.follow_ups]).to_string(),
    ))
}

fn redirect_to(run: RunId) -> Response {
    Redirect::to(&format!("/runs/{run}")).into_response()
}
