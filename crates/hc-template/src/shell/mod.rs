//! Shell commands. A value is never pasted into the script: a prelude binds it to a variable, and
//! the placeholder becomes a reference to that variable, quoted for where it stands.
//!
//! A shell does not parse what a variable holds. So if `lexer` misjudged some quoting, the worst
//! result is a stray quote mark. The places where a shell does evaluate a value are in `hazards`.

mod command;
mod hazards;
mod lexer;
mod syntax;

use std::fmt::Write;
use std::ops::Range;

use self::syntax::{Edit, Problem, Quoting, Script, Unit};
use crate::scan::Scanned;
use crate::{Context, Error, TextTemplate};

/// `text` as one word for a POSIX shell. This is the `quote` filter.
pub fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// A template for a script for `sh` or `bash`. Each value reaches its program byte for byte, in
/// any quoting, and is never run.
#[derive(Clone, Debug)]
pub struct ShellTemplate {
    text: TextTemplate,
    units: Vec<Unit>,
    script: Script,
}

impl ShellTemplate {
    /// Compiles `source`, whose placeholders begin with one of `roots`.
    ///
    /// A placeholder in a place where the shell would evaluate it is an error. So is one in the
    /// script given to `eval`, `sh -c`, `ssh` or the like, unless it ends in `| quote`.
    pub fn parse(source: &str, roots: &[&str]) -> Result<Self, Error> {
        let mut scanned = Scanned::new(source, roots)?;
        let (units, offsets): (Vec<Unit>, Vec<usize>) = units(&scanned).into_iter().unzip();
        let explain = |problem| match problem {
            Problem::Slot { slot, predicate, help } => scanned.placeholders[slot].error(predicate).help(help),
            Problem::Syntax { at, message } => {
                let offset = offsets.get(at).copied().unwrap_or(source.len());
                Error::shell_syntax(offset, &message)
            }
        };
        let script = lexer::lex(&units).map_err(explain)?;
        let quotes: Vec<usize> = scanned.placeholders.iter().map(|placeholder| placeholder.quotes).collect();
        hazards::check(&script, &quotes).map_err(explain)?;

        for placeholder in script.slots(Quoting::Comment).map(|slot| &scanned.placeholders[slot]) {
            if source[..placeholder.span.start].ends_with('#') {
                scanned.warnings.push(
                    placeholder.error("follows a `#`, which begins a comment").help("put the text in double quotes"),
                );
            }
        }
        Ok(Self { text: TextTemplate(scanned), units, script })
    }

    /// The script to run. Run it from a file: a long one does not fit in an argument.
    pub fn render(&self, context: &Context) -> Result<String, Error> {
        let mut script = String::new();
        for (slot, value) in self.values(context)?.iter().enumerate() {
            // `unset` drops an inherited export, which would pass the value on to every program.
            let _ = write!(script, "unset _hc{slot}; _hc{slot}={}; ", quote(value));
        }
        Ok(script + &self.outline())
    }

    /// The script without its values, line for line as written: what `sh -n` should check.
    pub fn outline(&self) -> String {
        self.assemble(|slot, quoting| {
            // Unlike `"$v"`, this form is one exact word both inside and outside double quotes.
            let reference = format!("${{_hc{slot}+\"$_hc{slot}\"}}");
            if quoting == Quoting::Single { format!("'{reference}'") } else { reference }
        })
    }

    /// The command with its values written in, for people to read. It is not for running.
    pub fn preview(&self, context: &Context) -> Result<String, Error> {
        let values = self.values(context)?;
        Ok(self.assemble(|slot, quoting| {
            let value = &values[slot];
            let is_plain = !value.is_empty() && value.chars().all(|c| c.is_alphanumeric() || "-_./:@,+".contains(c));
            let escaped = |special: &str| {
                value.chars().flat_map(|c| special.contains(c).then_some('\\').into_iter().chain([c])).collect()
            };
            match quoting {
                _ if is_plain => value.clone(),
                Quoting::Single => value.replace('\'', r"'\''"),
                Quoting::Double => escaped("\\$`\""),
                Quoting::HereDocument => escaped("\\$`"),
                Quoting::Bare | Quoting::Enclosed | Quoting::Comment => quote(value),
            }
        }))
    }

    /// The programs that the script names outright, builtins and its own functions aside.
    pub fn programs(&self) -> Vec<String> {
        let names = self.script.commands.iter().filter_map(command::external_program);
        names.filter(|name| !self.script.functions.contains(name)).collect()
    }

    /// The words of each simple command, from its program on: assignments and wrappers such as
    /// `nohup` are passed over. A word that is not known until the script runs is `None`.
    pub fn commands(&self) -> Vec<Vec<Option<String>>> {
        let invocations = self.script.commands.iter().map(command::invocation).filter(|words| !words.is_empty());
        invocations.map(|words| words.iter().map(syntax::Word::literal).collect()).collect()
    }

    /// Each placeholder that begins an argument, where a value such as `--force` would be read as
    /// an option, with its place in the template.
    pub fn leading_expressions(&self) -> impl Iterator<Item = (Range<usize>, &str)> {
        let slots = self.script.commands.iter().flat_map(command::leading_slots);
        slots
            .map(|slot| &self.text.0.placeholders[slot])
            .map(|placeholder| (placeholder.span.clone(), placeholder.source.as_str()))
    }

    /// The same template as plain text, for its warnings and expressions.
    pub fn as_text(&self) -> &TextTemplate {
        &self.text
    }

    fn values(&self, context: &Context) -> Result<Vec<String>, Error> {
        let values = self.text.0.placeholders.iter().map(|placeholder| match placeholder.render(context)? {
            value if value.contains('\0') => {
                Err(placeholder.error("holds a NUL byte, which no command can take").help("pass it on stdin"))
            }
            value => Ok(value),
        });
        values.collect()
    }

    fn assemble(&self, fill: impl Fn(usize, Quoting) -> String) -> String {
        let mut text = String::new();
        for (at, unit) in self.units.iter().enumerate() {
            match (*unit, self.script.edits.get(&at)) {
                (Unit::Char(c), None) => text.push(c),
                (Unit::Char(c), Some(Edit::Escape)) => text.extend(['\\', c]),
                (Unit::Slot(slot), _) => text.push_str(&fill(slot, self.script.quoting_of(slot))),
                _ => {}
            }
        }
        text
    }
}

/// The template as the lexer reads it, with the byte offset of each unit.
fn units(scanned: &Scanned) -> Vec<(Unit, usize)> {
    let chars = |range: Range<usize>| {
        scanned.source[range.clone()].char_indices().map(move |(offset, c)| (Unit::Char(c), range.start + offset))
    };
    let mut units = Vec::new();
    let mut copied = 0;
    for (slot, placeholder) in scanned.placeholders.iter().enumerate() {
        units.extend(chars(copied..placeholder.span.start));
        units.push((Unit::Slot(slot), placeholder.span.start));
        copied = placeholder.span.end;
    }
    units.extend(chars(copied..scanned.source.len()));
    units
}
