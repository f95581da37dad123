//! What a workspace has changed, as people are shown it.

use hc_workspace::{Difference, Limits, Workspace};
use serde::{Deserialize, Serialize};

use crate::config::Secrets;

const MAX_FILES_KEPT: usize = 500;
const MAX_DIFF_BYTES_KEPT: usize = 512 << 10;

/// What a workspace has changed. It serializes as `changes --json` prints it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Changes {
    /// The workspace's branch.
    pub branch: String,
    /// The branch that its work began from.
    pub base: String,
    /// The files, and their diff.
    #[serde(flatten)]
    pub difference: Difference,
    /// Whether the end of the list of files or of the diff is left out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_cut: bool,
}

impl Changes {
    pub(crate) fn new(workspace: &Workspace, difference: Difference) -> Self {
        Self { branch: workspace.branch().to_owned(), base: workspace.base().to_owned(), difference, is_cut: false }
    }

    /// The changes of the marked part with this `name`, if the workspace has one.
    pub(crate) async fn of_part(
        workspace: Workspace,
        name: &str,
        is_under_way: bool,
        limits: Limits,
    ) -> Result<Option<Self>, hc_workspace::Error> {
        let none = Self::new(&workspace, Difference::default());
        Ok(workspace.difference_of(name, is_under_way, limits).await?.map(|difference| Self { difference, ..none }))
    }

    /// As much as the store keeps and the page shows, with no secret in it.
    pub(crate) fn abridged(mut self, secrets: &Secrets) -> Self {
        let Difference { files, diff, .. } = &mut self.difference;
        *diff = secrets.mask(diff);
        self.is_cut |= files.len() > MAX_FILES_KEPT || diff.len() > MAX_DIFF_BYTES_KEPT;
        files.truncate(MAX_FILES_KEPT);
        diff.truncate(diff.floor_char_boundary(MAX_DIFF_BYTES_KEPT));
        self
    }
}
