//! `hardcopy query`.

use std::process::ExitCode;
use std::time::Duration;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use anyhow::Result;
use hc_match::closest;
use hc_sync::Store;
use hc_view::{Error, Query};
use serde_json::{Value, json};

use crate::failure::Rendered;
use crate::globals::Globals;
use crate::output::{Printer, Table, Text, dim};
use crate::runtime::close_at_exit;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Such as "MATCH (i:github.Issue {state: 'open'}) RETURN i.number, i.title"
    cypher: String,
    /// Give `$NAME` a value, which is text unless it is JSON; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = param)]
    param: Vec<(String, Value)>,
    /// Give up after this long, such as 90s or 5m [default: the config's `query_timeout`, or 30s]
    #[arg(long, value_name = "DURATION", value_parser = hc_engine::parse_duration)]
    timeout: Option<Duration>,
}

fn param(written: &str) -> Result<(String, Value), &'static str> {
    let (name, value) = written.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.trim_start_matches('$').to_owned(), serde_json::from_str(value).unwrap_or_else(|_| value.into())))
}

impl Args {
    pub(crate) async fn run(self, globals: &Globals) -> Result<ExitCode> {
        let query = Query::parse(&self.cypher).map_err(|error| self.explain(error))?;
        let engine = close_at_exit(globals.project()?.open().await?);
        let printer = globals.printer();
        let mut store = engine.store().clone();
        if let Some(timeout) = self.timeout {
            store = store.with_query_timeout(timeout);
        }
        let params = engine.query_params(&query, self.param.iter().cloned().collect()).await?;
        let rows = query.run(&store, &params).await.map_err(|error| self.explain(error))?;
        if rows.iter().flatten().all(|cell| [json!(null), json!(0), json!([])].contains(cell)) {
            warn_of_absent_types(&query, &store, printer).await?;
        }
        if printer.json {
            printer.json(
                &rows.into_iter().map(|row| query.columns().iter().cloned().zip(row).collect()).collect::<Vec<Value>>(),
            )?;
        } else if rows.is_empty() {
            printer.remark("No rows.");
        } else {
            let mut table = Table::new(query.columns());
            rows.iter().for_each(|row| table.row(row.iter().map(cell)));
            table.print(printer);
        }
        Ok(ExitCode::SUCCESS)
    }

    fn explain(&self, error: Error) -> anyhow::Error {
        let Error::Query { message, span, .. } = error else { return error.into() };
        let caret =
            (span.end > 0).then(|| Snippet::source(&self.cypher).annotation(AnnotationKind::Primary.span(span)));
        Rendered(Renderer::styled().render(&[Level::ERROR.primary_title(message).elements(caret)])).into()
    }
}

/// A mistyped type is no error in Cypher, and would look like a true answer of "none".
async fn warn_of_absent_types(query: &Query, store: &Store, printer: Printer) -> Result<()> {
    let warn = |what: &str, name: &str, stored: &[String]| {
        let meant = closest(name, stored.iter().map(String::as_str)).or_else(|| {
            let own = closest(without_provider(name), stored.iter().map(|stored| without_provider(stored)))?;
            stored.iter().map(String::as_str).find(|stored| without_provider(stored) == own)
        });
        let advice = meant.map(|meant| format!("; did you mean `{meant}`?")).unwrap_or_default();
        printer.warn(format!("no {what} has the type `{name}`{advice}"));
    };
    let stored = store.graph().node_types().await?;
    for name in query.node_types().into_iter().filter(|name| !stored.iter().any(|stored| stored == name)) {
        warn("node", name, &stored);
    }
    let edge_types = query.edge_types();
    if !edge_types.is_empty() {
        let stored = store.graph().edge_types().await?;
        let is_stored =
            |name: &str| stored.iter().any(|stored| stored == name || stored.ends_with(&format!(".{name}")));
        edge_types.into_iter().filter(|name| !is_stored(name)).for_each(|name| warn("edge", name, &stored));
    }
    Ok(())
}

fn without_provider(name: &str) -> &str {
    name.rsplit_once('.').map_or(name, |(_, own)| own)
}

/// A node is shown by its id.
fn cell(value: &Value) -> Text {
    let brief = |value: &Value| {
        if value["attrs"].is_object() && value["type"].is_string() { value["id"].clone() } else { value.clone() }
    };
    match brief(value) {
        Value::Null => dim("null"),
        Value::String(text) => text.into(),
        Value::Array(items) => items.iter().map(brief).collect::<Value>().to_string().into(),
        other => other.to_string().into(),
    }
}
