//! The inside of a placeholder. This and `context` are the only modules that know minijinja.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use minijinja::{Environment, ErrorKind, Expression, UndefinedBehavior, Value};

use crate::scan::{identifier, outside_strings, root_names};
use crate::{Context, Error, quote};

/// Keeps a chain of filters or operators from overflowing the compiler's stack.
const MAX_EXPRESSION_BYTES: usize = 1000;

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Chainable);
    environment.add_filter("quote", |value: &Value| quote(&to_text(value)));
    environment.add_test("none", |value: &Value| is_absent(value));
    environment
});

#[derive(Clone, Debug)]
pub(crate) struct Placeholder {
    /// Where it stands in the template, delimiters included.
    pub(crate) span: Range<usize>,
    pub(crate) source: String,
    /// How many times it ends in `| quote`.
    pub(crate) quotes: usize,
    root: String,
    expression: Arc<Expression<'static, 'static>>,
}

impl Placeholder {
    pub(crate) fn compile(source: &str, span: Range<usize>, root: &str, roots: &[&str]) -> Result<Self, Error> {
        let invalid = |message: String| Error::new(span.clone(), message);
        if source.len() > MAX_EXPRESSION_BYTES {
            return Err(invalid(format!("a placeholder may hold at most {MAX_EXPRESSION_BYTES} bytes")));
        }
        // A final `quote` is applied here and not by minijinja, where `a ~ b | quote` would leave `a` bare.
        let mut inner = source.trim();
        let mut quotes = 0;
        while let Some(rest) = inner.strip_suffix("quote").and_then(|rest| rest.trim_end().strip_suffix('|')) {
            inner = rest.trim_end();
            quotes += 1;
        }
        let expression = ENVIRONMENT
            .compile_expression_owned(inner.to_owned())
            .map_err(|error| invalid(format!("invalid placeholder: {}", cause(&error))))?;

        if let Some(filter) = filter_names(inner).find(|name| !is_filter(name)) {
            return Err(invalid(format!("unknown filter `{filter}`"))
                .help("common filters are default, join, length, lower, replace, trim, tojson, urlencode and quote"));
        }
        let roots = root_names(roots);
        let is_known = |name: &str| roots.contains(&name) || ENVIRONMENT.globals().any(|(global, _)| global == name);
        if let Some(name) = expression.undeclared_variables(false).into_iter().filter(|name| !is_known(name)).min() {
            return Err(invalid(format!("unknown name `{name}`"))
                .help(format!("use one of {}, or put text in quotes", roots.join(", "))));
        }
        // Some mistakes show only on evaluation. Errors that depend on the values are not mistakes.
        if let Err(error) = expression.eval(Value::UNDEFINED)
            && matches!(error.kind(), ErrorKind::UnknownTest | ErrorKind::UnknownMethod | ErrorKind::TooManyArguments)
        {
            return Err(invalid(format!("invalid placeholder: {}", cause(&error))));
        }
        Ok(Self {
            span,
            source: source.trim().to_owned(),
            quotes,
            root: root.to_owned(),
            expression: Arc::new(expression),
        })
    }

    pub(crate) fn render(&self, context: &Context) -> Result<String, Error> {
        let value = self
            .expression
            .eval(context.roots.clone())
            .map_err(|error| self.error(format!("failed: {}", cause(&error))))?;
        let text = if is_absent(&value) && context.is_null(&self.root) { "null".to_owned() } else { to_text(&value) };
        Ok((0..self.quotes).fold(text, |text, _| quote(&text)))
    }

    /// An error whose sentence has this placeholder as its subject.
    pub(crate) fn error(&self, predicate: impl std::fmt::Display) -> Error {
        Error::new(self.span.clone(), format!("`{{{{{}}}}}` {predicate}", self.source))
    }
}

fn is_absent(value: &Value) -> bool {
    value.is_undefined() || value.is_none()
}

fn to_text(value: &Value) -> String {
    match value.as_str() {
        Some(text) => text.to_owned(),
        None if is_absent(value) => String::new(),
        None => serde_json::to_string(value).unwrap_or_else(|_| value.to_string()),
    }
}

fn filter_names(source: &str) -> impl Iterator<Item = &str> {
    outside_strings(source).filter(|(_, c)| *c == '|').map(|(bar, _)| identifier(source[bar + 1..].trim_start()))
}

fn is_filter(name: &str) -> bool {
    !ENVIRONMENT.empty_state().apply_filter(name, &[]).is_err_and(|error| error.kind() == ErrorKind::UnknownFilter)
}

fn cause(error: &minijinja::Error) -> String {
    error.detail().map_or_else(|| error.kind().to_string(), str::to_owned)
}
