//! Questions to the person at the terminal.

use std::io::{self, IsTerminal, Write, stderr, stdin};

pub(crate) fn has_person() -> bool {
    stdin().is_terminal() && stderr().is_terminal()
}

/// Asks until the answer is the start of one of the choices. There is none after an empty line, or with no person.
pub(crate) fn choose<T: Copy>(question: &str, choices: &[(&str, T)]) -> io::Result<Option<T>> {
    while has_person() {
        write!(stderr(), "{question} ")?;
        let mut answer = String::new();
        stdin().read_line(&mut answer)?;
        let answer = answer.trim().to_lowercase();
        if answer.is_empty() {
            break;
        }
        if let Some((_, chosen)) = choices.iter().find(|(word, _)| word.starts_with(&answer)) {
            return Ok(Some(*chosen));
        }
    }
    Ok(None)
}
