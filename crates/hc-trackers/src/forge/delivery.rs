//! A forge's webhook.

use hc_provider::{Hint, Webhook};
use serde_json::Value;

use super::{Forge, Part};
use crate::signature::is_signed;

const SIGNATURES: [&str; 3] = ["x-hub-signature-256", "x-gitea-signature", "x-forgejo-signature"];

impl Webhook for Forge {
    fn open(&self, secret: &str, header: &dyn Fn(&str) -> Option<String>, body: &[u8]) -> Option<Vec<Hint>> {
        SIGNATURES.into_iter().find_map(header).filter(|signature| is_signed(body, signature, secret))?;
        let form = body.starts_with(b"payload=").then(|| url::form_urlencoded::parse(body).next()).flatten();
        let payload: Value =
            hc_json::parse(form.as_ref().map_or(body, |(_, json)| json.as_bytes())).unwrap_or_default();
        let Some(name) = payload["repository"]["full_name"].as_str() else { return Some(Vec::new()) };
        let key = |part| match part {
            Part::Issues => {
                ["issue", "pull_request", "blocked_issue"].iter().find_map(|key| payload[key]["number"].as_u64())
            }
            Part::Comments => payload["comment"]["id"].as_u64().filter(|_| payload["issue"].is_object()),
        };
        let hint = |part: &Part| Hint::new(self.site.address(*part, name), key(*part).map(|key| key.to_string()));
        let mut hints: Vec<Hint> = self.parts.iter().map(hint).collect();
        // The issue may block one in any repository.
        if self.following.dependencies && matches!(payload["action"].as_str(), Some("closed" | "reopened" | "deleted"))
        {
            hints.push(Hint::new(format!("{}:", self.site.prefix(Part::Issues)), None));
        }
        Some(hints)
    }
}
