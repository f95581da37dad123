//! A sandbox's one way out. It is an HTTP proxy for the hosts that are granted, and the base URL of each model.

mod dial;
mod model;
mod usage;

use std::collections::HashSet;
use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use bytes::Bytes;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::header::{CONNECTION, HOST, PROXY_AUTHORIZATION};
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use self::dial::{Dialled, Failure};
pub use self::model::{Api, Call, Meter, Route, Upstream};
pub use self::usage::Usage;
#[cfg(fuzzing)]
pub use self::usage::check_answer;
use crate::HostPattern;

/// A package manager opens some dozens. Each takes two of this process's descriptors.
const MAX_CONNECTIONS: usize = 400;
/// What each costs is known only at its end, so this bounds how far a limit can be passed.
const MAX_CALLS_AT_ONCE: usize = 16;
const MAX_REFUSALS_LOGGED: usize = 50;

type Body = UnsyncBoxBody<Bytes, Box<dyn std::error::Error + Send + Sync>>;

pub(crate) struct Proxy {
    network: Vec<HostPattern>,
    /// A company's proxy, from this process's variables.
    next_proxy: Matcher,
    upstreams: Vec<Upstream>,
    placeholder: String,
    meter: Arc<dyn Meter>,
    calls: Arc<Semaphore>,
    /// Made at the first call, since loading certificates takes longer than most commands.
    client: OnceLock<reqwest::Result<reqwest::Client>>,
    logged: Mutex<HashSet<String>>,
}

/// The tasks that serve a sandbox.
pub(crate) struct Serving {
    tasks: JoinSet<()>,
    calls: Arc<Semaphore>,
}

impl Serving {
    /// Returns once each call that was under way has been counted.
    pub(crate) async fn stop(mut self) {
        self.tasks.shutdown().await;
        let _ = self.calls.acquire_many(MAX_CALLS_AT_ONCE as u32).await;
    }
}

pub(crate) fn refusal(target: &str) -> String {
    format!(
        "the sandbox refused a connection to {target}; to allow it, add \"{target}\" to `workspace.sandbox.network`"
    )
}

impl Proxy {
    pub(crate) fn new(
        network: Vec<HostPattern>,
        upstreams: Vec<Upstream>,
        placeholder: String,
        meter: Arc<dyn Meter>,
    ) -> Self {
        let calls = Arc::new(Semaphore::new(MAX_CALLS_AT_ONCE));
        let next_proxy = Matcher::from_env();
        Self {
            network,
            next_proxy,
            upstreams,
            placeholder,
            meter,
            calls,
            client: OnceLock::new(),
            logged: Mutex::default(),
        }
    }

    /// A listener on another port than `own_port` leads to that port of this machine.
    pub(crate) fn serve(self: Arc<Self>, listeners: Vec<std::net::TcpListener>, own_port: u16) -> io::Result<Serving> {
        let mut tasks = JoinSet::new();
        for listener in listeners {
            listener.set_nonblocking(true)?;
            let port = Some(listener.local_addr()?.port()).filter(|port| *port != own_port);
            tasks.spawn(self.clone().accept(TcpListener::from_std(listener)?, port));
        }
        Ok(Serving { tasks, calls: self.calls.clone() })
    }

    async fn accept(self: Arc<Self>, listener: TcpListener, local_port: Option<u16>) {
        let mut connections = JoinSet::new();
        loop {
            while connections.try_join_next().is_some() {}
            if connections.len() >= MAX_CONNECTIONS {
                connections.join_next().await;
            }
            let Ok((stream, _)) = listener.accept().await else {
                // It is out of descriptors, until a connection ends.
                tokio::time::sleep(std::time::Duration::from_millis(50)).await;
                continue;
            };
            let _ = stream.set_nodelay(true);
            match local_port {
                Some(port) => connections.spawn(forward_to_machine(stream, port)),
                None => connections.spawn(self.clone().serve_http(stream)),
            };
        }
    }

