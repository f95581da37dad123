//! Edits to the views' files, as far as they can be judged with no network.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use hc_diff::Change;
use hc_sync::{Catalog, NodeRef};
use hc_view::{Edit, EditedFile, Mistake, Side};
use serde::Serialize;

use super::Engine;
use crate::config::{Config, Source, View};
use crate::error::{Error, Result};
use crate::observe::FileEdit;

/// How many of the views' files wait for a person.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct EditCounts {
    /// Those that were edited or added, and have no conflict.
    pub edited: usize,
    /// Those with conflict markers.
    pub conflicting: usize,
}

/// An edited file, and the source that it goes to unless something is in the way.
pub(super) struct Candidate<'a> {
    pub(super) file: EditedFile,
    pub(super) report: FileEdit,
    pub(super) source: Option<&'a Source>,
}

impl Engine {
    /// What was edited in the views' files at or below `paths`, or in all of them if there are none.
    pub async fn diff(&self, paths: &[PathBuf]) -> Result<Vec<FileEdit>> {
        let config = self.context.config.current().await;
        Ok(self.files_to_push(paths, &config).await?.into_iter().map(|candidate| candidate.report).collect())
    }

    /// Takes one side of each conflict in the files at or below `path`, and returns those files. It sends nothing.
    pub async fn resolve(&self, path: &Path, side: Side) -> Result<Vec<PathBuf>> {
        let config = self.context.config.current().await;
        let selection = Selection::of(&[path.to_owned()], &config)?;
        let ledger = self.context.ledger().await?;
        let _push_lock = ledger.lock_for_push().await?;
        let mut resolved = Vec::new();
        for (_, file) in self.context.edited_files(&config).await? {
            if matches!(file.edit, Edit::Conflicting(_)) && selection.includes(&file.path) {
                let failed = |error| Error::system(format!("{}: {error}", self.short_path(&file.path)));
                file.resolve(side, self.store(), &ledger).await.map_err(failed)?;
                resolved.push(file.path);
            }
        }
        if resolved.is_empty() {
            return Err(Error::usage(format!("{} has no conflict", path.display())));
        }
        Ok(resolved)
    }

    pub(super) async fn edit_counts(&self, config: &Config) -> Result<EditCounts> {
        let files = self.context.edited_files(config).await?;
        let conflicting = files.iter().filter(|(_, file)| matches!(file.edit, Edit::Conflicting(_))).count();
        Ok(EditCounts { edited: files.len() - conflicting, conflicting })
    }

