//! Answers that are no JSON.

use reqwest::StatusCode;
use reqwest::header::{AUTHORIZATION, LOCATION};
use url::Url;

use super::{HttpClient, is_loopback, root_cause};
use crate::Error;

const MAX_DOWNLOAD_BYTES: usize = 256 << 20;

impl HttpClient {
    /// The last so many bytes of a text. It may be kept on another host, which is sent no token.
    pub async fn download_end(&self, url: &Url, bytes: usize) -> Result<String, Error> {
        self.wait_for_slot().await?;
        let mut reply =
            self.connections.get(url.clone()).headers(self.headers.clone()).send().await.map_err(failure)?;
        let target = reply.headers().get(LOCATION).and_then(|location| url.join(location.to_str().ok()?).ok());
        let is_safe = |target: &Url| if is_loopback(target) { is_loopback(url) } else { target.scheme() == "https" };
        if let Some(target) = target.filter(is_safe) {
            reply = self.connections.get(target).send().await.map_err(failure)?;
        }
        if reply.status() != StatusCode::OK {
            return Err(Error::Source(format!("{} answered {}", self.origin(), reply.status())));
        }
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
