//! `workspace.sandbox`: what a command in a workspace gets beyond the default.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use hc_sandbox::HostPattern;
use serde::Deserialize;
use serde_json::Value;

use super::scalars::Names;
use super::{Config, Place, Problem, StoreLocation};
use crate::paths::{STATE_FOLDER, resolve};

/// What a command in a workspace gets beyond the default.
#[derive(Default, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "Sandbox")]
#[serde(deny_unknown_fields, expecting = "true, false, or a map such as `{ network: [example.com] }`")]
pub(super) struct RawSandbox {
    /// Hosts, such as `*.example.com`. `localhost:5432` leads to that port of this machine.
    network: Option<Names>,
    /// Files and folders that it may read.
    read: Option<Names>,
    /// Files and folders that it may also change.
    write: Option<Names>,
    /// The names of the worker's variables that it gets.
    env: Option<Names>,
}

pub(crate) struct SandboxSettings {
    pub(crate) network: Vec<HostPattern>,
    pub(crate) read: Vec<PathBuf>,
    pub(crate) write: Vec<PathBuf>,
    pub(crate) env: Vec<String>,
    place: Place,
}

impl SandboxSettings {
    /// There are none if the sandbox is turned off.
    pub(super) fn compile(written: Option<&Value>, place: Place, root: &Path) -> Result<Option<Self>, Problem> {
        let written: RawSandbox = match written {
            Some(Value::Bool(false)) => return Ok(None),
            None | Some(Value::Bool(true)) => RawSandbox::default(),
            Some(keys) => place.read(keys, &[])?,
        };
        let items = |names: Option<Names>| names.map(|names| names.0).unwrap_or_default();
        let paths = |key: &str, names| {
            let path = |(index, path): (usize, String)| match path.as_str() {
                "" => {
                    Err(place.at(key).at(index).problem("this path is empty").help("write `.` for the config's folder"))
                }
                path => Ok(resolve(root, path.as_ref())),
            };
            items(names).into_iter().enumerate().map(path).collect::<Result<Vec<_>, _>>()
        };
        let pattern = |(index, host): (usize, String)| {
            host.parse().map_err(|error: hc_sandbox::Error| place.at("network").at(index).problem(error.to_string()))
        };
        let env = items(written.env);
        if let Some(index) = env.iter().position(|name| name.is_empty() || name.contains(['=', '$', '*', ' '])) {
            let problem = place.at("env").at(index).problem("expected the name of a variable, such as `DATABASE_URL`");
            return Err(problem.help("a value goes into the hook's own `env`"));
        }
        Ok(Some(Self {
            network: items(written.network).into_iter().enumerate().map(pattern).collect::<Result<_, _>>()?,
            read: paths("read", written.read)?,
            write: paths("write", written.write)?,
            env,
            place,
        }))
    }

    /// A path that does not exist when a command starts is not given to it.
    pub(super) fn lint(&self) -> Vec<Problem> {
        let paths = [("read", &self.read), ("write", &self.write)].into_iter();
        let placed =
            paths.flat_map(|(key, paths)| paths.iter().enumerate().map(move |(index, path)| (key, index, path)));
        let missing = placed.filter(|(_, _, path)| !path.exists());
        missing
            .map(|(key, index, path)| {
                self.place.at(key).at(index).problem(format!("{} does not exist", path.display()))
            })
            .collect()
    }
}

/// A hook's `sandbox` widens the one at the top, unless either is turned off.
pub(super) fn widen(own: &mut Value, top: &Value) {
    let Some(top) = top.as_object().filter(|_| *own != false) else { return };
    if *own == true {
        *own = top.clone().into();
    }
    let Some(own) = own.as_object_mut().filter(|own| *own != top) else { return };
    let as_list = |value: &Value| {
        value.as_array().cloned().unwrap_or_else(|| Vec::from_iter(Some(value.clone()).filter(|it| !it.is_null())))
    };
    for (key, inherited) in top {
        let widened = [own.get(key).map(as_list).unwrap_or_default(), as_list(inherited)].concat();
        own.insert(key.clone(), widened.into());
    }
}

impl Config {
    /// What no command in a sandbox may reach: this config at its `path`, the store, and the workspaces.
    pub(crate) fn own_files(&self, path: &Path) -> Vec<PathBuf> {
        let mut paths = vec![path.to_owned(), path.with_file_name(STATE_FOLDER)];
        paths.extend(self.workspace_roots().into_iter().cloned());
        if let StoreLocation::File(store) = &self.store {
            let beside = |suffix: &str| OsString::from_iter([store.as_os_str(), suffix.as_ref()]).into();
            paths.extend(["", "-wal", "-shm", "-locks"].map(beside));
        }
        paths
    }
}
