//! The two buttons. Each counts once, however often it is pressed. The server's own worker acts on what they store.

use axum::body::Bytes;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use hc_sync::Selection;

use super::offer::Offer;
use super::{Failure, State, pages, run_at};

pub(super) async fn cancel(site: State, Path(id): Path<String>) -> Result<Redirect, Failure> {
    let store = &site.engine.store;
    let run = run_at(store, &id).await?;
    let mut selection = Selection::default();
    selection.run = Some(run.id);
    store.cancel(&selection, "stopped from the page").await?;
    site.engine.bell.notify_one();
    Ok(Redirect::to(&format!("/runs/{}", run.id)))
}

pub(super) async fn rerun(site: State, Path(id): Path<String>, form: Bytes) -> Result<Response, Failure> {
    let reader = site.engine.reader().await;
    let earlier = run_at(&reader.store, &id).await?;
    if let Some(run) = earlier.rerun_as {
        return Ok(Redirect::to(&format!("/runs/{run}")).into_response());
    }
    let offer = Offer::of(&reader, &earlier).await?;
    // A script has been shown nothing, and sends no digest.
    if form.strip_prefix(b"shown=").is_some_and(|shown| shown != offer.digest.as_bytes()) {
        let words = "Nothing was started: the config has changed what this would run since the page showed it. \
                     Go back, reload the page, and read it again.";
        return Ok(pages::message(StatusCode::CONFLICT, words));
    }
    let run = reader.store.rerun(&earlier, &offer.request).await?;
    site.engine.bell.notify_one();
    Ok(Redirect::to(&format!("/runs/{run}")).into_response())
}
