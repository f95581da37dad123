//! Checks with cargo-semver-checks that programs written against the last release still compile.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::cargo::{cargo, command, succeed};

const LAST_RELEASE: &str = "8c31c02";
const RELEASED_CRATES: [&str; 9] =
    ["hc-agent", "hc-diff", "hc-discuss", "hc-exec", "hc-match", "hc-sync", "hc-template", "hc-view", "hc-yaml"];
const SCRATCH: &str = "target/semver";

pub(crate) fn check() -> Result<()> {
    let scratch = std::path::absolute(SCRATCH)?;
    let release = scratch.join(LAST_RELEASE);
    if !release.exists() {
        let archive = scratch.join("release.tar");
        std::fs::create_dir_all(&scratch)?;
        succeed(command(&format!("git archive --prefix={LAST_RELEASE}/ {LAST_RELEASE} --output")).arg(&archive))?;
        succeed(command("tar -xf").arg(&archive).current_dir(&scratch))?;
    }
    let before = describe(&release, &scratch, "before")?;
    let after = describe(Path::new("."), &scratch, "after")?;
    for name in RELEASED_CRATES {
        let file = format!("{}.json", name.replace('-', "_"));
        let mut compare = command("cargo-semver-checks semver-checks --release-type minor");
        succeed(
            compare.arg("--baseline-rustdoc").arg(before.join(&file)).arg("--current-rustdoc").arg(after.join(&file)),
        )?;
    }
    Ok(())
}

/// Has rustdoc describe a workspace's crates as JSON, and returns the folder of those files.
/// Left to itself, the tool would build the dependencies anew for each crate and each side.
fn describe(workspace: &Path, scratch: &Path, name: &str) -> Result<PathBuf> {
    let build = scratch.join("build");
    let _ = std::fs::remove_dir_all(build.join("doc"));
    // Cargo would take one side's build of a crate for the other's, since their relative paths are the same.
    let packages = RELEASED_CRATES.map(|name| format!("--package={name}"));
    succeed(cargo("clean --quiet").args(&packages).arg("--target-dir").arg(&build).current_dir(workspace))?;
    let mut doc = cargo("doc --locked --no-deps --lib");
    doc.args(&packages).arg("--target-dir").arg(&build);
    let flags =
        "-Z unstable-options --output-format=json --document-private-items --document-hidden-items --cap-lints=allow";
    succeed(doc.current_dir(workspace).env("RUSTC_BOOTSTRAP", "1").env("RUSTDOCFLAGS", flags))?;
    let described = scratch.join(name);
    let _ = std::fs::remove_dir_all(&described);
    std::fs::rename(build.join("doc"), &described)?;
    Ok(described)
}
