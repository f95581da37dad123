use hc_sync::{Files, Source};

use super::{Settings, Setup, mapping};
use crate::config::Problem;
use crate::paths::anchor;

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct RawFile {
    /// A glob for JSON, JSON Lines or YAML files.
    path: String,
    /// The type of every node.
    r#type: String,
    /// The attr that identifies a record: `id` by default.
    id: Option<String>,
    /// Where the list of records sits in a document.
    items: Option<String>,
}

impl Settings for RawFile {
    fn build(self, _: &str, setup: &Setup<'_>) -> Result<Source, Problem> {
        let (folder, pattern) = anchor(setup.root, self.path.as_ref());
        let files =
            Files::new(setup.name, folder, &pattern.to_string_lossy(), mapping(self.r#type, self.id, self.items));
        Ok(Source::new(setup.name, files.map_err(|error| setup.place.at("path").problem(error.to_string()))?))
    }
}
