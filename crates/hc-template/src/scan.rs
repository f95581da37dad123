//! Finds the placeholders in a template, and leaves all that only looks like one.

use crate::Error;
use crate::expression::Placeholder;

/// How far past an opener to look for its end, which keeps the scan linear.
const LOOKAHEAD_BYTES: usize = 2000;

#[derive(Clone, Debug)]
pub(crate) struct Scanned {
    pub(crate) source: String,
    pub(crate) placeholders: Vec<Placeholder>,
    pub(crate) warnings: Vec<Error>,
}

impl Scanned {
    pub(crate) fn new(source: &str, roots: &[&str]) -> Result<Self, Error> {
        let mut scanned = Self { source: source.to_owned(), placeholders: Vec::new(), warnings: Vec::new() };
        let mut from = 0;
        while let Some(start) = source[from..].find(['{', '<']).map(|offset| from + offset) {
            from = scanned.read_at(start, roots)?.unwrap_or(start + 1);
        }
        Ok(scanned)
    }

    /// Takes the placeholder that opens at `start`, if one does, and returns where it ends.
    fn read_at(&mut self, start: usize, roots: &[&str]) -> Result<Option<usize>, Error> {
        let (opener, closer) = match self.source.as_bytes()[start..] {
            [b'{', b'{', ..] => ("{{", "}}"),
            [b'<', b'<', ..] => ("<<", ">>"),
            _ => return Ok(None),
        };
        let rest = &self.source[start + 2..self.source.floor_char_boundary(start + LOOKAHEAD_BYTES)];
        // Never past the line for `<<`, which far more often opens a here-document.
        let rest = if opener == "<<" { rest.lines().next().unwrap_or_default() } else { rest };
        let head = rest.trim_start_matches(|c: char| c.is_whitespace() || c == '(');
        let first = identifier(head);
        let is_root = roots.iter().any(|root| begins_with_root(head, root));

        match find_closer(rest, closer) {
            Some(length) if is_root => {
                let end = start + length + 4;
                self.placeholders.push(Placeholder::compile(&rest[..length], start..end, first, roots)?);
                return Ok(Some(end));
            }
            Some(length) if !rest.starts_with(['{', '<']) => {
                if let Some(help) = near_miss(first, &rest[..length], roots) {
                    let message =
                        format!("`{opener}{}{closer}` is not a placeholder, and stays as it is", &rest[..length]);
                    self.warnings.push(Error::new(start..start + length + 4, message).help(help));
                }
            }
            None if is_root && (opener == "{{" || head[first.len()..].starts_with('.')) => {
                return Err(Error::new(start..start + 2, format!("this `{opener}` is never closed"))
                    .help(format!("end the placeholder with `{closer}`, within 1,000 bytes")));
            }
            _ => {}
        }
        Ok(None)
    }
}

/// A root such as `attrs` must be the whole first name. With `run.summary` that field must follow it, and with `ticket.` any.
fn begins_with_root(expression: &str, root: &str) -> bool {
    expression.strip_prefix(root).is_some_and(|rest| root.ends_with('.') || identifier(rest).is_empty())
}

/// The name of each root, once, without any field.
pub(crate) fn root_names<'a>(roots: &[&'a str]) -> Vec<&'a str> {
    let mut names: Vec<&str> = roots.iter().map(|root| identifier(root)).collect();
    names.dedup();
    names
}

fn find_closer(text: &str, closer: &str) -> Option<usize> {
    let mut open_braces = 0_usize;
    outside_strings(text).find_map(|(offset, c)| {
        if open_braces == 0 && text[offset..].starts_with(closer) {
            return Some(offset);
        }
        match c {
            '{' => open_braces += 1,
            '}' => open_braces = open_braces.saturating_sub(1),
            _ => {}
        }
        None
    })
}

fn near_miss(first: &str, inside: &str, roots: &[&str]) -> Option<String> {
    let fields: Vec<&str> =
        roots.iter().copied().filter(|root| root.contains('.') && identifier(root) == first).collect();
    if !fields.is_empty() {
        return inside.contains('.').then(|| format!("use one of {}", fields.join(", ")));
    }
    let roots: Vec<&str> = roots.iter().copied().filter(|root| !root.contains('.')).collect();
    let typed = first.to_lowercase();
    let is_close = |root: &str| strsim::damerau_levenshtein(&typed, root) <= root.len() / 4;
    if let Some(root) = roots.iter().find(|root| is_close(root)) {
        return Some(format!("did you mean `{root}`?"));
    }
    let root = roots.iter().find(|root| inside.contains(&format!(" {root}.")))?;
    Some(format!("a placeholder has to begin with a name such as `{root}`"))
}

/// The name at the start of `text`, which may be empty.
pub(crate) fn identifier(text: &str) -> &str {
    &text[..text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len())]
}

/// The characters of an expression that are not part of a string literal.
pub(crate) fn outside_strings(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut open_quote = None;
    let mut escaped = false;
    text.char_indices().filter(move |&(_, c)| {
        match open_quote {
            None if c == '"' || c == '\'' => open_quote = Some(c),
            None => return true,
            Some(_) if escaped => escaped = false,
            Some(quote) if c == quote => open_quote = None,
            Some(_) => escaped = c == '\\',
        }
        false
    })
}