    pub(super) async fn files_to_push<'a>(&self, paths: &[PathBuf], config: &'a Config) -> Result<Vec<Candidate<'a>>> {
        let selection = Selection::of(paths, config)?;
        let files = self.context.edited_files(config).await?;
        let catalog = self.catalog(config).await?;
        // A file that was not asked for can still contradict one that was.
        let mut contradictions = self.contradictions(&files);
        let mut candidates = Vec::new();
        for (view, mut file) in files {
            if !selection.includes(&file.path) {
                continue;
            }
            let source = match contradictions.remove(&file.path) {
                Some(contradiction) => Err(contradiction),
                None => self.source_for(&mut file, view, config, &catalog).await?,
            };
            let (report, source) = match source {
                Ok(source) => (FileEdit::of(&file), source),
                Err(mistake) => (FileEdit::of(&file).with_mistake(&file, mistake), None),
            };
            candidates.push(Candidate { file, report, source });
        }
        Ok(candidates)
    }

    /// For each file that gives an attr another value than a second file of its node does.
    fn contradictions(&self, files: &[(&View, EditedFile)]) -> HashMap<PathBuf, Mistake> {
        let mut by_node: HashMap<NodeRef, Vec<(&EditedFile, &Change)>> = HashMap::new();
        for (_, file) in files {
            if let Edit::Changed { node, changes, has_base: true, .. } = &file.edit {
                by_node.entry(node.node_ref).or_default().extend(changes.iter().map(|change| (file, change)));
            }
        }
        let mut contradictions = HashMap::new();
        for edits in by_node.values() {
            for (file, change) in edits {
                let disagrees = |other: &Change| other.field == change.field && other.new_value != change.new_value;
                if let Some((other_file, _)) = edits.iter().find(|(_, other)| disagrees(other)) {
                    let message =
                        format!("{} has another edit of this `{}`", self.short_path(&other_file.path), change.field);
                    let mistake = file.mistake_at(&change.field, message).help("make them agree, or delete one");
                    contradictions.entry(file.path.clone()).or_insert(mistake);
                }
            }
        }
        contradictions
    }

    /// None for a file that is not to be pushed. A new file that names no container is given its view's.
    async fn source_for<'a>(
        &self,
        file: &mut EditedFile,
        view: &View,
        config: &'a Config,
        catalog: &Catalog,
    ) -> Result<Result<Option<&'a Source>, Mistake>> {
        let (node_type, attrs) = match &mut file.edit {
            Edit::New { node_type, attrs, .. } => (node_type.as_str(), attrs),
            Edit::Changed { node, .. } => {
                let mut sources = catalog.sources_of(node).into_iter().filter_map(|name| config.source(name));
                let source = sources.find(|source| source.feed.provider.editor().is_some());
                return Ok(source
                    .map(Some)
                    .ok_or_else(|| file.mistake_at("_id", "no source of the config has this node")));
            }
            _ => return Ok(Ok(None)),
        };
        let creators = config.sources.iter().filter_map(|source| {
            Some((source, source.feed.provider.editor()?, source.node_type(node_type)?.container_attr.as_deref()?))
        });
        let creators: Vec<_> = creators.collect();
        let attr = creators.first().map_or("", |(.., attr)| attr);
        let container = match (attrs.get(attr).and_then(|it| it.as_str()), &creators[..]) {
            (Some(named), _) => Some(named.to_owned()),
            (None, [(_, editor, _)]) if editor.only_container().is_some() => editor.only_container().map(str::to_owned),
            (None, _) => view.files.only_value(attr, self.store(), &self.context.ledger().await?).await?,
        };
        let Some(container) = container else {
            let mistake = file.mistake_at(attr, format!("this view has no single {attr} to put it in"));
            return Ok(Err(mistake.help(format!("name one, with the key `{attr}`"))));
        };
        let source = creators.iter().find(|(_, editor, _)| editor.covers(&container)).map(|(source, ..)| *source);
        attrs.insert(attr.to_owned(), container.as_str().into());
        Ok(source.map(Some).ok_or_else(|| file.mistake_at(attr, format!("no source mirrors the {attr} `{container}`"))))
    }

    pub(super) fn short_path(&self, path: &Path) -> String {
        path.strip_prefix(&self.context.root).unwrap_or(path).display().to_string()
    }
}

/// The files at or below some paths, or all of them.
struct Selection(Vec<PathBuf>);

impl Selection {
    fn of(paths: &[PathBuf], config: &Config) -> Result<Self> {
        let folders: Vec<PathBuf> =
            config.views.iter().filter_map(|view| view.files.folder().canonicalize().ok()).collect();
        let check = |path: &PathBuf| {
            let real = path.canonicalize().map_err(|cause| Error::usage(format!("{}: {cause}", path.display())))?;
            let touches_a_view = folders.iter().any(|folder| real.starts_with(folder) || folder.starts_with(&real));
            touches_a_view.then_some(real).ok_or_else(|| Error::usage(format!("{} is in no view", path.display())))
        };
        paths.iter().map(check).collect::<Result<_>>().map(Self)
    }

    fn includes(&self, file: &Path) -> bool {
        self.0.is_empty() || file.canonicalize().is_ok_and(|file| self.0.iter().any(|path| file.starts_with(path)))
    }
}
