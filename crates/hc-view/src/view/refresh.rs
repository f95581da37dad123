//! Refreshes a view: finds the nodes whose files may be out of date, works out their paths, removes the files
//! that no node claims, and writes the rest.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use hc_sync::Store;

use super::edit::Inspector;
use super::folder::Folder;
use super::ledger::{Base, Entry, NOT_STORED, Progress, ViewLedger};
use super::render::context;
use super::{CHUNK, Ledger, RefreshMode, Refreshed, View, digest};
use crate::{Error, Params};

/// The store keeps deleted nodes at least this long, so a view refreshed this often misses no deletion.
const FULL_REFRESH_INTERVAL_SECS: i64 = 24 * 60 * 60;
const MAX_ERRORS: usize = 10;

struct Refresh<'a> {
    view: &'a View,
    store: &'a Store,
    store_id: String,
    view_ledger: ViewLedger<'a>,
    mode: RefreshMode,
    done: Refreshed,
}

/// The node that claims each path, or `None` if several claim it.
type Claims = BTreeMap<String, Option<i64>>;

/// A file as it should be.
struct Wanted<'a> {
    path: String,
    node: i64,
    content: String,
    /// The id of its node, if it is Markdown.
    markdown_of: Option<&'a str>,
}

/// Files to write, and what is recorded of them first.
#[derive(Default)]
struct Batch {
    bases: Vec<Base>,
    entries: Vec<Entry>,
    /// Each one's path, present digest and new content.
    files: Vec<(String, Option<String>, String)>,
}

pub(super) async fn run(
    view: &View,
    store: &Store,
    ledger: &Ledger,
    params: &Params,
    mode: RefreshMode,
) -> Result<Refreshed, Error> {
    let view_ledger = ledger.lock_view(&view.folder).await?;
    let before = view_ledger.progress().await?;
    let (store_id, revision) = store.graph().revision().await?;
    let now = store.now().as_second();
    let renders: Vec<&String> = view.renders.iter().map(|render| &render.written).collect();
    // The first word makes one refresh full in a ledger that has no bases yet.
    let settings = digest(format!("bases {store_id} {:?} {params:?} {renders:?}", view.query.text));
    let settings_changed = settings != before.settings;
    let is_full_refresh_due = (now - before.thorough_at).abs() >= FULL_REFRESH_INTERVAL_SECS;
    let mut refresh = Refresh { view, store, store_id, view_ledger, mode, done: Refreshed::default() };
    let is_full = mode != RefreshMode::Changes
        || settings_changed
        || revision < before.revision
        || is_full_refresh_due
        || !view.folder.is_dir()
        || refresh.can_catch_up().await?;
    if !is_full && revision == before.revision {
        return Ok(Refreshed::default());
    }
    std::fs::create_dir_all(&view.folder)
        .map_err(|cause| Error::View(format!("cannot create {}: {cause}", view.folder.display())))?;

    if let Err(error) = recover_swapped_file(view, &refresh.view_ledger).await {
        refresh.done.errors.push(error.to_string());
    }
    let (mut affected, wanted) = refresh.find_affected(params, (!is_full).then_some(before.revision)).await?;
    affected.insert(NOT_STORED);
    let mut claims = refresh.claims(&wanted).await?;
    let entries = refresh.view_ledger.entries(&affected, &claims.keys().collect::<Vec<_>>()).await?;
    for entry in entries.iter().filter(|entry| !affected.contains(&entry.node)) {
        refresh.claim(&mut claims, entry.path.clone(), entry.node).await?;
    }
    refresh.remove(entries.iter().filter(|entry| !claims.contains_key(&entry.path))).await?;
    refresh.write(&wanted, &claims, &entries.iter().map(|entry| (entry.path.as_str(), entry)).collect()).await?;

    let kept = refresh.done.kept.iter().filter_map(|path| path.strip_prefix(&view.folder).ok()?.to_str());
    refresh.view_ledger.mark_behind(&kept.collect::<Vec<_>>(), is_full).await?;
    if is_full {
        refresh.view_ledger.prune(now).await?;
    }
    if refresh.done.errors.is_empty() {
        refresh
            .view_ledger
            .save_progress(&Progress {
                settings,
                revision,
                thorough_at: if is_full { now } else { before.thorough_at },
            })
            .await?;
    }
    Ok(refresh.done)
}

