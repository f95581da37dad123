use hc_sync::{Exec, Source};

use super::{Settings, Setup, mapping};
use crate::config::Problem;
use crate::config::scalars::{Period, ScalarString};

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct RawExec {
    /// A shell command that prints JSON or JSON Lines.
    run: ScalarString,
    /// How long it may take: five minutes by default.
    timeout: Option<Period>,
    /// The type of every node.
    r#type: String,
    /// The attr that identifies a record: `id` by default.
    id: Option<String>,
    /// Where the list of records sits in a document.
    items: Option<String>,
}

impl Settings for RawExec {
    fn build(self, _: &str, setup: &Setup<'_>) -> Result<Source, Problem> {
        let mut exec = Exec::new(setup.name, setup.root, &self.run.0, mapping(self.r#type, self.id, self.items));
        if let Some(timeout) = Period::positive(self.timeout, &setup.place.at("timeout"))?.or(setup.timeout) {
            exec = exec.timeout(timeout);
        }
        Ok(Source::new(setup.name, exec))
    }
}
