/// A template that cannot be parsed or rendered, or a warning about one that can.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Error {
    /// What is wrong.
    pub message: String,
    /// What to write instead.
    pub help: Option<String>,
    /// The part of the template at fault, in bytes.
    pub span: std::ops::Range<usize>,
    kind: ErrorKind,
}

/// What an [`Error`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A placeholder, or its value.
    Placeholder,
    /// The script around the placeholders, which no shell could read.
    ShellSyntax,
}

impl Error {
    pub(crate) fn new(span: std::ops::Range<usize>, message: impl Into<String>) -> Self {
        Self { message: message.into(), help: None, span, kind: ErrorKind::Placeholder }
    }

    pub(crate) fn shell_syntax(offset: usize, message: &str) -> Self {
        Self { kind: ErrorKind::ShellSyntax, ..Self::new(offset..offset, format!("shell syntax: {message}")) }
    }

    /// What it is about.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }
}
