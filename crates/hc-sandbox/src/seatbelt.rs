//! macOS: `sandbox-exec`, with a profile that denies all that it does not name.
#![cfg_attr(target_os = "linux", expect(dead_code, reason = "Linux only tests the profile"))]

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use rustix::process::{Pid, Signal, kill_process};
use tokio::process::{Child, Command};

use crate::grants::Access;
use crate::launch::{Plan, status_of};
use crate::{Error, Mechanism};

const PROGRAM: &str = "/usr/bin/sandbox-exec";
/// No service is named that reaches the keychain, the pasteboard or the network, and no `sysctl` that shows other processes.
const BASE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork pseudo-tty ipc-posix-sem file-read-metadata)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.") (sysctl-name-prefix "vm.") (sysctl-name-prefix "kern.os")
  (sysctl-name "kern.argmax" "kern.boottime" "kern.hostname" "kern.maxfilesperproc" "kern.maxproc" "kern.usrstack64" "kern.version"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.system.logger" "com.apple.trustd.agent"))
(allow file-read* (literal "/" "/dev/random" "/dev/urandom"))
(allow file-read* file-write* file-ioctl (literal "/dev/null" "/dev/zero" "/dev/ptmx") (subpath "/dev/fd"))
(allow network-bind network-inbound (local ip "localhost:*"))
"#;

pub(crate) struct Confined {
    pub(crate) mechanism: Mechanism,
    pub(crate) listeners: Vec<TcpListener>,
    child: Child,
}

pub(crate) async fn start(plan: &Plan, proxy: TcpListener) -> Result<Confined, Error> {
    let (profile, paths) = profile(plan);
    let mut command = Command::new(PROGRAM);
    command.arg("-p").arg(profile);
    for (index, path) in paths.iter().enumerate() {
        command.arg("-D").arg(std::ffi::OsString::from_iter([format!("P{index}=").as_ref(), path.as_os_str()]));
    }
    command.arg("--").args(&plan.command).env_clear().envs(&plan.variables).current_dir(&plan.folder);
    let child = command.spawn().map_err(|cause| Error::Unsupported(format!("cannot run {PROGRAM}: {cause}")))?;
    Ok(Confined { mechanism: Mechanism::Seatbelt, listeners: vec![proxy], child })
}

/// The paths are parameters, so that none can be read as a rule. A later rule wins, and a folder comes before what is in it.
fn profile(plan: &Plan) -> (String, Vec<&Path>) {
    let mut profile = BASE.to_owned();
    for (index, access) in plan.grants.paths.values().enumerate() {
        let path = format!("(subpath (param \"P{index}\"))");
        profile += &match access {
            Access::Read => format!("(allow file-read* file-map-executable {path})\n"),
            Access::Write => {
                format!("(allow file-read* file-write* file-map-executable network-bind network-outbound {path})\n")
            }
            Access::Protected => format!("(deny file-write* {path})\n"),
            Access::Hidden => format!("(deny file-read-data file-write* network-outbound {path})\n"),
        };
    }
    for port in plan.local_ports.iter().chain([&plan.proxy_port]) {
        profile += &format!("(allow network-outbound (remote tcp \"localhost:{port}\"))\n");
    }
    (profile, plan.grants.paths.keys().map(PathBuf::as_path).collect())
}

impl Confined {
    pub(crate) async fn wait(&mut self) -> u8 {
        self.child.wait().await.map_or(u8::MAX, status_of)
    }

    pub(crate) async fn signal(&mut self, number: i32) {
        let pid = self.child.id().and_then(|pid| Pid::from_raw(pid.cast_signed()));
        if let Some((pid, signal)) = pid.zip(Signal::from_named_raw(number)) {
            let _ = kill_process(pid, signal);
        }
    }
}

/// Seatbelt needs no first process.
pub(crate) fn run_init() -> ExitCode {
    ExitCode::FAILURE
}

pub(crate) fn forbid_writes(_except: &[PathBuf]) -> Result<(), Error> {
    Err(Error::Unsupported("macOS allows no sandbox within a sandbox".to_owned()))
}

#[test]
fn a_profile_has_no_path_in_its_text_and_its_denials_follow_the_folder_around_them() {
    let paths = [("/a\") (allow default", Access::Write), ("/a\") (allow default/config", Access::Hidden)];
    let grants =
        crate::grants::Grants { paths: paths.map(|(path, access)| (path.into(), access)).into(), ..Default::default() };
    let (folder, tmp) = Default::default();
    let plan = Plan {
        command: vec![],
        variables: [].into(),
        folder,
        tmp,
        grants,
        logs_refusals: true,
        keeps_leftovers: false,
        proxy_port: 7,
        local_ports: vec![5432],
    };
    let (profile, parameters) = profile(&plan);
    let rules: Vec<&str> = profile.strip_prefix(BASE).unwrap().lines().collect();
    assert!(rules[0].starts_with("(allow") && rules[1].starts_with("(deny") && rules[1].contains("\"P1\""));
    assert!(
        rules[2].contains("localhost:5432") && rules[3].contains("localhost:7\"") && !profile.contains("allow default")
    );
    assert_eq!(parameters, paths.map(|(path, _)| Path::new(path)));
}
