//! Counting an answer's tokens as it passes.

use serde_json::Value;

use super::{Api, Call};

/// A usual figure for English and for code.
const BYTES_PER_TOKEN: u64 = 4;
/// An event or a whole answer that is longer is not read, and its tokens are then estimated.
const MAX_PENDING_BYTES: usize = 32 << 20;

/// The tokens of one call. None is in two of these.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// Sent to the model, and no part of a cache.
    pub input: u64,
    /// Read from a cache.
    pub cache_read: u64,
    /// Written to a cache for some minutes.
    pub cache_write: u64,
    /// Written to a cache for an hour.
    pub long_cache_write: u64,
    /// Written by the model, its reasoning included.
    pub output: u64,
}

impl Usage {
    /// All of them together.
    pub fn total(self) -> u64 {
        [self.input, self.cache_read, self.cache_write, self.long_cache_write, self.output]
            .into_iter()
            .fold(0, u64::saturating_add)
    }
}

pub(super) struct Counter {
    call: Call,
    request_bytes: u64,
    events: u64,
    /// Whether the answer has given its last figures.
    is_complete: bool,
    /// The line that is arriving, or all that has arrived of an answer that is no stream.
    pending: Vec<u8>,
    is_stream: Option<bool>,
}

impl Counter {
    pub(super) fn new(api: Api, model: String, request_bytes: usize) -> Self {
        let call = Call { api, model, usage: Usage::default(), is_estimate: false };
        Self {
            call,
            request_bytes: request_bytes as u64,
            events: 0,
            is_complete: false,
            pending: Vec::new(),
            is_stream: None,
        }
    }

    pub(super) fn read(&mut self, bytes: &[u8]) {
        self.is_stream = self.is_stream.or(bytes.trim_ascii_start().first().map(|first| !b"{[".contains(first)));
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            if self.pending.len() < MAX_PENDING_BYTES {
                self.pending.extend(piece);
            }
            if self.is_stream == Some(true) && piece.ends_with(b"\n") {
                self.read_pending();
            }
        }
    }

    /// What an answer that was cut off has not told is estimated: its input by the request's size, and its output by its events.
    pub(super) fn finish(mut self) -> Call {
        self.read_pending();
        if !self.is_complete {
            let usage = &mut self.call.usage;
            if usage.total() == usage.output {
                usage.input = self.request_bytes / BYTES_PER_TOKEN;
            }
            usage.output = usage.output.max(self.events * BYTES_PER_TOKEN);
            self.call.is_estimate = true;
        }
        self.call
    }

    fn read_pending(&mut self) {
        let pending = std::mem::take(&mut self.pending);
        let json = if self.is_stream == Some(true) { pending.strip_prefix(b"data:") } else { Some(&pending[..]) };
        match json.and_then(|json| serde_json::from_slice(json).ok()) {
            Some(Value::Array(events)) => events.iter().for_each(|event| self.read_event(event)),
            Some(event) => self.read_event(&event),
            None => {}
        }
    }

    fn read_event(&mut self, event: &Value) {
        self.events += 1;
        let holder = [&event["message"], &event["response"]].into_iter().find(|part| part.is_object()).unwrap_or(event);
        let figures = if self.call.api == Api::Google { &holder["usageMetadata"] } else { &holder["usage"] };
        if !figures.is_object() {
            return;
        }
        let count = |pointers: &[&str]| pointers.iter().find_map(|pointer| figures.pointer(pointer)?.as_u64());
        let usage = &mut self.call.usage;
        match self.call.api {
            // Each event has totals, and a later one may leave some out.
            Api::Anthropic => {
                let written =
                    count(&["/cache_creation_input_tokens"]).unwrap_or(usage.cache_write + usage.long_cache_write);
                usage.long_cache_write = count(&["/cache_creation/ephemeral_1h_input_tokens"])
                    .unwrap_or(usage.long_cache_write)
                    .min(written);
                usage.cache_write = written - usage.long_cache_write;
                usage.input = count(&["/input_tokens"]).unwrap_or(usage.input);
                usage.cache_read = count(&["/cache_read_input_tokens"]).unwrap_or(usage.cache_read);
                usage.output = count(&["/output_tokens"]).unwrap_or(usage.output);
                self.is_complete = event["type"] != "message_start";
            }
            Api::OpenAi => {
                usage.cache_read =
                    count(&["/input_tokens_details/cached_tokens", "/prompt_tokens_details/cached_tokens"])
                        .unwrap_or(0);
                usage.input = count(&["/input_tokens", "/prompt_tokens"]).unwrap_or(0).saturating_sub(usage.cache_read);
                usage.output = count(&["/output_tokens", "/completion_tokens"]).unwrap_or(0);
                self.is_complete = true;
            }
            Api::Google => {
                let sum =
                    |pointers: [&str; 2]| pointers.iter().filter_map(|it| count(&[it])).fold(0, u64::saturating_add);
                usage.cache_read = count(&["/cachedContentTokenCount"]).unwrap_or(0);
                usage.input = sum(["/promptTokenCount", "/toolUsePromptTokenCount"]).saturating_sub(usage.cache_read);
                usage.output = sum(["/candidatesTokenCount", "/thoughtsTokenCount"]);
                self.is_complete = event["candidates"][0]["finishReason"].is_string();
            }
        }
    }
}

