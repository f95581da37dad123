#![doc = include_str!("../README.md")]

mod discussion;
mod hosts;
mod meta;
mod status;
mod tracker;

pub use discussion::Discussion;
pub use hosts::{HOSTS, host_of, installation, is_installed_command};
pub use status::Status;
pub use tracker::Tracker;
