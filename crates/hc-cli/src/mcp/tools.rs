//! Each tool as a model is told of it.

use rmcp::model::{self, JsonObject, ToolAnnotations};

use super::acting::{CancelArguments, CommentArguments, LabelsArguments, OnNode, ProgressArguments, RunArguments};
use super::reading::{LogsArguments, NoArguments, QueryArguments, RunsArguments, ShowArguments, WhyArguments};

// A tool that is offered only if it is asked for.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Permission {
    Run,
    Cancel,
    Comment,
    Labels,
}

impl Permission {
    /// Unknown names are passed over.
    pub(crate) fn named<'a>(names: impl Iterator<Item = &'a str>) -> Vec<Self> {
        names.filter_map(|name| clap::ValueEnum::from_str(name, true).ok()).collect()
    }

    pub(super) fn tool(self) -> Tool {
        match self {
            Self::Run => Tool::Run,
            Self::Cancel => Tool::Cancel,
            Self::Comment => Tool::Comment,
            Self::Labels => Tool::Labels,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Tool {
    Query,
    Schema,
    Show,
    Why,
    Status,
    Runs,
    Logs,
    Run,
    Cancel,
    Comment,
    Labels,
    ReportProgress,
}

impl Tool {
    pub(super) const READING: [Self; 7] =
        [Self::Query, Self::Schema, Self::Show, Self::Why, Self::Status, Self::Runs, Self::Logs];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Query => "query",
            Self::Schema => "schema",
            Self::Show => "show",
            Self::Why => "why",
            Self::Status => "status",
            Self::Runs => "runs",
            Self::Logs => "logs",
            Self::Run => "run",
            Self::Cancel => "cancel",
            Self::Comment => "comment",
            Self::Labels => "labels",
            Self::ReportProgress => "report_progress",
        }
    }

    /// Inside a run, an agent could spend money with such a tool, or stop the run that checks its work.
    pub(super) fn controls_runs(self) -> bool {
        matches!(self, Self::Run | Self::Cancel)
    }

    /// `details` are those of this project, and end its description.
    pub(super) fn definition(self, is_inside_run: bool, details: Option<String>) -> model::Tool {
        let purpose = self.purpose(is_inside_run);
        let description = details.map_or_else(|| purpose.to_owned(), |details| format!("{purpose}\n{details}"));
        let tool = model::Tool::new(self.name(), description, JsonObject::new()).with_annotations(self.annotations());
        match self {
            Self::Query => tool.with_input_schema::<QueryArguments>(),
            Self::Schema | Self::Status => tool.with_input_schema::<NoArguments>(),
            Self::Show => tool.with_input_schema::<ShowArguments>(),
            Self::Why => tool.with_input_schema::<WhyArguments>(),
            Self::Runs => tool.with_input_schema::<RunsArguments>(),
            Self::Logs => tool.with_input_schema::<LogsArguments>(),
            Self::Run => tool.with_input_schema::<RunArguments>(),
            Self::Cancel => tool.with_input_schema::<CancelArguments>(),
            Self::Comment if is_inside_run => tool.with_input_schema::<CommentArguments>(),
            Self::Comment => tool.with_input_schema::<OnNode<CommentArguments>>(),
            Self::Labels if is_inside_run => tool.with_input_schema::<LabelsArguments>(),
            Self::Labels => tool.with_input_schema::<OnNode<LabelsArguments>>(),
            Self::ReportProgress => tool.with_input_schema::<ProgressArguments>(),
        }
    }

    fn purpose(self, is_inside_run: bool) -> &'static str {
        match self {
            Self::Query => {
                "Ask the local mirror of issues and other records a question in read-only Cypher. It has MATCH, \
                 OPTIONAL MATCH, WHERE (comparisons, AND, OR, NOT, IN, CONTAINS, STARTS WITH, ENDS WITH, IS NULL), \
                 RETURN (AS, DISTINCT, count, collect, id, type), ORDER BY, SKIP and LIMIT, and nothing else. \
                 Write a type as (i:github.Issue), an attr as i.title, and an edge as -[:HAS_LABEL]->."
            }
            Self::Schema => {
                "List the mirror's types of node with their attrs, and its edges with the types that they join."
            }
            Self::Show => "Show one node of the mirror: its attrs, its latest changes and its latest runs.",
            Self::Why => "Explain why each hook did or did not fire for a node's latest change.",
            Self::Status => "Show each source's health, the hooks, the budgets, and the active and recent runs.",
            Self::Runs => "List the hooks' runs, newest first, with their state, reason, summary and cost.",
            Self::Logs => "Read the output of a run's commands.",
            Self::Run => {
                "Start a hook in the background, which may cost money. It is refused on a node where `by` has \
                 skipped a run that no person has approved."
            }
            Self::Cancel => "End one queued or running run, and all its processes.",
            Self::Comment if is_inside_run => {
                "Comment on the ticket of the run that you are in. A run has few writes, so say it all at once. \
                 Mentions, closing words and slash commands in it have no effect."
            }
            Self::Comment => {
                "Comment on an issue or a pull request. Mentions, closing words and slash commands in it have no effect."
            }
            Self::Labels if is_inside_run => {
                "Add and remove labels of the ticket of the run that you are in. A run has few writes, so change \
                 them all at once."
            }
            Self::Labels => {
                "Add and remove labels of an issue or a pull request. A hook with `by` that this fires is skipped \
                 until a person approves it."
            }
            Self::ReportProgress => "Tell the people who watch this run what you are doing now.",
        }
    }

    fn annotations(self) -> ToolAnnotations {
        let changing = ToolAnnotations::new().read_only(false);
        match self {
            // A hook's command can do anything.
            Self::Run => changing.destructive(true).idempotent(false).open_world(true),
            Self::Cancel => changing.destructive(true).idempotent(true).open_world(false),
            Self::Comment => changing.destructive(false).idempotent(false).open_world(true),
            Self::Labels => changing.destructive(true).idempotent(true).open_world(true),
            // The status comment shows it on the tracker.
            Self::ReportProgress => changing.destructive(false).idempotent(true).open_world(true),
            Self::Query | Self::Schema | Self::Show | Self::Why | Self::Status | Self::Runs | Self::Logs => {
                ToolAnnotations::new().read_only(true).open_world(false)
            }
        }
    }
}
