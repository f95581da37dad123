//! Walks a repository's issues or comments so that none is missed, and so that an idle poll is free.
//!
//! - The order is by creation, so an edit moves nothing. A deletion moves later items up, and could
//!   slip one across a page boundary; where numbers leave room for that, the page before is reread.
//! - `since` trails the server's clock by [`LAG`], since updates reach listings late.
//! - `since` stays put until the listing has grown long. The URL is then the same from poll to
//!   poll, and each page's ETag earns a 304, which GitHub does not bill.

use hc_provider::http::{Body, HttpResponse, StatusCode, VisitedPages};
use hc_provider::{Coverage, Ending, Error, Mode, Page, Pages, Record, to_json};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use url::Url;

use super::Part;
use super::api::{page_number, with_parameter};
use super::repository::Repository;

/// How late an update may reach a listing.
const LAG: SignedDuration = SignedDuration::from_mins(10);
/// `since` moves on once that would drop this many items from the listing.
const SETTLED_ITEMS: usize = 50;
const MAX_RESTARTS: usize = 3;
/// GitHub refuses to page past about 30,000 comments, so a longer listing begins anew from there.
const MAX_COMMENT_PAGE: usize = 250;

#[derive(Default, Serialize, Deserialize)]
struct Cursor {
    since: Option<Timestamp>,
    /// The pages of the last listing with that `since`.
    pages: Vec<PageSummary>,
    /// Where a first pass broke off, and when it had begun.
    resume: Option<(PageSummary, Timestamp)>,
}

/// What is kept of a page.
#[derive(Clone, Serialize, Deserialize)]
struct PageSummary {
    url: String,
    etag: Option<String>,
    next: Option<String>,
    /// The numbers of its first and last items.
    ends: Option<(u64, u64)>,
    count: usize,
    newest: Option<Timestamp>,
}

/// Why a walk stopped short.
enum Interruption {
    Moved(Box<Repository>),
    Restart,
    IssuesDisabled,
}

struct Walk<'a> {
    repository: &'a Repository,
    mode: Mode,
    cursor: Cursor,
    pages: &'a Pages,
    began: Option<Timestamp>,
    summaries: Vec<PageSummary>,
    /// How many listed items are too old to be listed again once `since` advances.
    settled: usize,
    /// How many are new enough to be listed again.
    recent: usize,
}

pub(crate) async fn read(
    repository: &Repository,
    mode: Mode,
    cursor: Option<&str>,
    pages: &Pages,
) -> Result<Ending, Error> {
    let parsed = cursor.and_then(|cursor| serde_json::from_str(cursor).ok()).unwrap_or_default();
    let mut walk =
        Walk { repository, mode, cursor: parsed, pages, began: None, summaries: Vec::new(), settled: 0, recent: 0 };
    for _ in 0..=MAX_RESTARTS {
        match walk.run().await? {
            None => return walk.ending(),
            Some(Interruption::Restart) => {
                walk.summaries.clear();
                walk.settled = 0;
                walk.recent = 0;
            }
            Some(Interruption::Moved(successor)) => return Ok(Ending::Moved(std::sync::Arc::new(*successor))),
            Some(Interruption::IssuesDisabled) => {
                return Ok(Ending::Done {
                    coverage: Coverage::Changes,
                    cursor: cursor.map(str::to_owned),
                    again: false,
                });
            }
        }
    }
    Err(Error::Source("items kept vanishing while they were listed; the next sync tries again".to_owned()))
}

