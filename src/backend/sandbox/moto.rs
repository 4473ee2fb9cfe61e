//! One moto server that the harness starts and stops.

use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use socket2::{Domain, Socket, Type};

use super::endpoint::Endpoint;
use crate::support::{Reaper, Role, Session, Usage, clean_command};
use crate::toolchain::Python;

/// The Python modules of the server, each with the name of its file. The first is the one that is run.
const SOURCES: [(&str, &str); 4] = [
    ("server.py", include_str!("emulator/server.py")),
    ("cases.py", include_str!("emulator/cases.py")),
    ("holdings.py", include_str!("emulator/holdings.py")),
    ("mends.py", include_str!("emulator/mends.py")),
];

pub struct Moto {
    pub endpoint: Endpoint,
    session: Mutex<Session>,
    log: PathBuf,
}

impl Moto {
    /// Starts moto, and returns at once. Calls wait in the socket's queue until moto is ready.
    pub fn start(python: &Python, reaper: &Arc<Reaper>) -> Result<Self> {
        let home = tempfile::Builder::new()
            .prefix("moto")
            .tempdir_in(reaper.scratch())?
            .keep();
        let log = home.join("log");
        for (name, source) in SOURCES {
            std::fs::write(home.join(name), source)?;
        }
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
        let any_port = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
        socket
            .bind(&any_port.into())
            .context("cannot listen on loopback")?;
        socket.listen(1024)?;
        let address = socket
            .local_addr()?
            .as_socket()
            .context("the socket has no address")?;
        let mut command = clean_command(&python.interpreter, &home);
        command
            // These flags keep the user's own Python settings and packages out.
            .args(["-E", "-s", SOURCES[0].0])
            .env("MOTO_DISABLE_GLOBAL_CORS", "yes")
            // moto would deliver notifications to real URLs and run functions in Docker. Nothing can
            // listen on port 0, so both fail at once.
            .envs(["http_proxy", "https_proxy"].map(|name| (name, "http://127.0.0.1:0")))
            .env("DOCKER_HOST", "tcp://127.0.0.1:0")
            .stdin(OwnedFd::from(socket))
            .stdout(Stdio::null())
            .stderr(std::fs::File::create(&log)?);
        let session =
            Session::spawn(command, Role::Emulator, reaper).context("cannot start the emulator")?;
        tracing::info!(%address, "emulator started");
        Ok(Self {
            endpoint: Endpoint::new(&format!("http://{address}"))?,
            session: Mutex::new(session),
            log,
        })
    }

    /// How moto ended and what it last printed, if it has died.
    pub fn death(&self) -> Option<String> {
        let status = self.session.lock().child.try_wait().ok()??;
        let log = std::fs::read_to_string(&self.log).unwrap_or_default();
        Some(format!(
            "the emulator died ({status}) {}",
            log.lines().last().unwrap_or_default()
        ))
    }

    pub(super) fn usage(&self) -> Option<Usage> {
        self.session.lock().id().leader_usage()
    }
}
