/// How much of the text is quoted on each side of a mistake.
const QUOTED_BYTES: usize = 30;

/// Why some text is not the JSON that was expected.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message} at line {line} column {column}, near `{quote}`")]
#[non_exhaustive]
pub struct Error {
    /// What is wrong.
    pub message: String,
    /// The line of the mistake, from 1.
    pub line: usize,
    /// Its column, in bytes.
    pub column: usize,
    /// The text around it, on one line.
    pub quote: String,
}

impl Error {
    pub(crate) fn new(cause: &serde_json::Error, json: &[u8]) -> Self {
        let line = cause.line();
        let column = cause.column();
        let message = cause.to_string();
        let message = message.strip_suffix(&format!(" at line {line} column {column}")).unwrap_or(&message);
        // The parser's words for its limit do not say what is limited.
        let message = if message == "recursion limit exceeded" { "nested more than 127 deep" } else { message };

        let earlier_lines = json.split_inclusive(|byte| *byte == b'\n').take(line.saturating_sub(1));
        let offset = (earlier_lines.map(<[u8]>::len).sum::<usize>() + column).min(json.len());
        let around = &json[offset.saturating_sub(QUOTED_BYTES)..json.len().min(offset + QUOTED_BYTES)];
        let quote = String::from_utf8_lossy(around).split_whitespace().collect::<Vec<_>>().join(" ");
        Self { message: message.to_owned(), line, column, quote }
    }
}
