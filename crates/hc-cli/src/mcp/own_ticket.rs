//! The tools that read, for a command in a run's sandbox. They show only that run's ticket, in the text that was approved.

use anyhow::Result;
use hc_diff::Node;
use hc_engine::{Engine, RunInfo};
use serde_json::json;

use super::answer::Answer;
use super::reading::{self, LogsArguments, RunsArguments, ShowArguments, WhyArguments};
use super::tools::Tool;
use crate::failure::usage;

pub(super) struct OwnTicket {
    run: RunInfo,
    /// The run's node, and then its ticket if that is another.
    nodes: Vec<Node>,
}

impl OwnTicket {
    /// The others are about the whole store.
    pub(super) const TOOLS: [Tool; 4] = [Tool::Show, Tool::Why, Tool::Runs, Tool::Logs];

    pub(super) async fn of(engine: &Engine, run: i64) -> Result<Self> {
        let run = engine.run(run).await?;
        Ok(Self { nodes: engine.nodes_of(&run).await?, run })
    }

    /// Whether another node exists is not told either.
    async fn node(&self, engine: &Engine, name: &str) -> Result<&Node> {
        let id = engine.node(name).await.ok().map(|stored| stored.node.id);
        self.nodes.iter().find(|node| Some(&node.id) == id.as_ref()).ok_or_else(|| self.refusal())
    }

    fn refusal(&self) -> anyhow::Error {
        let ids: Vec<&str> = self.nodes.iter().map(|node| node.id.as_str()).collect();
        usage(format!("this run may see only its own ticket, and the runs on that: {}", ids.join(" and ")))
    }

    pub(super) async fn show(&self, engine: &Engine, arguments: ShowArguments) -> Result<Answer> {
        let node = self.node(engine, &arguments.node).await?;
        match &arguments.attr {
            Some(attr) => reading::piece_of_attr(&node.attrs, attr, arguments.offset),
            None => Ok(reading::fitted(json!(node), "Call again with `attr` for the whole of one attr.")),
        }
    }

    pub(super) async fn why(&self, engine: &Engine, arguments: WhyArguments) -> Result<Answer> {
        self.node(engine, &arguments.node).await?;
        reading::why(engine, arguments).await
    }

    pub(super) async fn runs(&self, engine: &Engine, mut arguments: RunsArguments) -> Result<Answer> {
        let ticket = self.nodes.last().filter(|_| self.run.ticket.is_some()).ok_or_else(|| self.refusal())?;
        self.node(engine, arguments.node.get_or_insert_with(|| ticket.id.clone())).await?;
        reading::runs(engine, arguments).await
    }

    pub(super) async fn logs(&self, engine: &Engine, arguments: LogsArguments) -> Result<Answer> {
        let is_own = |run: &RunInfo| run.id == self.run.id || (run.ticket.is_some() && run.ticket == self.run.ticket);
        engine.run(arguments.run).await.ok().filter(is_own).ok_or_else(|| self.refusal())?;
        reading::logs(engine, arguments).await
    }
}
