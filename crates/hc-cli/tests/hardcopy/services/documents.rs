//! Jira's documents, to Markdown and back.

use hc_testkit::{Board, Service, needed};
use serde_json::{Value, json};

use super::mirroring;
use crate::support::*;

const ECHO: &str = "{ name: echo, limit: none, steps: [{ run: 'hardcopy report --summary=\"$(cat text)\"' }, { comment: '{{run.summary}}' }] }";
const MARKDOWN: &str = "# Plan\n\nSee **bold**, *thin*, ~~gone~~, `a<b` and [docs](https://example.com/a).\nNext line.\n\n\
    - one\n\n  1. inner\n- two\n\n> quoted\n\n```rust\nlet x = \"*\";\n```\n\n---";

#[test]
fn markdown_comes_back_as_it_was_sent() {
    let board = Board::start(Service::Jira);
    board.open("ada", "Echo", &[]);
    let project = mirroring(&board, "comments: true", ECHO);
    project.write("text", MARKDOWN);
    project.run("run echo HUM-1 --wait").exits(0);
    project.settle("");
    let body = query(&project, "MATCH (c:jira.Comment) RETURN c.body AS body")[0]["body"].take();
    assert_eq!(text(&body).split("\n\n<!-- hardcopy:").next(), Some(MARKDOWN));
}

#[test]
fn no_text_of_a_document_is_lost_or_becomes_markup() {
    let words = |text: &str| json!({ "type": "text", "text": text });
    let of = |kind: &str, content: Value| json!({ "type": kind, "content": content });
    let cell = |text| of("tableCell", json!([of("paragraph", json!([words(text)]))]));
    let document = json!({ "type": "doc", "content": [
        of("paragraph", json!([words("<!-- shown --> for "), { "type": "mention", "attrs": { "id": "1", "text": "@Ada" } }])),
        of("fromTheFuture", json!([of("paragraph", json!([words("Unknown")]))])),
        of("table", json!([of("tableRow", json!([cell("a|b"), cell("c")]))])),
        of("taskList", json!([{ "type": "taskItem", "attrs": { "state": "DONE" }, "content": [words("Ticked")] }])),
        { "type": "blockCard", "attrs": { "url": "https://example.com" } },
    ] });
    let board = Board::start(Service::Jira);
    board.open("ada", "Rich", &[]).rewrite("ada", &document.to_string());
    let body = mirroring(&board, "", "").json("show HUM-1")["attrs"]["body"].take();
    assert_eq!(
        body,
        "\\<!-- shown --> for @Ada\n\nUnknown\n\n| a\\|b | c |\n|---|---|\n\n- [x] Ticked\n\nhttps://example.com"
    );
}

#[test]
#[ignore = "needs the schema of Jira's documents"]
fn any_markdown_becomes_a_valid_document() {
    const PIECES: [&str; 20] = [
        "\n",
        "\n",
        "\n\n",
        "word",
        " ",
        "- ",
        "1. ",
        "> ",
        "# ",
        "  ",
        "```\n",
        "`",
        "**",
        "*",
        "~~",
        "---\n",
        "<b>",
        "[a](https://a.example)",
        "![](x)",
        "https://b.example",
    ];
    let board = Board::start(Service::Jira);
    let card = board.open("ada", "Echo", &[]);
    let project = mirroring(&board, "", ECHO);
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..12 {
        let mut paragraph = || (0..12).map(|_| PIECES[rng.usize(..PIECES.len())]).collect::<String>();
        project.write("text", (0..40).map(|_| paragraph()).collect::<Vec<_>>().join("\n\n"));
        project.run("run echo HUM-1 --wait").exits(0);
    }
    let mut check = project.command(needed("HC_TEST_CHECK_JSONSCHEMA"));
    check.args(["--schemafile", &needed("HC_TEST_ADF_SCHEMA")]);
    for (index, document) in card.comments().iter().enumerate() {
        project.write(&format!("{index}.json"), document);
        check.arg(format!("{index}.json"));
    }
    project.start(&mut check).wait().exits(0);
}
