//! The user's settings for their tools, which a command gets without their secrets.

use toml::{Table, Value};

use crate::variables::is_secret;

/// In the user's home. They may name a registry or a certificate.
pub(crate) const FILES: &[&str] = &[
    ".gitconfig",
    ".config/git/config",
    ".config/git/ignore",
    ".gitignore_global",
    ".npmrc",
    ".yarnrc",
    ".yarnrc.yml",
    ".pip/pip.conf",
    ".config/pip/pip.conf",
    ".config/uv/uv.toml",
    ".cargo/config.toml",
    ".config/go/env",
    ".tool-versions",
    ".config/mise/config.toml",
];

/// The `text` of the file with this name, less its secrets. `None` if it is not valid.
pub(crate) fn without_secrets(name: &str, text: &str) -> Option<String> {
    if !name.ends_with(".toml") {
        return Some(text.split_inclusive('\n').filter(|line| !is_secret_line(line)).collect());
    }
    // A value may span several lines, or share one with others.
    let mut table: Table = text.parse().ok()?;
    remove_secrets(&mut table);
    toml::to_string(&table).ok()
}

fn remove_secrets(table: &mut Table) {
    table.retain(|key, value| match value {
        Value::Table(inner) => {
            remove_secrets(inner);
            true
        }
        value => !is_secret(key, &value.to_string()),
    });
}

/// For a line of an INI or a YAML file, or of Yarn's, which has only a space after a key.
pub(crate) fn is_secret_line(line: &str) -> bool {
    let line = line.trim();
    let has_secret_key = |(key, value): (&str, &str)| {
        let key = key.trim_matches([' ', '\t', '"', ':']).to_lowercase();
        is_secret(&key, value) || key.ends_with("extraheader") || key.ends_with("authident")
    };
    let is_heading = line.starts_with('[') && line.ends_with(']');
    let readings = [line.split_once('='), line.split_once(": "), line.split_once(' ').filter(|_| !is_heading)];
    is_secret("", line) || readings.into_iter().flatten().any(has_secret_key)
}
