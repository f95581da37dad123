//! The limit on a run's `output`.

use hc_diff::Attrs;
use serde_json::Value;

pub(super) const MAX_OUTPUT_BYTES: usize = 64 << 10;

/// The length of an output as JSON. It is kept in step, since a file may have millions of lines that each set one value.
#[derive(Clone, Copy)]
pub(super) struct OutputSize(usize);

impl OutputSize {
    pub(super) fn of(output: &Attrs) -> Self {
        Self("{".len() + output.iter().map(|(key, value)| entry_size(key, value)).sum::<usize>())
    }

    /// The size once `entries` are set in `output`, or `None` if that is over the limit.
    pub(super) fn after(self, output: &Attrs, entries: &Attrs) -> Option<Self> {
        let added: usize = entries.iter().map(|(key, value)| entry_size(key, value)).sum();
        let replaced: usize = entries.keys().filter_map(|key| Some(entry_size(key, output.get(key)?))).sum();
        let size = self.0 + added - replaced;
        (size <= MAX_OUTPUT_BYTES).then_some(Self(size))
    }
}

/// With the comma or the closing brace that follows it.
fn entry_size(key: &str, value: &Value) -> usize {
    Value::from(key).to_string().len() + ":".len() + value.to_string().len() + ",".len()
}

#[test]
fn an_output_may_be_exactly_as_long_as_the_limit() {
    let entry = |key: &str, length: usize| Attrs::from_iter([(key.to_owned(), "x".repeat(length).into())]);
    let output = Attrs::from_iter(entry("a", 1).into_iter().chain(entry("b", 60_000)));
    let room = MAX_OUTPUT_BYTES - r#"{"a":"x","b":""}"#.len();
    assert!(OutputSize::of(&output).after(&output, &entry("b", room)).is_some());
    assert!(OutputSize::of(&output).after(&output, &entry("b", room + 1)).is_none());
}
