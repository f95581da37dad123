//! npm, pnpm and Yarn.

use serde_json::Value;

use super::{EVERY_FILE, Files, Toolchain};

/// What `npm init` writes as the script `test`.
const NO_TEST: &str = "no test specified";
const INPUTS: &[&str] = &["**/package.json", "*lock*", "npm-shrinkwrap.json", "pnpm-*", ".*rc*", ".yarn", "patches"];
/// An installer runs these, and they may read any file.
const INSTALL_SCRIPTS: [&str; 4] = ["preinstall", "install", "postinstall", "prepare"];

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
    let installs_own_code = files.read_each(|path| path.ends_with("package.json")).any(|it| installs_own_code(&it));
    let has_generated_code = files.has("binding.gyp") || files.paths.iter().any(|path| path.ends_with(".prisma"));
    Some(Toolchain {
        inputs: if installs_own_code || has_generated_code { EVERY_FILE } else { INPUTS },
        name,
        setup: Some(setup.to_owned()),
        programs: Some("node_modules/.bin"),
        env: vec![r#"CI: "true"  # so that no test runner waits for a key"#],
        verify: has_test.then(|| format!("{name} test")),
    })
}

/// Whether an install of this `package.json` runs a script, or copies a package out of the repository.
fn installs_own_code(manifest: &str) -> bool {
    let package: Value = serde_json::from_str(manifest).unwrap_or_default();
    INSTALL_SCRIPTS.iter().any(|name| package["scripts"][name].is_string()) || manifest.contains("\"file:")
}
