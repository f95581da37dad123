//! Reads just enough of `sh` and `bash` to know each placeholder's quoting and each command's
//! words. Whether the grammar is right is for `sh -n` to say.

mod here_document;
mod word;

use self::here_document::Pending;
use super::syntax::{Command, NO_ARITHMETIC, Problem, Quoting, Script, Unit, Word, refuse};

const MAX_DEPTH: usize = 64;
/// Reserved words that a command follows.
const OPENERS: &[&str] = &["if", "then", "elif", "else", "while", "until", "do", "!", "{", "time", "coproc"];
/// Reserved words that end a compound command.
const CLOSERS: &[&str] = &["}", "fi", "done", "esac"];

type Lexed<T = ()> = Result<T, Problem>;

pub(super) fn lex(units: &[Unit]) -> Lexed<Script> {
    let mut lexer = Lexer {
        units,
        at: 0,
        end: units.len(),
        depth: 0,
        enclosed: false,
        pending: Vec::new(),
        script: Script::default(),
    };
    lexer.list(None)?;
    Ok(lexer.script)
}

struct Lexer<'a> {
    units: &'a [Unit],
    at: usize,
    /// The end of the stretch being read, which may be a here-document's or a backtick's.
    end: usize,
    depth: usize,
    enclosed: bool,
    /// Here-documents whose bodies begin on the next line.
    pending: Vec<Pending>,
    script: Script,
}

