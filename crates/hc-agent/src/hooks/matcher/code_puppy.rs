//! Parses a code-puppy matcher. From loosest to tightest, the operators are `||`, `&&`, `|` and parentheses.
//! An operand is a name, an extension, a wildcard or a regex. In the regex `src/(a|b)`, the parentheses and
//! the bar belong to the regex.

use super::{LazyRegex, Matcher, is_name_char};

const MAX_DEPTH: usize = 32;

pub(super) fn parse(written: &str, depth: usize) -> Result<Matcher, String> {
    if depth > MAX_DEPTH {
        return Err(format!("a matcher may be nested at most {MAX_DEPTH} deep"));
    }
    let written = written.trim();
    let parts = |parts: Vec<&str>| parts.iter().map(|part| parse(part, depth + 1)).collect::<Result<_, _>>();
    let outside = outside_brackets(written)?;
    for (operator, join) in [("||", Matcher::AnyOf as fn(_) -> _), ("&&", Matcher::AllOf), ("|", Matcher::AnyOf)] {
        let sides = split(written, &outside, operator);
        if sides.len() > 1 {
            return parts(sides).map(join);
        }
    }
    match written.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')) {
        Some(inner) if outside == [0] && !inner.starts_with('?') => parse(inner, depth + 1),
        _ => leaf(written),
    }
}

fn leaf(written: &str) -> Result<Matcher, String> {
    let only = |more: &str| written.chars().all(|c| is_name_char(c) || more.contains(c));
    let is_wildcard = written.contains('*') && only("*./") && (written.starts_with('*') || !written.contains(".*"));
    Ok(match written {
        "" => return Err("an operator or a pair of parentheses has nothing to match".to_owned()),
        "*" | ".*" => Matcher::Everything,
        _ if only("") => Matcher::NameInAnyCase(written.to_owned()),
        _ if written.starts_with('.') && only(".") => Matcher::Extension(written.to_owned()),
        _ if is_wildcard => Matcher::Wildcard {
            pattern: written.to_lowercase().replace("**/", "*"),
            on_file: written.contains(['.', '/']),
        },
        _ if written.contains("&&") || written.contains("||") => {
            return Err(format!("`{written}` lacks an operator beside its parentheses"));
        }
        _ => Matcher::Pattern { regex: LazyRegex::new(written, true)?, on_file: true },
    })
}

/// The offset of each character that is neither escaped nor inside `(…)` or `[…]`. An opening bracket is included.
fn outside_brackets(text: &str) -> Result<Vec<usize>, String> {
    let mut outside = Vec::new();
    let mut depth = 0_usize;
    let mut in_class = false;
    let mut chars = text.char_indices();
    while let Some((offset, c)) = chars.next() {
        if depth == 0 && !in_class {
            outside.push(offset);
        }
        match c {
            '\\' => drop(chars.next()),
            '[' | ']' => in_class = c == '[',
            '(' if !in_class => depth += 1,
            ')' if !in_class => depth = depth.checked_sub(1).ok_or("a `)` has no `(`")?,
            _ => {}
        }
    }
    if depth > 0 { Err("a `(` is never closed".to_owned()) } else { Ok(outside) }
}

fn split<'a>(text: &'a str, outside: &[usize], operator: &str) -> Vec<&'a str> {
    let mut sides = Vec::new();
    let mut start = 0;
    for &offset in outside {
        if offset >= start && text[offset..].starts_with(operator) {
            sides.push(&text[start..offset]);
            start = offset + operator.len();
        }
    }
    sides.push(&text[start..]);
    sides
}
