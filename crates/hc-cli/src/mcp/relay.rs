//! The server for a command in a sandbox. The store is hidden there, so the server runs outside, behind a socket.

use std::convert::Infallible;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use hc_sandbox::Launch;
use tokio::io::AsyncWriteExt;
use tokio::net::{UnixListener, UnixStream};

use super::{Permission, registration};
use crate::globals::Globals;

/// The socket's path, as the command is told it.
pub(super) const SOCKET_VARIABLE: &str = "HC_MCP_SOCKET";
/// A host starts its server a few times, and a command must not have the machine start thousands.
const MAX_SERVERS: usize = 50;

pub(crate) struct Relay {
    listener: UnixListener,
    server: hc_agent::McpServer,
    _folder: tempfile::TempDir,
}

impl Relay {
    /// The tools that are `allowed` are fixed here, whatever the command asks for.
    pub(crate) fn open(launch: &mut Launch, allowed: Vec<Permission>, globals: &Globals) -> Result<Self> {
        // A socket's path has to be short.
        let folder = tempfile::Builder::new().prefix("hardcopy-").tempdir_in("/tmp")?;
        let socket = folder.path().canonicalize()?.join("mcp");
        let listener = UnixListener::bind(&socket)?;
        launch.sandbox.write.push(folder.path().to_owned());
        launch.inside.insert(SOCKET_VARIABLE.to_owned(), socket.to_string_lossy().into_owned());
        Ok(Self { listener, server: registration(&allowed, globals)?, _folder: folder })
    }

    /// Starts a server for each connection. It ends when that closes.
    pub(crate) async fn serve(relay: Option<&Self>) -> Infallible {
        if let Some(relay) = relay {
            for _ in 0..MAX_SERVERS {
                if let Err(error) = relay.start_server().await {
                    tracing::warn!("cannot start the MCP server: {error}");
                }
            }
        }
        std::future::pending().await
    }

    async fn start_server(&self) -> std::io::Result<()> {
        let connection = self.listener.accept().await?.0.into_std()?;
        connection.set_nonblocking(false)?;
        let mut server = Command::new(&self.server.program);
        server.args(&self.server.arguments).env(crate::current_run::SANDBOX, "on").current_dir("/");
        server.stdin(OwnedFd::from(connection.try_clone()?)).stdout(OwnedFd::from(connection)).spawn().map(drop)
    }
}

/// The inner end, which joins stdin and stdout to the socket.
pub(super) async fn pass_through(socket: &Path) -> Result<()> {
    let (mut from_server, mut to_server) =
        UnixStream::connect(socket).await.context("cannot reach the MCP server")?.into_split();
    tokio::spawn(async move {
        let _ = tokio::io::copy(&mut tokio::io::stdin(), &mut to_server).await;
        to_server.shutdown().await
    });
    tokio::io::copy(&mut from_server, &mut tokio::io::stdout()).await?;
    Ok(())
}