impl Lexer<'_> {
    /// Commands up to the end or, if they were `opened` by a parenthesis, up to its partner.
    fn list(&mut self, opened: Option<usize>) -> Lexed {
        let first = self.script.commands.len();
        let mut current = self.begin_command(None);
        let mut pipeline = current;
        loop {
            self.skip_blanks();
            let mut piped = false;
            if self.peek().is_none() {
                return opened.map_or(Ok(()), |at| self.unclosed(at, "("));
            } else if self.eat(")") {
                if opened.is_some() {
                    return Ok(());
                }
            } else if self.eat(";;&") || self.eat(";;") || self.eat(";&") {
                self.case_pattern()?;
            } else if self.starts_with("&>")
                || !(self.eat("&&") || self.eat("||") || self.eat(";") || self.eat("&") || self.newline()?)
            {
                piped = self.eat("|&") || self.eat("|");
                if !piped {
                    self.command_part(current)?;
                    continue;
                }
                self.skip_blank_lines()?;
            }
            if piped && self.script.commands[current].words.first().is_some_and(|word| word.is_any(CLOSERS)) {
                pipeline = first;
            }
            current = self.begin_command(piped.then_some(pipeline));
            if !piped {
                pipeline = current;
            }
        }
    }

    fn begin_command(&mut self, piped_from: Option<usize>) -> usize {
        let index = self.script.commands.len();
        self.script.commands.push(Command { upstream: piped_from.unwrap_or(index)..index, ..Command::default() });
        index
    }

    /// One word, redirection or bracketed part of a command.
    fn command_part(&mut self, command: usize) -> Lexed {
        let start = self.at;
        if self.starts_with("((") {
            return self.arithmetic('(', ')');
        } else if self.eat("(") {
            return self.after_parenthesis(command, start);
        } else if self.redirection(command)? {
            return Ok(());
        }
        let word = self.word()?;
        let is_descriptor = (self.starts_with("<") || self.starts_with(">"))
            && word.literal().is_some_and(|text| text.parse::<u8>().is_ok());
        let words = &mut self.script.commands[command].words;
        match words.as_slice() {
            _ if is_descriptor => {}
            [] if word.is_any(OPENERS) => {}
            [] if word.is("[[") => return self.conditional(),
            [keyword] if keyword.is("function") => {
                words.clear();
                self.script.functions.extend(word.literal());
            }
            [keyword, _] if keyword.is("case") && word.is("in") => {
                words.clear();
                return self.case_pattern();
            }
            _ => words.push(word),
        }
        Ok(())
    }

    /// A function's `()`, an array's items, or a subshell.
    fn after_parenthesis(&mut self, command: usize, opened: usize) -> Lexed {
        self.skip_blanks();
        if opened > 0 && self.units[opened - 1] == Unit::Char('=') {
            for item in self.words_until(opened, ")")?.iter().filter(|item| item.prefix().starts_with('[')) {
                refuse(
                    item.before_equals().first_slot(),
                    "is in an array subscript, which bash evaluates",
                    NO_ARITHMETIC,
                )?;
            }
            Ok(())
        } else if self.eat(")") {
            let name = self.script.commands[command].words.pop();
            self.script.functions.extend(name.and_then(|name| name.literal()));
            Ok(())
        } else {
            self.nested(|lexer| lexer.list(Some(opened)))
        }
    }

    fn redirection(&mut self, command: usize) -> Lexed<bool> {
        const OPERATORS: &[&str] = &["<<<", "<<-", "<<", "&>>", "&>", ">>", ">&", ">|", "<&", "<>", ">", "<"];
        if self.starts_with("<(") || self.starts_with(">(") {
            return Ok(false);
        }
        let Some(&operator) = OPERATORS.iter().find(|operator| self.eat(operator)) else { return Ok(false) };
        self.skip_blanks();
        let start = self.at;
        let target = self.word()?;
        match operator {
            "<<<" => self.script.commands[command].stdin.push(target),
            "<<" | "<<-" => self.expect_here_document(command, target, start, operator == "<<-")?,
            ">&" | "<&" => {
                refuse(target.first_slot(), "follows `>&`, which bash expands twice", "write `> FILE 2>&1`")?
            }
            _ => {}
        }
        Ok(true)
    }

    /// The patterns of one arm of a `case`, whose `)` closes nothing.
    fn case_pattern(&mut self) -> Lexed {
        self.skip_blank_lines()?;
        if !self.starts_with("esac") {
            let start = self.at;
            self.eat("(");
            self.words_until(start, ")")?;
        }
        Ok(())
    }

    /// The inside of bash's `[[ … ]]`.
    fn conditional(&mut self) -> Lexed {
        const EVALUATING: &[&str] = &["-eq", "-ne", "-lt", "-le", "-gt", "-ge", "-v"];
        let words = self.words_until(self.at.saturating_sub(2), "]]")?;
        for pair in words.windows(2).filter(|pair| pair.iter().any(|word| word.is_any(EVALUATING))) {
            let slot = pair.iter().flat_map(|word| &word.0).find(|unit| matches!(unit, Unit::Slot(_)));
            refuse(slot.and_then(|unit| unit.slot()), "is an operand that bash's `[[` evaluates", NO_ARITHMETIC)?;
        }
        Ok(())
    }

    /// Words that are no command, up to `closer`. Operators between them are passed over.
    fn words_until(&mut self, opened: usize, closer: &str) -> Lexed<Vec<Word>> {
        let mut words = Vec::new();
        loop {
            self.skip_blank_lines()?;
            let start = self.at;
            if self.eat(closer) {
                return Ok(words);
            } else if self.peek().is_none() {
                return Err(Problem::Syntax { at: opened, message: format!("expected `{closer}` after this") });
            }
            words.push(self.word()?);
            self.at = self.at.max(start + 1);
        }
    }

    /// Passes over spaces, continued lines and a comment.
    fn skip_blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\\\n") {}
        if self.eat("#") {
            while let Some(unit) = self.peek().filter(|unit| *unit != Unit::Char('\n')) {
                self.at += 1;
                self.place(unit, Quoting::Comment);
            }
        }
    }

    fn skip_blank_lines(&mut self) -> Lexed {
        self.skip_blanks();
        while self.newline()? {
            self.skip_blanks();
        }
        Ok(())
    }

    fn newline(&mut self) -> Lexed<bool> {
        let found = self.eat("\n");
        if found {
            self.read_here_documents()?;
        }
        Ok(found)
    }

    fn place(&mut self, unit: Unit, quoting: Quoting) {
        let quoting = if quoting == Quoting::Bare && self.enclosed { Quoting::Enclosed } else { quoting };
        self.script.placements.extend(unit.slot().map(|slot| (slot, quoting)));
    }

    fn nested(&mut self, read: impl FnOnce(&mut Self) -> Lexed) -> Lexed {
        if self.depth == MAX_DEPTH {
            return Err(Problem::Syntax { at: self.at, message: format!("nested more than {MAX_DEPTH} deep") });
        }
        self.depth += 1;
        read(self)?;
        self.depth -= 1;
        Ok(())
    }

    /// Reads up to `end` as a stretch of its own.
    fn enclosed_until(&mut self, end: usize, read: impl FnOnce(&mut Self) -> Lexed) -> Lexed {
        let outer = (self.end, self.enclosed);
        self.end = end;
        self.enclosed = true;
        self.nested(read)?;
        (self.end, self.enclosed) = outer;
        Ok(())
    }

    fn unclosed<T>(&self, at: usize, opener: &str) -> Lexed<T> {
        Err(Problem::Syntax { at, message: format!("this {opener} is never closed") })
    }

    fn rest(&self) -> &[Unit] {
        &self.units[self.at.min(self.end)..self.end]
    }

    fn peek(&self) -> Option<Unit> {
        self.rest().first().copied()
    }

    fn next(&mut self) -> Option<Unit> {
        let unit = self.peek()?;
        self.at += 1;
        Some(unit)
    }

    fn starts_with(&self, text: &str) -> bool {
        self.rest().iter().copied().take(text.len()).eq(text.chars().map(Unit::Char))
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.starts_with(text);
        if found {
            self.at += text.len();
        }
        found
    }
}
