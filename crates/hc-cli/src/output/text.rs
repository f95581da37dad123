use std::fmt::{Display, Write};

use anstyle::{AnsiColor, Style};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Styled text in which every control character but the line feed and the tab is spelt out.
#[derive(Clone, Debug, Default)]
pub(crate) struct Text(Vec<(Style, String)>);

pub(crate) fn bold(text: impl Display) -> Text {
    Text::styled(Style::new().bold(), text)
}

pub(crate) fn dim(text: impl Display) -> Text {
    Text::styled(Style::new().dimmed(), text)
}

pub(crate) fn good(text: impl Display) -> Text {
    Text::styled(AnsiColor::Green.on_default(), text)
}

pub(crate) fn caution(text: impl Display) -> Text {
    Text::styled(AnsiColor::Yellow.on_default(), text)
}

pub(crate) fn bad(text: impl Display) -> Text {
    Text::styled(AnsiColor::Red.on_default(), text)
}

/// `1 run`, `2 runs`.
pub(crate) fn plural<N: Display + PartialEq + From<u8>>(count: N, noun: &str) -> String {
    format!("{count} {noun}{}", if count == N::from(1) { "" } else { "s" })
}

/// Whether a terminal would act on it, or reorder the text around it.
pub(crate) fn is_unsafe_to_print(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

impl Text {
    fn styled(style: Style, text: impl Display) -> Self {
        let mut escaped = String::new();
        for c in text.to_string().replace("\r\n", "\n").chars() {
            if is_unsafe_to_print(c) && !matches!(c, '\n' | '\t') {
                escaped.extend(c.escape_default());
            } else {
                escaped.push(c);
            }
        }
        Self(vec![(style, escaped)])
    }

    pub(crate) fn then(mut self, more: impl Into<Self>) -> Self {
        self.0.extend(more.into().0);
        self
    }

    pub(crate) fn on_one_line(self) -> Self {
        Self(self.0.into_iter().map(|(style, text)| (style, text.replace(['\n', '\t'], " "))).collect())
    }

    pub(super) fn width(&self) -> usize {
        self.0.iter().map(|(_, text)| text.width()).sum()
    }

    /// At most `width` columns, with `…` in place of the rest.
    pub(super) fn cut_to(self, width: usize) -> Self {
        if self.width() <= width {
            return self;
        }
        let mut used = 1;
        let mut fits = |c: &char| {
            used += c.width().unwrap_or(0);
            used <= width
        };
        Self(self.0.into_iter().map(|(style, text)| (style, text.chars().take_while(&mut fits).collect())).collect())
            .then("…")
    }

    /// As [`cut_to`](Self::cut_to), but it keeps the end.
    pub(super) fn cut_start_to(self, width: usize) -> Self {
        let reversed = |text: Self| {
            Self(text.0.into_iter().rev().map(|(style, text)| (style, text.chars().rev().collect())).collect())
        };
        reversed(reversed(self).cut_to(width))
    }

    pub(crate) fn painted(&self) -> String {
        self.0.iter().fold(String::new(), |mut painted, (style, text)| {
            let _ = write!(painted, "{style}{text}{style:#}");
            painted
        })
    }
}

impl<T: AsRef<str>> From<T> for Text {
    fn from(text: T) -> Self {
        Self::styled(Style::new(), text.as_ref())
    }
}
