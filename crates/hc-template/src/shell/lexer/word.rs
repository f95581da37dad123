//! One word: its quotes and its expansions.

use super::{Lexed, Lexer};
use crate::shell::syntax::{Edit, NO_ARITHMETIC, Quoting, Unit, Word, refuse};

impl Lexer<'_> {
    pub(super) fn word(&mut self) -> Lexed<Word> {
        let mut word = Word::default();
        while let Some(unit) = self.peek() {
            let start = self.at;
            if self.eat("<(") || self.eat(">(") {
                self.nested(|lexer| lexer.list(Some(start)))?;
                self.push_expansion(&mut word, start);
            } else if unit.char().is_some_and(|c| " \t\n;&|()<>".contains(c)) {
                break;
            } else {
                self.unquoted_part(&mut word)?;
            }
        }
        Ok(word)
    }

    fn unquoted_part(&mut self, word: &mut Word) -> Lexed {
        let start = self.at;
        if self.eat("\\\n") {
        } else if self.eat("\\") {
            let escaped = self.next();
            refuse(escaped.and_then(Unit::slot), "follows a backslash", "remove it: the value is quoted already")?;
            word.0.extend(escaped);
        } else if self.eat("'") {
            while !self.eat("'") {
                let Some(unit) = self.next() else { return self.unclosed(start, "'") };
                self.place(unit, Quoting::Single);
                word.0.push(unit);
            }
        } else if self.eat("\"") {
            while !self.eat("\"") {
                if self.peek().is_none() {
                    return self.unclosed(start, "\"");
                }
                self.expanding_part(word, Quoting::Double)?;
            }
        } else if self.eat("$'") {
            let end = self.find_unescaped('\'', start)?;
            refuse(
                self.first_slot(start, end),
                "is inside `$'…'`",
                "close the quotes before it, as in $'a\\n'{{attrs.title}}",
            )?;
            word.0.extend(&self.units[self.at..end]);
            self.at = end + 1;
        } else {
            self.plain_part(word, Quoting::Bare)?;
        }
        Ok(())
    }

    /// One step within double quotes or a here-document, where few characters can be escaped.
    pub(super) fn expanding_part(&mut self, word: &mut Word, quoting: Quoting) -> Lexed {
        match *self.rest() {
            [Unit::Char('\\'), Unit::Char('\n'), ..] => self.at += 2,
            [Unit::Char('\\'), Unit::Char(c), ..] if "\\$`".contains(c) || (c == '"' && quoting == Quoting::Double) => {
                word.0.push(Unit::Char(c));
                self.at += 2;
            }
            [Unit::Char('\\'), Unit::Slot(_), ..] => {
                // The backslash is text, and must not escape the `$` that will follow it.
                self.script.edits.insert(self.at, Edit::Escape);
                word.0.extend(self.next());
            }
            _ => self.plain_part(word, quoting)?,
        }
        Ok(())
    }

    /// An expansion, or else one unit.
    fn plain_part(&mut self, word: &mut Word, quoting: Quoting) -> Lexed {
        let start = self.at;
        match self.next() {
            Some(Unit::Char('`')) => self.backticks(start)?,
            Some(Unit::Char('$')) if self.dollar(start, quoting)? => {}
            other => {
                if let Some(unit) = other {
                    self.place(unit, quoting);
                }
                word.0.extend(other);
                return Ok(());
            }
        }
        self.push_expansion(word, start);
        Ok(())
    }

    /// Reads what follows a `$`, and says whether that made it an expansion.
    fn dollar(&mut self, start: usize, quoting: Quoting) -> Lexed<bool> {
        if let Some(Unit::Slot(slot)) = self.peek() {
            refuse(Some(slot), "follows a `$`", "remove the `$`, or write `\\$` for a dollar sign")?;
        }
        if self.starts_with("((") {
            self.arithmetic('(', ')')?;
        } else if self.starts_with("[") {
            self.arithmetic('[', ']')?;
        } else if self.eat("(") {
            self.nested(|lexer| lexer.list(Some(start + 1)))?;
        } else if self.eat("{") {
            self.enclosed_until(self.end, |lexer| lexer.parameter(start, quoting))?;
        } else if self.peek().and_then(Unit::char).is_some_and(|c| "@*#?-$!".contains(c)) {
            self.at += 1;
        } else {
            self.skip_name();
        }
        Ok(self.at > start + 1)
    }

    fn skip_name(&mut self) {
        while self.peek().and_then(Unit::char).is_some_and(|c| c.is_ascii_alphanumeric() || c == '_') {
            self.at += 1;
        }
    }

    /// The inside of `${…}`, where only a default or an alternative is plain text.
    fn parameter(&mut self, start: usize, quoting: Quoting) -> Lexed {
        self.skip_name();
        let is_text = [":-", ":+", ":=", "-", "+", "="].iter().any(|operator| self.eat(operator));
        let mut ignored = Word::default();
        while !self.eat("}") {
            match self.peek() {
                None => return self.unclosed(start, "${"),
                Some(Unit::Char('\'')) if quoting != Quoting::Bare => self.at += 1,
                Some(_) => self.unquoted_part(&mut ignored)?,
            }
        }
        let slot = self.first_slot(start, self.at).filter(|_| !is_text);
        refuse(
            slot,
            "is in a part of `${…}` that the shell may evaluate",
            "use a filter such as `replace` in the placeholder",
        )
    }

    /// From an opening bracket to its partner.
    pub(super) fn arithmetic(&mut self, open: char, close: char) -> Lexed {
        let start = self.at;
        let mut depth = 0;
        while let Some(unit) = self.next() {
            refuse(unit.slot(), "is in arithmetic, which the shell evaluates", NO_ARITHMETIC)?;
            depth += i32::from(unit == Unit::Char(open)) - i32::from(unit == Unit::Char(close));
            if depth == 0 {
                return Ok(());
            }
        }
        self.unclosed(start, &open.to_string())
    }

    fn backticks(&mut self, start: usize) -> Lexed {
        let end = self.find_unescaped('`', start)?;
        let is_escape =
            |pair: &[Unit]| pair[0] == Unit::Char('\\') && pair[1].char().is_none_or(|c| "\\`$\"".contains(c));
        if self.units[self.at..end].windows(2).any(is_escape) {
            // The shell strips these escapes and reads the rest again, with other quoting.
            refuse(
                self.first_slot(start, end),
                "is in backticks that hold an escape",
                "write `$(…)` in place of the backticks",
            )?;
        } else {
            self.enclosed_until(end, |lexer| lexer.list(None))?;
        }
        self.at = end + 1;
        Ok(())
    }

    fn find_unescaped(&self, closer: char, opened: usize) -> Lexed<usize> {
        let mut escaped = false;
        let length = self.rest().iter().position(|unit| {
            let found = !escaped && *unit == Unit::Char(closer);
            escaped = !escaped && *unit == Unit::Char('\\');
            found
        });
        length.map_or_else(|| self.unclosed(opened, &closer.to_string()), |length| Ok(self.at + length))
    }

    pub(super) fn first_slot(&self, start: usize, end: usize) -> Option<usize> {
        self.units[start..end].iter().find_map(|unit| unit.slot())
    }

    fn push_expansion(&self, word: &mut Word, start: usize) {
        word.0.push(Unit::Expansion);
        word.0.extend(self.units[start..self.at].iter().filter_map(|unit| unit.slot()).map(Unit::Derived));
    }
}
