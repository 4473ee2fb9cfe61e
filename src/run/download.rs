//! Has the engine download a program's remote modules into a scratch folder.

use std::collections::HashMap;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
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
    /// Downloads are kept by the program's digest, so that every case of a run has the same modules.
    done: Mutex<HashMap<String, Result<Download, String>>>,
}

impl Downloader {
    pub fn new() -> Self {
        Self {
            runtime: Handle::current(),
            done: Mutex::default(),
        }
    }

    /// Downloads on a new thread, since the caller may be on a thread of the runtime, which cannot wait for a task.
    fn download_and_wait(&self, program: &Program) -> Result<Download, String> {
        let joined = std::thread::scope(|scope| {
            let thread = scope.spawn(|| self.runtime.block_on(download(program)));
            thread.join()
        });
        match joined {
            Ok(downloaded) => downloaded.map_err(|error| format!("{error:#}")),
            Err(_panic) => Err("the download failed".to_owned()),
        }
    }
}

impl Fetcher for Downloader {
    fn fetch(&self, program: &Program) -> Result<Download, String> {
        self.done
            .lock()
            .entry(program.digest())
            .or_insert_with(|| self.download_and_wait(program))
            .clone()
    }
}

/// Runs `terraform get` on a copy of the program. That command runs no provider and none of the program, so it has
/// the user's environment, with its proxy and its keys for private modules.
async fn download(program: &Program) -> Result<Download> {
    let toolchain = Toolchain::open()?;
    let scratch = tempfile::tempdir()?;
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
    if !output.status.success() {
        let printed = one_line(&String::from_utf8_lossy(&output.stderr));
        let error = match printed.split_once("Error: ") {
            Some((_, rest)) => rest,
            None => &printed,
        };
        bail!("{}", shortened(error, LONGEST_ERROR));
    }
    Ok(Download::at(&root, Some(scratch)))
}
