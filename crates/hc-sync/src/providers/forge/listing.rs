//! Walks a repository's issues or comments so that none is missed, and so that an idle poll is free.
//!
//! - The order is by creation, so an edit moves nothing. A deletion moves later items up, and could
//!   slip one across a page boundary; where numbers leave room for that, the page before is reread.
//! - `since` trails the server's clock by [`LAG`], since updates reach listings late.
//! - `since` stays put until the listing has grown long. The URL is then the same from poll to
//!   poll, and each page's ETag earns a 304, which GitHub does not bill.

use jiff::{SignedDuration, Timestamp};
use reqwest::StatusCode;
use serde::{Deserialize, Serialize};
use url::Url;

use super::Part;
use super::api::{page_number, with_parameter};
use super::repository::Repository;
use crate::http::{Body, Response, Trail};
use crate::store::to_json;
use crate::{Coverage, Ending, Error, Mode, Page, Pages, Record};

/// How late an update may reach a listing.
const LAG: SignedDuration = SignedDuration::from_mins(10);
/// `since` moves on once that would drop this many items from the listing.
const SETTLED_ITEMS: usize = 50;
const MOST_RESTARTS: usize = 3;
/// GitHub refuses to page past about 30,000 comments, so a longer listing begins anew from there.
const DEEPEST_COMMENT_PAGE: usize = 250;

#[derive(Default, Serialize, Deserialize)]
struct Cursor {
    since: Option<Timestamp>,
    /// The pages of the last listing with that `since`.
    pages: Vec<Mark>,
    /// Where a first pass broke off, and when it had begun.
    resume: Option<(Mark, Timestamp)>,
}

/// What is kept of a page.
#[derive(Clone, Serialize, Deserialize)]
struct Mark {
    url: String,
    etag: Option<String>,
    next: Option<String>,
    /// The numbers of its first and last items.
    ends: Option<(u64, u64)>,
    count: usize,
    newest: Option<Timestamp>,
}

/// Why a walk stopped short.
enum Detour {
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
    marks: Vec<Mark>,
    /// Listed items too old to be listed again once `since` moves on, and the rest.
    settled: usize,
    recent: usize,
}

