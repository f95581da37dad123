//! Edits to a view's Markdown files.
//!
//! A file's *base* is the text that it was written with. An edit is how the file differs from its base, and
//! a push merges that edit with what the source has changed since.

mod create;
mod document;
mod inspect;
mod markers;
mod merge;
mod rewrite;
mod update;
mod values;

use std::ops::Range;
use std::path::PathBuf;

use hc_diff::{Attrs, Change, Node};
use hc_provider::{Context, NodeEditor};
use hc_sync::{Store, StoredNode};

pub(super) use self::inspect::{Inspector, scan};
use self::rewrite::Rewriter;
use super::ledger::{Base, PushState};
use super::{Ledger, View};
use crate::Error;

/// The attr whose text is below the front matter.
const BODY: &str = "body";
/// The attr that makes a file with no `_id` a new node.
const TITLE: &str = "title";

/// A Markdown file that someone has edited or added.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EditedFile {
    /// Where it is.
    pub path: PathBuf,
    /// Its text, with plain line feeds.
    pub text: String,
    /// What was done to it.
    pub edit: Edit,
    origin: Origin,
}

/// What was done to a file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Edit {
    /// Attrs of its node were changed.
    #[non_exhaustive]
    Changed {
        /// That node.
        node: Box<StoredNode>,
        /// From the base to the file.
        changes: Vec<Change>,
        /// Without a base, `changes` are from the stored node, and some may be the source's and no edit.
        /// A push then makes each of them a conflict.
        has_base: bool,
    },
    /// It is for a node that does not exist yet.
    #[non_exhaustive]
    New {
        /// That node's type.
        node_type: String,
        /// Its attrs.
        attrs: Attrs,
        /// Whether an earlier push may have created it.
        is_in_doubt: bool,
    },
    /// It has conflict markers. This is the first.
    Conflicting(Mistake),
    /// It cannot be pushed.
    Invalid(Mistake),
}

/// What is wrong with a file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mistake {
    /// What it is.
    pub message: String,
    /// What to do about it.
    pub help: Option<String>,
    /// Where it is in the file's [text](EditedFile::text), in bytes.
    pub span: Range<usize>,
}

/// What a push needs to know of a file, beyond its edit.
#[derive(Clone, Debug)]
struct Origin {
    view: View,
    /// Its path within the view.
    name: String,
    /// Of its bytes when it was read.
    digest: String,
    base: Option<Base>,
    /// What an earlier push left, and under which name.
    state: Option<(String, PushState)>,
}

/// Where a file is pushed to.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Remote<'a> {
    /// Its source's editor.
    pub editor: &'a dyn NodeEditor,
    /// What that editor is given.
    pub context: &'a Context,
    /// Whether the source is only read, and no file is changed.
    pub is_dry_run: bool,
}

/// What the push of one file did, or would do.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Pushed {
    /// Its node, as it was last read.
    pub node: Option<Node>,
    /// What was sent. It is empty if the source had it all already.
    pub changes: Vec<Change>,
    /// The attrs that both sides have changed, each in its own way. If there are any, nothing was sent.
    pub conflicts: Vec<String>,
    /// Why the push stopped short. Whatever was not sent is still an edit.
    pub error: Option<Error>,
}

/// One side of a conflict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The file's.
    Ours,
    /// The source's.
    Theirs,
}

impl EditedFile {
    /// Merges the edit with the node as its source has it now, sends what differs, and rewrites the file.
    /// The caller holds [`Ledger::lock_for_push`].
    pub async fn push(&self, remote: Remote<'_>, store: &Store, ledger: &Ledger) -> Pushed {
        let mut pushed = Pushed::default();
        let push = async {
            let file = Rewriter::new(&self.origin, store, ledger).await?;
            match &self.edit {
                Edit::Changed { node, changes, .. } => update::push(file, node, changes, remote, &mut pushed).await,
                Edit::New { node_type, attrs, .. } => create::push(file, node_type, attrs, remote, &mut pushed).await,
                Edit::Conflicting(mistake) | Edit::Invalid(mistake) => Err(Error::View(mistake.message.clone())),
            }
        };
        let error = push.await.err();
        Pushed { error, ..pushed }
    }

    /// Takes one side of each conflict. The rest of the file stays as it is.
    pub async fn resolve(&self, side: Side, store: &Store, ledger: &Ledger) -> Result<(), Error> {
        let Edit::Conflicting(first) = &self.edit else { return Err(Error::View("it has no conflict".to_owned())) };
        if !self.text[first.span.clone()].ends_with("< ours") {
            return Err(Error::View("its conflict markers are not as a push left them; edit them away".to_owned()));
        }
        let unpaired = || Error::View("its conflict markers do not pair up; edit them away".to_owned());
        let resolved = markers::take_side(&self.text, first.span.start, side).ok_or_else(unpaired)?;
        let mut file = Rewriter::new(&self.origin, store, ledger).await?;
        file.write(&resolved).await?;
        file.remove_state().await
    }

    /// A mistake at the line of this attr, or at the top if the file lacks it.
    pub fn mistake_at(&self, attr: &str, message: impl Into<String>) -> Mistake {
        let document = document::Document::parse(&self.text).ok().flatten();
        Mistake::new(document.map_or(0..0, |document| document.place_of(attr)), message)
    }
}

impl Mistake {
    fn new(span: Range<usize>, message: impl Into<String>) -> Self {
        Self { message: message.into(), help: None, span }
    }

    /// Adds what to do about it.
    #[must_use]
    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }
}

impl<'a> Remote<'a> {
    /// For a push that is no dry run.
    pub fn new(editor: &'a dyn NodeEditor, context: &'a Context) -> Self {
        Self { editor, context, is_dry_run: false }
    }
}

impl std::fmt::Debug for Remote<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Remote").field("is_dry_run", &self.is_dry_run).finish_non_exhaustive()
    }
}
