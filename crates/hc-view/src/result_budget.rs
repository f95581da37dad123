//! Limits the result of a query, which is held in memory, and may be far larger than the graph.

use serde_json::Value;

use crate::Error;

const MAX_ROWS: usize = 1_000_000;
const MAX_BYTES: usize = 512 << 20;

/// What a result has taken so far.
#[derive(Default)]
pub(crate) struct ResultBudget {
    rows: usize,
    bytes: usize,
}

impl ResultBudget {
    /// Counts a row before it is parsed, since a row from `collect` may be too large by itself.
    pub(crate) fn add_row(&mut self, json: &str) -> Result<(), Error> {
        self.rows += 1;
        if self.rows > MAX_ROWS {
            return Err(over("a million rows"));
        }
        self.add_bytes(size_when_parsed(json))
    }

    pub(crate) fn add_copies(&mut self, value: &Value, copies: usize) -> Result<(), Error> {
        if copies == 0 {
            return Ok(());
        }
        self.add_bytes(size_when_parsed(&value.to_string()).saturating_mul(copies))
    }

    fn add_bytes(&mut self, bytes: usize) -> Result<(), Error> {
        self.bytes = self.bytes.saturating_add(bytes);
        if self.bytes > MAX_BYTES { Err(over(&format!("{} MiB", MAX_BYTES >> 20))) } else { Ok(()) }
    }
}

fn over(limit: &str) -> Error {
    Error::query(0..0, format!("the result is over the limit of {limit}; narrow it, or add `LIMIT`"))
}

/// About how much memory the JSON takes as values: its text, and a `Value` for each item and each key.
fn size_when_parsed(json: &str) -> usize {
    let mut values = 1;
    let mut is_in_string = false;
    let mut bytes = json.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => is_in_string = !is_in_string,
            b'[' | b'{' | b',' | b':' if !is_in_string => values += 1,
            _ => {}
        }
    }
    json.len() + values * size_of::<Value>()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_million_rows_fit_and_no_more() {
        let mut budget = ResultBudget::default();
        assert_eq!((0..MAX_ROWS).try_for_each(|_| budget.add_row("[1,2]")), Ok(()));
        assert_eq!(budget.add_row("[1,2]"), Err(over("a million rows")));
    }

    #[test]
    fn signs_in_a_string_are_not_counted_as_values() {
        assert_eq!(size_when_parsed(r#"["a\",[{:", 1]"#), size_when_parsed(r#"["abcdefg", 1]"#));
    }
}
