//! A user's own build of an engine or a provider.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use itertools::Itertools;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::binary::Binary;
use super::error::{Result, ToolError};
use super::files;
use super::tool::Tool;
use crate::files::replace_file;
use stackquake_judge::model::Version;

const VERSION_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) async fn binary(root: &Path, tool: &Tool, given: &Path) -> Result<Binary> {
    let path = locate(tool, given)?;
    let version = match tool {
        Tool::Terraform | Tool::OpenTofu => {
            Some(engine_version(&path, &["version", "-json"]).await?)
        }
        Tool::Pulumi => Some(engine_version(&path, &["version"]).await?),
        Tool::Provider(_) | Tool::Server { .. } | Tool::Moto | Tool::Botocore | Tool::Sdk(_) => {
            None
        }
    };
    let sha256 = sha256(root, &path)
        .await
        .map_err(|error| unusable(tool, &path, error))?;
    Ok(Binary {
        path,
        version,
        sha256,
    })
}

fn unusable(tool: &Tool, path: &Path, why: impl std::fmt::Display) -> ToolError {
    let hint = "give a version, the path of an executable, or a folder that holds exactly one";
    ToolError::bad_input(
        format!("cannot use {} as {tool}: {why}", path.display()),
        hint,
    )
}

/// Links are not followed to their end, since a version manager's shim goes by the name that it is called.
fn locate(tool: &Tool, given: &Path) -> Result<PathBuf> {
    let mut path = std::path::absolute(given).map_err(|error| unusable(tool, given, error))?;
    if path.is_dir() {
        let entries = fs::read_dir(&path)
            .map_err(|error| unusable(tool, given, error))?
            .flatten();
        let named =
            entries.filter(|entry| tool.is_executable(&entry.file_name().to_string_lossy()));
        let found = named
            .map(|entry| entry.path())
            .filter(|path| path.is_file())
            .sorted()
            .collect_vec();
        path = match &found[..] {
            [only] => only.clone(),
            [] => {
                return Err(unusable(
                    tool,
                    given,
                    "the folder holds no executable of that name",
                ));
            }
            several => {
                let names = several
                    .iter()
                    .filter_map(|path| path.file_name()?.to_str())
                    .join(" and ");
                return Err(unusable(tool, given, format!("the folder holds {names}")));
            }
        };
    }
    let meta = fs::metadata(&path).map_err(|error| unusable(tool, given, error))?;
    if !meta.is_file() || meta.mode() & 0o111 == 0 {
        return Err(unusable(tool, &path, "it is not an executable file"));
    }
    Ok(path)
}

async fn engine_version(path: &Path, words: &[&str]) -> Result<Version> {
    let refused = |why: String| {
        let problem = format!("`{} {}` {why}", path.display(), words.join(" "));
        ToolError::bad_input(
            problem,
            "give the path of the engine's real binary, not of a wrapper",
        )
    };
    let mut command = tokio::process::Command::new(path);
    let home =
        tempfile::tempdir().map_err(|error| refused(format!("could not be run: {error}")))?;
    command
        .args(words)
        .env_clear()
        .env("CHECKPOINT_DISABLE", "1");
    command
        .env("PULUMI_SKIP_UPDATE_CHECK", "true")
        .env("PULUMI_HOME", home.path());
    // With no HOME the engine would look the user up, and read their CLI configuration after all.
    command
        .env("TF_CLI_CONFIG_FILE", "/dev/null")
        .env("PATH", "/usr/bin:/bin")
        .current_dir("/");
    let running = command.stdin(Stdio::null()).kill_on_drop(true).output();
    let ended = tokio::time::timeout(VERSION_TIMEOUT, running).await;
    let output = ended.map_err(|_| refused(format!("did not end within {VERSION_TIMEOUT:?}")))?;
    let output = output.map_err(|error| refused(format!("could not be run: {error}")))?;
    // OpenTofu uses Terraform's key, and Pulumi prints the bare version.
    let printed = String::from_utf8_lossy(&output.stdout);
    let json: Value = serde_json::from_str(&printed).unwrap_or_default();
    let text = json["terraform_version"].as_str().unwrap_or(&printed);
    // Build metadata, as in `1.9.0+ent`, is no part of the version.
    text.trim()
        .split('+')
        .next()
        .and_then(|version| version.parse().ok())
        .ok_or_else(|| {
            let said = String::from_utf8_lossy(&output.stderr);
            let said = said
                .lines()
                .find(|line| !line.trim().is_empty())
                .unwrap_or_default();
            refused(
                format!("gave no version ({}) {said}", output.status)
                    .trim_end()
                    .to_owned(),
            )
        })
}

/// Remembered for as long as the file is unchanged, since a provider can be a gigabyte.
pub(super) async fn sha256(root: &Path, path: &Path) -> std::io::Result<String> {
    let memo = root
        .join("hashes")
        .join(hex::encode(Sha256::digest(path.as_os_str().as_bytes())));
    let before = stamp(path)?;
    let remembered = fs::read_to_string(&memo).unwrap_or_default();
    if let Some(sha256) = remembered
        .strip_prefix(&before)
        .filter(|sha256| sha256.len() == 64)
    {
        return Ok(sha256.to_owned());
    }
    let sha256 = files::sha256(path).await?;
    if stamp(path)? != before {
        return Err(std::io::Error::other("it changed while it was being read"));
    }
    // A cache that cannot be written costs only time.
    let saved = replace_file(
        &memo,
        format!("{before}{sha256}").as_bytes(),
        files::READABLE,
    );
    saved.unwrap_or_else(|error| tracing::warn!(%error, "cannot cache the hash of a build"));
    Ok(sha256)
}

/// Changes whenever the file does: a build can restore the modification time, but not the change time.
fn stamp(path: &Path) -> std::io::Result<String> {
    let meta = fs::metadata(path)?;
    let times = [
        meta.mtime(),
        meta.mtime_nsec(),
        meta.ctime(),
        meta.ctime_nsec(),
    ];
    Ok(format!("{} {} {times:?}\n", meta.len(), meta.ino()))
}
