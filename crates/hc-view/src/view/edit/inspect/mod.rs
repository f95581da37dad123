//! Works out what was done to a file, with no network.

mod added;
mod changed;
mod files;

use std::collections::HashMap;
use std::io;
use std::path::Path;

use hc_diff::Node;
use hc_sync::{Store, StoredNode};
use serde_json::Value;

use super::document::Document;
use super::{Edit, EditedFile, Mistake, Origin, TITLE, markers};
use crate::Error;
use crate::view::ledger::{Entry, PushState, ViewLedger};
use crate::view::render::context;
use crate::view::{Ledger, View, digest, markdown};

pub(in crate::view) async fn scan(view: &View, store: &Store, ledger: &Ledger) -> Result<Vec<EditedFile>, Error> {
    if !view.has_markdown() {
        return Ok(Vec::new());
    }
    let view_ledger = ledger.view(&view.folder).await?;
    let inspector = Inspector::new(view, store, &view_ledger).await?;
    let entries = view_ledger.all_entries().await?;
    let entries: HashMap<&str, &Entry> = entries.iter().map(|entry| (entry.path.as_str(), entry)).collect();
    let mut edited = Vec::new();
    for name in files::names(&view.folder, &ledger.folders().await?) {
        if let Finding::Edited(file) = inspector.inspect(&name, entries.get(name.as_str()).copied()).await? {
            edited.push(*file);
        }
    }
    Ok(edited)
}

pub(in crate::view) struct Inspector<'a> {
    view: &'a View,
    store: &'a Store,
    store_id: String,
    view_ledger: &'a ViewLedger<'a>,
    states: Vec<(String, PushState)>,
}

enum Finding {
    /// It says what the view wrote. This is its digest.
    Unedited(String),
    /// It is not as the view wrote it, and has nothing to push.
    Foreign,
    Edited(Box<EditedFile>),
}

/// What a file's text comes to.
enum Verdict {
    Unedited,
    Foreign,
    Edited(Edit),
}

/// Why a file's inspection ends early.
enum Stop {
    Mistake(Mistake),
    Failure(Error),
}

impl<'a> Inspector<'a> {
    pub(in crate::view) async fn new(
        view: &'a View,
        store: &'a Store,
        view_ledger: &'a ViewLedger<'a>,
    ) -> Result<Self, Error> {
        let (store_id, _) = store.graph().revision().await?;
        Ok(Self { view, store, store_id, view_ledger, states: view_ledger.push_states().await? })
    }

    /// Whether the file has this digest, and differs from what the view wrote only in how it was saved.
    pub(in crate::view) async fn is_only_reformatted(&self, entry: &Entry, digest: &str) -> Result<bool, Error> {
        Ok(matches!(self.inspect(&entry.path, Some(entry)).await?, Finding::Unedited(found) if found == digest))
    }

    async fn inspect(&self, name: &str, entry: Option<&Entry>) -> Result<Finding, Error> {
        if entry.is_none() && !files::is_markdown_name(name) {
            return Ok(Finding::Foreign);
        }
        let path = self.view.folder.join(name);
        let bytes = files::read(&path, entry.is_some());
        let found = bytes.as_ref().map(digest).unwrap_or_default();
        if entry.is_some_and(|entry| entry.digest == found) {
            return Ok(Finding::Unedited(found));
        }
        let entry_node = match entry.filter(|entry| !entry.has_base) {
            Some(entry) => self.store.graph().nodes_at(&[entry.node]).await?.pop().map(|(_, stored)| stored),
            None => None,
        };
        let may_be_markdown = entry_node.as_ref().is_some_and(|stored| self.may_be_markdown_of(name, &stored.node));
        if entry.is_some_and(|entry| !entry.has_base) && !may_be_markdown {
            return Ok(Finding::Foreign);
        }

        let mut origin =
            Origin { view: self.view.clone(), name: name.to_owned(), digest: found, base: None, state: None };
        let (text, verdict) = match bytes.and_then(|bytes| files::decode(&bytes)) {
            Ok(text) => {
                let verdict = self.judge(&text, entry, entry_node, &mut origin).await;
                (text, verdict)
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Finding::Foreign),
            Err(error) => (String::new(), Err(Mistake::new(0..0, format!("cannot read it: {error}")).into())),
        };
        let edit = match verdict {
            Ok(Verdict::Unedited) => return Ok(Finding::Unedited(origin.digest)),
            Ok(Verdict::Foreign) => return Ok(Finding::Foreign),
            Ok(Verdict::Edited(edit)) => edit,
            Err(Stop::Mistake(mistake)) => Edit::Invalid(mistake),
            Err(Stop::Failure(error)) => return Err(error),
        };
        Ok(Finding::Edited(Box::new(EditedFile { path, text, edit, origin })))
    }

