//! A mistake in the config, with its file, its line and a caret.

use std::path::Path;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use hc_engine::Diagnostic;

use super::Text;

pub(crate) fn as_error(diagnostic: &Diagnostic) -> String {
    render(Level::ERROR, diagnostic)
}

pub(crate) fn as_warning(diagnostic: &Diagnostic) -> String {
    render(Level::WARNING, diagnostic)
}

/// The path, as short as the working directory allows.
pub(crate) fn short_path(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    path.strip_prefix(here).unwrap_or(path).display().to_string()
}

fn render(level: Level<'_>, Diagnostic { message, help, path, text, span, .. }: &Diagnostic) -> String {
    let snippet = Snippet::source(text).path(short_path(path)).annotation(AnnotationKind::Primary.span(span.clone()));
    let help = help.iter().map(|help| Level::HELP.message(Text::from(help).painted()));
    Renderer::styled().render(&[level.primary_title(message).element(snippet).elements(help)])
}
