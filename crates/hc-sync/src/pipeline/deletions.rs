//! The guard against a listing that is wrongly empty, as Jira's is for an expired token.

use hc_provider::Error;

use crate::store::Deletion;

/// Fewer deletions than this are never refused.
const MIN_MASS_DELETION: i64 = 10;
/// Each missing node may cost a request. With more than this, a refused deletion is not checked at every poll.
const MAX_RECHECKED: i64 = 100;

impl Deletion {
    pub(super) fn is_mass_deletion(self) -> bool {
        self.missing >= MIN_MASS_DELETION && self.missing * 2 > self.of
    }

    pub(super) fn is_cheap_to_recheck(self) -> bool {
        self.missing <= MAX_RECHECKED
    }

    pub(super) fn refusal(self) -> Error {
        let Self { missing, of } = self;
        let recheck = if self.is_cheap_to_recheck() { "" } else { " `hardcopy sync --full` looks again." };
        Error::Source(format!(
            "{missing} of {of} nodes are no longer listed, as can happen when a token expires, so none was deleted.\
             {recheck} If they are really gone, run `hardcopy sync --allow-deletes`, \
             or set `allow_deletes: true` on the source"
        ))
    }
}
