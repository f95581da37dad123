//! One command in its sandbox, with the proxy beside it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio::signal::unix::{SignalKind, signal};

use crate::error::at;
use crate::grants::Grants;
#[cfg(target_os = "linux")]
use crate::linux as system;
use crate::proxy::Proxy;
#[cfg(not(target_os = "linux"))]
use crate::seatbelt as system;
use crate::toolchains::Toolchains;
use crate::variables::is_harmless;
use crate::{Error, Home, HostPattern, Meter, Route, Sandbox, Upstream};

/// What the process table calls a sandbox's first process. It stays for as long as the command's leftovers do.
pub const INIT_NAME: &str = "sandbox-init";
/// The first argument with which this crate starts its own program.
pub(crate) const HELPER: &str = "--sandbox-helper";

/// What confines a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Mechanism {
    /// Linux's namespaces.
    Namespaces,
    /// Linux's Landlock and seccomp, where user namespaces are denied.
    Landlock,
    /// That of macOS.
    Seatbelt,
}

/// All that a mechanism needs.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Plan {
    pub(crate) command: Vec<OsString>,
    pub(crate) variables: BTreeMap<String, String>,
    pub(crate) folder: PathBuf,
    pub(crate) tmp: PathBuf,
    pub(crate) grants: Grants,
    pub(crate) proxy_port: u16,
    /// The ports of the machine's own loopback that the command may reach.
    pub(crate) local_ports: Vec<u16>,
    pub(crate) logs_refusals: bool,
    pub(crate) keeps_leftovers: bool,
}

/// A command that is about to be run in a sandbox, with this process's stdin, stdout and stderr.
pub struct Launch {
    /// What it gets. This can still be changed.
    pub sandbox: Sandbox,
    /// The variables outside, of which it gets some. They begin as this process's.
    pub outside: BTreeMap<String, String>,
    /// The variables that it gets in any case.
    pub inside: BTreeMap<String, String>,
    /// Where it starts: in this process's folder unless set.
    pub folder: Option<PathBuf>,
    /// Whether a signal to this process is passed on. There is no need where signals go to its whole group.
    pub forwards_signals: bool,
    /// Whether what the command leaves running goes on, for the caller to deal with. Otherwise Linux ends it.
    pub keeps_leftovers: bool,
    /// A trial's refusals are expected, and no news to anyone.
    pub(crate) logs_refusals: bool,
    listener: TcpListener,
    proxy_port: u16,
    placeholder: String,
    upstreams: Vec<Upstream>,
}

/// How a command has ended.
#[derive(Debug)]
pub struct Ended {
    /// Its exit status. A signal counts as 128 plus its number.
    pub status: u8,
    /// What has confined it.
    pub mechanism: Mechanism,
    sandbox: Sandbox,
    grants: Grants,
    withheld_variables: Vec<String>,
}

impl Ended {
    /// A line for each path or variable in `text` that the sandbox has kept from the command, with the key that gives it.
    pub fn hints(&self, text: &str) -> Vec<String> {
        crate::hints::find(text, &self.sandbox, &self.grants, &self.withheld_variables)
    }
}

