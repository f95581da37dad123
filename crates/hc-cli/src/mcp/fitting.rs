//! Cuts data to the size of an answer.

use std::ops::Range;

use serde_json::{Map, Value};

use super::answer::escaped;

/// Under what each host passes on to its model uncut.
pub(super) const MAX_DATA_BYTES: usize = 24_000;
/// For one of several items, so that a long one does not crowd out the others.
const MAX_ITEM_BYTES: usize = 4_000;
/// For a piece of a long text, which leaves room for the keys around it.
const MAX_EXCERPT_BYTES: usize = 20_000;
const MIN_TEXT_CHARS: usize = 50;
const MIN_LIST_ITEMS: usize = 5;
const MIN_MAP_ENTRIES: usize = 50;
/// The most that escaping makes of one character.
const MAX_ESCAPED_CHAR_BYTES: usize = 12;

pub(super) struct Fitted {
    pub(super) value: Value,
    pub(super) is_cut: bool,
}

/// The first items of a list.
pub(super) struct Page {
    pub(super) items: Vec<Value>,
    pub(super) has_cut_item: bool,
}

/// `value` with its longest texts, lists and maps cut until it takes at most `max_bytes`. Each cut is marked.
pub(super) fn fit(value: Value, max_bytes: usize) -> Fitted {
    if size(&value) <= max_bytes {
        return Fitted { value, is_cut: false };
    }
    let lengths = std::iter::successors(Some(max_bytes), |length| Some(length * 3 / 4));
    let mut tries = lengths.take_while(|length| *length >= MIN_TEXT_CHARS).map(|length| shortened(&value, length));
    // What is too large even so, for its nesting, is given as the start of its JSON.
    let as_text = || cut_text(&value.to_string(), max_bytes / MAX_ESCAPED_CHAR_BYTES - MIN_TEXT_CHARS).into();
    Fitted { value: tries.find(|shorter| size(shorter) <= max_bytes).unwrap_or_else(as_text), is_cut: true }
}

/// As many of `items` as fit into an answer, which is at least one. A lone item has all the room.
pub(super) fn page(items: impl ExactSizeIterator<Item = Value>) -> Page {
    let max_item_bytes = if items.len() == 1 { MAX_DATA_BYTES } else { MAX_ITEM_BYTES };
    let mut page = Page { items: Vec::new(), has_cut_item: false };
    let mut used = 0;
    for Fitted { value, is_cut } in items.map(|item| fit(item, max_item_bytes)) {
        used += size(&value) + ",".len();
        if used > MAX_DATA_BYTES && !page.items.is_empty() {
            break;
        }
        page.items.push(value);
        page.has_cut_item |= is_cut;
    }
    page
}

/// The piece of `text` that fits into an answer: from the byte `offset` on, or else up to its end.
pub(super) fn excerpt(text: &str, offset: Option<usize>) -> Range<usize> {
    let mut length = MAX_EXCERPT_BYTES;
    loop {
        let start = text.floor_char_boundary(offset.unwrap_or(text.len().saturating_sub(length)));
        let end = if offset.is_some() { text.floor_char_boundary(start + length) } else { text.len() };
        if size(&text[start..end].into()) <= MAX_EXCERPT_BYTES {
            return start..end;
        }
        length = length * 9 / 10;
    }
}

fn size(value: &Value) -> usize {
    escaped(value).len()
}

fn shortened(value: &Value, max_chars: usize) -> Value {
    // An item of a list or a map is taken to be about this long.
    let max_items = max_chars / 20;
    match value {
        Value::String(text) => cut_text(text, max_chars).into(),
        Value::Array(items) => {
            let kept = items.iter().take(max_items.max(MIN_LIST_ITEMS));
            let mut kept: Vec<Value> = kept.map(|item| shortened(item, max_chars)).collect();
            if kept.len() < items.len() {
                kept.push(cut_mark(items.len() - kept.len(), "items").into());
            }
            kept.into()
        }
        Value::Object(entries) => {
            let kept = entries.iter().take(max_items.max(MIN_MAP_ENTRIES));
            let mut kept: Map<String, Value> =
                kept.map(|(key, entry)| (cut_text(key, max_chars), shortened(entry, max_chars))).collect();
            if kept.len() < entries.len() {
                kept.insert(cut_mark(entries.len() - kept.len(), "keys"), Value::Null);
            }
            kept.into()
        }
        scalar => scalar.clone(),
    }
}

fn cut_text(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}{}", &text[..end], cut_mark(text.len() - end, "bytes")),
        None => text.to_owned(),
    }
}

fn cut_mark(count: usize, unit: &str) -> String {
    format!("…[cut: {count} more {unit}]")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_of_any_shape_is_made_to_fit() {
        let tree = (0..7).fold(json!("\u{e0041}"), |inner, _| vec![inner; 5].into());
        let wide: Value = (0..5000).map(|number| (format!("key {number}"), number)).collect();
        let long_key = json!({ "k".repeat(100_000): 1 });
        for value in [tree, wide, long_key, json!("<".repeat(30_000)), json!(vec![1; 100_000])] {
            for max_bytes in [MAX_ITEM_BYTES, MAX_DATA_BYTES] {
                let fitted = fit(value.clone(), max_bytes);
                assert!(fitted.is_cut && size(&fitted.value) <= max_bytes);
                assert!(fitted.value.to_string().contains("…[cut: "));
            }
        }
    }

    #[test]
    fn an_excerpt_splits_no_character_and_takes_any_offset() {
        let text = "é<🦀".repeat(10_000);
        assert_eq!(excerpt(&text, Some(1)).start, 0);
        assert_eq!(excerpt(&text, None).end, text.len());
        assert_eq!(excerpt(&text, Some(usize::MAX)), text.len()..text.len());
    }
}
