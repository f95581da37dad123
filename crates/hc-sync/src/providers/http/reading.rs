//! One sync of an `http` source. Every page is set aside before any is committed.

use std::sync::Mutex;

use crate::providers::record_size;
use async_trait::async_trait;
use hc_diff::lookup;
use hc_provider::http::{Body, HttpClient, Request, VisitedPages, error_message_in};
use hc_provider::{Context, Coverage, Ending, Error, Fate, Mode, Page, Pages, Record, Scope, lock, to_json};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::sync::OnceCell;

use super::Http;
use super::request::{Position, RequestTemplate};
use crate::providers::snapshot::Snapshot;

/// How late a change may show.
const OVERLAP: SignedDuration = SignedDuration::from_mins(10);

pub(super) struct HttpScope {
    http: Http,
    template: RequestTemplate,
    client: HttpClient,
    /// A second listing, made only if the first lacks something.
    second: OnceCell<Mutex<Snapshot>>,
}

/// It holds no URL, since that may hold a secret.
#[derive(Default, Serialize, Deserialize)]
struct Cursor {
    /// A digest of the settings. The cursor is ignored once they change.
    request: String,
    /// The latest change that has been seen.
    latest: Option<Timestamp>,
    etag: Option<String>,
}

struct Listing {
    snapshot: Snapshot,
    pages: usize,
    latest: Option<Timestamp>,
    /// Set only for a listing of one page, since one page's ETag says nothing about the others.
    etag: Option<String>,
}

impl HttpScope {
    pub(super) async fn new(http: Http, context: &Context) -> Result<Self, Error> {
        let template = RequestTemplate::new(&http)?;
        let client = template.client(&http, context).await?;
        Ok(Self { http, template, client, second: OnceCell::new() })
    }

    /// `None` if the ETag still holds.
    async fn list(&self, since: Timestamp, mut etag: Option<&str>) -> Result<Option<Listing>, Error> {
        let mut listing = Listing { snapshot: Snapshot::new(&self.http.mapping)?, pages: 0, latest: None, etag: None };
        let request = |cursor: Option<&Value>| {
            let position = Position { cursor, since };
            Ok::<_, Error>((self.template.url(position)?, self.template.body(position)?))
        };
        let mut next = Some(request(None)?);
        let mut visited = VisitedPages::default();
        let mut began = None;
        while let Some((url, body)) = next {
            visited.visit((&url, &body))?;
            let page_request =
                Request { method: &self.template.method, url: &url, body: body.as_deref(), etag: etag.take() };
            let response = self.client.send::<Box<RawValue>>(page_request).await?;
            if matches!(response.body, Body::Unchanged) {
                return Ok(None);
            }
            let link = response.next_page()?;
            let own_etag = response.etag();
            let began = *began.get_or_insert(response.date());
            let json = response.value().map_err(|refusal| Error::Source(format!("it answered {refusal}")))?;
            let document = self.parse(&json).map_err(|cause| Error::Source(self.client.sanitize(&cause)))?;
            next = match &self.http.cursor {
                Some(path) => self.next_cursor(&document, path).map(|cursor| request(Some(cursor))).transpose()?,
                None => link.map(|url| (url, body)),
            };
            let count =
                self.add(document, began, &mut listing).map_err(|cause| Error::Source(self.client.sanitize(&cause)))?;
            listing.pages += 1;
            // A page of a round size may be full, and its ETag would hide a new page behind it.
            let may_be_full = count >= 10 && count.is_multiple_of(5);
            listing.etag = own_etag.filter(|_| listing.pages == 1 && !may_be_full && self.template.method == "GET");
        }
        Ok(Some(listing))
    }

    fn parse(&self, json: &RawValue) -> Result<Value, String> {
        let json = json.get().as_bytes();
        record_size::check(json, &self.http.mapping)?;
        hc_json::parse(json).map_err(|error| format!("it answered with invalid JSON: {error}"))
    }

