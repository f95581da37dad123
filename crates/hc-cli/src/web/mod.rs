//! The HTTP server of `hardcopy serve`: webhooks, the pages, their JSON, and metrics.

mod access;
mod actions;
mod api;
mod chart;
mod metrics;
mod pages;
mod pausing;
mod run_page;
mod spend;
mod templates;
mod webhook;
mod work;
mod worth;

use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Router;
use axum::http::header::{CONTENT_TYPE, REFERER};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::middleware::{from_fn_with_state, map_response};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use hc_engine::{Engine, RunInfo};
use tokio::net::TcpListener;

use self::access::Access;
pub(crate) use self::api::MAX_QUEUED_IN_JSON;
use crate::failure::{is_mistake, usage};

pub(crate) struct Server {
    /// With the token, unless that is the user's own.
    pub(crate) url: String,
    listener: TcpListener,
    router: Router,
}

struct Site {
    engine: Engine,
    access: Access,
    past_days: spend::PastDays,
    recent_changes: run_page::RecentChanges,
}

type State = axum::extract::State<Arc<Site>>;

/// An error as a page.
struct Failure(anyhow::Error);

impl Server {
    pub(crate) async fn bind(address: &str, engine: Engine) -> Result<Self> {
        let listener = TcpListener::bind(address)
            .await
            .with_context(|| format!("cannot listen on {address}; choose another with --listen"))?;
        let address = listener.local_addr()?;
        let (access, query) = Access::new(address.port())?;
        let site = Arc::new(Site { engine, access, past_days: Default::default(), recent_changes: Default::default() });
        let router = Router::new()
            .route("/", get(pages::overview))
            .route("/runs/{id}", get(run_page::show))
            .route("/search", get(pages::search))
            .route("/node", get(pages::node))
            .route("/runs/{id}/cancel", post(actions::cancel))
            .route("/runs/{id}/rerun", post(actions::rerun))
            .route("/runs/{id}/dismiss", post(actions::dismiss))
            .route("/api/status", get(api::status))
            .route("/api/runs", get(api::runs))
            .merge(pausing::routes(""))
            .merge(pausing::routes("/api"))
            .route("/metrics", get(metrics::scrape))
            .layer(from_fn_with_state(site.clone(), access::guard))
            .route("/webhook/{source}", post(webhook::deliver))
            .route("/healthz", get("ok\n"))
            .route("/style.css", get(([(CONTENT_TYPE, "text/css")], include_str!("assets/style.css"))))
            .route("/live.js", get(([(CONTENT_TYPE, "text/javascript")], include_str!("assets/live.js"))))
            .route("/icon.svg", get(([(CONTENT_TYPE, "image/svg+xml")], include_str!("assets/icon.svg"))))
            .fallback(pages::not_found)
            .method_not_allowed_fallback(pages::wrong_method)
            .layer(map_response(access::harden))
            .with_state(site);
        Ok(Self { url: format!("http://{address}/{query}"), listener, router })
    }

    pub(crate) async fn run(self) -> std::io::Result<()> {
        axum::serve(self.listener, self.router).await
    }
}

/// The run that a path such as `/runs/7/cancel` names.
async fn run_at(engine: &Engine, uri: &Uri) -> Result<RunInfo> {
    let segment = uri.path().split('/').nth(2).unwrap_or_default();
    let id = segment.parse().map_err(|_| usage(format!("there is no run `{segment}`; a run goes by its number")))?;
    Ok(engine.run(id).await?)
}

/// Leads to the page of this site whose button was pressed, with its filter, or else to the first.
fn back(headers: &HeaderMap) -> Response {
    let referer = headers.get(REFERER).and_then(|referer| referer.to_str().ok()?.parse::<Uri>().ok());
    let place = referer.as_ref().and_then(Uri::path_and_query).map_or("", |place| place.as_str());
    // With one leading slash, it cannot name another host.
    Redirect::to(&format!("/{}", place.trim_start_matches(['/', '\\']))).into_response()
}

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let status = if is_mistake(&self.0) { StatusCode::NOT_FOUND } else { StatusCode::INTERNAL_SERVER_ERROR };
        pages::message(status, &format!("{:#}", self.0))
    }
}
