//! From a host's name to a connection, if that is allowed.

use std::io;
use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::time::Duration;

use hyper::header::HeaderValue;
use hyper_util::client::proxy::matcher::Intercept;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::Proxy;

/// For each of a host's addresses.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_HEAD_BYTES: usize = 16 << 10;

pub(super) struct Dialled {
    pub(super) stream: TcpStream,
    /// Whether it leads to a company's proxy, and not through one.
    pub(super) is_proxy: bool,
    pub(super) proxy_login: Option<HeaderValue>,
}

pub(super) enum Failure {
    /// With what would have to be granted.
    Refused(String),
    Unreachable(io::Error),
}

impl From<io::Error> for Failure {
    fn from(cause: io::Error) -> Self {
        Self::Unreachable(cause)
    }
}

impl Proxy {
    /// A name is looked up only if it is granted, since the lookup alone would carry data out. The connection goes to the
    /// very addresses that were checked.
    pub(super) async fn dial(&self, host: &str, port: u16, is_tunnel: bool) -> Result<Dialled, Failure> {
        let host = url::Host::parse(host).map_err(io::Error::other)?;
        let is_usual = port == 80 || port == 443;
        let refused = || {
            Failure::Refused(if is_usual && host.to_string() != "localhost" {
                host.to_string()
            } else {
                format!("{host}:{port}")
            })
        };
        let patterns: Vec<_> = self.network.iter().filter(|pattern| pattern.matches(&host, port)).collect();
        if patterns.is_empty() {
            return Err(refused());
        }
        let found = tokio::net::lookup_host(format!("{host}:{port}")).await.map(Iterator::collect::<Vec<SocketAddr>>);
        let is_admitted = |address: &SocketAddr| {
            patterns.iter().any(|it| it.admits(&host, *address, is_of_this_machine(address.ip())))
        };
        if found.iter().flatten().any(|address| !is_admitted(address)) {
            return Err(refused());
        }

        let is_local = patterns.iter().any(|pattern| pattern.local_port().is_some());
        let url = format!("{}://{host}:{port}", if is_tunnel { "https" } else { "http" })
            .parse()
            .map_err(io::Error::other)?;
        match self.next_proxy.intercept(&url).filter(|_| !is_local) {
            // Behind a company's proxy, a machine often cannot look up a public name.
            Some(next) => Ok(through(&next, &format!("{host}:{port}"), is_tunnel).await?),
            None => Ok(Dialled { stream: connect(found?).await?, is_proxy: false, proxy_login: None }),
        }
    }
}

/// A machine with a public address has its own services there too. Only its own address can be bound.
fn is_of_this_machine(address: IpAddr) -> bool {
    UdpSocket::bind((address, 0)).is_ok()
}

async fn connect(addresses: impl IntoIterator<Item = SocketAddr>) -> io::Result<TcpStream> {
    let mut failure = io::Error::other("it has no address");
    for address in addresses {
        match tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect(address))
            .await
            .unwrap_or_else(|late| Err(late.into()))
        {
            Ok(stream) => return stream.set_nodelay(true).map(|()| stream),
            Err(cause) => failure = cause,
        }
    }
    Err(failure)
}

async fn through(next: &Intercept, target: &str, is_tunnel: bool) -> io::Result<Dialled> {
    let uri = next.uri();
    if uri.scheme_str() != Some("http") {
        return Err(io::Error::other("the worker's own proxy has to be an http:// one"));
    }
    let proxy = format!("{}:{}", uri.host().unwrap_or_default(), uri.port_u16().unwrap_or(80));
    let mut stream = connect(tokio::net::lookup_host(proxy).await?).await?;
    if !is_tunnel {
        return Ok(Dialled { stream, is_proxy: true, proxy_login: next.basic_auth().cloned() });
    }
    let login = next
        .basic_auth()
        .and_then(|login| login.to_str().ok())
        .map(|login| format!("Proxy-Authorization: {login}\r\n"));
    stream
        .write_all(
            format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{}\r\n", login.unwrap_or_default()).as_bytes(),
        )
        .await?;
    // Byte by byte, since what follows the head belongs to the tunnel.
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") && head.len() < MAX_HEAD_BYTES {
        head.push(stream.read_u8().await?);
    }
    match String::from_utf8_lossy(&head).split(' ').nth(1) {
        Some("200") => Ok(Dialled { stream, is_proxy: false, proxy_login: None }),
        status => Err(io::Error::other(format!("the worker's own proxy answered {}", status.unwrap_or("nothing")))),
    }
}
