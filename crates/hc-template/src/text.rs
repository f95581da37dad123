use crate::scan::Scanned;
use crate::{Context, Error};

/// A template for plain text: values go in as they are.
#[derive(Clone, Debug)]
pub struct TextTemplate(pub(crate) Scanned);

impl TextTemplate {
    /// Compiles `source`, whose placeholders begin with one of `roots`.
    pub fn parse(source: &str, roots: &[&str]) -> Result<Self, Error> {
        Scanned::new(source, roots).map(Self)
    }

    /// The text with each placeholder replaced by its value.
    pub fn render(&self, context: &Context) -> Result<String, Error> {
        self.render_with(context, |value| value)
    }

    /// As [`render`](Self::render), with each value passed through `escape`.
    pub fn render_with(&self, context: &Context, escape: impl Fn(String) -> String) -> Result<String, Error> {
        let Scanned { source, placeholders, .. } = &self.0;
        let mut text = String::new();
        let mut copied = 0;
        for placeholder in placeholders {
            text.push_str(&source[copied..placeholder.span.start]);
            text.push_str(&escape(placeholder.render(context)?));
            copied = placeholder.span.end;
        }
        Ok(text + &source[copied..])
    }

    /// What looks like a mistyped placeholder, such as `{{attr.title}}`.
    pub fn warnings(&self) -> &[Error] {
        &self.0.warnings
    }

    /// Each placeholder's expression, with its place in the template.
    pub fn expressions(&self) -> impl Iterator<Item = (std::ops::Range<usize>, &str)> {
        self.0.placeholders.iter().map(|placeholder| (placeholder.span.clone(), placeholder.source.as_str()))
    }
}
