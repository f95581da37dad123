//! An entry of a source's `links`.

use hc_diff::Node;
use hc_provider::Edge;
use hc_sync::Link;
use hc_template::{Context, TextTemplate};
use serde_json::json;

use super::scalars::ScalarString;
use super::{Place, Problem};

/// An edge from each of this source's nodes to a node of any source.
#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a link, with `edge` and `match`")]
#[schemars(rename = "Link")]
pub(super) struct RawLink {
    /// The edge's type, such as `git.TRACKS`.
    edge: String,
    /// Only from nodes of this type.
    from: Option<String>,
    /// Only to a node of this type.
    to: Option<String>,
    /// A template for the id of the node that it leads to.
    r#match: ScalarString,
}

impl RawLink {
    pub(super) fn compile(self, place: &Place) -> Result<Link, Problem> {
        let Self { edge, from, to, r#match: ScalarString(id) } = self;
        let template = TextTemplate::parse(&id, &["id", "type", "attrs"])
            .map_err(|error| place.at("match").template_problem(&id, &error))?;
        Ok(Link::new(json!([edge, from, to, id]).to_string(), move |node: &Node| {
            let node = Some(node).filter(|node| from.as_ref().is_none_or(|from| *from == node.node_type))?;
            let target = template.render(&Context::new(&json!(node))).ok()?;
            let edge = Edge::to(edge.clone(), target);
            Some(match &to {
                Some(node_type) => edge.of_type(node_type),
                None => edge,
            })
        }))
    }
}
