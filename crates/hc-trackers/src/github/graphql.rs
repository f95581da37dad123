//! Requests to GitHub's GraphQL. An answer may have data and errors both, so each caller looks at its holes.

use hc_provider::http::{HttpClient, Method, Request};
use hc_provider::{Error, Scope};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use crate::forge::api::Api;
use crate::forge::repository::Repository;

const MAX_BATCH_SIZE: usize = 50;
/// How long batches stay small after one has timed out.
const SMALL_BATCHES_FOR: SignedDuration = SignedDuration::from_hours(1);

#[derive(Deserialize)]
pub(super) struct Answer {
    #[serde(default)]
    pub(super) data: Value,
    #[serde(default, rename = "errors")]
    pub(super) holes: Vec<Hole>,
    /// By GitHub's clock.
    #[serde(skip)]
    pub(super) now: Timestamp,
}

/// A part of an answer that is missing, and why.
#[derive(Clone, Deserialize)]
pub(super) struct Hole {
    #[serde(rename = "type")]
    kind: Option<String>,
    #[serde(default)]
    path: Vec<Value>,
    #[serde(default)]
    pub(super) message: String,
}

/// One issue or pull request of a batch.
pub(super) struct Item {
    pub(super) data: Value,
    /// Their paths begin at the item.
    pub(super) holes: Vec<Hole>,
    pub(super) now: Timestamp,
}

/// What to ask about each issue or pull request of a batch.
#[derive(Clone, Copy)]
pub(super) struct BatchQuery {
    pub(super) name: &'static str,
    /// The repository's field that takes a number.
    pub(super) field: &'static str,
    /// A fragment with the name `Fields`.
    pub(super) fragment: &'static str,
}

enum QueryError {
    /// GitHub gives up on a query after ten seconds, so a smaller one may succeed.
    Unanswered(Error),
    Refused(Error),
}

#[derive(Serialize, Deserialize)]
struct SmallBatches {
    size: usize,
    until: Timestamp,
}

impl From<QueryError> for Error {
    fn from((QueryError::Unanswered(error) | QueryError::Refused(error)): QueryError) -> Self {
        error
    }
}

impl Hole {
    pub(super) fn is_forbidden(&self) -> bool {
        matches!(self.kind.as_deref(), Some("FORBIDDEN" | "INSUFFICIENT_SCOPES"))
    }

    pub(super) fn is_rate_limit(&self) -> bool {
        self.kind.as_deref().is_some_and(|kind| kind.starts_with("RATE_LIMIT"))
    }

    /// Whether it lies within these fields, and is not the whole of the last.
    pub(super) fn is_inside(&self, fields: &[&str]) -> bool {
        self.path.len() > fields.len() && fields.iter().zip(&self.path).all(|(field, step)| step == field)
    }

    pub(super) fn is_timeout(&self) -> bool {
        self.kind.as_deref() == Some("RESOURCE_LIMITS_EXCEEDED") || self.message.contains("timeout")
    }
}

impl Item {
    pub(super) fn is_gone(&self) -> bool {
        self.data.is_null() && self.holes.iter().all(|hole| hole.kind.as_deref() == Some("NOT_FOUND"))
    }
}

impl Api {
    /// It is beside the REST API.
    pub(super) fn graphql_url(&self) -> Url {
        let mut url = self.site.base.clone();
        url.set_path(&format!("{}/graphql", self.site.base.path().trim_end_matches('/').trim_end_matches("/v3")));
        url
    }

    /// The data of an answer that has no hole.
    pub(super) async fn query_whole(&self, query: &str, variables: Value) -> Result<Value, Error> {
        let answer = self.query(query, variables).await?;
        answer.holes.first().map_or(Ok(answer.data), |hole| Err(self.hole_error(hole)))
    }

    pub(super) async fn query(&self, query: &str, variables: Value) -> Result<Answer, Error> {
        Ok(self.send_query(query, variables, |client| client).await?)
    }

    pub(super) fn hole_error(&self, hole: &Hole) -> Error {
        let advice = if hole.is_forbidden() { "; `hardcopy check --online` says what the token lacks" } else { "" };
        Error::Source(format!("GitHub's GraphQL answered: {}{advice}", self.client.sanitize(&hole.message)))
    }

    /// GitHub has no GraphQL for a client without one.
    pub(super) fn require_token(&self) -> Result<(), Error> {
        if self.has_token { Ok(()) } else { Err(Error::Source(format!("that needs a token; {}", self.token.advice))) }
    }

