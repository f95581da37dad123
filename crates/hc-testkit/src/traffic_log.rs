//! A record of what an imitation was asked and what it answered, which CI holds against what its service's makers publish.

use std::collections::HashSet;
use std::fs::File;
use std::io::Write;
use std::sync::{LazyLock, Mutex};

use serde_json::{Value, json};

use crate::{Reply, Request, lock};

/// What has been recorded, without its digits. A thousand issues that differ only in numbers are one.
static SEEN: LazyLock<Mutex<HashSet<String>>> = LazyLock::new(Mutex::default);

/// Appends to the file of this service in the folder that `HC_TEST_TRAFFIC` names, if that is set.
pub(crate) fn record(service: &str, request: &Request, reply: &Reply) {
    let Some(folder) = std::env::var_os("HC_TEST_TRAFFIC") else { return };
    let path = std::path::Path::new(&folder).join(format!("{service}.jsonl"));
    // What other clients ask is no business of hardcopy's, and neither git nor a file's host is a part of an API.
    let is_from_hardcopy = request.header("user-agent").is_some_and(|agent| agent.starts_with("hardcopy/"));
    if !is_from_hardcopy || [".git/", "/storage/", "/_edge/"].iter().any(|part| request.url.path().contains(part)) {
        return;
    }
    let is_new = |value: &Value| lock(&SEEN).insert(value.to_string().replace(|c: char| c.is_ascii_digit(), ""));
    let mut answer: Value = serde_json::from_str(&reply.body).unwrap_or_default();
    if let Value::Array(items) = &mut answer {
        items.retain(is_new);
    }
    let exchange = json!({
        "method": request.method,
        "path": request.url.path(),
        "query": request.url.query_pairs().collect::<Vec<_>>(),
        "body": serde_json::from_slice::<Value>(&request.body).unwrap_or_default(),
        "status": reply.status,
        "status_name": reqwest::StatusCode::from_u16(reply.status).ok().and_then(|status| status.canonical_reason()),
        "answer": answer,
    });
    if is_new(&exchange) {
        let log = File::options().create(true).append(true).open(path);
        log.and_then(|mut log| log.write_all(format!("{exchange}\n").as_bytes())).expect("a writable file");
    }
}
