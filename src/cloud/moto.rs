//! The local sandbox: a moto server that the harness starts and stops.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::io::{AsyncBufReadExt, BufReader};

use super::Endpoint;
use crate::process::{Reaper, Session, clean_command};
use crate::toolchain::Python;

const LONGEST_START: Duration = Duration::from_secs(120);

pub struct Moto {
    pub endpoint: Endpoint,
    _session: Session,
}

impl Moto {
    pub async fn start(python: &Python, reaper: &Arc<Reaper>) -> Result<Self> {
        let home = tempfile::Builder::new().prefix("moto").tempdir_in(reaper.scratch())?.keep();
        let log = home.join("log");
        let mut command = clean_command(&python.interpreter, &home);
        command
            .args(["-I", "-c", include_str!("moto_server.py")])
            .env("MOTO_IAM_LOAD_MANAGED_POLICIES", "true")
            .env("MOTO_DISABLE_GLOBAL_CORS", "yes")
            // moto would deliver notifications to real URLs and run functions in Docker. Nothing can
            // listen on port 0, so both fail at once.
            .envs(["http_proxy", "https_proxy"].map(|name| (name, "http://127.0.0.1:0")))
            .env("DOCKER_HOST", "tcp://127.0.0.1:0")
            .stderr(std::fs::File::create(&log)?);
        let mut session = Session::spawn(command, reaper).context("cannot start the emulator")?;
        let mut output = BufReader::new(session.child.stdout.take().context("the emulator has no output")?);
        let mut line = String::new();
        tokio::time::timeout(LONGEST_START, output.read_line(&mut line))
            .await
            .context("the emulator did not start in time")??;
        let Ok(port) = line.trim().parse::<u16>() else {
            bail!("the emulator did not start:\n{}", std::fs::read_to_string(log).unwrap_or_default().trim());
        };
        tokio::spawn(async move { tokio::io::copy(&mut output, &mut tokio::io::sink()).await });
        Ok(Self { endpoint: Endpoint::new(&format!("http://127.0.0.1:{port}"))?, _session: session })
    }
}
