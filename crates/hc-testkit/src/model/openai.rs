//! OpenAI's Responses API, which Codex speaks.

use serde_json::{Value, json};

use super::{Model, Step, error_reply, event_stream};
use crate::Reply;

pub(super) fn answer(step: &Step, number: usize, _request: &Value) -> Reply {
    let call_id = format!("call_{number}");
    let call = |name: &str, arguments: &Value| json!({ "type": "function_call", "call_id": call_id, "name": name, "arguments": arguments.to_string() });
    let item = match step {
        Step::Say(words) => {
            let content = json!([{ "type": "output_text", "text": words }]);
            json!({ "type": "message", "id": format!("msg_{number}"), "role": "assistant", "content": content })
        }
        Step::Shell(command) => call("exec_command", &json!({ "cmd": command, "login": false })),
        Step::Write(path, line) => {
            let patch = format!("*** Begin Patch\n*** Add File: {path}\n+{line}\n*** End Patch\n");
            json!({ "type": "custom_tool_call", "call_id": call_id, "name": "apply_patch", "input": patch })
        }
        Step::Tool(name, arguments) => call(name, arguments),
        Step::Mcp(server, tool, arguments) => {
            let mut item = call(tool, arguments);
            item["namespace"] = format!("mcp__{server}").into();
            item
        }
        Step::Error(status, message) => return error_reply(*status, json!({ "error": { "message": message } })),
        Step::UsageLimit(reset) => {
            return error_reply(429, json!({ "error": { "type": "usage_limit_reached", "resets_at": reset } }));
        }
    };
    let id = format!("resp_{number}");
    let usage = json!({
        "input_tokens": Model::INPUT_TOKENS,
        "output_tokens": Model::OUTPUT_TOKENS,
        "total_tokens": Model::INPUT_TOKENS + Model::OUTPUT_TOKENS,
    });
    event_stream(&[
        json!({ "type": "response.created", "response": { "id": id } }),
        json!({ "type": "response.output_item.done", "item": item }),
        json!({ "type": "response.completed", "response": { "id": id, "usage": usage } }),
    ])
}
