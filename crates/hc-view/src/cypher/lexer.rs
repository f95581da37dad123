use std::ops::Range;

use serde_json::Number;

use crate::Error;

const SYMBOLS: &[&str] = &[
    "->>", "<>", "!=", "<=", ">=", "=~", "(", ")", "[", "]", "{", "}", ",", ":", ".", ";", "|", "=", "<", ">", "-",
    "+", "*", "/", "%", "^",
];

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token {
    Word(String),
    /// In backticks, and so never a keyword.
    Name(String),
    Text(String),
    Number(Number),
    Param(String),
    Symbol(&'static str),
    End,
}

pub(super) fn tokens(query: &str) -> Result<Vec<(Token, Range<usize>)>, Error> {
    let mut tokens = Vec::new();
    let mut at = 0;
    while let Some(first) = query[at..].chars().next() {
        let rest = &query[at..];
        let skipped = match first {
            _ if first.is_whitespace() || first == '\u{feff}' => Some(first.len_utf8()),
            _ if rest.starts_with("//") => Some(rest.find('\n').unwrap_or(rest.len())),
            _ => rest.strip_prefix("/*").and_then(|comment| comment.find("*/")).map(|end| end + 4),
        };
        if let Some(length) = skipped {
            at += length;
            continue;
        }
        let (token, length) = token(first, rest).map_err(|message| Error::query(at..at + first.len_utf8(), message))?;
        tokens.push((token, at..at + length));
        at += length;
    }
    tokens.push((Token::End, at..at));
    Ok(tokens)
}

fn token(first: char, rest: &str) -> Result<(Token, usize), String> {
    let word =
        |text: &str| text[..text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len())].to_owned();
    match first {
        '\'' | '"' => text(first, rest),
        '`' => rest[1..]
            .find('`')
            .map(|end| (Token::Name(rest[1..=end].to_owned()), end + 2))
            .ok_or_else(|| "this ` is never closed".to_owned()),
        '$' if !word(&rest[1..]).is_empty() => Ok((Token::Param(word(&rest[1..])), 1 + word(&rest[1..]).len())),
        '0'..='9' => {
            let bytes = rest.as_bytes();
            let goes_on = |at: usize| match bytes[at] {
                b'.' => bytes.get(at + 1).is_some_and(u8::is_ascii_digit),
                b'+' | b'-' => bytes[at - 1].eq_ignore_ascii_case(&b'e'),
                byte => byte.is_ascii_alphanumeric(),
            };
            let number = &rest[..(1..rest.len()).find(|at| !goes_on(*at)).unwrap_or(rest.len())];
            Ok((Token::Number(number.parse().map_err(|_| format!("`{number}` is no decimal number"))?), number.len()))
        }
        _ if first.is_alphabetic() || first == '_' => Ok((Token::Word(word(rest)), word(rest).len())),
        _ => SYMBOLS
            .iter()
            .find(|symbol| rest.starts_with(**symbol))
            .map(|symbol| (Token::Symbol(symbol), symbol.len()))
            .ok_or_else(|| format!("unexpected {first:?}")),
    }
}

fn text(quote: char, rest: &str) -> Result<(Token, usize), String> {
    let mut text = String::new();
    let mut chars = rest.char_indices().skip(1);
    while let Some((at, c)) = chars.next() {
        text.push(match c {
            _ if c == quote => return Ok((Token::Text(text), at + 1)),
            '\\' => match chars.next().map(|(_, escaped)| escaped) {
                Some(plain @ ('\\' | '\'' | '"')) => plain,
                Some('n') => '\n',
                Some('r') => '\r',
                Some('t') => '\t',
                Some('u') => {
                    let digits: String = chars.by_ref().take(4).map(|(_, digit)| digit).collect();
                    u32::from_str_radix(&digits, 16)
                        .ok()
                        .and_then(char::from_u32)
                        .ok_or("in this text, `\\u` needs four hex digits")?
                }
                _ => return Err("this text has an unknown escape; write a backslash as `\\\\`".to_owned()),
            },
            c => c,
        });
    }
    Err(format!("this {quote} is never closed"))
}
