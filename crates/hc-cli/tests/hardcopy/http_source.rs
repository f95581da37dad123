//! The `http` provider.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use hc_testkit::{Project, Reply, Request, Server};
use serde_json::json;

use crate::support::*;

const SECRET: &str = "s3cret/key+";

/// A project whose server gives `answer` the number of the sync, from 0, and the request.
pub(crate) struct Api {
    pub(crate) project: Project,
    syncs: Arc<AtomicUsize>,
    requests: Arc<Mutex<Vec<Request>>>,
    _server: Server,
}

pub(crate) fn api(settings: &str, answer: impl Fn(usize, &Request) -> Reply + Send + Sync + 'static) -> Api {
    let syncs = Arc::<AtomicUsize>::default();
    let requests = Arc::<Mutex<Vec<Request>>>::default();
    let shared = (syncs.clone(), requests.clone());
    let server = Server::start(move |request| {
        shared.1.lock().expect("no panic").push(request.clone());
        answer(shared.0.load(SeqCst), request)
    });
    let project = project().env("KEY", SECRET);
    let hook = "{ name: log, on: { type: Item, created: true, updated: true, deleted: true }, run: 'record $HC_CHANGE_TYPE {{attrs.id}}' }";
    project.config(&format!(
        "sources: [{{ name: api, provider: http, type: Item, {} }}]\nhooks: [{hook}]",
        settings.replace("URL", &server.url())
    ));
    Api { project, syncs, requests, _server: server }
}

impl Api {
    /// Returns what the sync printed, and its requests.
    #[track_caller]
    pub(crate) fn sync(&self, flags: &str, code: i32) -> (hc_testkit::Output, Vec<Request>) {
        let output = self.project.run(&format!("sync --wait {flags}")).exits(code);
        self.syncs.fetch_add(1, SeqCst);
        (output, std::mem::take(&mut *self.requests.lock().expect("no panic")))
    }
}

#[test]
fn an_etag_spares_the_reading() {
    let api = api("url: 'URL'", |_, request| match request.header("if-none-match") {
        Some("\"1\"") => Reply::new(304, ""),
        _ => Reply::new(200, json!([{ "id": 1 }])).header("etag", "\"1\""),
    });
    api.sync("", 0);
    assert_eq!(api.sync("", 0).1[0].header("if-none-match"), Some("\"1\""));
    assert_eq!(api.project.nodes(), 1);
}

#[test]
fn a_cursor_stays_one_value_in_a_url_and_in_a_body() {
    const CURSOR: &str = "a&b=c \"d\" #{{since}}";
    let api = api(
        "url: 'URL/?after={{cursor}}&n=1', body: { after: '{{cursor}}' }, cursor: next, items: all",
        |_, request| {
            Reply::new(
                200,
                if request.query("after").is_some() {
                    json!({ "all": [{ "id": 2 }] })
                } else {
                    json!({ "all": [{ "id": 1 }], "next": CURSOR })
                },
            )
        },
    );
    let sent = |request: &Request| {
        (request.method.clone(), request.query("after"), String::from_utf8_lossy(&request.body).into_owned())
    };
    let expected = [None, Some(CURSOR.to_owned())]
        .map(|cursor| ("POST".to_owned(), cursor.clone(), json!({ "after": cursor }).to_string()));
    assert_eq!(api.sync("", 0).1.iter().map(sent).collect::<Vec<_>>(), expected);
}

#[test]
fn since_overlaps_and_neither_deletes_nor_steps_back() {
    let api = api("url: 'URL/?after={{since}}', since: at", |sync, _| {
        let item = |id, minute, v| json!({ "id": id, "at": format!("2024-05-01T14:{minute}:00.000+0200"), "v": v });
        let syncs = [
            json!([item(1, 10, 0), item(2, 30, 0)]),
            json!([item(1, 25, 1)]),
            json!([item(1, 10, 0)]),
            json!([item(1, 25, 1)]),
        ];
        Reply::new(200, &syncs[sync])
    });
    let asked = ["", "", "", "--full"].map(|flags| api.sync(flags, 0).1[0].query("after").unwrap());
    assert_eq!(asked, ["1970-01-01T00:00:00Z", "2024-05-01T12:20:00Z", "2024-05-01T12:20:00Z", "1970-01-01T00:00:00Z"]);
    assert_eq!(api.project.ran(), ["updated 1", "deleted 2"]);
}

