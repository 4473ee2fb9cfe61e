//! One provider process that the harness keeps running.
//!
//! A *configuration* is the encoded `provider` block that the engine sends. The `Reaper` owns the run's scratch folder,
//! and kills the processes that the run leaves.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use anyhow::Result;
use bytes::Bytes;
use parking_lot::Mutex;
use tempfile::TempDir;

use super::client::Client;
use super::debugger;
use crate::proxy::{Port, Proxy};
use crate::support::{Confinement, Reaper, Role, Session, SessionId, clean_command};
use crate::target::ProviderEnvironment;
use crate::toolchain::Binary;

/// What a process has been told about the provider's configuration.
#[derive(Default)]
pub struct Configuration {
    pub validated: Option<Validated>,
    pub configured: Option<Configured>,
}

/// A request to validate the provider's configuration, and the response, which had no diagnostics.
pub struct Validated {
    pub request: Bytes,
    pub response: Bytes,
}

/// The one configuration that a process ever has.
#[derive(Clone)]
pub struct Configured {
    pub config: Bytes,
    /// The process called the cloud when it was first given this configuration.
    pub called_cloud: bool,
}

/// What a process is started with, and so cannot change.
#[derive(Clone)]
pub struct Launch {
    pub binary: Binary,
    pub region: String,
    /// What points the providers of the case's targets at their servers.
    pub environment: ProviderEnvironment,
    /// The process's working directory, for a program in which relative paths may matter.
    pub folder: Option<PathBuf>,
}

impl PartialEq for Launch {
    fn eq(&self, other: &Self) -> bool {
        self.binary.sha256 == other.binary.sha256
            && self.region == other.region
            && self.folder == other.folder
            && self.environment == other.environment
    }
}

pub struct WarmProvider {
    pub client: Client,
    /// The proxy port that the process was started with. Each command routes it to its own step.
    pub port: Port,
    pub configuration: Mutex<Configuration>,
    /// How many commands the process has served.
    pub commands: AtomicU32,
    session: Session,
    _home: TempDir,
}

/// Creates and returns the folder for files that a warm provider must read. A confined warm provider serves many cases,
/// and so may not read any case's own folder.
pub fn handover_folder(reaper: &Reaper) -> std::io::Result<PathBuf> {
    let folder = reaper.scratch().join("handover");
    std::fs::create_dir_all(&folder)?;
    Ok(folder)
}

/// The folder of the case in which a process is to run, which is the ancestor of its working directory that lies
/// directly in the scratch folder. `None` if the launch names no working directory, or one outside the scratch folder.
fn case_folder<'a>(launch: &'a Launch, reaper: &Reaper) -> Option<&'a Path> {
    let mut ancestors = launch.folder.as_ref()?.ancestors();
    ancestors.find(|folder| folder.parent() == Some(reaper.scratch()))
}

impl WarmProvider {
    /// Starts a provider with a home folder and a proxy port of its own, confined if `confinement` is given, and
    /// connects to it. With `is_debugged`, it then waits for the user to attach a debugger.
    pub async fn start(
        launch: &Launch,
        proxy: &Arc<Proxy>,
        reaper: &Arc<Reaper>,
        confinement: Option<Confinement>,
        is_debugged: bool,
    ) -> Result<Self> {
        let home = TempDir::with_prefix_in("p", reaper.scratch())?;
        let port = Port::open(proxy.clone()).await?;
        let mut command = clean_command(&launch.binary.path, home.path());
        command.current_dir(launch.folder.as_deref().unwrap_or(home.path()));
        command.envs(port.environment(&launch.region));
        let certificate = proxy.authority.bundle();
        launch
            .environment
            .apply_to(&mut command, certificate, port.number())?;
        Client::prepare(&mut command);
        // Here `SSL_CERT_FILE` is enough, and AWS's SDK may refuse to add a bundle to a client a second time.
        if cfg!(target_os = "linux") {
            command.env_remove("AWS_CA_BUNDLE");
        }
        if is_debugged {
            debugger::allow_attaching(&mut command);
        }
        if let Some(mut confinement) = confinement {
            confinement.allow_program(&launch.binary.path);
            confinement.allow_writing(home.path());
            confinement.allow_reading(handover_folder(reaper)?);
            // A process that runs in a program's folder serves no other case, and so may write to that case's folder.
            if let Some(case_folder) = case_folder(launch, reaper) {
                confinement.allow_writing(case_folder);
            }
            confinement.impose_on(&mut command)?;
        }
        let mut session = Session::spawn(command, Role::Provider, reaper)?;
        let client = Client::connect(&mut session.child).await?;
        if is_debugged {
            debugger::wait_for(&launch.binary.path, session.id().leader()).await;
        }
        Ok(Self {
            client,
            port,
            configuration: Mutex::default(),
            commands: 0.into(),
            session,
            _home: home,
        })
    }

    pub fn id(&self) -> SessionId {
        self.session.id()
    }

    /// The configuration that the process has been given, if it has had one.
    pub fn config(&self) -> Option<Bytes> {
        let configuration = self.configuration.lock();
        Some(configuration.configured.as_ref()?.config.clone())
    }
}

/// What a stack keeps of one provider from command to command.
#[derive(Clone)]
pub struct Attachment {
    pub launch: Launch,
    /// The last configuration, by which to pick the next command's process.
    pub config: Option<Bytes>,
}
