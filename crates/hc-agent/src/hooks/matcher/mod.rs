//! Which tools and files a group of hooks is for.

mod code_puppy;
mod lazy_regex;
mod rule;

use self::lazy_regex::LazyRegex;
pub(crate) use self::rule::Rule;
use crate::Dialect;

const MAX_BYTES: usize = 4096;

#[derive(Clone, Debug)]
pub(crate) enum Matcher {
    Everything,
    AnyOf(Vec<Matcher>),
    AllOf(Vec<Matcher>),
    Name(String),
    NameInAnyCase(String),
    Extension(String),
    /// Matched against the file if `on_file`, and otherwise against the tool's name.
    Wildcard {
        pattern: String,
        on_file: bool,
    },
    /// Matched against the tool's name, and also against the file if `on_file`.
    Pattern {
        regex: LazyRegex,
        on_file: bool,
    },
}

/// What a matcher is tried on.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    /// The tool's name and its aliases.
    pub(crate) names: &'a [&'a str],
    pub(crate) file: Option<&'a str>,
}

impl Matcher {
    pub(crate) fn parse(written: &str, dialect: Dialect) -> Result<Self, String> {
        let is_list = || written.chars().all(|c| is_name_char(c) || " |,".contains(c));
        match (written.trim(), dialect) {
            _ if written.len() > MAX_BYTES => Err(format!("a matcher may have at most {MAX_BYTES} bytes")),
            ("" | "*" | ".*", _) => Ok(Self::Everything),
            (written, Dialect::CodePuppy) => code_puppy::parse(written, 0),
            (list, Dialect::Claude) if is_list() => {
                Ok(Self::AnyOf(list.split(['|', ',']).map(|name| Self::Name(name.trim().to_owned())).collect()))
            }
            (pattern, Dialect::Claude) => Ok(Self::Pattern { regex: LazyRegex::new(pattern, false)?, on_file: false }),
        }
    }

    pub(crate) fn matches(&self, subject: Subject<'_>) -> bool {
        let Subject { names, file } = subject;
        match self {
            Self::Everything => true,
            Self::AnyOf(parts) => parts.iter().any(|part| part.matches(subject)),
            Self::AllOf(parts) => parts.iter().all(|part| part.matches(subject)),
            Self::Name(name) => names.contains(&name.as_str()),
            Self::NameInAnyCase(name) => names.iter().any(|known| known.eq_ignore_ascii_case(name)),
            Self::Extension(extension) => {
                let end = file.and_then(|file| file.get(file.len().checked_sub(extension.len())?..));
                end.is_some_and(|end| end.eq_ignore_ascii_case(extension))
            }
            Self::Wildcard { pattern, on_file: true } => {
                file.map(str::to_lowercase).is_some_and(|file| {
                    // The pattern may start at any component of the path: `src/*` matches `web/src/a.js`.
                    matches_wildcard(pattern, &file) || matches_wildcard(&format!("*/{pattern}"), &file)
                })
            }
            Self::Wildcard { pattern, .. } => names.iter().any(|name| matches_wildcard(pattern, &name.to_lowercase())),
            Self::Pattern { regex, on_file } => {
                names.iter().any(|name| regex.is_match(name))
                    || (*on_file && file.is_some_and(|file| regex.is_match(file)))
            }
        }
    }
}

fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || "_-".contains(c)
}

/// Whether `text` matches `pattern`, in which `*` stands for anything. This avoids a regex, which is slow to compile.
fn matches_wildcard(pattern: &str, text: &str) -> bool {
    let Some((front, last)) = pattern.rsplit_once('*') else { return pattern == text };
    let mut parts = front.split('*');
    let middle = parts.next().and_then(|first| text.strip_prefix(first)?.strip_suffix(last));
    middle.and_then(|middle| parts.try_fold(middle, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}
