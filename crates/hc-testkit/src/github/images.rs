//! Images that people have pasted, as an Enterprise Server keeps them.

use serde_json::Value;

use super::checks::rest::STORAGE;
use crate::{Reply, Request};

/// A PNG of one pixel.
pub const IMAGE: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\0\0\0\0\x3a\x7e\x9b\x55\
    \0\0\0\nIDAT\x78\x9c\x63\x60\0\0\0\x02\0\x01\x48\xaf\xa4\x71\0\0\0\0IEND\xae\x42\x60\x82";
const ATTACHMENTS: &str = "https://github.com/user-attachments/assets/";

/// Adds `body_html`, if the request asks for it. That has nothing but the images.
pub(super) fn with_html(request: &Request, mut reply: Reply) -> Reply {
    if request.header("accept").is_none_or(|kind| !kind.ends_with("full+json")) {
        return reply;
    }
    let mut json: Value = serde_json::from_str(&reply.body).unwrap_or_default();
    let texts = if let Value::Array(items) = &mut json { items.iter_mut().collect() } else { vec![&mut json] };
    for text in texts {
        let links = text["body"].as_str().unwrap_or_default().split("](").skip(1);
        let images: Vec<String> = links.filter_map(|rest| Some(tag(request, rest.split_once(')')?.0))).collect();
        text["body_html"] = images.concat().into();
    }
    reply.body = json.to_string();
    reply
}

fn tag(request: &Request, link: &str) -> String {
    let own = request.url.origin().ascii_serialization();
    let signed = link.strip_prefix(ATTACHMENTS).map(|id| format!("{own}/{STORAGE}/files/{id}?a=1&amp;token=signed"));
    format!(r#"<img alt="" src="{}">"#, signed.as_deref().unwrap_or(link))
}
