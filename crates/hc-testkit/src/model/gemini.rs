//! The Gemini API, which Gemini CLI speaks.

use serde_json::{Value, json};

use super::{Model, Step, error_reply, event_stream};
use crate::Reply;

pub(super) fn answer(step: &Step, _number: usize, _request: &Value) -> Reply {
    let call = |name: &str, arguments: &Value| json!({ "functionCall": { "name": name, "args": arguments } });
    let part = match step {
        Step::Say(words) => json!({ "text": words }),
        Step::Shell(command) => call("run_shell_command", &json!({ "command": command })),
        Step::Write(path, line) => call("write_file", &json!({ "file_path": path, "content": format!("{line}\n") })),
        Step::Tool(name, arguments) => call(name, arguments),
        Step::Mcp(server, tool, arguments) => call(&format!("mcp_{server}_{tool}"), arguments),
        Step::Error(status, message) => {
            return error_reply(*status, json!({ "error": { "code": status, "message": message } }));
        }
        // This API names no time for the end of a daily quota.
        Step::UsageLimit(_) => {
            let violations = json!([{ "quotaId": "GenerateRequestsPerDayPerProjectPerModel" }]);
            let details = json!([{ "@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": violations }]);
            let error = json!({ "code": 429, "message": "quota", "status": "RESOURCE_EXHAUSTED", "details": details });
            return error_reply(429, json!({ "error": error }));
        }
    };
    event_stream(&[json!({
        "candidates": [{ "content": { "role": "model", "parts": [part] }, "finishReason": "STOP" }],
        "usageMetadata": {
            "promptTokenCount": Model::INPUT_TOKENS,
            "candidatesTokenCount": Model::OUTPUT_TOKENS,
            "totalTokenCount": Model::INPUT_TOKENS + Model::OUTPUT_TOKENS,
        },
    })])
}