    fn next_cursor<'a>(&self, document: &'a Value, path: &str) -> Option<&'a Value> {
        let document = document.as_object()?;
        let is_last = self.http.more.as_ref().is_some_and(|more| lookup(document, more) == false);
        Some(lookup(document, path)).filter(|cursor| !is_last && !cursor.is_null() && *cursor != "")
    }

    /// Returns how many records the page has.
    fn add(&self, document: Value, began: Timestamp, listing: &mut Listing) -> Result<usize, String> {
        let mapping = &self.http.mapping;
        let is_record = mapping.items.is_none() && mapping.key_of(&document).is_some();
        if is_error(&document) && !is_record {
            return Err(format!(
                "it answered with an error: {}",
                error_message_in(&document).as_deref().unwrap_or("it gave no reason")
            ));
        }
        let mut records = mapping.records_in(document)?;
        let count = records.len();
        for attrs in records.iter().filter_map(Value::as_object) {
            // Cap the time at the listing's start, or the next sync would skip changes to pages that were already read.
            listing.latest = listing.latest.max(self.changed_at(attrs)?.map(|at| at.min(began)));
        }
        // An insertion can push a record from one page onto the next.
        records.retain(|record| !mapping.key_of(record).is_some_and(|key| listing.snapshot.has(&key)));
        listing.snapshot.add_records(records).map(|()| count)
    }

    fn changed_at(&self, attrs: &hc_diff::Attrs) -> Result<Option<Timestamp>, String> {
        let Some((path, value)) =
            self.http.since.as_ref().map(|path| (path, lookup(attrs, path))).filter(|(_, value)| !value.is_null())
        else {
            return Ok(None);
        };
        let time = match (value.as_str(), value.as_f64()) {
            (Some(text), _) => text.parse().ok(),
            // In seconds, this would be past the year 5000.
            (_, Some(number)) => {
                Timestamp::from_millisecond(if number < 1e11 { number * 1000.0 } else { number } as i64).ok()
            }
            _ => None,
        };
        time.map(Some)
            .ok_or_else(|| format!("a record's `{path}` is {value}, and not a time with a zone or a count since 1970"))
    }
}

/// Whether a 200 holds an error, as those of GraphQL and Slack do.
pub(super) fn is_error(document: &Value) -> bool {
    ["error", "errors", "errorMessages"].iter().any(|key| is_non_empty(&document[key])) || document["ok"] == false
}

fn is_non_empty(value: &Value) -> bool {
    match value {
        Value::Bool(flag) => *flag,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(entries) => !entries.is_empty(),
        Value::Null | Value::Number(_) => false,
    }
}

fn with_overlap(latest: Timestamp) -> Timestamp {
    latest.checked_sub(OVERLAP).unwrap_or(latest).max(Timestamp::UNIX_EPOCH)
}

#[async_trait]
impl Scope for HttpScope {
    fn key(&self) -> String {
        format!("http:{}", self.http.source)
    }

    fn name(&self) -> String {
        "the server".to_owned()
    }

    async fn read(&self, mode: Mode, cursor: Option<String>, pages: Pages) -> Result<Ending, Error> {
        let request = hc_provider::digest(&(
            &self.http.url,
            self.http.body.as_ref().map(Value::to_string),
            format!("{:?}", self.http.mapping),
        ));
        let known = cursor.as_deref().and_then(|cursor| serde_json::from_str::<Cursor>(cursor).ok());
        let known = known.filter(|known| mode == Mode::Changes && known.request == request).unwrap_or_default();
        let Some(listing) =
            self.list(known.latest.map_or(Timestamp::UNIX_EPOCH, with_overlap), known.etag.as_deref()).await?
        else {
            return Ok(Ending::done(Coverage::Changes, cursor));
        };

        let latest = known.latest.max(listing.latest);
        let page = |mut records: Vec<Record>| {
            for record in &mut records {
                record.updated_at = self.changed_at(&record.node.attrs).ok().flatten();
            }
            Page { began: latest.map(with_overlap).filter(|_| mode == Mode::First), ..Page::new(records) }
        };
        listing.snapshot.send(&self.http.source, &pages, page).await?;
        let coverage = match (known.latest, listing.pages) {
            (Some(_), _) => Coverage::Changes,
            (None, 1) => Coverage::Snapshot,
            (None, _) => Coverage::Listing,
        };
        let etag = listing.etag.filter(|_| latest == known.latest);
        Ok(Ending::done(coverage, Some(to_json(&Cursor { request, latest, etag })?)))
    }

    /// A deletion can pull a record onto a page that was already read, so one listing proves nothing.
    async fn reread(&self, key: &str, _: Option<&str>) -> Result<Fate, Error> {
        let again = async || {
            let listing = self.list(Timestamp::UNIX_EPOCH, None).await?;
            let listing = listing.ok_or_else(|| Error::Source("it answered 304 unasked".to_owned()))?;
            Ok::<_, Error>(Mutex::new(listing.snapshot))
        };
        let second = self.second.get_or_try_init(again).await?;
        let Some(mut record) = lock(second).get(&self.http.source, key)? else { return Ok(Fate::Gone) };
        record.updated_at = self.changed_at(&record.node.attrs).ok().flatten();
        Ok(Fate::Present(Box::new(record)))
    }
}
