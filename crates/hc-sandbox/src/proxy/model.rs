//! Calls to a model. The command has a placeholder, and the real key is added here.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::{Method, Request, Response, StatusCode};
use serde_json::{Map, Value, json};
use tokio::sync::OwnedSemaphorePermit;

use super::usage::{Counter, Usage};
use super::{Body, Proxy, whole};

/// No provider takes more.
const MAX_BODY_BYTES: usize = 64 << 20;
const KEY_HEADERS: [&str; 4] = ["authorization", "x-api-key", "x-goog-api-key", "api-key"];
/// These are about one connection, or would have the answer come in a form that cannot be counted.
const DROPPED_HEADERS: [&str; 9] = [
    "host",
    "connection",
    "upgrade",
    "te",
    "transfer-encoding",
    "content-length",
    "accept-encoding",
    "proxy-authorization",
    "x-http-method-override",
];

/// A provider's protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Api {
    /// Anthropic's Messages.
    Anthropic,
    /// OpenAI's Responses and chat completions. Its base URL ends in `/v1`.
    OpenAi,
    /// Google's Gemini API.
    Google,
}

/// Where the calls of one protocol go.
#[derive(Clone)]
pub struct Upstream {
    /// The protocol.
    pub api: Api,
    /// The provider's base URL, or a gateway's.
    pub base_url: String,
    /// The header with the key, and any others that the command must not see.
    pub headers: Vec<(String, String)>,
}

/// What a command needs in order to call an [`Upstream`].
#[derive(Clone, Debug)]
pub struct Route {
    /// The base URL to use.
    pub base_url: String,
    /// What to give as the key. It is worth nothing once the command has ended.
    pub placeholder: String,
}

/// A call that a model has answered.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Call {
    /// Its protocol.
    pub api: Api,
    /// The model's name.
    pub model: String,
    /// Its tokens.
    pub usage: Usage,
    /// Whether some of those are a guess, as when the answer was cut off.
    pub is_estimate: bool,
}

/// Is told of each call that may cost money.
pub trait Meter: Send + Sync {
    /// An error refuses the call, and says why.
    fn begin(&self) -> Result<(), String>;

    /// Follows each [`begin`](Self::begin) that has succeeded. There is no call if the provider has refused it.
    fn end(&self, call: Option<Call>);

    /// The provider has refused a call for a limit, and says to wait so long.
    fn limited(&self, _wait: Duration) {}
}

impl Api {
    /// Whether this request costs money, if it is one that a model is called with. A key can do much more, such as
    /// to store files or to start a batch that no one would count.
    fn is_billed(self, method: &Method, path: &str) -> Option<bool> {
        let is_plain =
            |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c)) && !name.starts_with('.');
        match (self, method.as_str(), path) {
            (Self::Anthropic, "POST", "/v1/messages") => Some(true),
            (Self::Anthropic, "POST", "/v1/messages/count_tokens") | (Self::Anthropic, "GET", "/v1/models") => {
                Some(false)
            }
            (Self::OpenAi, "POST", "/responses" | "/responses/compact" | "/chat/completions") => Some(true),
            (Self::OpenAi, "GET", "/models") => Some(false),
            (Self::Google, "POST", _) => match google_call(path).filter(|(model, _)| is_plain(model))?.1 {
                "generateContent" | "streamGenerateContent" => Some(true),
                "countTokens" => Some(false),
                _ => None,
            },
            _ => None,
        }
    }
}

/// The model and the method in `/v1beta/models/MODEL:METHOD`.
fn google_call(path: &str) -> Option<(&str, &str)> {
    ["/v1/models/", "/v1beta/models/", "/v1alpha/models/"]
        .iter()
        .find_map(|start| path.strip_prefix(start))?
        .split_once(':')
}

/// What matters here of a request's body.
#[derive(Default, serde::Deserialize)]
struct Asked {
    model: Option<String>,
    /// OpenAI then answers at once, and works on uncounted.
    background: Option<bool>,
    stream: Option<bool>,
}

