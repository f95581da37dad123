//! The official Python SDK's client, in each generation of the protocol.

use hc_testkit::needed;
use serde_json::json;

use super::READING_TOOLS;
use crate::support::*;

#[test]
#[ignore = "needs the MCP SDK for Python"]
fn it_lists_and_calls_the_tools() {
    for mode in ["legacy", "auto"] {
        let (_github, issue, project) = with_issue(&label_hook("go", "run: 'true'"));
        let mut python = project.command(needed("HC_TEST_MCP_PYTHON"));
        python.arg(in_repository("crates/hc-cli/tests/mcp_client.py")).arg(mode);
        let seen = project.start(&mut python).wait().exits(0).json();

        assert_eq!(text(&seen["version"]) >= "2026", mode == "auto", "{seen}");
        assert_eq!(seen["tools"], json!([&READING_TOOLS[..], &["comment"]].concat()));
        assert_eq!(seen["errors"], json!([false, true, false]));
        assert_has(&seen["texts"][0], "<untrusted>\n{\"rows\":[{\"i.title\":\"Dark mode\"}]}\n</untrusted>");
        assert_has(&seen["texts"][1], "^");
        assert_eq!(comments(&issue), ["Hello"]);
    }
}
