use std::collections::BTreeMap;

use hc_provider::Error;
use hc_sync::{Http, HttpWrites, Source};
use serde_json::Value;

use super::{Settings, Setup, mapping};
use crate::config::Problem;
use crate::config::scalars::ScalarString;

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct RawHttp {
    /// Where the first page is. It may have `${VAR}`, `{{cursor}}`, `{{since}}` and `{{since_ms}}`.
    url: String,
    /// `GET` by default, or `POST` if there is a body.
    method: Option<String>,
    /// Headers to send. A secret comes from `${VAR}`.
    headers: Option<BTreeMap<String, ScalarString>>,
    /// JSON to send, with the placeholders that `url` may have.
    body: Option<Value>,
    /// Where a response has the next page's cursor. Without this, `Link` is followed.
    cursor: Option<String>,
    /// Where a response says whether more pages follow.
    more: Option<String>,
    /// The attr that says when a record was last changed.
    since: Option<String>,
    /// The type of every node.
    r#type: String,
    /// The attr that identifies a record: `id` by default.
    id: Option<String>,
    /// Where the list of records sits in a response.
    items: Option<String>,
    /// The requests by which the steps `comment` and `set` write.
    #[schemars(default, schema_with = "crate::config::schema::http_writes")]
    writes: Option<HttpWrites>,
}

impl Settings for RawHttp {
    fn build(self, _: &str, setup: &Setup<'_>) -> Result<Source, Problem> {
        let mut http = Http::new(setup.name, self.url, mapping(self.r#type, self.id, self.items));
        http.method = self.method;
        http.cursor = self.cursor;
        http.more = self.more;
        http.since = self.since;
        http.headers = self.headers.into_iter().flatten().map(|(name, value)| (name, value.0)).collect();
        http.timeout = setup.timeout.unwrap_or(http.timeout);
        http.requests_per_minute = setup.requests_per_minute.take();
        http.body =
            match self.body {
                Some(Value::String(json)) => Some(serde_json::from_str(&json).map_err(|error| {
                    setup.place.at("body").problem(format!("`body` must be a map, or JSON: {error}"))
                })?),
                body => body,
            };
        match http.check() {
            Err(unset @ Error::Unset(_)) => {
                *setup.unset.borrow_mut() = Some(setup.place.at("name").problem(unset.to_string()))
            }
            checked => checked.map_err(|error| setup.place.at("url").problem(error.to_string()))?,
        }
        http.writes = self.writes.unwrap_or_default();
        match http.writes.check() {
            Err(unset @ Error::Unset(_)) => {
                setup.unset.borrow_mut().get_or_insert(setup.place.at("writes").key_problem(unset.to_string()));
            }
            checked => checked.map_err(|error| setup.place.at("writes").key_problem(error.to_string()))?,
        }
        Ok(Source::new(setup.name, http))
    }
}
