#![doc = include_str!("../README.md")]

mod catch_up;
mod clone;
mod error;
mod flush;
mod git;
mod prepare;
mod publish;
mod spec;
mod workspace;

pub use error::{Error, ErrorKind};
pub use flush::flush;
pub use publish::{Pushed, check_glob};
pub use spec::{Remote, Spec, safe_name};
pub use workspace::Workspace;