    async fn serve_http(self: Arc<Self>, stream: TcpStream) {
        let service =
            hyper::service::service_fn(|request| async { Ok::<_, Infallible>(Box::pin(self.answer(request)).await) });
        let _ = hyper::server::conn::http1::Builder::new()
            .serve_connection(TokioIo::new(stream), service)
            .with_upgrades()
            .await;
    }

    async fn answer(&self, request: Request<Incoming>) -> Response<Body> {
        let Some(host) = request.uri().host() else { return self.call_model(request).await };
        let is_tunnel = request.method() == Method::CONNECT;
        let port = request.uri().port_u16().unwrap_or(if is_tunnel { 443 } else { 80 });
        // A program that ignores `NO_PROXY` asks for the model by its whole URL.
        if !is_tunnel && host == "127.0.0.1" && self.has_placeholder(&request) {
            return self.call_model(request).await;
        }
        let passed = match self.dial(host, port, is_tunnel).await {
            Ok(dialled) if is_tunnel => return tunnel(request, dialled.stream),
            Ok(dialled) => pass_on(request, dialled).await,
            Err(Failure::Refused(target)) => {
                let line = refusal(&target);
                self.log_once(&line);
                return text(StatusCode::FORBIDDEN, &line);
            }
            Err(Failure::Unreachable(cause)) => Err(cause),
        };
        passed.unwrap_or_else(|cause| {
            text(StatusCode::BAD_GATEWAY, &format!("the sandbox's proxy cannot reach that: {cause}"))
        })
    }

    fn log_once(&self, line: &str) {
        let mut logged = self.logged.lock().unwrap_or_else(PoisonError::into_inner);
        if logged.len() < MAX_REFUSALS_LOGGED && logged.insert(line.to_owned()) {
            crate::log(line);
        }
    }
}

async fn forward_to_machine(mut inside: TcpStream, port: u16) {
    let addresses = [SocketAddr::from((Ipv4Addr::LOCALHOST, port)), (Ipv6Addr::LOCALHOST, port).into()];
    if let Ok(mut outside) = TcpStream::connect(&addresses[..]).await {
        let _ = outside.set_nodelay(true);
        let _ = tokio::io::copy_bidirectional(&mut inside, &mut outside).await;
    }
}

fn tunnel(request: Request<Incoming>, mut outside: TcpStream) -> Response<Body> {
    tokio::spawn(async move {
        if let Ok(inside) = hyper::upgrade::on(request).await {
            let _ = tokio::io::copy_bidirectional(&mut TokioIo::new(inside), &mut outside).await;
        }
    });
    text(StatusCode::OK, "")
}

/// A request in plain HTTP. Its `Host` is made that of its URL, which is what was checked.
async fn pass_on(mut request: Request<Incoming>, dialled: Dialled) -> io::Result<Response<Body>> {
    let uri = request.uri().clone();
    let headers = request.headers_mut();
    for name in [HOST.as_str(), PROXY_AUTHORIZATION.as_str(), "proxy-connection", CONNECTION.as_str()] {
        headers.remove(name);
    }
    let host = uri.authority().and_then(|authority| authority.as_str().rsplit('@').next()?.parse().ok());
    headers.extend(host.map(|host| (HOST, host)));
    headers.extend(dialled.proxy_login.map(|login| (PROXY_AUTHORIZATION, login)));
    if !dialled.is_proxy {
        *request.uri_mut() = uri.path_and_query().cloned().map(Into::into).unwrap_or_default();
    }
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(dialled.stream)).await.map_err(io::Error::other)?;
    tokio::spawn(connection);
    let response = sender.send_request(request).await.map_err(io::Error::other)?;
    Ok(response.map(|body| body.map_err(Into::into).boxed_unsync()))
}

fn text(status: StatusCode, text: &str) -> Response<Body> {
    let mut response = Response::new(whole(text.to_owned()));
    *response.status_mut() = status;
    response
}

fn whole(content: impl Into<Bytes>) -> Body {
    Full::new(content.into()).map_err(|never| match never {}).boxed_unsync()
}
