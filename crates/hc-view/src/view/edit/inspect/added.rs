//! A file with no `_id`, which is for a new node.

use hc_diff::Attrs;
use hc_provider::NodeType;

use super::{Inspector, Stop, Verdict, as_text};
use crate::view::edit::create::is_same_draft;
use crate::view::edit::document::Document;
use crate::view::edit::values::Editable;
use crate::view::edit::{Edit, Mistake, Origin, TITLE};
use crate::view::ledger::PushState;

impl<'a> Inspector<'a> {
    pub(super) fn judge_new(&self, document: &Document<'_>, origin: &mut Origin) -> Result<Verdict, Stop> {
        let (node_type, container_attr) = self.type_of_new(document)?;
        let editable = Editable::of(&self.view.node_types, node_type);
        let is_unknown = |key: &&String| {
            editable.form(key).is_none() && !["_type", container_attr].iter().any(|it| it.eq_ignore_ascii_case(key))
        };
        let unknown: Vec<&str> = document.keys.keys().filter(is_unknown).map(String::as_str).collect();
        if let Some(first) = unknown.first() {
            return Err(editable
                .unwritable(document, first, None)
                .help(format!("remove {}", unknown.join(", ")))
                .into());
        }
        let mut attrs = editable.read(document, &Attrs::new())?;
        if let Some(container) = document.get(container_attr).filter(|it| !it.is_null()) {
            attrs.insert(container_attr.to_owned(), as_text(container).into());
        }

        // A file that was renamed after a push was killed is known by its title.
        let is_its_state = |(name, state): &&(String, PushState)| match state {
            PushState::Creating { new, .. } if *name != origin.name => {
                new.attrs.get(TITLE) == attrs.get(TITLE) && !self.view.folder.join(name).exists()
            }
            _ => *name == origin.name,
        };
        origin.state = self.states.iter().find(is_its_state).cloned();
        if let Some((_, PushState::Created { attrs: earlier, node_id })) = &origin.state
            && is_same_draft(&attrs, earlier)
        {
            let mistake = Mistake::new(document.place_of(TITLE), format!("this file has already opened {node_id}"));
            return Err(mistake.help("edit that one's file, or rename this one to open another").into());
        }
        let is_in_doubt = matches!(origin.state, Some((_, PushState::Creating { .. })));
        Ok(Verdict::Edited(Edit::New { node_type: node_type.to_owned(), attrs, is_in_doubt }))
    }

    /// The type of a new file's node, and the attr that names its container.
    fn type_of_new(&self, document: &Document<'_>) -> Result<(&'a str, &'a str), Mistake> {
        let is_wanted = |node_type: &&NodeType| match document.get("_type") {
            Some(written) => *written == node_type.sample.node_type,
            None => self.view.renders.iter().any(|it| it.is_markdown() && it.is_for(&node_type.sample.node_type)),
        };
        let wanted = self.view.node_types.iter().filter(is_wanted);
        let mut types: Vec<(&str, &str)> =
            wanted.filter_map(|it| Some((it.sample.node_type.as_str(), it.container_attr.as_deref()?))).collect();
        types.sort_unstable();
        types.dedup();
        let mistake = |message: &str| Mistake::new(document.place_of("_type"), message);
        match types[..] {
            [only] => Ok(only),
            [] => Err(mistake("it has no `_id`, and a file cannot create a node of this view's type")),
            [(first, _), ..] => {
                Err(mistake("it could be for several types").help(format!("add one, as in `_type: {first}`")))
            }
        }
    }
}
