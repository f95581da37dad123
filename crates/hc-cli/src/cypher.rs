//! What a query's mistakes and rows look like, to a person and to a model alike.

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use anyhow::Result;
use hc_match::closest;
use hc_sync::Store;
use hc_view::{Error, Query};
use serde_json::{Value, json};

use crate::failure::Rendered;

/// Draws a caret under a mistake in `cypher`.
pub(crate) fn explain(cypher: &str, error: Error) -> anyhow::Error {
    let Error::Query { message, span, .. } = error else { return error.into() };
    let caret = (span.end > 0).then(|| Snippet::source(cypher).annotation(AnnotationKind::Primary.span(span)));
    Rendered(Renderer::styled().render(&[Level::ERROR.primary_title(message).elements(caret)])).into()
}

pub(crate) fn row_as_object(query: &Query, row: Vec<Value>) -> Value {
    query.columns().iter().cloned().zip(row).collect()
}

/// If the query has found nothing, a warning for each of its types that is not stored. A mistyped type is
/// no error in Cypher, and would look like a true answer of "none".
pub(crate) async fn absent_types(query: &Query, rows: &[Vec<Value>], store: &Store) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    if !rows.iter().flatten().all(|cell| [json!(null), json!(0), json!([])].contains(cell)) {
        return Ok(warnings);
    }
    let stored = store.graph().node_types().await?;
    let absent = query.node_types().into_iter().filter(|name| !stored.iter().any(|stored| stored == name));
    warnings.extend(absent.map(|name| warning("node", name, &stored)));
    let edge_types = query.edge_types();
    if !edge_types.is_empty() {
        let stored = store.graph().edge_types().await?;
        let is_stored =
            |name: &str| stored.iter().any(|stored| stored == name || stored.ends_with(&format!(".{name}")));
        warnings
            .extend(edge_types.into_iter().filter(|name| !is_stored(name)).map(|name| warning("edge", name, &stored)));
    }
    Ok(warnings)
}

fn warning(what: &str, name: &str, stored: &[String]) -> String {
    let meant = closest(name, stored.iter().map(String::as_str)).or_else(|| {
        let own = closest(without_provider(name), stored.iter().map(|stored| without_provider(stored)))?;
        stored.iter().map(String::as_str).find(|stored| without_provider(stored) == own)
    });
    let advice = meant.map(|meant| format!("; did you mean `{meant}`?")).unwrap_or_default();
    format!("no {what} has the type `{name}`{advice}")
}

fn without_provider(name: &str) -> &str {
    name.rsplit_once('.').map_or(name, |(_, own)| own)
}
