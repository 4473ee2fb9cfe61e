//! What reading suites needs: the cache of tools, the API models, and a downloader of remote modules.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;
use stackquake_checkout::Checkout;

use super::download::Downloader;
use super::job::Job;
use super::options::Options;
use super::select::Selection;
use super::tools::JobTools;
use crate::api::{self, Api};
use crate::program::Fetcher;
use crate::suite::checkout::Wanted;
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
    ///
    /// A provider's test may name an old release that cannot be had. That fails only the test, when its turn comes,
    /// unless no job at all can be installed.
    pub async fn install(&self, jobs: &[Job], options: &Options) -> Result<()> {
        let runnable = jobs.iter().filter(|job| job.skip_reason(options).is_none());
        let (tests, cases): (Vec<_>, Vec<_>) =
            runnable.partition(|job| job.case.acceptance.is_some());
        let install = |job| JobTools::install(job, options, &self.toolchain);
        futures::future::try_join_all(cases.into_iter().map(install)).await?;
        let mut result = Ok(());
        for test in tests {
            result = install(test).await.map(drop);
            if result.is_ok() {
                break;
            }
        }
        result
    }

    /// Reads the suites at these paths, which may name shipped suites and providers' checkouts. Of a checkout, only the
    /// tests that `selection` may take are read.
    pub fn load(
        &self,
        paths: &[PathBuf],
        selection: &Selection,
        options: &Options,
    ) -> Result<Vec<Arc<Suite>>> {
        let mut suites = Vec::new();
        let mut located = Vec::new();
        let wanted = Wanted {
            name_parts: &selection.test_name_parts(),
            takes: &|suite, case| selection.may_take(suite, case),
            // In a real account, a test's random names must differ from those of every other run.
            seed: if options.cloud.is_real() {
                rand::random()
            } else {
                0
            },
        };
        for path in paths.iter().unique() {
            if let Some(checkout) = Checkout::at(path) {
                let (packages, problems) = suite::checkout::load(&checkout, wanted, &self.models)?;
                suites.extend(packages.into_iter().map(Arc::new));
                suite::checkout::warn_of(&problems);
            } else {
                located.push(suite::shipped::locate(path, self.toolchain.root())?);
            }
        }
        let sources = Sources {
            api: &self.models,
            fetcher: &*self.fetcher,
        };
        suites.extend(suite::load(&located, sources)?);
        Ok(suites)
    }
}