/// Keeps a file that a crash has left swapped out, unless the view wrote it. An error says where it is now.
pub(super) async fn recover_swapped_file(view: &View, view_ledger: &ViewLedger<'_>) -> Result<(), Error> {
    let folder = Folder::new(&view.folder);
    match folder.left_swapped() {
        Ok(Some(digest)) if !view_ledger.has_digest(&digest).await? => {
            Err(Error::View(folder.keep_swapped().to_string()))
        }
        _ => Ok(()),
    }
}

impl Refresh<'_> {
    /// Whether a file that had to be left has no edit any more.
    async fn can_catch_up(&self) -> Result<bool, Error> {
        for entry in self.view_ledger.entries_behind().await? {
            if let Ok(Some(found)) = Folder::new(&self.view.folder).digest(&entry.path)
                && self.may_replace(&found, Some(&entry)).await?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Returns the nodes whose files may be out of date, and the subset of those nodes that belongs in the view.
    async fn find_affected(&self, params: &Params, since: Option<i64>) -> Result<(BTreeSet<i64>, Vec<i64>), Error> {
        let Self { view: View { query, .. }, store, view_ledger, .. } = self;
        let written = match since {
            Some(revision) => store.graph().written_since(revision).await?,
            None => Vec::new(),
        };
        let mut affected: BTreeSet<i64> = written.iter().map(|(node, _)| *node).collect();
        if since.is_some() && query.is_local_to(&written.iter().map(|(_, node_type)| node_type.as_str()).collect()) {
            let wanted = query.node_refs(store, params, since).await?;
            affected.extend(&wanted);
            return Ok((affected, Vec::from_iter(wanted)));
        }
        let wanted = query.node_refs(store, params, None).await?;
        let present = view_ledger.nodes().await?;
        affected.extend(if since.is_some() { &wanted ^ &present } else { &wanted | &present });
        let wanted = wanted.intersection(&affected).copied().collect();
        Ok((affected, wanted))
    }

    async fn claims(&mut self, wanted: &[i64]) -> Result<Claims, Error> {
        let mut claims = Claims::new();
        let view = self.view;
        for chunk in wanted.chunks(CHUNK) {
            for (node_ref, stored) in self.store.graph().nodes_at(chunk).await? {
                let context = context(&stored.node);
                for render in view.renders.iter().filter(|render| render.is_for(&stored.node.node_type)) {
                    match render.path(&context) {
                        Ok(path) => self.claim(&mut claims, path, node_ref).await?,
                        Err(error) => self.fail(&stored.node.id, error.message),
                    }
                }
            }
        }
        Ok(claims)
    }

    async fn claim(&mut self, claims: &mut Claims, path: String, node: i64) -> Result<(), Error> {
        if !claims.contains_key(&path) {
            claims.insert(path, Some(node));
        } else if let Some(Some(other)) =
            claims.insert(path.clone(), None).filter(|_| self.done.errors.len() < MAX_ERRORS)
        {
            let ids: Vec<String> = self
                .store
                .graph()
                .nodes_at(&[other, node])
                .await?
                .into_iter()
                .map(|(_, stored)| stored.node.id)
                .collect();
            let who = if other == node { format!("two files of {}", ids.concat()) } else { ids.join(" and ") };
            self.fail(&path, format!("{who} both land on this path; put what tells them apart in it"));
        }
        Ok(())
    }

    async fn remove(&mut self, entries: impl Iterator<Item = &Entry>) -> Result<(), Error> {
        let folder = Folder::new(&self.view.folder);
        let mut gone = Vec::new();
        for entry in entries {
            let removed = match folder.digest(&entry.path) {
                Ok(None) => {
                    gone.push(entry.path.as_str());
                    continue;
                }
                Ok(Some(found)) if self.may_replace(&found, Some(entry)).await? => folder.remove(&entry.path, &found),
                found => found.map(|_| false),
            };
            match removed {
                Ok(true) => {
                    self.done.removed += 1;
                    gone.push(entry.path.as_str());
                }
                Ok(false) => self.keep(&entry.path),
                Err(cause) => self.fail(&entry.path, cause),
            }
        }
        self.view_ledger.remove_entries(&gone).await
    }

    async fn write(&mut self, wanted: &[i64], claims: &Claims, entries: &HashMap<&str, &Entry>) -> Result<(), Error> {
        let view = self.view;
        for chunk in wanted.chunks(CHUNK) {
            let mut batch = Batch::default();
            for (node, stored) in self.store.graph().nodes_at(chunk).await? {
                let context = context(&stored.node);
                for render in view.renders.iter().filter(|render| render.is_for(&stored.node.node_type)) {
                    // Skip a node whose path has changed since it was claimed. The next refresh writes it.
                    let Some(path) = render.path(&context).ok().filter(|path| claims.get(path) == Some(&Some(node)))
                    else {
                        continue;
                    };
                    match render.content(&stored.node, &context) {
                        Ok(content) => {
                            let entry = entries.get(path.as_str()).copied();
                            let markdown_of = render.is_markdown().then_some(stored.node.id.as_str());
                            self.plan(Wanted { path, node, content, markdown_of }, entry, &mut batch).await?;
                        }
                        Err(error) => self.fail(&path, error.message),
                    }
                }
            }
            self.write_batch(batch, entries).await?;
        }
        Ok(())
    }

    /// Adds to `batch` what it takes for a file to be as `wanted`.
    async fn plan(&mut self, wanted: Wanted<'_>, entry: Option<&Entry>, batch: &mut Batch) -> Result<(), Error> {
        let Wanted { path, node, content, markdown_of } = wanted;
        let found = match Folder::new(&self.view.folder).digest(&path) {
            Ok(found) => found,
            Err(cause) => {
                self.fail(&path, cause);
                return Ok(());
            }
        };
        let digest = digest(&content);
        let is_right = found.as_ref() == Some(&digest);
        if let Some(found) = found.as_ref().filter(|_| !is_right)
            && !self.may_replace(found, entry).await?
        {
            self.keep(&path);
            return Ok(());
        }
        let is_recorded =
            |entry: &Entry| (entry.node, &entry.digest) == (node, &digest) && (entry.has_base || markdown_of.is_none());
        if is_right && entry.is_some_and(is_recorded) {
            return Ok(());
        }
        if let Some(node_id) = markdown_of.map(str::to_owned) {
            let store = self.store_id.clone();
            batch.bases.push(Base {
                digest: digest.clone(),
                node_id,
                store,
                node,
                text: content.clone(),
                is_pushed: false,
            });
        }
        let prior = found.clone().unwrap_or_default();
        batch.entries.push(Entry { path: path.clone(), node, digest, prior, has_base: markdown_of.is_some() });
        if !is_right {
            batch.files.push((path, found, content));
        }
        Ok(())
    }

    async fn write_batch(&mut self, batch: Batch, earlier: &HashMap<&str, &Entry>) -> Result<(), Error> {
        self.view_ledger.save_bases(&batch.bases).await?;
        self.view_ledger.save_entries(&batch.entries).await?;
        for (path, found, content) in batch.files {
            match Folder::new(&self.view.folder).write(&path, found.as_deref(), &content) {
                Ok(true) => {
                    self.done.written += 1;
                    continue;
                }
                Ok(false) => self.keep(&path),
                Err(cause) => self.fail(&path, cause),
            }
            // What is in the file now was not made from the new content.
            match earlier.get(path.as_str()) {
                Some(entry) => self.view_ledger.save_entries(std::slice::from_ref(entry)).await?,
                None => self.view_ledger.remove_entries(&[&path]).await?,
            }
        }
        Ok(())
    }

    /// Whether a file with the digest `found` may be overwritten or removed: it says what this view
    /// wrote, however an editor has saved it since, or the mode is `Force`.
    async fn may_replace(&self, found: &str, entry: Option<&Entry>) -> Result<bool, Error> {
        let Some(entry) = entry.filter(|_| self.mode != RefreshMode::Force) else {
            return Ok(self.mode == RefreshMode::Force);
        };
        if entry.digest == found || entry.prior == found {
            return Ok(true);
        }
        let inspector = Inspector::new(self.view, self.store, &self.view_ledger).await?;
        inspector.is_only_reformatted(entry, found).await
    }

    fn keep(&mut self, path: &str) {
        self.done.kept.push(self.view.folder.join(path));
    }

    fn fail(&mut self, place: &str, cause: impl std::fmt::Display) {
        if self.done.errors.len() < MAX_ERRORS {
            self.done.errors.push(format!("{place}: {cause}"));
        }
    }
}
