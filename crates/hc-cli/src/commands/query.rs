//! `hardcopy query`.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use hc_view::Query;
use serde_json::Value;

use crate::cypher;
use crate::globals::Globals;
use crate::output::{Table, Text, dim};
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
        let query = Query::parse(&self.cypher).map_err(|error| cypher::explain(&self.cypher, error))?;
        let engine = close_at_exit(globals.project()?.open().await?);
        let printer = globals.printer();
        let mut store = engine.store().clone();
        if let Some(timeout) = self.timeout {
            store = store.with_query_timeout(timeout);
        }
        let params = engine.query_params(&query, self.param.iter().cloned().collect()).await?;
        let rows = query.run(&store, &params).await.map_err(|error| cypher::explain(&self.cypher, error))?;
        for warning in cypher::absent_types(&query, &rows, &store).await? {
            printer.warn(warning);
        }
        if printer.json {
            printer.json(&rows.into_iter().map(|row| cypher::row_as_object(&query, row)).collect::<Vec<_>>())?;
        } else if rows.is_empty() {
            printer.remark("No rows.");
        } else {
            let mut table = Table::new(query.columns());
            rows.iter().for_each(|row| table.row(row.iter().map(cell)));
            table.print(printer);
        }
        Ok(ExitCode::SUCCESS)
    }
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
