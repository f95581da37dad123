//! Refuses a record that is too large before it is parsed, which would take some forty times its size in memory.

use super::snapshot::MAX_RECORD_BYTES;
use crate::Mapping;

/// Checks each list and map that is as deep in `json` as its records are. Text that is no JSON passes, for the parser to refuse.
pub(super) fn check(json: &[u8], mapping: &Mapping) -> Result<(), String> {
    let depth_of_list = mapping.items.as_ref().map(|path| path.split('.').count());
    let mut depth = 0_usize;
    let mut depth_of_records = 0;
    let mut size = 0;
    for byte in Significant::new(json) {
        if depth == 0 {
            depth_of_records = depth_of_list.map_or(usize::from(byte == b'['), |depth| depth + 1);
        }
        size = if depth > depth_of_records { size + 1 } else { 0 };
        if size > MAX_RECORD_BYTES {
            return Err(format!("a record is refused: it is over the limit of {} MiB", MAX_RECORD_BYTES >> 20));
        }
        match byte {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Ok(())
}

/// The bytes of JSON without the blanks between its values. Each character of a string, escaped or not, is at least one `"`.
struct Significant<'a> {
    bytes: std::slice::Iter<'a, u8>,
    is_in_string: bool,
}

impl<'a> Significant<'a> {
    fn new(json: &'a [u8]) -> Self {
        Self { bytes: json.iter(), is_in_string: false }
    }
}

impl Iterator for Significant<'_> {
    type Item = u8;

    fn next(&mut self) -> Option<u8> {
        if !self.is_in_string {
            let byte = *self.bytes.find(|byte| !byte.is_ascii_whitespace())?;
            self.is_in_string = byte == b'"';
            return Some(byte);
        }
        match *self.bytes.next()? {
            b'"' => self.is_in_string = false,
            // Such as `\u00e9`, with its four digits.
            b'\\' if self.bytes.next() == Some(&b'u') => _ = self.bytes.nth(3),
            _ => {}
        }
        Some(b'"')
    }
}
