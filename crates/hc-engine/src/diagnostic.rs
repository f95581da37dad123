use std::fmt;
use std::ops::Range;
use std::path::PathBuf;

/// A mistake in a config or a warning about one, with all that it takes to show a caret under it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Diagnostic {
    /// What is wrong.
    pub message: String,
    /// What to write instead.
    pub help: Option<String>,
    /// The file.
    pub path: PathBuf,
    /// Its whole text.
    pub text: String,
    /// The place in that text, in bytes.
    pub span: Range<usize>,
}

impl Diagnostic {
    /// The number of its line, from 1.
    pub fn line(&self) -> usize {
        self.text[..self.span.start].matches('\n').count() + 1
    }
}

/// The file, the line, the message and the help, on one line.
impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let file = self.path.file_name().unwrap_or_default().display();
        write!(f, "{file}:{}: {}", self.line(), self.message)?;
        self.help.as_ref().map_or(Ok(()), |help| write!(f, "; {help}"))
    }
}