impl Walk<'_> {
    async fn run(&mut self) -> Result<Option<Interruption>, Error> {
        let resume = self.cursor.resume.take().filter(|_| self.mode == Mode::First);
        let mut is_resuming = resume.is_some();
        self.began = self.began.or(resume.as_ref().map(|(_, began)| *began));
        let mut previous = resume.map(|(summary, _)| summary);
        let mut next = previous.as_ref().map_or_else(|| Some(self.first_url()), PageSummary::next_url);
        let mut visited = VisitedPages::default();

        while let Some(url) = next {
            visited.visit(&url)?;
            let known =
                self.cursor.pages.iter().find(|summary| self.mode == Mode::Changes && summary.url == url.as_str());
            let known = known
                .filter(|summary| self.repository.api.can_trust_etag(summary.count, summary.next.is_some()))
                .cloned();
            let response = self.repository.page(&url, known.as_ref().and_then(PageSummary::etag)).await?;
            if let Some(interruption) = self.interruption(&url, &response, std::mem::take(&mut is_resuming)).await? {
                return Ok(Some(interruption));
            }
            self.began.get_or_insert(response.date());

            let summary = match (known, &response.body) {
                (Some(known), Body::Unchanged) => {
                    if known.newest < Some(self.horizon()) {
                        self.settled += known.count;
                    } else {
                        self.recent += known.count;
                    }
                    known
                }
                _ => {
                    let (summary, items) = self.summarize(&url, response)?;
                    if let Some(previous) = previous.filter(|previous| !previous.adjoins(&summary))
                        && !self.recheck(&previous).await?
                    {
                        return Ok(Some(Interruption::Restart));
                    }
                    self.send(items, Some(&summary)).await?;
                    summary
                }
            };
            next = summary.next_url();
            if self.mode == Mode::Changes {
                self.summaries.push(summary.clone());
            }
            previous = Some(summary);
        }
        Ok(None)
    }

    fn first_url(&self) -> Url {
        let mut url = self.repository.url(self.repository.path());
        let state = if self.repository.part == Part::Issues { "state=all&" } else { "" };
        let since = self.cursor.since.filter(|_| self.mode == Mode::Changes).map(|since| format!("&since={since:.0}"));
        url.set_query(Some(&format!(
            "{state}{}{}",
            self.repository.api.site.flavor.terms().paging,
            since.unwrap_or_default()
        )));
        url
    }

    async fn interruption(
        &self,
        asked: &Url,
        response: &HttpResponse<Vec<Record>>,
        is_resuming: bool,
    ) -> Result<Option<Interruption>, Error> {
        Ok(match (response.status, &response.body) {
            // The server has forgotten the place where an earlier try broke off.
            (StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY, _) if is_resuming => {
                Some(Interruption::Restart)
            }
            (StatusCode::GONE, _) => Some(Interruption::IssuesDisabled),
            (StatusCode::NOT_FOUND, _) if self.repository.lacks_issues => Some(Interruption::IssuesDisabled),
            (_, Body::Refusal(_)) => None,
            (_, Body::Unchanged) if response.url == *asked => None,
            // Before accepting changes, check that the name still refers to this repository.
            _ => self.repository.successor().await?.map(|successor| Interruption::Moved(Box::new(successor))),
        })
    }

    fn summarize(&self, url: &Url, response: HttpResponse<Vec<Record>>) -> Result<(PageSummary, Vec<Record>), Error> {
        let etag = response.etag();
        let mut next = self.repository.api.next_page(&response)?;
        let items = self.repository.api.value(response)?;
        if let Some(created_at) = items.last().and_then(|last| last.created_at)
            && self.repository.part == Part::Comments
            && next.as_ref().is_some_and(|next| page_number(next) > MAX_COMMENT_PAGE)
        {
            // Whatever was made after this was also last updated after it.
            let since = format!("{:.0}", created_at.saturating_sub(SignedDuration::from_secs(1)).unwrap_or(created_at));
            next = Some(with_parameter(&self.first_url(), "since", &since));
        }
        let next = next.map(String::from);
        let ends = items.first().zip(items.last()).map(|(first, last)| (number(first), number(last)));
        let newest = items.iter().filter_map(|item| item.updated_at).max();
        Ok((PageSummary { url: url.to_string(), etag, next, ends, count: items.len(), newest }, items))
    }

    /// Reads a page again for items that slid into it. False if they may have slid further still.
    async fn recheck(&mut self, summary: &PageSummary) -> Result<bool, Error> {
        let Ok(url) = Url::parse(&summary.url) else { return Ok(false) };
        let response = self.repository.page(&url, summary.etag()).await?;
        if matches!(response.body, Body::Unchanged) {
            return Ok(true);
        }
        let (_, items) = self.summarize(&url, response)?;
        let overlaps =
            summary.ends.is_none_or(|(a, b)| items.iter().any(|item| (a.min(b)..=a.max(b)).contains(&number(item))));
        self.send(items, None).await?;
        Ok(overlaps)
    }

    /// Hands over a page's items. With its `summary`, it is the walk's next page and not a second look.
    async fn send(&mut self, mut records: Vec<Record>, summary: Option<&PageSummary>) -> Result<(), Error> {
        let identity = &self.repository.identity;
        let horizon = self.horizon();
        for record in &mut records {
            record.may_be_stale = record.updated_at >= Some(horizon);
        }
        if summary.is_some() {
            let recent = records.iter().filter(|record| record.may_be_stale).count();
            self.recent += recent;
            self.settled += records.len() - recent;
        }
        let resume =
            summary.filter(|summary| self.mode == Mode::First && summary.next.is_some()).cloned().zip(self.began);
        let cursor = resume.map(|resume| to_json(&Cursor { resume: Some(resume), ..Cursor::default() })).transpose()?;
        self.pages
            .send(Page { gone: Vec::new(), records, cursor, began: identity.news_from.or(self.began), total: None })
            .await
    }

    /// Every update before this had reached the listing when the pass began.
    fn horizon(&self) -> Timestamp {
        self.began.and_then(|began| began.checked_sub(LAG).ok()).unwrap_or(Timestamp::UNIX_EPOCH)
    }

    fn ending(self) -> Result<Ending, Error> {
        let advances_since = self.mode == Mode::First
            || self.cursor.since.is_none()
            || (self.mode == Mode::Changes && self.settled >= SETTLED_ITEMS);
        // Where it costs one request, the next listing is read at once, so that the next poll is free.
        let again = (advances_since || self.mode == Mode::Full)
            && self.recent <= self.repository.api.site.flavor.terms().page_size;
        let cursor = match self.mode {
            _ if advances_since => Cursor { since: Some(self.horizon()), ..Cursor::default() },
            Mode::Changes => Cursor { pages: self.summaries, ..self.cursor },
            Mode::First | Mode::Full => self.cursor,
        };
        let coverage = if self.mode == Mode::Changes { Coverage::Changes } else { Coverage::Listing };
        Ok(Ending::Done { coverage, cursor: Some(to_json(&cursor)?), again })
    }
}

fn number(record: &Record) -> u64 {
    record.key.parse().unwrap_or_default()
}

impl PageSummary {
    fn etag(&self) -> Option<&str> {
        self.etag.as_deref()
    }

    fn next_url(&self) -> Option<Url> {
        Url::parse(self.next.as_ref()?).ok()
    }

    /// Whether no number lies between this page and the next.
    fn adjoins(&self, next: &Self) -> bool {
        self.ends.zip(next.ends).is_some_and(|((_, last), (first, _))| last.abs_diff(first) == 1)
    }
}
