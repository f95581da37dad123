//! Finds brackets that are nested too deeply, before the parser meets them.
//!
//! The parser's time grows with the square of that depth, and it checks its own limit only after it has read
//! everything. Only its scanner can tell a bracket from one in a string or a comment, so this module asks that.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use unsafe_libyaml::{self as libyaml, yaml_parser_t, yaml_token_t, yaml_token_type_t as Kind};

/// The same as the parser's own limit.
pub(crate) const MAX_DEPTH: usize = 128;

/// The byte offset of the first bracket that is nested too deeply.
pub(crate) fn first_too_deep(text: &str) -> Option<usize> {
    // Most texts need no second scan.
    if text.bytes().filter(|byte| b"[{".contains(byte)).count() <= MAX_DEPTH {
        return None;
    }
    let mut depth = 0_usize;
    Tokens::new(text)?.find_map(|(kind, offset)| {
        match kind {
            Kind::YAML_FLOW_SEQUENCE_START_TOKEN | Kind::YAML_FLOW_MAPPING_START_TOKEN => depth += 1,
            Kind::YAML_FLOW_SEQUENCE_END_TOKEN | Kind::YAML_FLOW_MAPPING_END_TOKEN => depth = depth.saturating_sub(1),
            _ => {}
        }
        (depth > MAX_DEPTH).then_some(offset)
    })
}

/// The kind and byte offset of each token, up to the first mistake, where the parser will stop too.
struct Tokens<'a> {
    /// From a `Box`. The scanner points to itself, so it must not move.
    scanner: *mut yaml_parser_t,
    text: PhantomData<&'a str>,
}

impl<'a> Tokens<'a> {
    fn new(text: &'a str) -> Option<Self> {
        let scanner = Box::into_raw(Box::<yaml_parser_t>::new_uninit()).cast();
        let tokens = Self { scanner, text: PhantomData };
        // SAFETY: `initialize` fills the allocation before anything reads it, and `text` outlives the scanner.
        unsafe {
            if !libyaml::yaml_parser_initialize(scanner).ok {
                return None;
            }
            libyaml::yaml_parser_set_encoding(scanner, libyaml::YAML_UTF8_ENCODING);
            libyaml::yaml_parser_set_input_string(scanner, text.as_ptr(), text.len() as u64);
        }
        Some(tokens)
    }
}

impl Iterator for Tokens<'_> {
    type Item = (Kind, usize);

    fn next(&mut self) -> Option<Self::Item> {
        let mut token = MaybeUninit::<yaml_token_t>::uninit();
        let token = token.as_mut_ptr();
        // SAFETY: the scanner is initialized. A scan that succeeds fills the token, which is then freed once.
        unsafe {
            if !libyaml::yaml_parser_scan(self.scanner, token).ok {
                return None;
            }
            let kind = (*token).type_;
            let offset = (*token).start_mark.index as usize;
            libyaml::yaml_token_delete(token);
            (kind != Kind::YAML_NO_TOKEN).then_some((kind, offset))
        }
    }
}

impl Drop for Tokens<'_> {
    fn drop(&mut self) {
        // SAFETY: `new` has allocated and initialized the scanner, and nothing else frees it.
        unsafe {
            libyaml::yaml_parser_delete(self.scanner);
            drop(Box::from_raw(self.scanner));
        }
    }
}
