//! Answers that are no JSON.

use reqwest::StatusCode;
use reqwest::header::{AUTHORIZATION, HeaderMap, LOCATION};
use url::Url;

use super::{HttpClient, is_loopback, root_cause};
use crate::Error;

const MAX_DOWNLOAD_BYTES: usize = 256 << 20;

impl HttpClient {
    /// The last so many bytes of a text. It may be kept on another host, which is sent no token.
    pub async fn download_end(&self, url: &Url, bytes: usize) -> Result<String, Error> {
        let mut reply = self.begin_download(url).await?;
        let mut end = Vec::new();
        let mut total = 0;
        while let Some(chunk) = reply.chunk().await.map_err(failure)? {
            total += chunk.len();
            if total > MAX_DOWNLOAD_BYTES {
                return Err(Error::Source(format!("it is over the limit of {} MiB", MAX_DOWNLOAD_BYTES >> 20)));
            }
            end.extend_from_slice(&chunk);
            if end.len() > 2 * bytes {
                end.drain(..end.len() - bytes);
            }
        }
        Ok(self.mask(&String::from_utf8_lossy(&end[end.len().saturating_sub(bytes)..])))
    }

    /// A whole file. Another host is sent no token. More than `max_bytes` is an error.
    pub async fn download(&self, url: &Url, max_bytes: usize) -> Result<Vec<u8>, Error> {
        let mut reply = self.begin_download(url).await?;
        let mut file = Vec::new();
        while let Some(chunk) = reply.chunk().await.map_err(failure)? {
            file.extend_from_slice(&chunk);
            if file.len() > max_bytes {
                return Err(Error::Source(format!("it is over the limit of {} MiB", max_bytes >> 20)));
            }
        }
        Ok(file)
    }

    /// This follows one redirect.
    async fn begin_download(&self, url: &Url) -> Result<reqwest::Response, Error> {
        self.wait_for_slot().await?;
        let is_own = url.origin().ascii_serialization() == self.origin();
        let headers = if is_own { self.headers.clone() } else { HeaderMap::new() };
        let mut reply = self.connections.get(url.clone()).headers(headers).send().await.map_err(failure)?;
        let target = reply.headers().get(LOCATION).and_then(|location| url.join(location.to_str().ok()?).ok());
        let is_safe = |target: &Url| if is_loopback(target) { is_loopback(url) } else { target.scheme() == "https" };
        if let Some(target) = target.filter(is_safe) {
            reply = self.connections.get(target).send().await.map_err(failure)?;
        }
        if reply.status() != StatusCode::OK {
            return Err(Error::Source(format!("{} answered {}", self.origin(), reply.status())));
        }
        Ok(reply)
    }

    /// The status of the answer to a `GET` with this `Authorization`. No redirect is followed.
    pub async fn status_of(&self, url: &Url, authorization: &str) -> Result<StatusCode, Error> {
        self.wait_for_slot().await?;
        Ok(self
            .connections
            .get(url.clone())
            .header(AUTHORIZATION, authorization)
            .send()
            .await
            .map_err(failure)?
            .status())
    }
}

fn failure(error: reqwest::Error) -> Error {
    Error::Source(root_cause(&error.without_url()))
}
