//! From a source's settings to each page's request. A cursor is the server's text, and stays one value.

use hc_provider::http::Method;
use hc_provider::{Context, Error, HttpClient, HttpOptions};
use jiff::Timestamp;
use serde_json::Value;
use url::Url;
use url::form_urlencoded::byte_serialize;

use super::Http;

const CURSOR: &str = "{{cursor}}";

/// The settings with their variables filled in.
pub(super) struct RequestTemplate {
    url: String,
    body: Option<Value>,
    pub(super) method: Method,
    headers: Vec<(String, String)>,
    /// The values of those variables.
    pub(super) secrets: Vec<String>,
}

/// Where in the records a page begins.
#[derive(Clone, Copy)]
pub(super) struct Position<'a> {
    pub(super) cursor: Option<&'a Value>,
    pub(super) since: Timestamp,
}

impl RequestTemplate {
    /// A client with the source's headers, which goes only to the source's origin.
    pub(super) async fn client(&self, http: &Http, context: &Context) -> Result<HttpClient, Error> {
        context.http_client(self.options(http)?).await
    }

    fn options(&self, http: &Http) -> Result<HttpOptions, Error> {
        let base = self.url(Position { cursor: None, since: Timestamp::UNIX_EPOCH })?;
        let options = HttpOptions::new(base).timeout(http.timeout).requests_per_minute(http.requests_per_minute);
        let options = self.headers.iter().fold(options, |options, (name, value)| options.header(name, value));
        Ok(self.secrets.iter().fold(options, HttpOptions::secret))
    }

    pub(super) fn new(http: &Http) -> Result<Self, Error> {
        let mut secrets = Vec::new();
        let invalid = |message: &str| Error::Source(message.to_owned());
        let written = format!("{} {}", http.url, http.body.clone().unwrap_or_default());
        for (setting, is_set, uses) in
            [("cursor", http.cursor.is_some(), CURSOR), ("since", http.since.is_some(), "{{since")]
        {
            if is_set != written.contains(uses) {
                return Err(invalid(&format!("`{setting}` and {{{{{setting}}}}} in `url` or `body` need each other")));
            }
        }
        let without_known = http.url.replace(CURSOR, "").replace("{{since}}", "").replace("{{since_ms}}", "");
        if without_known.contains("{{") {
            return Err(invalid("`url` may have {{cursor}}, {{since}} and {{since_ms}}, and no other placeholder"));
        }

        let mut headers = Vec::new();
        for (name, value) in &http.headers {
            headers.push((name.clone(), expand(value, &mut secrets)?.trim().to_owned()));
        }
        let method = http.method.as_deref().unwrap_or(if http.body.is_some() { "POST" } else { "GET" }).to_uppercase();
        let template = Self {
            url: expand(http.url.trim(), &mut secrets)?,
            body: http
                .body
                .as_ref()
                .map(|body| map_strings(body, &mut |text| expand(text, &mut secrets).map(Value::from)))
                .transpose()?,
            method: [Method::GET, Method::POST]
                .into_iter()
                .find(|known| known == method.as_str())
                .ok_or_else(|| invalid("`method` must be GET or POST"))?,
            headers,
            secrets,
        };
        template.options(http)?.check().map(|()| template)
    }

    /// On the first page, a parameter that holds the cursor is left out.
    pub(super) fn url(&self, position: Position<'_>) -> Result<Url, Error> {
        let (path, query) = self.url.split_once('?').unwrap_or((&self.url, ""));
        let query: Vec<&str> = query
            .split('&')
            .filter(|pair| !pair.is_empty() && (position.cursor.is_some() || !pair.contains(CURSOR)))
            .collect();
        let url = if query.is_empty() { path.to_owned() } else { format!("{path}?{}", query.join("&")) };
        let url = Url::parse(
            &position.fill(&url, |value| byte_serialize(value.as_bytes()).collect::<String>().replace('+', "%20")),
        )
        .ok();
        url.filter(|url| ["http", "https"].contains(&url.scheme()))
            .ok_or_else(|| Error::Source("`url` is no http or https URL".to_owned()))
    }

    /// On the first page, a value that is just the cursor is null.
    pub(super) fn body(&self, position: Position<'_>) -> Result<Option<String>, Error> {
        let mut fill = |text: &str| {
            Ok(match text {
                CURSOR => position.cursor.cloned().unwrap_or_default(),
                "{{since_ms}}" => position.since.as_millisecond().into(),
                text => position.fill(text, str::to_owned).into(),
            })
        };
        self.body.as_ref().map(|body| Ok(map_strings(body, &mut fill)?.to_string())).transpose()
    }
}

impl Position<'_> {
    /// The cursor goes in last, so that nothing in it is taken for a placeholder.
    fn fill(self, text: &str, escape: impl Fn(&str) -> String) -> String {
        let cursor = self.cursor.map(|cursor| cursor.as_str().map_or_else(|| cursor.to_string(), str::to_owned));
        text.replace("{{since}}", &escape(&format!("{:.0}", self.since)))
            .replace("{{since_ms}}", &self.since.as_millisecond().to_string())
            .replace(CURSOR, &escape(&cursor.unwrap_or_default()))
    }
}

pub(super) fn map_strings(
    value: &Value,
    change: &mut impl FnMut(&str) -> Result<Value, Error>,
) -> Result<Value, Error> {
    match value {
        Value::String(text) => change(text),
        Value::Array(items) => items.iter().map(|item| map_strings(item, change)).collect(),
        Value::Object(entries) => {
            entries.iter().map(|(key, value)| Ok((key.clone(), map_strings(value, change)?))).collect()
        }
        other => Ok(other.clone()),
    }
}

pub(super) fn expand(text: &str, secrets: &mut Vec<String>) -> Result<String, Error> {
    hc_provider::expand_variables_with(text, |value| secrets.push(value.to_owned()))
}
