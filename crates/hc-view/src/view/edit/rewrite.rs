//! Changes one edited file, and what the ledger has of it.

use hc_diff::Node;
use hc_sync::Store;

use super::Origin;
use super::values::Editable;
use crate::Error;
use crate::view::folder::Folder;
use crate::view::ledger::{Base, Entry, NOT_STORED, PushState};
use crate::view::refresh::recover_swapped_file;
use crate::view::{Ledger, digest, markdown};

pub(super) struct Rewriter<'a> {
    pub(super) origin: &'a Origin,
    ledger: &'a Ledger,
    store_id: String,
    /// What the file has, unless someone has saved it since it was read.
    digest: String,
    /// The ref of its node.
    pub(super) node: i64,
}

impl<'a> Rewriter<'a> {
    pub(super) async fn new(origin: &'a Origin, store: &Store, ledger: &'a Ledger) -> Result<Self, Error> {
        let (store_id, _) = store.graph().revision().await?;
        Ok(Self { origin, ledger, store_id, digest: origin.digest.clone(), node: NOT_STORED })
    }

    pub(super) fn editable(&self, node_type: &str) -> Editable<'a> {
        Editable::of(&self.origin.view.node_types, node_type)
    }

    /// Replaces the file's text, and leaves its base.
    pub(super) async fn write(&mut self, text: &str) -> Result<(), Error> {
        self.rebase(None, Some(text)).await?.then_some(()).ok_or_else(saved_meanwhile)
    }

    /// Gives the file the text that `base` has, or `text`. Returns false, and changes nothing, if someone has
    /// saved the file since it was read.
    pub(super) async fn write_from(&mut self, base: &Node, text: Option<&str>) -> Result<bool, Error> {
        self.rebase(Some(base), Some(text.unwrap_or(&markdown::of(base)))).await
    }

    /// Has the file count as written from `base`, and leaves its text.
    pub(super) async fn set_base(&mut self, base: &Node) -> Result<(), Error> {
        self.rebase(Some(base), None).await.map(drop)
    }

    /// The base is saved before the file and the entry after it, so a crash leaves both texts a base to be compared with.
    async fn rebase(&mut self, base: Option<&Node>, text: Option<&str>) -> Result<bool, Error> {
        let Origin { view, name, .. } = self.origin;
        let view_ledger = self.ledger.lock_view(&view.folder).await?;
        let is_pushed = text.is_none();
        let base = base.map(|node| {
            let text = markdown::of(node);
            Base {
                digest: digest(&text),
                node_id: node.id.clone(),
                store: self.store_id.clone(),
                node: self.node,
                is_pushed,
                text,
            }
        });
        match &base {
            Some(base) if is_pushed => view_ledger.save_pushed_base(name, base).await?,
            base => view_ledger.save_bases(base.as_slice()).await?,
        }
        if let Some(text) = text {
            recover_swapped_file(view, &view_ledger).await?;
            let written = Folder::durable(&view.folder).write(name, Some(&self.digest), text);
            if !written.map_err(|cause| Error::View(format!("cannot rewrite it: {cause}")))? {
                return Ok(false);
            }
            self.digest = digest(text);
        }
        if let Some(Base { digest, node, .. }) = base {
            let entry = Entry { path: name.clone(), node, digest, prior: String::new(), has_base: true };
            view_ledger.save_entries(&[entry]).await?;
        }
        Ok(true)
    }

    /// The state takes the place of any that the file had under another name.
    pub(super) async fn save_state(&self, state: &PushState) -> Result<(), Error> {
        let Origin { view, name, .. } = self.origin;
        let view_ledger = self.ledger.view(&view.folder).await?;
        view_ledger.save_push_state(name, state).await?;
        match &self.origin.state {
            Some((former_name, _)) if former_name != name => view_ledger.remove_push_state(former_name).await,
            _ => Ok(()),
        }
    }

    pub(super) async fn remove_state(&self) -> Result<(), Error> {
        self.ledger.view(&self.origin.view.folder).await?.remove_push_state(&self.origin.name).await
    }
}

pub(super) fn saved_meanwhile() -> Error {
    Error::View("it was saved again meanwhile, or a program has it open for writing; try again".to_owned())
}
