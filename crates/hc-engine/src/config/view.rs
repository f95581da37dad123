//! An entry of `views`.

use std::path::Path;

use hc_view::{Error, Query, Render};

use super::scalars::ScalarString;
use super::{Config, Place, Problem};
use crate::paths::resolve;

/// A folder with files for each node that a query returns.
#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a view, with `path`, `query` and `render`")]
#[schemars(rename = "View")]
pub(super) struct RawView {
    /// Its folder, which is also its name.
    path: ScalarString,
    /// Cypher that returns a node.
    query: String,
    /// The files of each node.
    render: Vec<RawRender>,
    /// For people.
    #[serde(rename = "description")]
    _description: Option<String>,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map with `path`, and `type` or `template`")]
#[schemars(rename = "Render")]
struct RawRender {
    /// A template for its path in the folder.
    path: ScalarString,
    /// Only for nodes of this type, and as Markdown unless there is a `template`.
    r#type: Option<String>,
    /// A template for its content.
    template: Option<ScalarString>,
}

pub(crate) struct View {
    pub(crate) name: String,
    pub(crate) files: hc_view::View,
}

impl RawView {
    pub(super) fn compile(self, place: &Place, root: &Path, config: &Config) -> Result<View, Problem> {
        let name = self.path.0.trim_end_matches('/').to_owned();
        let folder = resolve(root, self.path.0.as_ref());
        // Names that strangers choose must not land beside the config or an agent's instructions.
        if root.starts_with(folder.canonicalize().unwrap_or(folder.clone())) {
            return Err(place.at("path").problem("a view needs a folder of its own, and not the project's"));
        }
        if config.views.iter().any(|other| other.files.folder() == folder) {
            return Err(place.at("path").problem(format!("two views have the folder `{name}`")));
        }
        let at_query = place.at("query");
        let query = Query::parse(&self.query).map_err(|error| match error {
            Error::Query { message, span, .. } => at_query.problem_in(&self.query, span, message),
            other => at_query.problem(other.to_string()),
        })?;
        if let Some(param) = query.params().find(|param| *param != "me") {
            return Err(at_query.problem(format!("a view has no `${param}`; its only parameter is `$me`")));
        }
        let renders =
            self.render.into_iter().enumerate().map(|(index, render)| render.compile(&place.at("render").at(index)));
        let files = hc_view::View::new(&folder, query, renders.collect::<Result<_, _>>()?)
            .map_err(|error| at_query.problem(error.to_string()))?;
        let node_types: Vec<_> = config.sources.iter().flat_map(|source| source.node_types.clone()).collect();
        Ok(View { name, files: files.with_node_types(node_types) })
    }
}

impl RawRender {
    fn compile(self, place: &Place) -> Result<Render, Problem> {
        let render = match (self.template, self.r#type.as_deref()) {
            (Some(template), only) => Render::template(&self.path.0, &template.0).map(|render| match only {
                Some(node_type) => render.only(node_type),
                None => render,
            }),
            (None, Some(node_type)) => Render::markdown(&self.path.0, node_type),
            (None, None) => return Err(place.problem("this needs `type` for Markdown, or a `template`")),
        };
        render.map_err(|error| place.at("path").problem(error.to_string()))
    }
}
