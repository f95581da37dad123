//! An HTTP server that can also misbehave below the level of HTTP.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use url::Url;

/// A request as it arrived.
#[derive(Clone, Debug)]
pub struct Request {
    /// Its method.
    pub method: String,
    /// Its whole URL.
    pub url: Url,
    /// Its body.
    pub body: Vec<u8>,
    headers: Vec<(String, String)>,
}

impl Request {
    /// The header with this name.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    /// Whether it changes nothing: it is a `GET`, or a query in GraphQL.
    pub fn is_read(&self) -> bool {
        let body: serde_json::Value = serde_json::from_slice(&self.body).unwrap_or_default();
        self.method == "GET" || body["query"].as_str().is_some_and(|query| !query.starts_with("mutation"))
    }

    /// The query parameter with this name.
    pub fn query(&self, name: &str) -> Option<String> {
        self.url.query_pairs().find(|(known, _)| known == name).map(|(_, value)| value.into_owned())
    }

    /// Whether it asks for a listing of issues, and then for which page.
    pub fn listing_page(&self) -> Option<usize> {
        self.url.path().ends_with("/issues").then(|| self.query("page").and_then(|page| page.parse().ok()).unwrap_or(1))
    }
}

/// An answer, or a way of failing to give one.
#[derive(Clone, Debug)]
pub struct Reply {
    /// Its status.
    pub status: u16,
    /// Its body.
    pub body: String,
    /// What is sent in place of `body`, if that is no text.
    bytes: Option<Vec<u8>>,
    headers: Vec<(String, String)>,
    delivery: Delivery,
}

#[derive(Clone, Copy, Debug)]
enum Delivery {
    Whole,
    CutOff,
    Reset,
    Stall,
}

impl Reply {
    /// An answer with this body.
    pub fn new(status: u16, body: impl ToString) -> Self {
        Self { status, body: body.to_string(), bytes: None, headers: Vec::new(), delivery: Delivery::Whole }
    }

    /// A 200 with these bytes.
    pub fn binary(bytes: Vec<u8>) -> Self {
        Self { bytes: Some(bytes), ..Self::new(200, "") }
    }

    /// An error as GitHub words it.
    pub fn error(status: u16, message: &str) -> Self {
        Self::new(status, serde_json::json!({ "message": message }))
    }

    /// Sets a header.
    #[must_use]
    pub fn header(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.retain(|(known, _)| known != name);
        self.headers.push((name.to_owned(), value.to_string()));
        self
    }

    /// Closes the connection halfway through the body.
    #[must_use]
    pub fn cut_off(self) -> Self {
        Self { delivery: Delivery::CutOff, ..self }
    }

    /// Resets the connection.
    pub fn reset() -> Self {
        Self { delivery: Delivery::Reset, ..Self::new(0, "") }
    }

    /// Says nothing until the client hangs up.
    pub fn stall() -> Self {
        Self { delivery: Delivery::Stall, ..Self::new(0, "") }
    }

    /// Returns whether the connection can serve another request.
    fn deliver(&self, mut stream: &TcpStream) -> io::Result<bool> {
        let headers: String = self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let body = self.bytes.as_deref().unwrap_or(self.body.as_bytes());
        let head = format!("HTTP/1.1 {} -\r\ncontent-length: {}\r\n{headers}\r\n", self.status, body.len());
        match self.delivery {
            Delivery::Whole => return stream.write_all(&[head.as_bytes(), body].concat()).map(|()| true),
            Delivery::CutOff => stream.write_all(&[head.as_bytes(), &body[..body.len() / 2]].concat())?,
            Delivery::Reset => rustix::net::sockopt::set_socket_linger(stream, Some(Duration::ZERO))?,
            Delivery::Stall => drop(stream.read(&mut [0])?),
        }
        Ok(false)
    }
}

/// A server on loopback, with a thread for each connection. It stops listening when dropped.
#[derive(Debug)]
pub struct Server {
    address: SocketAddr,
    is_stopped: Arc<AtomicBool>,
}

impl Server {
    /// Starts one that gives every request to `answer`.
    pub fn start(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free port on loopback");
        let server = Self { address: listener.local_addr().expect("a bound address"), is_stopped: Arc::default() };
        let answer = Arc::new(answer);
        let is_stopped = server.is_stopped.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !is_stopped.load(Ordering::SeqCst)) {
                let answer = answer.clone();
                // An error is the client going away, which is its right.
                std::thread::spawn(move || serve(&stream, &*answer).ok());
            }
        });
        server
    }

    /// Its origin.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(self.address);
    }
}

fn serve(stream: &TcpStream, answer: &dyn Fn(&Request) -> Reply) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut reader = BufReader::new(stream);
    while answer(&read_request(&mut reader, stream.local_addr()?)?).deliver(stream)? {}
    Ok(())
}

fn read_request(reader: &mut impl BufRead, address: SocketAddr) -> io::Result<Request> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        if reader.read_until(b'\n', &mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let mut headers = [httparse::EMPTY_HEADER; 64];
    let mut parsed = httparse::Request::new(&mut headers);
    parsed.parse(&head).map_err(io::Error::other)?;
    let target = parsed.path.unwrap_or_default();
    // A client that takes this server for its proxy sends a whole URL, whose host is left aside.
    let path = target.strip_prefix("http://").and_then(|url| url.find('/').map(|at| &url[at..])).unwrap_or(target);
    let mut request = Request {
        method: parsed.method.unwrap_or_default().to_owned(),
        url: Url::parse(&format!("http://{address}{path}")).map_err(io::Error::other)?,
        body: Vec::new(),
        headers: parsed
            .headers
            .iter()
            .map(|header| (header.name.to_owned(), String::from_utf8_lossy(header.value).into_owned()))
            .collect(),
    };
    let length = request.header("content-length").and_then(|length| length.parse().ok());
    reader.take(length.unwrap_or(0)).read_to_end(&mut request.body)?;
    Ok(request)
}
