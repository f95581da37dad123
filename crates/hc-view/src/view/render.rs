use std::path::{Component, Path};

use hc_diff::Node;
use hc_template::{Context, PathTemplate, TextTemplate};
use serde_json::json;

use super::markdown;
use crate::Error;

const ROOTS: &[&str] = &["id", "type", "attrs"];

/// One file for each node of a view. Its templates may read `id`, `type` and `attrs`.
#[derive(Clone, Debug)]
pub struct Render {
    path: PathTemplate,
    node_type: Option<String>,
    template: Option<TextTemplate>,
    /// The path, template and type as written, so that a refresh can tell when they have changed.
    pub(super) written: String,
}

impl Render {
    /// Renders each node of this type as Markdown: its attrs as YAML front matter, and its `body` below.
    pub fn markdown(path: &str, node_type: &str) -> Result<Self, Error> {
        Ok(Self::new(path, None)?.only(node_type))
    }

    /// Renders each node with this template.
    pub fn template(path: &str, template: &str) -> Result<Self, Error> {
        Self::new(path, Some(template))
    }

    /// Limits the render to nodes of this type.
    #[must_use]
    pub fn only(self, node_type: &str) -> Self {
        Self { node_type: Some(node_type.to_owned()), written: format!("{} {node_type:?}", self.written), ..self }
    }

    fn new(path: &str, template: Option<&str>) -> Result<Self, Error> {
        if path.is_empty()
            || !Path::new(path).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
        {
            return Err(Error::View("this path must lie inside the view's folder".to_owned()));
        }
        let invalid = |error: hc_template::Error| Error::View(error.message);
        Ok(Self {
            path: PathTemplate::parse(path, ROOTS).map_err(invalid)?,
            node_type: None,
            template: template.map(|template| TextTemplate::parse(template, ROOTS)).transpose().map_err(invalid)?,
            written: format!("{path:?} {template:?}"),
        })
    }

    pub(super) fn is_markdown(&self) -> bool {
        self.template.is_none()
    }

    pub(super) fn is_for(&self, node_type: &str) -> bool {
        self.node_type.as_ref().is_none_or(|own| own == node_type)
    }

    pub(super) fn path(&self, context: &Context) -> Result<String, hc_template::Error> {
        Ok(self.path.render_names(context)?.to_string_lossy().into_owned())
    }

    pub(super) fn content(&self, node: &Node, context: &Context) -> Result<String, hc_template::Error> {
        self.template.as_ref().map_or_else(|| Ok(markdown::of(node)), |template| template.render(context))
    }
}

pub(super) fn context(node: &Node) -> Context {
    Context::new(&json!({ "id": node.id, "type": node.node_type, "attrs": node.attrs }))
}