/// A streamed chat completion tells its tokens only if it is asked to.
fn asking_for_usage(body: &[u8]) -> Option<Bytes> {
    let mut request: Map<String, Value> = serde_json::from_slice(body).ok()?;
    let mut options = request.get("stream_options").and_then(Value::as_object).cloned().unwrap_or_default();
    options.insert("include_usage".to_owned(), true.into());
    request.insert("stream_options".to_owned(), options.into());
    Some(Value::from(request).to_string().into())
}

/// Tells the meter of a call when it is dropped, and so also when the command has hung up.
struct Metered {
    meter: Arc<dyn Meter>,
    counter: Option<Counter>,
    _place: OwnedSemaphorePermit,
}

impl Drop for Metered {
    fn drop(&mut self) {
        self.meter.end(self.counter.take().map(Counter::finish));
    }
}

impl Proxy {
    /// Where the proxy's port is on the machine's loopback, other users can reach it too.
    pub(super) fn has_placeholder(&self, request: &Request<Incoming>) -> bool {
        let keys = KEY_HEADERS.iter().filter_map(|name| request.headers().get(*name)?.to_str().ok());
        keys.chain(request.uri().query()).any(|key| key.contains(&self.placeholder))
    }

    pub(super) async fn call_model(&self, request: Request<Incoming>) -> Response<Body> {
        self.try_call_model(request).await.unwrap_or_else(|(status, message)| {
            // All three providers' clients show an error of this form.
            let error = json!({ "type": "error", "error": { "type": "sandbox_error", "code": status.as_u16(), "message": message } });
            let mut response = Response::new(whole(error.to_string()));
            *response.status_mut() = status;
            response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
            response
        })
    }

    async fn try_call_model(&self, request: Request<Incoming>) -> Result<Response<Body>, (StatusCode, String)> {
        let refuse = |status, message: &str| (status, format!("the sandbox's proxy {message}"));
        let whole_path = request.uri().path().to_owned();
        let (index, path) = whole_path.trim_start_matches('/').split_once('/').unwrap_or_default();
        let path = &format!("/{path}");
        let upstream = index.parse().ok().and_then(|index: usize| self.upstreams.get(index));
        let (upstream, is_billed) = upstream
            .and_then(|upstream| Some((upstream, upstream.api.is_billed(request.method(), path)?)))
            .ok_or_else(|| refuse(StatusCode::NOT_FOUND, "passes on only the calls of a model"))?;
        if !self.has_placeholder(&request) {
            return Err(refuse(StatusCode::UNAUTHORIZED, "takes only the key that the command was given"));
        }

        let place = self
            .calls
            .clone()
            .acquire_owned()
            .await
            .map_err(|_| refuse(StatusCode::SERVICE_UNAVAILABLE, "has stopped"))?;
        let (head, body) = request.into_parts();
        let body = Limited::new(body, MAX_BODY_BYTES).collect().await;
        let mut body =
            body.map_err(|_| refuse(StatusCode::PAYLOAD_TOO_LARGE, "takes no request of over 64 MiB"))?.to_bytes();
        let mut metered = None;
        if is_billed {
            let asked: Option<Asked> = serde_json::from_slice(&body).ok();
            let asked = asked.filter(|asked| asked.background != Some(true));
            let uncountable = || refuse(StatusCode::BAD_REQUEST, "could not count this call");
            let asked = asked.ok_or_else(uncountable)?;
            if path == "/chat/completions" && asked.stream == Some(true) {
                body = asking_for_usage(&body).ok_or_else(uncountable)?;
            }
            self.meter
                .begin()
                .inspect_err(|reason| self.log_once(reason))
                .map_err(|reason| (StatusCode::PAYMENT_REQUIRED, reason))?;
            let model = google_call(path).map(|(model, _)| model.to_owned()).or(asked.model).unwrap_or_default();
            let counter = Some(Counter::new(upstream.api, model, body.len()));
            metered = Some(Metered { meter: self.meter.clone(), counter, _place: place });
        }

        let sent = self.send(upstream, path, head, body).await;
        let was_not_taken =
            sent.as_ref().map_or_else(|error| error.is_connect() || error.is_builder(), |it| !it.status().is_success());
        if let Some(metered) = metered.as_mut().filter(|_| was_not_taken) {
            metered.counter = None;
        }
        let response = sent.map_err(|error| {
            refuse(StatusCode::BAD_GATEWAY, &format!("cannot reach the model: {:?}", error.without_url()))
        })?;
        let wait = response.headers().get(header::RETRY_AFTER).and_then(|wait| wait.to_str().ok()?.parse().ok());
        if let Some(seconds) = wait.filter(|_| response.status() == StatusCode::TOO_MANY_REQUESTS) {
            self.meter.limited(Duration::from_secs(seconds));
        }
        Ok(if was_not_taken { without_secrets(response, upstream).await } else { stream(response, metered) })
    }

