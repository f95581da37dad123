//! An edit to a view's file, and what became of it.

use std::path::PathBuf;

use hc_diff::{Change, Node};
use hc_view::{Edit, EditedFile, Mistake, Pushed};
use serde::Serialize;
use serde_json::Value;

use crate::diagnostic::Diagnostic;

/// One edited file. It serializes as `diff --json` and `push --json` print it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FileEdit {
    /// Where the file is.
    pub path: PathBuf,
    /// How it stands.
    pub state: EditState,
    /// The id of its node, if it has one.
    pub node: Option<String>,
    /// Where people can see that node.
    pub url: Option<String>,
    /// What was sent, or would be.
    pub changes: Vec<Change>,
    /// The attrs that a push has found to conflict.
    pub conflicts: Vec<String>,
    /// Why the file, or the rest of it, was not pushed.
    pub error: Option<String>,
    /// The line that is at fault, if one is.
    pub line: Option<usize>,
    /// The same error with its place, if it has one.
    #[serde(skip)]
    pub diagnostic: Option<Diagnostic>,
}

/// How an edited file stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EditState {
    /// It has changes to push.
    Edited,
    /// It differs from its node, and it is not known which side has changed. A push makes that a conflict.
    Unsure,
    /// A push would create its node.
    New,
    /// Its changes were sent.
    Pushed,
    /// Its node was created.
    Created,
    /// Its source has all of its changes already.
    Unchanged,
    /// It and its source have both changed something, and a person has to choose.
    Conflict,
    /// It has a mistake, or its source did not take all of it.
    Error,
}

impl FileEdit {
    /// Whether a person has to do something before it can be pushed.
    pub fn is_stuck(&self) -> bool {
        matches!(self.state, EditState::Conflict | EditState::Error)
    }

    pub(crate) fn of(file: &EditedFile) -> Self {
        let blank = Self {
            path: file.path.clone(),
            state: EditState::Error,
            node: None,
            url: None,
            changes: Vec::new(),
            conflicts: Vec::new(),
            error: None,
            line: None,
            diagnostic: None,
        };
        match &file.edit {
            Edit::Changed { node, changes, has_base, .. } => {
                let state = if *has_base { EditState::Edited } else { EditState::Unsure };
                Self { state, changes: changes.clone(), ..blank }.about(&node.node)
            }
            Edit::New { attrs, .. } => {
                let changes = attrs.iter().map(|(attr, value)| Change::new(attr, Value::Null, value.clone()));
                let changes = changes.filter(|change| !change.new_value.is_null() && change.new_value != "").collect();
                Self { state: EditState::New, changes, ..blank }
            }
            Edit::Conflicting(marker) => {
                let marker = marker.clone().help("edit them away, or use `hardcopy resolve` with --ours or --theirs; to keep such a line as text, indent it");
                Self { state: EditState::Conflict, ..blank.with_mistake(file, marker) }
            }
            Edit::Invalid(mistake) => blank.with_mistake(file, mistake.clone()),
            _ => blank,
        }
    }

    pub(crate) fn with_mistake(self, file: &EditedFile, Mistake { message, help, span, .. }: Mistake) -> Self {
        let error = help.as_ref().map_or_else(|| message.clone(), |help| format!("{message}; {help}"));
        let diagnostic = Diagnostic { message, help, path: file.path.clone(), text: file.text.clone(), span };
        let (error, line) = (Some(error), Some(diagnostic.line()));
        Self { state: EditState::Error, changes: Vec::new(), error, line, diagnostic: Some(diagnostic), ..self }
    }

    pub(crate) fn after(self, pushed: Pushed, is_dry_run: bool) -> Self {
        let state = match self.state {
            _ if pushed.error.is_some() => EditState::Error,
            _ if !pushed.conflicts.is_empty() => EditState::Conflict,
            _ if pushed.changes.is_empty() => EditState::Unchanged,
            state if is_dry_run => state,
            EditState::New => EditState::Created,
            _ => EditState::Pushed,
        };
        let error = pushed.error.map(|error| error.to_string());
        let edit = Self { state, changes: pushed.changes, conflicts: pushed.conflicts, error, ..self };
        pushed.node.iter().fold(edit, Self::about)
    }

    fn about(self, node: &Node) -> Self {
        Self { node: Some(node.id.clone()), url: node.attr("url").as_str().map(str::to_owned), ..self }
    }
}
