//! The folder of the jobs is a small file system of its own, which a command fills.

use hc_testkit::Project;

use crate::support::*;

struct Mounted<'a>(&'a Project);

impl Drop for Mounted<'_> {
    fn drop(&mut self) {
        self.0.shell("umount --lazy .hardcopy/jobs");
    }
}

#[test]
#[ignore = "needs the right to mount"]
fn a_command_that_ends_on_a_full_disk_keeps_its_exit_code() {
    for (code, state) in [(0, "succeeded"), (3, "failed")] {
        let project = with_job(&format!("run: cat /dev/zero >.hardcopy/jobs/filler; exit {code}"));
        project.shell("mkdir -p .hardcopy/jobs && mount -t tmpfs -o size=256k tmpfs .hardcopy/jobs").exits(0);
        let _mounted = Mounted(&project);
        project.settle("");
        let run = project.reaches(1, state);
        assert_eq!(run["exit_code"], code);
        assert_eq!(run["reason"].as_str().is_some_and(|reason| reason.ends_with("jobs is full")), code != 0, "{run}");
    }
}
