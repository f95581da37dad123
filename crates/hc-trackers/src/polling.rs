//! Reading a scope by the times of its last edits, for a service with no ETags.
//!
//! A listing lags, so each pass begins ten minutes before the last one did. To spare that while nothing happens, one
//! look at the [latest edits](Recent) serves all scopes of a source: a scope is read only if its part of them is new.

use async_trait::async_trait;
use hc_provider::{Coverage, Ending, Error, Mode, Page, Pages, Record, digest, to_json};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

const OVERLAP: SignedDuration = SignedDuration::from_mins(10);
const MAX_PAGES: usize = 10_000;

#[async_trait]
pub(crate) trait Listing: Sync {
    /// One page of all that was edited `since`, in an order that no edit changes.
    async fn page(&self, since: Option<Timestamp>, after: Option<&str>) -> Result<Listed, Error>;

    /// The latest edits in this scope.
    async fn recent(&self) -> Result<Recent, Error>;

    /// For so long after an edit, another may leave the time as it is.
    fn settle_time(&self) -> SignedDuration {
        SignedDuration::ZERO
    }

    /// What a pass with no `since` proves.
    fn coverage(&self) -> Coverage {
        Coverage::Listing
    }
}

#[derive(Default)]
pub(crate) struct Listed {
    pub(crate) records: Vec<Record>,
    /// The keys of those that are listed as deleted.
    pub(crate) gone: Vec<String>,
    /// Those of the listed things, which for comments may be their issues.
    pub(crate) edits: Vec<Edit>,
    pub(crate) next: Option<String>,
    /// By the server's clock.
    pub(crate) now: Timestamp,
}

/// When something was last edited.
#[derive(Clone, Hash, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Edit {
    pub(crate) key: String,
    pub(crate) at: Timestamp,
}

#[derive(Clone)]
pub(crate) struct Recent {
    /// Each with the id of its scope's project.
    edits: Vec<(String, Edit)>,
    /// No later edit is missing.
    reach: Timestamp,
}

impl Recent {
    /// From the first page of a listing that begins with the latest edit.
    pub(crate) fn new(edits: Vec<(String, Edit)>, has_more: bool) -> Self {
        let oldest = edits.iter().map(|(_, edit)| edit.at).min().unwrap_or(Timestamp::MAX);
        Self { reach: if has_more { oldest } else { Timestamp::MIN }, edits }
    }

    pub(crate) fn of_project(&self, id: &str) -> Self {
        Self { edits: self.edits.iter().filter(|(project, _)| project == id).cloned().collect(), reach: self.reach }
    }

    pub(crate) fn and(self, other: Self) -> Self {
        Self { edits: [self.edits, other.edits].concat(), reach: self.reach.max(other.reach) }
    }
}

#[derive(Serialize, Deserialize)]
struct Cursor {
    since: Timestamp,
    /// A digest of the edits since then, if it would change with any further one.
    seen: Option<String>,
    /// Where a first pass goes on.
    after: Option<String>,
}

pub(crate) async fn read(
    listing: &impl Listing,
    mode: Mode,
    cursor: Option<String>,
    pages: &Pages,
) -> Result<Ending, Error> {
    let earlier: Option<Cursor> = cursor.as_deref().and_then(|json| serde_json::from_str(json).ok());
    match (mode, earlier) {
        (Mode::Changes, Some(earlier)) if is_as_seen(listing, &earlier).await? => {
            Ok(Ending::done(Coverage::Changes, cursor))
        }
        (Mode::Changes, Some(earlier)) => {
            let first = listing.page(Some(earlier.since), None).await?;
            read_on(listing, mode, Some(earlier.since), first, None, pages).await
        }
        (Mode::First, Some(Cursor { since, after: Some(after), .. })) => match listing.page(None, Some(&after)).await {
            Ok(next) => read_on(listing, mode, None, next, Some(since), pages).await,
            // A server forgets its tokens after some days.
            Err(Error::Source(_)) => read_on(listing, mode, None, listing.page(None, None).await?, None, pages).await,
            Err(error) => Err(error),
        },
        _ => read_on(listing, mode, None, listing.page(None, None).await?, None, pages).await,
    }
}

async fn is_as_seen(listing: &impl Listing, cursor: &Cursor) -> Result<bool, Error> {
    let Some(seen) = &cursor.seen else { return Ok(false) };
    match listing.recent().await {
        Ok(Recent { edits, reach }) => {
            Ok(reach < cursor.since && *seen == digest_since(cursor.since, edits.into_iter().map(|(_, edit)| edit)))
        }
        // The fault may be another project's.
        Err(Error::Source(_)) => Ok(false),
        Err(error) => Err(error),
    }
}

/// `resumed` is where the next pass has to begin, if this one goes on with one that broke off.
async fn read_on(
    listing: &impl Listing,
    mode: Mode,
    since: Option<Timestamp>,
    mut listed: Listed,
    resumed: Option<Timestamp>,
    pages: &Pages,
) -> Result<Ending, Error> {
    let began = listed.now;
    let mut cursor =
        Cursor { since: resumed.unwrap_or(began.checked_sub(OVERLAP).unwrap_or(began)), seen: None, after: None };
    let mut edits = Vec::new();
    for _ in 0..MAX_PAGES {
        edits.extend(listed.edits.into_iter().filter(|edit| edit.at >= cursor.since));
        if listed.next.is_some() && listed.next == cursor.after {
            return Err(Error::Source("the server gives the same page again".to_owned()));
        }
        cursor.after = listed.next;
        let resumption = (mode == Mode::First && cursor.after.is_some()).then(|| to_json(&cursor)).transpose()?;
        let gone = if mode == Mode::Changes { listed.gone } else { Vec::new() };
        pages.send(Page { gone, cursor: resumption, began: Some(began), ..Page::new(listed.records) }).await?;
        let Some(after) = &cursor.after else {
            let settle_time = listing.settle_time();
            let has_settled =
                settle_time.is_zero() || edits.iter().all(|edit| began.duration_since(edit.at) > settle_time);
            cursor.seen = (has_settled && resumed.is_none()).then(|| digest_since(cursor.since, edits.into_iter()));
            let coverage = if since.is_none() { listing.coverage() } else { Coverage::Changes };
            return Ok(Ending::done(coverage, Some(to_json(&cursor)?)));
        };
        listed = listing.page(since, Some(after)).await?;
    }
    Err(Error::Source(format!("the listing has more than {MAX_PAGES} pages")))
}

fn digest_since(since: Timestamp, edits: impl Iterator<Item = Edit>) -> String {
    digest(&edits.filter(|edit| edit.at >= since).collect::<std::collections::BTreeSet<_>>())
}