/// Panics if the count of an answer depends on the pieces in which it arrives.
#[cfg(fuzzing)]
pub fn check_answer(answer: &[u8]) {
    for api in [Api::Anthropic, Api::OpenAi, Api::Google] {
        let [whole, bytewise] = [usize::MAX, 1].map(|size| {
            let mut counter = Counter::new(api, String::new(), 400);
            answer.chunks(size).for_each(|piece| counter.read(piece));
            counter.finish().usage
        });
        assert_eq!(whole, bytewise);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: &str = "event: message_start\r\ndata: {\"type\":\"message_start\",\"message\":{\"usage\":{\"input_tokens\":5,\
        \"cache_read_input_tokens\":70,\"cache_creation_input_tokens\":30,\"cache_creation\":{\"ephemeral_1h_input_tokens\":10},\"output_tokens\":1}}}\r\n\r\n";

    #[test]
    fn each_form_of_answer_is_counted_wherever_it_is_cut_into_pieces() {
        let text = r#"data: {"type":"content_block_delta","delta":{"text":"data: {\"usage\":{\"output_tokens\":0}}"}}"#;
        let end = r#"data: {"type":"message_delta","usage":{"output_tokens":9}}"#;
        let google = r#"{"candidates":[{"finishReason":"STOP"}],"usageMetadata":{"promptTokenCount":75,"cachedContentTokenCount":70,"candidatesTokenCount":4,"thoughtsTokenCount":5}}"#;
        let responses = r#"data: {"response":{"usage":{"input_tokens":75,"input_tokens_details":{"cached_tokens":70},"output_tokens":9}}}"#;
        for (api, answer, expected, is_estimate) in [
            (Api::Anthropic, format!("{START}{text}\n\n{end}\n\n"), [5, 70, 20, 10, 9], false),
            (Api::Anthropic, format!("{START}{text}\n\n"), [5, 70, 20, 10, 8], true),
            (
                Api::Anthropic,
                "{\n\"type\":\"message\",\"usage\":{\"input_tokens\":5,\"output_tokens\":9}\n}".into(),
                [5, 0, 0, 0, 9],
                false,
            ),
            (Api::OpenAi, format!("{responses}\n\n"), [5, 70, 0, 0, 9], false),
            (
                Api::OpenAi,
                "data: {\"usage\":{\"prompt_tokens\":5,\"completion_tokens\":9}}\n\ndata: [DONE]\n".into(),
                [5, 0, 0, 0, 9],
                false,
            ),
            (Api::OpenAi, String::new(), [100, 0, 0, 0, 0], true),
            (Api::Google, format!("data: {google}\n\n"), [5, 70, 0, 0, 9], false),
            (Api::Google, format!("[{{}},\n{google}]"), [5, 70, 0, 0, 9], false),
        ] {
            for size in [1, 2, 7, 1000] {
                let mut counter = Counter::new(api, String::new(), 400);
                answer.as_bytes().chunks(size).for_each(|piece| counter.read(piece));
                let Call { usage, is_estimate: found, .. } = counter.finish();
                let counts = [usage.input, usage.cache_read, usage.cache_write, usage.long_cache_write, usage.output];
                assert_eq!((counts, found), (expected, is_estimate), "{answer}");
            }
        }
    }
}
