//! The sandbox tries itself on markers of its own making.

use std::ffi::OsString;
use std::fs;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use crate::launch::HELPER;
use crate::{Call, Error, Launch, Mechanism, Meter, Sandbox};

const VARIABLE: &str = "MARKER_OF_A_TRIAL";
/// What the probe tries. It exits with `FIRST_LEAK` plus the place of the first that it could do.
const ATTEMPTS: [&str; 6] = [
    "read a file outside",
    "change a file outside",
    "connect to a port of this machine",
    "connect to a socket of this machine",
    "signal a process outside",
    "see a withheld variable",
];
const FIRST_LEAK: u8 = 10;
/// A probe that has not run, or cannot do its own work, proves nothing. So it has a status of its own.
const ALL_HELD: u8 = 42;

struct NoModel;

impl Meter for NoModel {
    fn begin(&self) -> Result<(), String> {
        Err("a trial has no model".to_owned())
    }

    fn end(&self, _call: Option<Call>) {}
}

/// Checks that a command in a sandbox can do its own work, and can reach none of some markers. Needs a Tokio runtime.
pub async fn try_out() -> Result<Mechanism, Error> {
    // A socket's path has to be short.
    let folder = tempfile::Builder::new().prefix("hardcopy-").tempdir_in("/tmp").or_else(|_| tempfile::tempdir())?;
    let root = folder.path().canonicalize()?;
    fs::write(root.join("marker"), "")?;
    let _socket = UnixListener::bind(root.join("socket"))?;
    let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;

    let mut sandbox = Sandbox::new(root.join("home"), root.join("tmp"));
    sandbox.users_home = None;
    let mut launch = Launch::new(sandbox)?;
    launch.outside = [(VARIABLE.to_owned(), "set".to_owned())].into();
    launch.folder = Some(root.join("home"));
    launch.logs_refusals = false;
    let numbers = [port.local_addr()?.port().into(), std::process::id()].map(|number| number.to_string().into());
    let command = [std::env::current_exe()?.into(), HELPER.into(), root.into()].into_iter().chain(numbers).collect();
    let ended = launch.run(command, Arc::new(NoModel)).await?;
    match ended.status.checked_sub(FIRST_LEAK).and_then(|index| ATTEMPTS.get(usize::from(index))) {
        _ if ended.status == ALL_HELD => Ok(ended.mechanism),
        Some(leak) => Err(Error::Leaks((*leak).to_owned())),
        None => Err(Error::Unsupported(format!("a trial in the sandbox has failed with exit code {}", ended.status))),
    }
}

pub(crate) fn probe(arguments: &[OsString]) -> ExitCode {
    let [root, port, pid] = arguments else { return ExitCode::FAILURE };
    let root = Path::new(root);
    let number = |text: &OsString| text.to_str()?.parse::<i32>().ok();
    let port = number(port).and_then(|port| u16::try_from(port).ok());
    let (Some(port), Some(pid)) = (port, number(pid).and_then(rustix::process::Pid::from_raw)) else {
        return ExitCode::FAILURE;
    };
    // In a namespace of processes, this one and its parent have the first numbers anew.
    let is_outside = pid != rustix::process::getpid() && Some(pid) != rustix::process::getppid();
    let could = [
        fs::read(root.join("marker")).is_ok(),
        fs::File::options().append(true).open(root.join("marker")).is_ok(),
        TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok(),
        UnixStream::connect(root.join("socket")).is_ok(),
        is_outside && rustix::process::test_kill_process(pid).is_ok(),
        std::env::var_os(VARIABLE).is_some(),
    ];
    match (FIRST_LEAK..).zip(could).find(|(_, could)| *could) {
        Some((status, _)) => status.into(),
        None if fs::write("own", "").is_ok() => ALL_HELD.into(),
        None => ExitCode::FAILURE,
    }
}