    async fn send_query(
        &self,
        query: &str,
        variables: Value,
        adjust: fn(HttpClient) -> HttpClient,
    ) -> Result<Answer, QueryError> {
        self.require_token().map_err(QueryError::Refused)?;
        let url = self.graphql_url();
        let body = json!({ "query": query, "variables": variables }).to_string();
        let request = Request { method: &Method::POST, url: &url, body: Some(&body), etag: None };
        let sent =
            self.send_with(|client| async move { adjust(client.for_graphql().await?).send::<Answer>(request).await });
        let response = sent.await.map_err(|error| match error {
            Error::Source(_) => QueryError::Unanswered(error),
            _ => QueryError::Refused(error),
        })?;
        let now = response.date();
        let answer = Answer { now, ..self.value(response).map_err(QueryError::Refused)? };
        if let Some(timeout) = answer.holes.iter().find(|hole| hole.is_timeout()) {
            return Err(QueryError::Unanswered(self.hole_error(timeout)));
        }
        match answer.holes.iter().find(|hole| hole.path.len() <= 1) {
            Some(hole) => Err(QueryError::Refused(self.hole_error(hole))),
            None if answer.data.is_object() => Ok(answer),
            None => Err(QueryError::Unanswered(Error::Source("GitHub's GraphQL gave no data".to_owned()))),
        }
    }
}

/// The variables `$owner` and `$name` for a repository, and `$number` for one of its issues or pull requests.
pub(super) fn variables_for(repository: &str, number: Option<&str>) -> Value {
    let (owner, name) = repository.split_once('/').unwrap_or_default();
    let mut variables = json!({ "owner": owner, "name": name });
    if let Some(number) = number {
        variables["number"] = parse_number(number).into();
    }
    variables
}

impl Repository {
    /// Asks about the item with each number, many in one request. Once a request has failed for good, no
    /// more are sent in this sync, since the listing waits for each.
    pub(super) async fn query_each(&self, query: BatchQuery, numbers: &[&str]) -> Result<Vec<Item>, Error> {
        if let Some(error) = self.batch_failure.get() {
            return Err(error.clone());
        }
        let items = self.query_in_batches(query, numbers).await;
        items.map_err(|error| self.batch_failure.get_or_init(|| error).clone())
    }

    async fn query_in_batches(&self, query: BatchQuery, mut numbers: &[&str]) -> Result<Vec<Item>, Error> {
        let context = self.api.client.context();
        let memo = format!("graphql batch {} {}", query.name, self.key());
        let now = context.now();
        let small = context.recall::<SmallBatches>(&memo).await?.filter(|small| small.until > now);
        let first_size = small.map_or(MAX_BATCH_SIZE, |small| small.size.max(1));

        let mut size = first_size;
        let mut items = Vec::new();
        while !numbers.is_empty() {
            let (batch, rest) = numbers.split_at(size.min(numbers.len()));
            match self.query_batch(query, batch).await {
                Ok(answered) => {
                    items.extend(answered);
                    numbers = rest;
                }
                Err(QueryError::Unanswered(_)) if batch.len() > 1 => size = batch.len() / 2,
                Err(error) => return Err(error.into()),
            }
        }
        if size < first_size {
            context.remember(&memo, &SmallBatches { size, until: now + SMALL_BATCHES_FOR }).await?;
        }
        Ok(items)
    }

    async fn query_batch(&self, query: BatchQuery, numbers: &[&str]) -> Result<Vec<Item>, QueryError> {
        let BatchQuery { name, field, fragment } = query;
        let numbers: Vec<u64> = numbers.iter().map(|number| parse_number(number)).collect();
        let fields: String =
            numbers.iter().map(|number| format!("n{number}: {field}(number: {number}) {{ ...Fields }} ")).collect();
        let text = format!(
            "query {name}($owner: String!, $name: String!) {{ repository(owner: $owner, name: $name) {{ {fields}}} }}\n{fragment}"
        );
        // A batch that fails is halved, and not sent again as it is.
        let adjust = if numbers.len() > 1 { HttpClient::without_retries } else { |client| client };
        let Answer { mut data, holes, now } =
            self.api.send_query(&text, variables_for(&self.identity.full_name, None), adjust).await?;

        let item = |number: &u64| {
            let alias = format!("n{number}");
            let own_holes = holes.iter().filter(|hole| hole.path[1] == alias);
            Item {
                data: data.pointer_mut(&format!("/repository/{alias}")).map(Value::take).unwrap_or_default(),
                holes: own_holes.map(|hole| Hole { path: hole.path[2..].to_vec(), ..hole.clone() }).collect(),
                now,
            }
        };
        Ok(numbers.iter().map(item).collect())
    }
}

fn parse_number(number: &str) -> u64 {
    number.parse().unwrap_or_default()
}

/// The nodes of a connection.
pub(super) fn nodes(connection: &Value) -> impl Iterator<Item = &Value> {
    connection["nodes"].as_array().into_iter().flatten()
}

pub(super) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

pub(super) fn time(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}

/// An actor's login as REST gives it. GraphQL leaves out the suffix that tells an app from a person of the same name.
pub(super) fn login(actor: &Value) -> Option<String> {
    let suffix = if actor["__typename"] == "Bot" { "[bot]" } else { "" };
    actor["login"].as_str().map(|login| format!("{login}{suffix}"))
}
