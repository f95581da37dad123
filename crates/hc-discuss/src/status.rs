use std::path::PathBuf;

/// A discussion's round and staleness.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Status {
    /// The discussion's folder.
    pub folder: PathBuf,
    /// How many rounds the discussion has had.
    pub round: u64,
    /// How many rounds have passed since any decision or note was updated.
    pub idle_rounds: u64,
    /// The discussion is stale once `idle_rounds` reaches this number.
    pub stale_threshold: u64,
    pub(crate) firm_threshold: u64,
}

impl Status {
    /// Whether it is time to write something down.
    pub fn is_stale(&self) -> bool {
        self.idle_rounds >= self.stale_threshold
    }

    pub(crate) fn reminder(&self) -> Option<String> {
        let folder = self.folder.display();
        let rounds = self.idle_rounds;
        let rounds =
            format!("{rounds} round{} (it is now at round {})", if rounds == 1 { "" } else { "s" }, self.round);
        self.is_stale().then(|| match self.idle_rounds >= self.firm_threshold {
            false => format!(
                "The discussion in {folder} has gone {rounds} with no decision or note updated. If anything was settled, \
                 write it up in decisions/, and put what was learned in notes/. If nothing was, say so and stop."
            ),
            true => format!(
                "The discussion in {folder} has gone {rounds} with no decision or note updated, and this is overdue. \
                 You must update it now, before anything else: write each settled point of outline.md to decisions/, \
                 and the findings and open questions to notes/."
            ),
        })
    }
}