pub(super) async fn read(
    repository: &Repository,
    mode: Mode,
    cursor: Option<&str>,
    pages: &Pages,
) -> Result<Ending, Error> {
    let parsed = cursor.and_then(|cursor| serde_json::from_str(cursor).ok()).unwrap_or_default();
    let mut walk =
        Walk { repository, mode, cursor: parsed, pages, began: None, marks: Vec::new(), settled: 0, recent: 0 };
    for _ in 0..=MOST_RESTARTS {
        match walk.run().await? {
            None => return walk.ending(),
            Some(Detour::Restart) => (walk.marks, walk.settled, walk.recent) = (Vec::new(), 0, 0),
            Some(Detour::Moved(successor)) => return Ok(Ending::Moved(std::sync::Arc::new(*successor))),
            Some(Detour::IssuesDisabled) => {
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
    async fn run(&mut self) -> Result<Option<Detour>, Error> {
        let resume = self.cursor.resume.take().filter(|_| self.mode == Mode::First);
        let mut is_resuming = resume.is_some();
        self.began = self.began.or(resume.as_ref().map(|(_, began)| *began));
        let mut previous = resume.map(|(mark, _)| mark);
        let mut next = previous.as_ref().map_or_else(|| Some(self.first_url()), Mark::next_url);
        let mut trail = Trail::default();

        while let Some(url) = next {
            trail.visit(&url)?;
            let known = self.cursor.pages.iter().find(|mark| self.mode == Mode::Changes && mark.url == url.as_str());
            let known =
                known.filter(|mark| self.repository.api.etag_tells_all(mark.count, mark.next.is_some())).cloned();
            let response = self.repository.page(&url, known.as_ref().and_then(Mark::etag)).await?;
            if let Some(detour) = self.detour(&url, &response, std::mem::take(&mut is_resuming)).await? {
                return Ok(Some(detour));
            }
            self.began.get_or_insert(response.date());

            let mark = match (known, &response.body) {
                (Some(known), Body::Unchanged) => {
                    *(if known.newest < Some(self.horizon()) { &mut self.settled } else { &mut self.recent }) +=
                        known.count;
                    known
                }
                _ => {
                    let (mark, items) = self.open(&url, response)?;
                    if let Some(previous) = previous.filter(|previous| !previous.adjoins(&mark))
                        && !self.recheck(&previous).await?
                    {
                        return Ok(Some(Detour::Restart));
                    }
                    self.send(items, Some(&mark)).await?;
                    mark
                }
            };
            next = mark.next_url();
            if self.mode == Mode::Changes {
                self.marks.push(mark.clone());
            }
            previous = Some(mark);
        }
        Ok(None)
    }

    fn first_url(&self) -> Url {
        let mut url = self.repository.url(self.repository.path());
        let state = if self.repository.part == Part::Issues { "state=all&" } else { "" };
        let since = self.cursor.since.filter(|_| self.mode == Mode::Changes).map(|since| format!("&since={since:.0}"));
        url.set_query(Some(&format!("{state}{}{}", self.repository.api.site.flavor.paging, since.unwrap_or_default())));
        url
    }

    async fn detour(
        &self,
        asked: &Url,
        response: &Response<Vec<Record>>,
        is_resuming: bool,
    ) -> Result<Option<Detour>, Error> {
        Ok(match (response.status, &response.body) {
            // The server has forgotten the place where an earlier try broke off.
            (StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY, _) if is_resuming => Some(Detour::Restart),
            (StatusCode::GONE, _) => Some(Detour::IssuesDisabled),
            (StatusCode::NOT_FOUND, _) if self.repository.lacks_issues => Some(Detour::IssuesDisabled),
            (_, Body::Refusal(_)) => None,
            (_, Body::Unchanged) if response.url == *asked => None,
            // Before any news is believed, the name must still mean this repository.
            _ => self.repository.successor().await?.map(|successor| Detour::Moved(Box::new(successor))),
        })
    }

    fn open(&self, url: &Url, response: Response<Vec<Record>>) -> Result<(Mark, Vec<Record>), Error> {
        let etag = response.etag();
        let mut next = self.repository.api.next_page(&response)?;
        let items = self.repository.api.value(response)?;
        if let Some(created_at) = items.last().and_then(|last| last.created_at)
            && self.repository.part == Part::Comments
            && next.as_ref().is_some_and(|next| page_number(next) > DEEPEST_COMMENT_PAGE)
        {
            // Whatever was made after this was also last updated after it.
            let since = format!("{:.0}", created_at.saturating_sub(SignedDuration::from_secs(1)).unwrap_or(created_at));
            next = Some(with_parameter(&self.first_url(), "since", &since));
        }
        let next = next.map(String::from);
        let ends = items.first().zip(items.last()).map(|(first, last)| (number(first), number(last)));
        let newest = items.iter().filter_map(|item| item.updated_at).max();
        Ok((Mark { url: url.to_string(), etag, next, ends, count: items.len(), newest }, items))
    }

    /// Reads a page again for items that slid into it. False if they may have slid further still.
    async fn recheck(&mut self, mark: &Mark) -> Result<bool, Error> {
        let Ok(url) = Url::parse(&mark.url) else { return Ok(false) };
        let response = self.repository.page(&url, mark.etag()).await?;
        if matches!(response.body, Body::Unchanged) {
            return Ok(true);
        }
        let (_, items) = self.open(&url, response)?;
        let overlaps =
            mark.ends.is_none_or(|(a, b)| items.iter().any(|item| (a.min(b)..=a.max(b)).contains(&number(item))));
        self.send(items, None).await?;
        Ok(overlaps)
    }

    /// Hands over a page's items. With its `mark`, it is the walk's next page and not a second look.
    async fn send(&mut self, mut records: Vec<Record>, mark: Option<&Mark>) -> Result<(), Error> {
        let identity = &self.repository.identity;
        let horizon = self.horizon();
        records.iter_mut().for_each(|record| record.may_be_stale = record.updated_at >= Some(horizon));
        if mark.is_some() {
            let recent = records.iter().filter(|record| record.may_be_stale).count();
            self.recent = self.recent + recent;
            self.settled = self.settled + records.len() - recent;
        }
        let resume = mark.filter(|mark| self.mode == Mode::First && mark.next.is_some()).cloned().zip(self.began);
        let cursor = resume.map(|resume| to_json(&Cursor { resume: Some(resume), ..Cursor::default() })).transpose()?;
        self.pages.send(Page { records, cursor, began: identity.news_from.or(self.began), total: None }).await
    }

    /// Every update before this had reached the listing when the pass began.
    fn horizon(&self) -> Timestamp {
        self.began.and_then(|began| began.checked_sub(LAG).ok()).unwrap_or(Timestamp::UNIX_EPOCH)
    }

    fn ending(self) -> Result<Ending, Error> {
        let moves_on = self.mode == Mode::First
            || self.cursor.since.is_none()
            || (self.mode == Mode::Changes && self.settled >= SETTLED_ITEMS);
        // Where it costs one request, the next listing is read at once, so that the next poll is free.
        let again = (moves_on || self.mode == Mode::Full) && self.recent <= self.repository.api.site.flavor.page_size;
        let cursor = match self.mode {
            _ if moves_on => Cursor { since: Some(self.horizon()), ..Cursor::default() },
            Mode::Changes => Cursor { pages: self.marks, ..self.cursor },
            Mode::First | Mode::Full => self.cursor,
        };
        let coverage = if self.mode == Mode::Changes { Coverage::Changes } else { Coverage::Listing };
        Ok(Ending::Done { coverage, cursor: Some(to_json(&cursor)?), again })
    }
}

fn number(record: &Record) -> u64 {
    record.key.parse().unwrap_or_default()
}

impl Mark {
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
