//! Has the engine download a program's remote modules into a scratch folder.

use std::collections::HashMap;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use tokio::runtime::Handle;

use crate::model::{EngineKind, Source};
use crate::program::{Download, Fetcher, Program};
use crate::support::{one_line, shortened};
use crate::toolchain::Toolchain;

const LONGEST_DOWNLOAD: Duration = Duration::from_mins(10);
const LONGEST_ERROR: usize = 600;

pub(super) struct Downloader {
    runtime: Handle,
    /// By the program's digest, so that every case of a run has the same modules.
    done: Mutex<HashMap<String, Result<Download, String>>>,
}

impl Downloader {
    pub fn new() -> Self {
        Self {
            runtime: Handle::current(),
            done: Mutex::default(),
        }
    }
}

impl Fetcher for Downloader {
    fn fetch(&self, program: &Program) -> Result<Download, String> {
        // The caller may be on a thread of the runtime, which cannot wait for a task.
        let fetch = || {
            let done = std::thread::scope(|scope| {
                scope
                    .spawn(|| self.runtime.block_on(download(program)))
                    .join()
            });
            done.map_err(|_| "the download failed".to_owned())?
                .map_err(|error| format!("{error:#}"))
        };
        self.done
            .lock()
            .entry(program.digest())
            .or_insert_with(fetch)
            .clone()
    }
}

/// `get` runs no provider and none of the program. So it has the user's environment, with its proxy and its keys
/// for private modules.
async fn download(program: &Program) -> Result<Download> {
    let (toolchain, scratch) = (Toolchain::open()?, tempfile::tempdir()?);
    let engine = toolchain
        .engine(EngineKind::Terraform.name(), &Source::Default)
        .await?;
    let root = program.sources_only().copy_to(scratch.path())?;
    let mut command = tokio::process::Command::new(&engine.path);
    command
        .args(["get", "-no-color"])
        .current_dir(&root)
        .stdin(Stdio::null())
        .kill_on_drop(true);
    command.envs([("CHECKPOINT_DISABLE", "1"), ("GIT_TERMINAL_PROMPT", "0")]);
    for name in ["TF_DATA_DIR", "TF_CLI_ARGS", "TF_CLI_ARGS_get", "TF_LOG"] {
        command.env_remove(name);
    }
    let output = tokio::time::timeout(LONGEST_DOWNLOAD, command.output())
        .await
        .context("it took too long")??;
    let error = one_line(&String::from_utf8_lossy(&output.stderr));
    ensure!(
        output.status.success(),
        "{}",
        shortened(
            error.split_once("Error: ").map_or(&error, |(_, rest)| rest),
            LONGEST_ERROR
        )
    );
    Ok(Download::at(&root, Some(scratch)))
}
