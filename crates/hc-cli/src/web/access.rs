//! Who may look and act. Even loopback needs a token, since any page in a browser can reach it.

use std::collections::HashMap;

use anyhow::{Result, anyhow};
use axum::extract::{Query, Request};
use axum::http::header::{self, HeaderName, HeaderValue};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use sha2::{Digest, Sha256};

use super::{State, api, pages};

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub(super) struct Access {
    /// Digests are what is compared, so the time that takes says nothing of the token.
    token_digest: String,
    /// Cookies ignore the port, so it is in the name.
    cookie: String,
}

impl Access {
    /// Also returns what to add to the URL that is printed.
    pub(super) fn new(port: u16) -> Result<(Self, String)> {
        let own = std::env::var("HARDCOPY_TOKEN").ok().filter(|token| !token.is_empty());
        let mut random = [0; 16];
        getrandom::fill(&mut random).map_err(|error| anyhow!("cannot make a token: {error}"))?;
        let query = if own.is_some() { String::new() } else { format!("?token={}", hex::encode(random)) };
        let token = own.unwrap_or_else(|| hex::encode(random));
        Ok((
            Self {
                token_digest: digest(&token),
                cookie: format!("hardcopy-{port}={}", digest(&format!("cookie {token}"))),
            },
            query,
        ))
    }

    /// People paste it with a space around it, or paste all of the address that was printed.
    fn is_token(&self, given: &str) -> bool {
        let in_address = given.rsplit_once("?token=").map_or(given, |(_, token)| token);
        [given, given.trim(), in_address.trim()].iter().any(|token| digest(token) == self.token_digest)
    }

    fn has_cookie(&self, headers: &HeaderMap) -> bool {
        let cookies = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
        cookies.flat_map(|line| line.split(';')).any(|cookie| digest(cookie.trim()) == digest(&self.cookie))
    }
}

fn digest(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

pub(super) async fn guard(
    site: State,
    Query(query): Query<HashMap<String, String>>,
    request: Request,
    next: Next,
) -> Response {
    let access = &site.access;
    let headers = request.headers();
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    if query.get("token").is_some_and(|token| access.is_token(token)) && request.method().is_safe() {
        let secure = if header("x-forwarded-proto") == Some("https") { "; Secure" } else { "" };
        let cookie = format!("{}; Path=/; HttpOnly; SameSite=Lax{secure}", access.cookie);
        return ([(header::SET_COOKIE, cookie)], Redirect::to(&without_token(request.uri()))).into_response();
    }
    let is_api = api::is_api(request.uri());
    let refuse = if is_api { api::error } else { pages::message };
    let has_bearer = header("authorization")
        .and_then(|value| value.strip_prefix("Bearer "))
        .is_some_and(|token| access.is_token(token));
    if !has_bearer && !access.has_cookie(headers) {
        let words = match (query.contains_key("token"), request.method().is_safe()) {
            (true, _) => "That token is wrong. ",
            (false, false) => "Nothing was done, since the token has changed or is missing. ",
            (false, true) => "",
        };
        let words = format!(
            "{words}This needs the token: the one in the address that `hardcopy serve` printed, or HARDCOPY_TOKEN."
        );
        let refusal = if is_api {
            api::error(StatusCode::UNAUTHORIZED, &words)
        } else {
            pages::login(&words, request.uri().path(), &query)
        };
        return ([(header::WWW_AUTHENTICATE, "Bearer")], refusal).into_response();
    }
    let is_own = match header("origin") {
        Some(origin) => {
            origin.split_once("://").map(|(_, host)| host) == header("host")
                || header("sec-fetch-site") == Some("same-origin")
        }
        None => has_bearer,
    };
    if !request.method().is_safe() && !is_own {
        return refuse(StatusCode::FORBIDDEN, "An action must come from this page.");
    }
    next.run(request).await
}

/// With one leading slash, so that it cannot name another host.
fn without_token(uri: &Uri) -> String {
    let kept: Vec<_> = uri.query().unwrap_or_default().split('&').filter(|pair| !pair.starts_with("token=")).collect();
    let mark = if kept.is_empty() { "" } else { "?" };
    format!("/{}{mark}{}", uri.path().trim_start_matches(['/', '\\']), kept.join("&"))
}

pub(super) async fn harden(mut response: Response) -> Response {
    let headers = [
        ("content-security-policy", POLICY),
        ("x-content-type-options", "nosniff"),
        ("referrer-policy", "same-origin"),
        ("cache-control", "no-store"),
    ];
    response
        .headers_mut()
        .extend(headers.map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value))));
    response
}
