//! Signing in as an installation of a GitHub App. Its key and its tokens stay in memory.

use std::collections::HashMap;
use std::time::Duration;

use async_trait::async_trait;
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use hc_provider::http::{HttpResponse, Method, Request, StatusCode};
use hc_provider::{Context, Error};
use jiff::{SignedDuration, Timestamp};
use rustls_pki_types::PrivateKeyDer;
use rustls_pki_types::pem::PemObject;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::sync::Mutex;

use crate::forge::Site;
use crate::forge::token::Issuer;

/// GitHub may refuse a new token for its first seconds.
const WARM_UP: SignedDuration = SignedDuration::from_secs(6);
/// A JWT counts from a minute ago, and for less than the ten minutes that GitHub allows.
const JWT_SPAN: (i64, i64) = (-60, 8 * 60);

pub(super) struct App {
    id: String,
    key: RsaKeyPair,
    site: Site,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By the login of the installation's owner, in lower case.
    tokens: HashMap<String, InstallationToken>,
    slug: Option<String>,
    /// How far GitHub's clock is ahead of ours.
    clock_offset: SignedDuration,
}

struct InstallationToken {
    token: String,
    made_at: Timestamp,
    renew_at: Timestamp,
    permissions: Permissions,
}

/// `read` or `write` for each resource, such as `issues`.
type Permissions = HashMap<String, String>;

impl App {
    /// `private_key` is PEM. In a variable, its line ends are often written as `\n`.
    pub(super) fn new(id: &str, private_key: &str, site: Site) -> Result<Self, Error> {
        let key = match PrivateKeyDer::from_pem_slice(private_key.trim().replace("\\n", "\n").as_bytes()) {
            Ok(PrivateKeyDer::Pkcs1(key)) => RsaKeyPair::from_der(key.secret_pkcs1_der()).ok(),
            Ok(PrivateKeyDer::Pkcs8(key)) => RsaKeyPair::from_pkcs8(key.secret_pkcs8_der()).ok(),
            _ => None,
        };
        let key =
            key.ok_or_else(|| Error::Source("this is no RSA private key in PEM, as GitHub gives one".to_owned()))?;
        Ok(Self { id: id.to_owned(), key, site, state: Mutex::default() })
    }

    fn jwt(&self, now: Timestamp) -> Result<String, Error> {
        let claims =
            json!({ "iat": now.as_second() + JWT_SPAN.0, "exp": now.as_second() + JWT_SPAN.1, "iss": self.id });
        let signed =
            [r#"{"alg":"RS256","typ":"JWT"}"#, &claims.to_string()].map(|part| URL_SAFE_NO_PAD.encode(part)).join(".");
        let mut signature = vec![0; self.key.public_modulus_len()];
        let signing = self.key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature);
        signing.map_err(|_| Error::Denied("the App's private key cannot sign".to_owned()))?;
        Ok(format!("{signed}.{}", URL_SAFE_NO_PAD.encode(signature)))
    }

    fn value<T>(&self, response: HttpResponse<T>) -> Result<T, Error> {
        response.value().map_err(|refusal| {
            Error::Denied(format!("GitHub answered {refusal} to the App {}; check its `id` and `private_key`", self.id))
        })
    }
}

#[async_trait]
impl Issuer for App {
    fn identity(&self, name: &str) -> String {
        format!("app {} {}", self.id, owner_of(name).to_lowercase())
    }

    async fn token(&self, name: &str, timeout: Duration, context: &Context) -> Result<String, Error> {
        #[derive(Deserialize)]
        struct Installation {
            id: u64,
        }
        #[derive(Deserialize)]
        struct Granted {
            token: String,
            expires_at: Timestamp,
            #[serde(default)]
            permissions: Permissions,
        }

        let owner = owner_of(name).to_lowercase();
        let mut state = self.state.lock().await;
        if let Some(known) = state.tokens.get(&owner).filter(|known| known.renew_at > Timestamp::now()) {
            return Ok(known.token.clone());
        }
        let mut session = Session { app: self, clock_offset: &mut state.clock_offset, timeout, context };
        let mut found = None;
        for kind in if name.contains('/') { &["repos"][..] } else { &["orgs", "users"] } {
            let path: Vec<&str> = [*kind].into_iter().chain(name.split('/')).chain(["installation"]).collect();
            let response = session.send::<Installation>(Method::GET, &path).await?;
            if response.status != StatusCode::NOT_FOUND {
                found = Some(self.value(response)?);
                break;
            }
        }
        let installation =
            found.ok_or_else(|| Error::Denied(format!("the App {} is not installed on {name}", self.id)))?;
        let response = session
            .send(Method::POST, &["app", "installations", &installation.id.to_string(), "access_tokens"])
            .await?;
        let answered_at = response.date();
        let Granted { token, expires_at, permissions } = self.value(response)?;
        let made_at = Timestamp::now();
        let renew_at = made_at.checked_add(expires_at.duration_since(answered_at) / 2).unwrap_or(made_at);
        state.tokens.insert(owner, InstallationToken { token: token.clone(), made_at, renew_at, permissions });
        Ok(token)
    }

    async fn may_write(&self, resource: &str, name: &str) -> bool {
        let tokens = &self.state.lock().await.tokens;
        let token = tokens.get(&owner_of(name).to_lowercase());
        token.and_then(|token| token.permissions.get(resource)).is_some_and(|access| access == "write")
    }

    async fn note_refusal(&self, name: &str) -> bool {
        let tokens = &mut self.state.lock().await.tokens;
        let owner = owner_of(name).to_lowercase();
        let is_new = tokens.get(&owner).is_some_and(|known| Timestamp::now().duration_since(known.made_at) < WARM_UP);
        if !is_new {
            tokens.remove(&owner);
        }
        is_new
    }

    async fn login(&self, timeout: Duration, context: &Context) -> Result<String, Error> {
        #[derive(Deserialize)]
        struct Described {
            slug: String,
        }

        let state = &mut *self.state.lock().await;
        let slug = match &state.slug {
            Some(slug) => slug,
            None => {
                let mut session = Session { app: self, clock_offset: &mut state.clock_offset, timeout, context };
                state.slug.insert(self.value::<Described>(session.send(Method::GET, &["app"]).await?)?.slug)
            }
        };
        Ok(format!("{slug}[bot]"))
    }
}

fn owner_of(name: &str) -> &str {
    name.split('/').next().unwrap_or(name)
}

/// Requests in the name of the App itself.
struct Session<'a> {
    app: &'a App,
    clock_offset: &'a mut SignedDuration,
    timeout: Duration,
    context: &'a Context,
}

impl Session<'_> {
    /// A JWT that is refused is made once more, by GitHub's clock.
    async fn send<T: DeserializeOwned>(&mut self, method: Method, path: &[&str]) -> Result<HttpResponse<T>, Error> {
        let response = self.send_once(&method, path).await?;
        if response.status != StatusCode::UNAUTHORIZED {
            return Ok(response);
        }
        *self.clock_offset = response.date().duration_since(Timestamp::now());
        self.send_once(&method, path).await
    }

    async fn send_once<T: DeserializeOwned>(&self, method: &Method, path: &[&str]) -> Result<HttpResponse<T>, Error> {
        let App { site, .. } = self.app;
        let jwt = self.app.jwt(Timestamp::now().checked_add(*self.clock_offset).unwrap_or_default())?;
        let client =
            site.client(self.context, Some(("Bearer", &jwt)), Some(&self.app.identity("")), self.timeout).await?;
        client.send(Request { method, url: &site.url(path.iter().copied()), body: None, etag: None }).await
    }
}
