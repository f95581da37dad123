//! A machine that can lose power: a PID namespace for its processes, and a file system image for `.hardcopy`.

use std::process::Command;

use anyhow::{Result, ensure};
use hc_testkit::{Process, Project, wait_for};

pub(crate) struct Machine {
    pub(crate) project: Project,
    /// Whether `sync` does anything here.
    has_flush: bool,
    /// The parent of its first process, while it is on.
    power: Option<Process>,
}

impl Machine {
    pub(crate) fn new(project: Project, file_system: &str, has_flush: bool) -> Self {
        project.shell(&format!("set -e; truncate -s 4G image; mkfs.{file_system} -q image; mkdir .hardcopy")).exits(0);
        let machine = Self { project, has_flush, power: None };
        machine.mount();
        machine
    }

    pub(crate) fn boot(&mut self) {
        // The mount is the namespace's own, and ends with it.
        let without_flush = if self.has_flush { "" } else { "mount --bind /usr/bin/true /usr/bin/sync;" };
        let script = format!(r#"{without_flush} "$HARDCOPY" sync --watch & wait"#);
        let mut unshare = self.project.command("unshare");
        unshare.args(["--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", &script]);
        self.power = Some(self.project.start(&mut unshare));
    }

    /// Kills every process, throws away all that was not flushed, and mounts what is left.
    pub(crate) fn cut_power(&mut self) -> Result<()> {
        if let Some(power) = self.power.take() {
            let children = format!("/proc/{0}/task/{0}/children", power.pid());
            let first =
                wait_for("it has booted", || std::fs::read_to_string(&children).ok().filter(|it| !it.is_empty()));
            // The end of a namespace's first process is the end of all the others.
            ensure!(Command::new("kill").args(["-KILL", first.trim()]).status()?.success(), "it was off already");
            power.wait();
        }
        self.project.shell("xfs_io -x -c shutdown .hardcopy && umount .hardcopy").exits(0);
        self.mount();
        Ok(())
    }

    fn mount(&self) {
        self.project.shell("mount -o loop image .hardcopy").exits(0);
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        self.power = None;
        self.project.kill_workers();
        self.project.shell("umount --lazy .hardcopy");
    }
}
