//! What reading suites needs: the cache of tools, the API models, and a downloader of remote modules.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use super::download::Downloader;
use super::job::Job;
use super::options::Options;
use super::tools::JobTools;
use crate::api::{self, Api};
use crate::program::Fetcher;
use crate::suite::{self, Sources, Suite};
use crate::toolchain::Toolchain;

pub struct Installation {
    pub toolchain: Toolchain,
    pub models: Arc<dyn Api>,
    pub fetcher: Arc<dyn Fetcher>,
}

impl Installation {
    /// Makes a downloader of remote modules. It installs no tool until a module has to be downloaded.
    pub fn fetcher() -> Arc<dyn Fetcher> {
        Arc::new(Downloader::new())
    }

    pub async fn open() -> Result<Self> {
        Self::sharing(Self::fetcher()).await
    }

    /// Opens an installation that uses `fetcher`, so that modules which it has downloaded are not downloaded again.
    pub async fn sharing(fetcher: Arc<dyn Fetcher>) -> Result<Self> {
        let toolchain = Toolchain::open()?;
        let models = api::open(&toolchain.models().await?)?;
        Ok(Self {
            toolchain,
            models,
            fetcher,
        })
    }

    /// Installs the engines and providers of all the jobs that are not skipped.
    pub async fn install(&self, jobs: &[Job], options: &Options) -> Result<()> {
        let runnable = jobs.iter().filter(|job| job.skip_reason(options).is_none());
        let installs: Vec<_> = runnable
            .map(|job| JobTools::install(job, options, &self.toolchain))
            .collect();
        futures::future::try_join_all(installs).await?;
        Ok(())
    }

    /// Reads the suites at these paths, which may name shipped suites.
    pub fn load(&self, paths: &[PathBuf]) -> Result<Vec<Arc<Suite>>> {
        let mut located = Vec::new();
        for path in paths {
            located.push(suite::shipped::locate(path, self.toolchain.root())?);
        }
        let sources = Sources {
            api: &self.models,
            fetcher: &*self.fetcher,
        };
        Ok(suite::load(&located, sources)?)
    }
}
