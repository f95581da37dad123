//! Writes that an `http` source declares as request templates.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use hc_diff::{Attrs, lookup};
use hc_provider::http::{HttpClient, HttpResponse, Method, Request, VisitedPages, error_message_in};
use hc_provider::{Context, Error, Outgoing, Tracker, Write, WriteError, WriteResult, Writer};
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;
use url::form_urlencoded::byte_serialize;

use super::Http;
use super::reading::is_error;
use super::request::{RequestTemplate, expand, map_strings};

/// The `writes` of an `http` source, as its config spells them.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HttpWrites {
    comment: Option<Template>,
    /// By the attr that each sets.
    #[serde(default)]
    set: BTreeMap<String, Template>,
}

/// In `url` and `body`, `{{attrs.x}}` is an attr of the ticket, `{{text}}` a comment's text,
/// `{{marker}}` its marker, and `{{value}}` what is set.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Template {
    url: String,
    method: Option<String>,
    body: Option<Value>,
    /// The dotted path of something that the answer has, and that is not false, if the write was made.
    shows: Option<String>,
    /// What to send in place of a value.
    #[serde(default)]
    values: Attrs,
    /// A request whose answer has the marker if the comment is there.
    find: Option<Box<Template>>,
}

impl HttpWrites {
    /// Finds the mistakes that need no request.
    pub fn check(&self) -> Result<(), Error> {
        let templates = self.comment.iter().flat_map(|comment| [Some(comment), comment.find.as_deref()]).flatten();
        let sample = json!({ "attrs": {}, "text": "", "marker": "", "value": "" });
        for template in templates.chain(self.set.values()) {
            template.fill(&sample, Method::POST, &mut Vec::new())?;
        }
        match &self.comment {
            Some(Template { find: Some(_), body, url, .. }) if !format!("{url} {body:?}").contains("{{marker}}") => {
                Err(Error::Source("`find` looks for {{marker}}, so the comment must be sent with it".to_owned()))
            }
            _ => Ok(()),
        }
    }
}

struct Filled {
    method: Method,
    url: Url,
    body: Option<String>,
}

impl Template {
    /// Variables are expanded first, so that nothing in a value is taken for one.
    fn fill(&self, values: &Value, default_method: Method, secrets: &mut Vec<String>) -> Result<Filled, Error> {
        let encode = |text: &str| byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20");
        let url = fill_text(&expand(self.url.trim(), secrets)?, values, &|value| match value {
            // As a segment of the path, these would lead to another place.
            "." | ".." => "-".to_owned(),
            value => encode(value),
        })?;
        let mut fill_string = |text: &str| {
            let text = expand(text, secrets)?;
            match text.strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}")).filter(|name| !name.contains('{')) {
                Some(name) => value_of(name, values).cloned(),
                None => fill_text(&text, values, &str::to_owned).map(Value::from),
            }
        };
        let body = self.body.as_ref().map(|body| map_strings(body, &mut fill_string)).transpose()?;
        let method = match &self.method {
            Some(name) => name.to_uppercase().parse().map_err(|_| Error::Source(format!("`{name}` is no method")))?,
            None if body.is_some() => Method::POST,
            None => default_method,
        };
        let url = Url::parse(&url).map_err(|_| Error::Source("a write's `url` is no URL".to_owned()))?;
        Ok(Filled { method, url, body: body.map(|body| body.to_string()) })
    }
}

fn fill_text(template: &str, values: &Value, escape: &dyn Fn(&str) -> String) -> Result<String, Error> {
    let mut filled = String::new();
    let mut rest = template;
    while let Some((before, (name, after))) = rest.split_once("{{").and_then(|(a, b)| Some((a, b.split_once("}}")?))) {
        let value = value_of(name, values)?;
        filled.push_str(before);
        filled.push_str(&escape(&value.as_str().map_or_else(|| value.to_string(), str::to_owned)));
        rest = after;
    }
    Ok(filled + rest)
}

fn value_of<'a>(name: &str, values: &'a Value) -> Result<&'a Value, Error> {
    let name = name.trim();
    match values.as_object() {
        Some(values) if values.contains_key(name.split('.').next().unwrap_or(name)) => Ok(lookup(values, name)),
        _ => Err(Error::Source(format!("a write has no {{{{{name}}}}}; use attrs.NAME, text, marker or value"))),
    }
}