impl Launch {
    /// Makes the sandbox's home and temporary folder, and opens the proxy's port.
    pub fn new(mut sandbox: Sandbox) -> Result<Self, Error> {
        for folder in [&mut sandbox.home, &mut sandbox.tmp] {
            fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder).map_err(at(folder))?;
            *folder = folder.canonicalize().map_err(at(folder))?;
        }
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let outside =
            std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        Ok(Self {
            sandbox,
            outside: outside.collect(),
            inside: BTreeMap::new(),
            folder: None,
            forwards_signals: false,
            keeps_leftovers: false,
            logs_refusals: true,
            proxy_port: listener.local_addr()?.port(),
            listener,
            placeholder: format!("placeholder-{}", random_text()?),
            upstreams: Vec::new(),
        })
    }

    /// The sandbox's home.
    pub fn home(&self) -> Home {
        Home(self.sandbox.home.clone())
    }

    /// Has the proxy pass calls on to a model, and returns what the command needs in order to make them.
    pub fn route_to(&mut self, upstream: Upstream) -> Route {
        let base_url = format!("http://127.0.0.1:{}/{}", self.proxy_port, self.upstreams.len());
        self.upstreams.push(upstream);
        Route { base_url, placeholder: self.placeholder.clone() }
    }

    /// Whether this folder is, or holds, one that must not be given whole unless it is asked for.
    pub fn is_private(&self, folder: &Path) -> bool {
        let Sandbox { private, users_home, hidden, .. } = &self.sandbox;
        let Ok(folder) = folder.canonicalize() else { return false };
        let mut withheld = private.iter().chain(users_home).chain(hidden).filter_map(|path| path.canonicalize().ok());
        withheld.any(|path| path.starts_with(&folder))
    }

    /// Runs a program with its arguments. Nothing has run if this fails. Needs a Tokio runtime.
    pub async fn run(mut self, command: Vec<OsString>, meter: Arc<dyn Meter>) -> Result<Ended, Error> {
        self.sandbox.read.push(std::env::current_exe()?);
        let sandbox = &self.sandbox;
        let is_writable =
            |path: &Path| sandbox.write.iter().chain([&sandbox.home]).any(|folder| path.starts_with(folder));
        let users_home = sandbox.users_home.as_deref();
        let toolchains = Toolchains::find(&self.outside, users_home, |folder| self.is_private(folder), is_writable);
        if let Some(users_home) = users_home {
            let granted = toolchains.paths.iter().chain(&sandbox.read).chain(&sandbox.write);
            let is_own =
                |path: &PathBuf| sandbox.hidden.iter().any(|hidden| path != hidden && path.starts_with(hidden));
            self.home().furnish(users_home, granted.filter(|path| !is_own(path)))?;
        }
        let variables = self.variables();
        let withheld_variables = self.outside.keys().filter(|name| !variables.contains_key(*name)).cloned().collect();
        let plan = Plan {
            command,
            variables,
            folder: self.folder.clone().map_or_else(std::env::current_dir, Ok)?,
            tmp: sandbox.tmp.clone(),
            grants: Grants::of(sandbox, &toolchains),
            proxy_port: self.proxy_port,
            local_ports: sandbox.network.iter().filter_map(HostPattern::local_port).collect(),
            logs_refusals: self.logs_refusals,
            keeps_leftovers: self.keeps_leftovers,
        };

        let [mut interrupt, mut terminate, _hangup] =
            [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(SignalKind::hangup())?];
        let mut confined = system::start(&plan, self.listener).await?;
        let proxy = Arc::new(Proxy::new(sandbox.network.clone(), self.upstreams, self.placeholder, meter));
        let serving = proxy.serve(std::mem::take(&mut confined.listeners), plan.proxy_port)?;
        let status = loop {
            let kind = tokio::select! {
                status = confined.wait() => break status,
                _ = interrupt.recv() => SignalKind::interrupt(),
                _ = terminate.recv() => SignalKind::terminate(),
            };
            if self.forwards_signals {
                confined.signal(kind.as_raw_value()).await;
            }
        };
        serving.stop().await;
        Ok(Ended {
            status,
            mechanism: confined.mechanism,
            sandbox: self.sandbox,
            grants: plan.grants,
            withheld_variables,
        })
    }

    fn variables(&self) -> BTreeMap<String, String> {
        let is_asked_for = |name: &String| self.sandbox.variables.contains(name);
        let mut variables = self.outside.clone();
        variables.retain(|name, value| is_asked_for(name) || is_harmless(name, value));
        variables.extend(self.inside.clone());

        let proxy = format!("http://127.0.0.1:{}", self.proxy_port);
        let for_proxy = [
            ("HTTP_PROXY", &*proxy),
            ("HTTPS_PROXY", &proxy),
            ("ALL_PROXY", &proxy),
            ("NO_PROXY", "localhost,127.0.0.1,::1"),
        ];
        for (name, value) in for_proxy {
            variables.extend([name.to_owned(), name.to_lowercase()].map(|name| (name, value.to_owned())));
        }
        // Node and Yarn look at these alone.
        let others = [("NODE_USE_ENV_PROXY", "1"), ("YARN_HTTPS_PROXY", &proxy), ("YARN_HTTP_PROXY", &proxy)];
        variables.extend(others.map(|(name, value)| (name.to_owned(), value.to_owned())));
        variables.insert("HOME".to_owned(), self.sandbox.home.to_string_lossy().into_owned());
        variables.insert("TMPDIR".to_owned(), self.sandbox.tmp.to_string_lossy().into_owned());
        variables.entry("JAVA_TOOL_OPTIONS".to_owned()).or_default().push_str(&self.java_options());
        variables
    }

    /// Java takes neither its folders nor its proxy from the usual variables.
    fn java_options(&self) -> String {
        let (home, tmp, port) = (self.sandbox.home.display(), self.sandbox.tmp.display(), self.proxy_port);
        let proxy =
            ["http", "https"].map(|scheme| format!("-D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={port}"));
        format!(r#" "-Duser.home={home}" "-Djava.io.tmpdir={tmp}" {}"#, proxy.join(" "))
    }
}

/// Call this first in `main`, before any thread is started. If this process is one that a [`Launch`] has started,
/// it does that one's work, and returns the status to exit with.
pub fn run_helper() -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    arguments.next().filter(|first| first == HELPER)?;
    let arguments: Vec<OsString> = arguments.collect();
    Some(if arguments.is_empty() { system::run_init() } else { crate::trial::probe(&arguments) })
}

/// From now on, this thread and the processes that it starts can write only to these paths.
pub fn forbid_writes(except: &[PathBuf]) -> Result<(), Error> {
    system::forbid_writes(except)
}

pub(crate) fn random_text() -> std::io::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(crate::error::cannot("get random bytes"))?;
    Ok(hex::encode(bytes))
}

/// As a shell reports it.
pub(crate) fn status_of(exit: std::process::ExitStatus) -> u8 {
    use std::os::unix::process::ExitStatusExt;
    exit.code().or(exit.signal().map(|signal| 128 + signal)).and_then(|code| code.try_into().ok()).unwrap_or(u8::MAX)
}
