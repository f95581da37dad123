/// Has the same length as the escape that it replaces, so that an error's column stays right.
const REPLACEMENT: &[u8] = br"\ufffd";
const ESCAPE_BYTES: usize = REPLACEMENT.len();

/// Replaces each lone surrogate, such as a `\uD83D` without its second half.
pub(crate) fn mend(json: &mut [u8]) {
    let mut at = 0;
    while let Some(distance) = json.iter().skip(at).position(|byte| *byte == b'\\') {
        at += distance;
        at += match (code_unit(json, at), code_unit(json, at + ESCAPE_BYTES)) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => 2 * ESCAPE_BYTES,
            (Some(0xD800..=0xDFFF), _) => {
                json[at..at + ESCAPE_BYTES].copy_from_slice(REPLACEMENT);
                ESCAPE_BYTES
            }
            // The escaped character may be another backslash, which begins no escape.
            _ => 2,
        };
    }
}

/// The number in the `\uXXXX` at this offset, if one stands there.
fn code_unit(json: &[u8], at: usize) -> Option<u16> {
    let digits = json.get(at..at + ESCAPE_BYTES)?.strip_prefix(br"\u")?;
    u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}