impl Http {
    /// The client has the source's headers, and goes only to the source's origin.
    async fn prepare(
        &self,
        context: &Context,
        template: &Template,
        values: &Value,
        default_method: Method,
    ) -> Result<(HttpClient, Filled), WriteError> {
        let refuse = |error: Error| WriteError::Refused(error.to_string());
        let mut reading = RequestTemplate::new(self).map_err(refuse)?;
        let filled = template.fill(values, default_method, &mut reading.secrets).map_err(refuse)?;
        let client = reading.client(self, context).await.map_err(refuse)?;
        client.require_unpaused()?;
        Ok((client, filled))
    }

    async fn send_one(&self, context: &Context, template: &Template, values: &Value) -> Result<(), WriteError> {
        let (client, Filled { method, url, body }) = self.prepare(context, template, values, Method::POST).await?;
        let response =
            client.write(Request { method: &method, url: &url, body: body.as_deref(), etag: None }, None).await?;
        let answer = accepted(&client, response)?;
        let is_shown = |path: &str| {
            answer.as_object().map(|answer| lookup(answer, path)).is_some_and(|it| !it.is_null() && *it != false)
        };
        match &template.shows {
            Some(path) if !is_shown(path) => {
                Err(WriteError::Refused(format!("the answer has no `{path}`, so the write was not made")))
            }
            _ => Ok(()),
        }
    }
}

fn accepted(client: &HttpClient, response: HttpResponse<Value>) -> Result<Value, WriteError> {
    let advice = if matches!(response.status.as_u16(), 401 | 403) {
        "; the token in `headers` must be allowed to write"
    } else {
        ""
    };
    let answer = response.value().map_err(|refusal| WriteError::Refused(format!("it answered {refusal}{advice}")))?;
    if is_error(&answer) {
        let reason = client.sanitize(error_message_in(&answer).as_deref().unwrap_or("it gave no reason"));
        return Err(WriteError::Refused(format!("it answered with an error: {reason}")));
    }
    Ok(answer)
}

fn values(outgoing: Outgoing<'_>, text: &str, value: &Value) -> Value {
    json!({ "attrs": outgoing.node.attrs, "marker": outgoing.marker, "text": text, "value": value })
}

impl Tracker for Http {
    fn refusal(&self, write: &Write) -> Option<String> {
        match write {
            Write::Comment(_) => self.writes.comment.is_none().then(|| "it has no `writes.comment`".to_owned()),
            Write::Set(attrs) => attrs
                .keys()
                .find(|attr| !self.writes.set.contains_key(*attr))
                .map(|attr| format!("it has no `writes.set.{attr}`")),
            _ => Some("an `http` source can do only `comment` and `set`".to_owned()),
        }
    }
}

#[async_trait]
impl Writer for Http {
    async fn send(&self, context: &Context, outgoing: Outgoing<'_>) -> Result<WriteResult, WriteError> {
        if let Some(refusal) = self.refusal(outgoing.write) {
            return Err(WriteError::Refused(refusal));
        }
        match (outgoing.write, &self.writes.comment) {
            (Write::Comment(text), Some(template)) => {
                self.send_one(context, template, &values(outgoing, text, &Value::Null)).await?
            }
            (Write::Set(attrs), _) => {
                for (template, value) in
                    attrs.iter().filter_map(|(attr, value)| Some((self.writes.set.get(attr)?, value)))
                {
                    let value = value.as_str().and_then(|name| template.values.get(name)).unwrap_or(value);
                    self.send_one(context, template, &values(outgoing, "", value)).await?;
                }
            }
            _ => {}
        }
        Ok(WriteResult::default())
    }

    async fn find(&self, context: &Context, outgoing: Outgoing<'_>) -> Result<Option<WriteResult>, WriteError> {
        let find = self.writes.comment.as_ref().and_then(|comment| comment.find.as_deref());
        let Some(find) = find.filter(|_| matches!(outgoing.write, Write::Comment(_))) else {
            let doubt = "it is not known whether the write arrived, and this source cannot look; it was not sent again";
            return Err(WriteError::Refused(doubt.to_owned()));
        };
        let (client, Filled { method, url, body }) =
            self.prepare(context, find, &values(outgoing, "", &Value::Null), Method::GET).await?;
        let mut visited = VisitedPages::default();
        let mut next = Some(url);
        while let Some(url) = next {
            visited.visit(&url)?;
            let response =
                client.send(Request { method: &method, url: &url, body: body.as_deref(), etag: None }).await?;
            next = response.next_page()?;
            if accepted(&client, response)?.to_string().contains(outgoing.marker) {
                return Ok(Some(WriteResult::default()));
            }
        }
        Ok(None)
    }

    fn settle_time(&self) -> Duration {
        self.timeout
    }
}
