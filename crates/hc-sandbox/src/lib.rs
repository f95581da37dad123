#![doc = include_str!("../README.md")]

mod addresses;
mod error;
mod grants;
mod hints;
mod home;
mod launch;
#[cfg(target_os = "linux")]
mod linux;
mod proxy;
mod sandbox;
#[cfg(any(test, not(target_os = "linux")))]
mod seatbelt;
mod settings;
mod toolchains;
mod trial;
mod variables;

pub use addresses::HostPattern;
pub use error::Error;
pub use home::Home;
pub use launch::{Ended, INIT_NAME, Launch, Mechanism, forbid_writes, run_helper};
#[cfg(fuzzing)]
pub use proxy::check_answer;
pub use proxy::{Api, Call, Meter, Route, Upstream, Usage};
pub use sandbox::Sandbox;
pub use trial::try_out;
pub use variables::{is_named_like_a_secret, is_secret};

/// Adds a line to the command's log, which is this process's stderr.
fn log(line: &str) {
    use std::io::Write;

    use rustix::termios::{LocalModes, tcgetattr};
    // A program that draws the whole screen takes its terminal out of line mode, and a line would garble that screen.
    if tcgetattr(std::io::stderr()).is_ok_and(|terminal| !terminal.local_modes.contains(LocalModes::ICANON)) {
        return;
    }
    let _ = std::io::stderr().write_all(format!("hardcopy: {}\n", line.replace(char::is_control, "?")).as_bytes());
}