#[test]
fn a_record_that_slips_between_pages_is_not_deleted() {
    let requests = AtomicUsize::new(0);
    let api = api("url: 'URL'", move |_, request| match (requests.fetch_add(1, SeqCst), request.query("page")) {
        (_, None) => Reply::new(200, json!([{ "id": 1 }])).header("link", "</?page=2>; rel=\"next\""),
        (3, _) => Reply::new(200, json!([{ "id": 1 }])),
        _ => Reply::new(200, json!([{ "id": 2 }])),
    });
    assert_eq!([api.sync("", 0).1.len(), api.sync("", 0).1.len()], [2, 4]);
    assert_eq!((api.project.nodes(), api.project.ran().len()), (2, 0));
}

#[test]
fn an_error_inside_a_200_is_an_error() {
    let api = api("url: 'URL', items: data", |sync, _| {
        let failures = [
            json!({ "data": [], "errors": [{ "message": "expired" }] }),
            json!({ "ok": false, "error": "expired", "data": [] }),
            json!({ "data": null }),
        ];
        Reply::new(
            200,
            if sync == 0 { json!({ "data": [{ "id": 1 }], "errors": [] }) } else { failures[sync - 1].clone() },
        )
    });
    api.sync("", 0);
    ["expired", "expired", "no list at `data`"].iter().for_each(|complaint| drop(api.sync("", 1).0.says(complaint)));
    assert_eq!(api.project.nodes(), 1);
}

#[test]
fn a_secret_is_in_no_message_log_or_store() {
    let api = api("url: 'URL/${KEY}?key=${KEY}', headers: { X-Key: 'Bearer ${KEY}' }", |sync, request| match sync {
        0 => Reply::new(200, json!([{ "id": 1 }])).header("etag", "\"1\""),
        1 => Reply::error(401, &format!("{} is wrong for {}", request.header("x-key").unwrap(), request.url)),
        2 => Reply::new(200, json!({ "error": format!("no {SECRET}") })),
        _ => Reply::reset(),
    });
    for code in [0, 1, 1, 1] {
        let (output, requests) = api.sync("-v", code);
        assert_eq!(requests[0].header("x-key"), Some(&*format!("Bearer {SECRET}")));
        assert!(!(output.stdout + &output.stderr + &api.project.run("status").stdout).contains("s3cret"));
    }
    api.project.shell("grep -r s3cret .hardcopy").exits(1);
    api.project.shell(r#"KEY= "$HARDCOPY" sync"#).exits(2).says("KEY is not set");
    api.project.shell(r#"KEY= "$HARDCOPY" status"#).exits(0);
}

#[test]
fn cursors_in_a_circle_end() {
    api("url: 'URL/?c={{cursor}}', cursor: next, items: all", |_, _| {
        Reply::new(200, json!({ "all": [], "next": "same" }))
    })
    .sync("", 1)
    .0
    .says("in a circle");
}

#[test]
fn half_a_surrogate_pair_is_mended_and_an_error_quotes_its_place_without_a_secret() {
    let api = api("url: 'URL', headers: { key: '${KEY}' }", |sync, _| match sync {
        0 => Reply::new(200, r#"[{ "id": 1, "title": "x \ud83d" }]"#),
        _ => Reply::new(200, format!(r#"[{{ "echo": "{SECRET}", "id":           oops }}]"#)),
    });
    api.sync("", 0);
    assert_eq!(api.project.json("show api:1")["attrs"]["title"], "x \u{fffd}");
    let said = api.sync("", 1).0.says("oops }]`").stderr;
    assert!(!said.contains("key+"), "{said}");
}

#[test]
fn two_sources_on_one_server_each_have_their_own_timeout() {
    let hasty_requests = AtomicUsize::new(0);
    let server = Server::start(move |request| {
        if request.url.path() == "/hasty" {
            hasty_requests.fetch_add(1, SeqCst);
            return Reply::stall();
        }
        hc_testkit::eventually("the hasty source has timed out thrice", || hasty_requests.load(SeqCst) == 4);
        Reply::new(200, "[]")
    });
    let source = |name, timeout| {
        format!(
            "{{ name: {name}, provider: http, type: T, url: '{}/{name}', sync: {{ timeout: {timeout} }} }}",
            server.url()
        )
    };
    let project = project();
    project.config(&format!("sources: [{}, {}]", source("patient", "1h"), source("hasty", "50ms")));
    let errors = project.run("--json sync").exits(1).json()["errors"].take();
    assert_eq!(errors.as_array().map(Vec::len), Some(1), "{errors}");
    assert!(text(&errors[0]).starts_with("hasty") && text(&errors[0]).contains("timed out"), "{errors}");
}
