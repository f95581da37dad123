//! OpenAI's chat completions, which local servers and gateways speak.

use serde_json::{Value, json};

use super::{Model, Step, error_reply, event_stream, tool_call};
use crate::Reply;

pub(super) fn answer(step: &Step, number: usize, request: &Value) -> Reply {
    let (delta, finish_reason) = match (step, tool_call(step, request)) {
        (_, Some((name, arguments))) => {
            let function = json!({ "name": name, "arguments": arguments.to_string() });
            let call = json!({ "index": 0, "id": format!("call_{number}"), "type": "function", "function": function });
            (json!({ "role": "assistant", "tool_calls": [call] }), "tool_calls")
        }
        (Step::Say(words), _) => (json!({ "role": "assistant", "content": words }), "stop"),
        (Step::Error(status, message), _) => return error_reply(*status, json!({ "error": { "message": message } })),
        _ => return error_reply(429, json!({ "error": { "message": "You exceeded your current quota" } })),
    };
    let chunk = |choices: Value| json!({ "id": format!("chat_{number}"), "object": "chat.completion.chunk", "created": 0, "model": request["model"], "choices": choices });
    let mut chunks = vec![
        chunk(json!([{ "index": 0, "delta": delta }])),
        chunk(json!([{ "index": 0, "delta": {}, "finish_reason": finish_reason }])),
    ];
    if request["stream_options"]["include_usage"] == true {
        let total = Model::INPUT_TOKENS + Model::OUTPUT_TOKENS;
        chunks.push_mut(chunk(json!([])))["usage"] = json!({ "prompt_tokens": Model::INPUT_TOKENS, "completion_tokens": Model::OUTPUT_TOKENS, "total_tokens": total });
    }
    event_stream(&chunks)
}
