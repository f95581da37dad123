//! Anthropic's Messages API, which Claude Code speaks, and others can.

use serde_json::{Value, json};

use super::{Model, Step, error_reply, event_stream, tool_call};
use crate::Reply;

pub(super) fn answer(step: &Step, number: usize, request: &Value) -> Reply {
    let call = |name: &str, input: Value| {
        let block = json!({ "type": "tool_use", "id": format!("toolu_{number}"), "name": name, "input": {} });
        (block, json!({ "type": "input_json_delta", "partial_json": input.to_string() }), "tool_use")
    };
    let (block, delta, stop_reason) = match step {
        Step::Say(words) => {
            (json!({ "type": "text", "text": "" }), json!({ "type": "text_delta", "text": words }), "end_turn")
        }
        Step::Shell(_) | Step::Write(..) | Step::Tool(..) | Step::Mcp(..) => {
            let (name, input) = tool_call(step, request).expect("a call");
            call(&name, input)
        }
        Step::Error(401, message) => return error(401, "authentication_error", message),
        Step::Error(status, message) => return error(*status, "invalid_request_error", message),
        Step::UsageLimit(reset) => {
            return error(429, "rate_limit_error", "usage limit reached")
                .header("retry-after", reset - jiff::Timestamp::now().as_second())
                .header("anthropic-ratelimit-unified-status", "rejected")
                .header("anthropic-ratelimit-unified-reset", reset)
                .header("anthropic-ratelimit-unified-representative-claim", "five_hour");
        }
    };
    let message = json!({
        "id": format!("msg_{number}"),
        "type": "message",
        "role": "assistant",
        "model": request["model"],
        "content": [],
        "usage": { "input_tokens": Model::INPUT_TOKENS, "output_tokens": 1 },
    });
    event_stream(&[
        json!({ "type": "message_start", "message": message }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": stop_reason }, "usage": { "output_tokens": Model::OUTPUT_TOKENS } }),
        json!({ "type": "message_stop" }),
    ])
}

fn error(status: u16, kind: &str, message: &str) -> Reply {
    error_reply(status, json!({ "type": "error", "error": { "type": kind, "message": message } }))
}