    async fn send(
        &self,
        upstream: &Upstream,
        path: &str,
        head: hyper::http::request::Parts,
        body: Bytes,
    ) -> reqwest::Result<reqwest::Response> {
        // A redirect could lead the key elsewhere.
        let build = || reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).no_gzip().build();
        let client = match self.client.get_or_init(build) {
            Ok(client) => client.clone(),
            Err(_) => build()?,
        };
        let query: Vec<&str> = head
            .uri
            .query()
            .into_iter()
            .flat_map(|query| query.split('&'))
            .filter(|it| !it.starts_with("key="))
            .collect();
        let url = format!("{}{path}?{}", upstream.base_url.trim_end_matches('/'), query.join("&"));
        let mut headers = head.headers;
        remove_all(&mut headers, &KEY_HEADERS);
        remove_all(&mut headers, &DROPPED_HEADERS);
        upstream.headers.iter().for_each(|(name, _)| drop(headers.remove(name)));
        let request = client.request(head.method, url.trim_end_matches('?')).headers(headers).body(body);
        upstream.headers.iter().fold(request, |request, (name, value)| request.header(name, value)).send().await
    }
}

fn remove_all(headers: &mut HeaderMap, names: &[&str]) {
    names.iter().for_each(|name| drop(headers.remove(*name)));
}

/// Each piece is passed on as it arrives.
fn stream(response: reqwest::Response, mut metered: Option<Metered>) -> Response<Body> {
    let mut response = Response::<reqwest::Body>::from(response).map(|body| {
        let counted = body.map_frame(move |frame| {
            if let Some((counter, bytes)) = metered.as_mut().and_then(|it| it.counter.as_mut()).zip(frame.data_ref()) {
                counter.read(bytes);
            }
            frame
        });
        counted.map_err(Into::into).boxed_unsync()
    });
    remove_all(response.headers_mut(), &["connection", "transfer-encoding"]);
    *response.version_mut() = hyper::Version::HTTP_11;
    response
}

/// A provider's refusal may quote the key.
async fn without_secrets(response: reqwest::Response, upstream: &Upstream) -> Response<Body> {
    let (mut head, body) = Response::<reqwest::Body>::from(response).into_parts();
    let body = Limited::new(body, MAX_BODY_BYTES).collect().await.map(|body| body.to_bytes()).unwrap_or_default();
    let secrets = upstream.headers.iter().filter_map(|(_, value)| value.split_whitespace().last());
    let text = secrets.fold(String::from_utf8_lossy(&body).into_owned(), |text, secret| text.replace(secret, "***"));
    remove_all(&mut head.headers, &["connection", "transfer-encoding", "content-length", "location"]);
    head.version = hyper::Version::HTTP_11;
    Response::from_parts(head, whole(text))
}