    /// A template's file has no base, and neither has Markdown that was written before bases were kept.
    fn may_be_markdown_of(&self, name: &str, node: &Node) -> bool {
        let context = context(node);
        let renders = self.view.renders.iter().filter(|render| render.is_for(&node.node_type));
        let (markdown, templates): (Vec<_>, Vec<_>) = renders.partition(|render| render.is_markdown());
        // A path may have changed with the node's attrs, but seldom in its extension.
        let is_like = |path: String| Path::new(&path).extension() == Path::new(name).extension();
        markdown.iter().any(|render| render.path(&context).is_ok_and(is_like))
            && !templates.iter().any(|render| render.path(&context).is_ok_and(|path| path == name))
    }

    async fn judge(
        &self,
        text: &str,
        entry: Option<&Entry>,
        entry_node: Option<StoredNode>,
        origin: &mut Origin,
    ) -> Result<Verdict, Stop> {
        let document = Document::parse(text);
        let id = document.as_ref().ok().and_then(|it| it.as_ref()?.get("_id")).map(as_text);
        let is_note = |document: &Document<'_>| id.is_none() && document.get(TITLE).is_none();
        if entry.is_none() && document.as_ref().is_ok_and(|it| it.as_ref().is_none_or(is_note)) {
            return Ok(Verdict::Foreign);
        }
        let entry_digest = entry.map_or("", |entry| &entry.digest);
        let bases = self.view_ledger.bases(&origin.name, entry_digest, id.as_deref().unwrap_or_default()).await?;
        let state = self.states.iter().find(|(name, _)| *name == origin.name);

        let own_markers = match state {
            Some((_, PushState::Conflicting { base, marker_length })) if base == entry_digest => Some(*marker_length),
            _ => None,
        };
        let mut quoted: String = bases.iter().map(|base| base.text.as_str()).collect();
        quoted.extend(entry_node.iter().map(|stored| markdown::of(&stored.node)));
        if let Some(place) = markers::first(text, &quoted, own_markers) {
            return Ok(Verdict::Edited(Edit::Conflicting(Mistake::new(place, "it has conflict markers"))));
        }
        let no_front_matter = || Mistake::new(0..0, "its front matter is gone").help("the first line must be `---`");
        let document = document?.ok_or_else(no_front_matter)?;

        let was_new = matches!(state, Some((_, PushState::Creating { .. } | PushState::Created { .. })));
        let entry_id = match bases.first().filter(|base| base.digest == entry_digest) {
            Some(base) => Some(&base.node_id),
            None => entry_node.as_ref().map(|stored| &stored.node.id),
        };
        match (id, entry_id) {
            (None, None) => self.judge_new(&document, origin),
            (None, Some(_)) if was_new && document.get(TITLE).is_some() => self.judge_new(&document, origin),
            (Some(id), None) => self.judge_changed(&document, &id, &bases, entry, origin).await,
            (Some(id), Some(expected)) if id == *expected => {
                self.judge_changed(&document, &id, &bases, entry, origin).await
            }
            (_, Some(expected)) => {
                let mistake = Mistake::new(document.place_of("_id"), "`_id` cannot be changed");
                Err(mistake.help(format!("put back `_id: {expected}`; a new issue needs a new file")).into())
            }
        }
    }
}

fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

impl From<Mistake> for Stop {
    fn from(mistake: Mistake) -> Self {
        Self::Mistake(mistake)
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failure(error)
    }
}
