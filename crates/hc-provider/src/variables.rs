use crate::Error;

/// Replaces each `${NAME}` with that environment variable, which must be set and not empty.
///
/// # Errors
///
/// [`Error::Unset`] for a variable with no value, and [`Error::Source`] for a `${` that is never closed.
pub fn expand_variables(text: &str) -> Result<String, Error> {
    expand_variables_with(text, |_| {})
}

/// As [`expand_variables`], and tells `on_value` of each value, which may be a secret.
pub fn expand_variables_with(text: &str, mut on_value: impl FnMut(&str)) -> Result<String, Error> {
    let mut expanded = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("${") {
        let (name, after) = after.split_once('}').ok_or_else(|| Error::Source("a `${` is never closed".to_owned()))?;
        let value =
            std::env::var(name).ok().filter(|value| !value.is_empty()).ok_or_else(|| Error::Unset(name.to_owned()))?;
        on_value(&value);
        expanded.extend([before, &value]);
        rest = after;
    }
    Ok(expanded + rest)
}
