//! The archive that a release offers for this machine's platform.

use std::fs::{self, File};
use std::process::Command;

use anyhow::Result;

use crate::cargo::{self, command, succeed};

const COMPLETIONS: [(&str, &str); 3] = [("bash", "hardcopy.bash"), ("zsh", "_hardcopy"), ("fish", "hardcopy.fish")];

pub(crate) fn run() -> Result<()> {
    let dist = cargo::build_for_archive()?;
    let binary = dist.join("hardcopy");
    let name = format!("hardcopy-{}-{}-{}", env!("CARGO_PKG_VERSION"), std::env::consts::ARCH, std::env::consts::OS);
    let staging = tempfile::tempdir()?;
    let folder = staging.path().join(&name);
    fs::create_dir_all(folder.join("completions"))?;

    // What git knows of, so that no store which an example left behind is shipped.
    let sources = staging.path().join("sources.tar");
    succeed(
        command("git archive HEAD README.md CHANGELOG.md LICENSE-APACHE LICENSE-MIT docs fixtures --output")
            .arg(&sources),
    )?;
    succeed(command("tar -xf").arg(&sources).current_dir(&folder))?;
    fs::copy(&binary, folder.join("hardcopy"))?;
    succeed(Command::new(&binary).arg("man").arg(folder.join("man")))?;
    for (shell, file) in COMPLETIONS {
        let script = File::create(folder.join("completions").join(file))?;
        succeed(Command::new(&binary).args(["completions", shell]).stdout(script))?;
    }

    let archive = dist.join(format!("{name}.tar.gz"));
    succeed(command("tar -czf").arg(&archive).arg(&name).current_dir(staging.path()))?;
    println!("{}", archive.display());
    Ok(())
}
