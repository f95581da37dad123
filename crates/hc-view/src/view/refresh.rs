//! Refreshes a view: finds the nodes whose files may be out of date, works out their paths, removes the files
//! that no node claims, and writes the rest.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use hc_sync::Store;

use super::folder::Folder;
use super::ledger::{Entry, Progress, ViewLedger};
use super::render::context;
use super::{Ledger, RefreshMode, Refreshed, View, digest};
use crate::{Error, Params};

/// The store keeps deleted nodes at least this long, so a view refreshed this often misses no deletion.
const FULL_REFRESH_INTERVAL_SECS: i64 = 24 * 60 * 60;
const CHUNK: usize = 500;
const MAX_ERRORS: usize = 10;

struct Refresh<'a> {
    view: &'a View,
    store: &'a Store,
    view_ledger: ViewLedger<'a>,
    mode: RefreshMode,
    done: Refreshed,
}

/// The node that claims each path, or `None` if several claim it.
type Claims = BTreeMap<String, Option<i64>>;

pub(super) async fn run(
    view: &View,
    store: &Store,
    ledger: &Ledger,
    params: &Params,
    mode: RefreshMode,
) -> Result<Refreshed, Error> {
    let (view_ledger, before) = ledger.lock_view(&view.folder).await?;
    let (store_id, revision) = store.graph().revision().await?;
    let now = store.now().as_second();
    let renders: Vec<&String> = view.renders.iter().map(|render| &render.written).collect();
    let settings = digest(format!("{store_id} {:?} {params:?} {renders:?}", view.query.text));
    let settings_changed = settings != before.settings;
    let is_full_refresh_due = (now - before.thorough_at).abs() >= FULL_REFRESH_INTERVAL_SECS;
    let is_full = mode != RefreshMode::Changes
        || settings_changed
        || revision < before.revision
        || is_full_refresh_due
        || !view.folder.is_dir();
    if !is_full && revision == before.revision {
        return Ok(Refreshed::default());
    }
    std::fs::create_dir_all(&view.folder)
        .map_err(|cause| Error::View(format!("cannot create {}: {cause}", view.folder.display())))?;

    let mut refresh = Refresh { view, store, view_ledger, mode, done: Refreshed::default() };
    let (affected, wanted) = refresh.find_affected(params, (!is_full).then_some(before.revision)).await?;
    let mut claims = refresh.claims(&wanted).await?;
    let entries = refresh.view_ledger.entries(&affected, &claims.keys().collect::<Vec<_>>()).await?;
    for entry in entries.iter().filter(|entry| !affected.contains(&entry.node)) {
        refresh.claim(&mut claims, entry.path.clone(), entry.node).await?;
    }
    refresh.remove(entries.iter().filter(|entry| !claims.contains_key(&entry.path))).await?;
    refresh.write(&wanted, &claims, &entries.iter().map(|entry| (entry.path.as_str(), entry)).collect()).await?;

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

impl Refresh<'_> {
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
                for render in view.renders.iter().filter(|render| render.is_for(&stored.node)) {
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
        let folder = Folder(&self.view.folder);
        let mut gone = Vec::new();
        for entry in entries {
            let removed = folder.digest(&entry.path).and_then(|found| match found {
                Some(found) if !self.may_replace(&entry.path, &found, Some(entry)) => Ok(false),
                Some(_) => folder.remove(&entry.path).map(|()| self.done.removed += 1).map(|()| true),
                None => Ok(true),
            });
            match removed {
                Ok(is_gone) => gone.extend(is_gone.then_some(entry.path.as_str())),
                Err(cause) => self.fail(&entry.path, cause),
            }
        }
        self.view_ledger.remove_entries(&gone).await
    }

    async fn write(&mut self, wanted: &[i64], claims: &Claims, entries: &HashMap<&str, &Entry>) -> Result<(), Error> {
        let view = self.view;
        let folder = Folder(&self.view.folder);
        for chunk in wanted.chunks(CHUNK) {
            let mut new_entries = Vec::new();
            let mut files = Vec::new();
            for (node, stored) in self.store.graph().nodes_at(chunk).await? {
                let context = context(&stored.node);
                for render in view.renders.iter().filter(|render| render.is_for(&stored.node)) {
                    // Skip a node whose path has changed since it was claimed. The next refresh writes it.
                    let Some(path) = render.path(&context).ok().filter(|path| claims.get(path) == Some(&Some(node)))
                    else {
                        continue;
                    };
                    let content = render.content(&stored.node, &context).map_err(|error| error.message);
                    let (content, found) = match content
                        .and_then(|content| Ok((content, folder.digest(&path).map_err(|error| error.to_string())?)))
                    {
                        Ok(both) => both,
                        Err(cause) => {
                            self.fail(&path, cause);
                            continue;
                        }
                    };
                    let wanted = digest(&content);
                    let entry = entries.get(path.as_str()).copied();
                    let is_right = found.as_ref() == Some(&wanted);
                    if is_right || found.as_ref().is_none_or(|found| self.may_replace(&path, found, entry)) {
                        if !entry.is_some_and(|entry| is_right && (entry.node, &entry.digest) == (node, &wanted)) {
                            new_entries.push(Entry {
                                path: path.clone(),
                                node,
                                digest: wanted,
                                prior: found.unwrap_or_default(),
                            });
                        }
                        if !is_right {
                            files.push((path, content));
                        }
                    }
                }
            }
            self.view_ledger.save_entries(&new_entries).await?;
            for (path, content) in files {
                match folder.write(&path, &content) {
                    Ok(()) => self.done.written += 1,
                    Err(cause) => self.fail(&path, cause),
                }
            }
        }
        Ok(())
    }

    /// Whether the file may be overwritten or removed: it is as this view left it, or the mode is `Force`.
    /// Otherwise the file is added to `kept`.
    fn may_replace(&mut self, path: &str, found: &str, entry: Option<&Entry>) -> bool {
        let may =
            self.mode == RefreshMode::Force || entry.is_some_and(|entry| entry.digest == found || entry.prior == found);
        if !may {
            self.done.kept.push(self.view.folder.join(path));
        }
        may
    }

    fn fail(&mut self, place: &str, cause: impl std::fmt::Display) {
        if self.done.errors.len() < MAX_ERRORS {
            self.done.errors.push(format!("{place}: {cause}"));
        }
    }
}
