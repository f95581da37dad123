//! npm, pnpm and Yarn.

use serde_json::Value;

use super::{Files, Toolchain};

/// What `npm init` writes as the script `test`.
const NO_TEST: &str = "no test specified";

pub(super) fn find(files: &Files) -> Option<Toolchain> {
    let package: Value = serde_json::from_str(&files.read("package.json")?).unwrap_or_default();
    let manager = package["packageManager"].as_str().unwrap_or_default();
    let is_chosen = |name, lock| if manager.is_empty() { files.has(lock) } else { manager.starts_with(name) };
    // `CI` makes pnpm and the later Yarn keep to their lock files.
    let (name, setup) = if is_chosen("pnpm", "pnpm-lock.yaml") {
        ("pnpm", "pnpm install")
    } else if is_chosen("yarn", "yarn.lock") {
        ("yarn", "yarn install")
    } else if files.has("package-lock.json") || files.has("npm-shrinkwrap.json") {
        ("npm", "npm ci")
    } else {
        ("npm", "npm install --no-package-lock")
    };
    let has_test = package["scripts"]["test"].as_str().is_some_and(|script| !script.contains(NO_TEST));
    Some(Toolchain {
        name,
        setup: Some(setup.to_owned()),
        programs: Some("node_modules/.bin"),
        env: vec![r#"CI: "true"  # so that no test runner waits for a key"#],
        verify: has_test.then(|| format!("{name} test")),
    })
}
