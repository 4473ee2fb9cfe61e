//! A user's own build of an engine or a provider.
//!
//! `root` is the top folder of the tool cache.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};
use std::time::Duration;

use itertools::Itertools;
use serde_json::Value;
use sha2::{Digest, Sha256};
use stackquake_judge::model::Version;

use super::binary::Binary;
use super::error::{Result, ToolError};
use super::files::{self, replace_file};
use super::tool::Tool;

const VERSION_TIMEOUT: Duration = Duration::from_secs(30);

/// Finds the build at the path that the user gave, and works out its digest and, for an engine, its version.
pub(super) async fn binary(root: &Path, tool: &Tool, given: &Path) -> Result<Binary> {
    let path = locate(tool, given)?;
    let version = match tool {
        Tool::Terraform | Tool::OpenTofu => {
            Some(engine_version(&path, &["version", "-json"]).await?)
        }
        Tool::Pulumi => Some(engine_version(&path, &["version"]).await?),
        Tool::Provider(_)
        | Tool::Server { .. }
        | Tool::Environment(_)
        | Tool::Moto
        | Tool::Botocore
        | Tool::CfnLint
        | Tool::Discovery
        | Tool::Sdk(_) => None,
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

/// The error for a path that the user gave for a tool, and that cannot be used for the reason `why`.
fn unusable(tool: &Tool, path: &Path, why: impl std::fmt::Display) -> ToolError {
    let hint = "give a version, the path of an executable, or a folder that holds exactly one";
    ToolError::bad_input(
        format!("cannot use {} as {tool}: {why}", path.display()),
        hint,
    )
}

/// The absolute path of the executable that `given` names, or that the folder `given` holds.
///
/// Symlinks are not resolved, since a version manager's launcher picks the tool by the name under which it is called.
fn locate(tool: &Tool, given: &Path) -> Result<PathBuf> {
    let mut path = std::path::absolute(given).map_err(|error| unusable(tool, given, error))?;
    if path.is_dir() {
        path = only_executable_in(&path, tool).map_err(|why| unusable(tool, given, why))?;
    }
    let meta = fs::metadata(&path).map_err(|error| unusable(tool, given, error))?;
    if !meta.is_file() || meta.mode() & 0o111 == 0 {
        return Err(unusable(tool, &path, "it is not an executable file"));
    }
    Ok(path)
}

/// The one file in a folder that has the name of the tool's executable. The error says why there is not exactly one.
fn only_executable_in(folder: &Path, tool: &Tool) -> Result<PathBuf, String> {
    let entries = fs::read_dir(folder).map_err(|error| error.to_string())?;
    let mut found = Vec::new();
    for entry in entries.flatten() {
        if tool.is_executable(&entry.file_name().to_string_lossy()) && entry.path().is_file() {
            found.push(entry.path());
        }
    }
    found.sort();
    match &found[..] {
        [only] => Ok(only.clone()),
        [] => Err("the folder holds no executable of that name".to_owned()),
        several => {
            let mut names = several.iter().filter_map(|path| path.file_name()?.to_str());
            Err(format!("the folder holds {}", names.join(" and ")))
        }
    }
}

/// Runs an engine with the arguments in `words`, and returns the version that it prints. None of the user's settings
/// are passed on. Fails if the engine cannot be started, outlasts `VERSION_TIMEOUT` or prints no version.
async fn engine_version(path: &Path, words: &[&str]) -> Result<Version> {
    let refused = |why: String| {
        let problem = format!("`{} {}` {why}", path.display(), words.join(" "));
        let hint = "give the path of the engine's real binary, not of a wrapper";
        ToolError::bad_input(problem, hint)
    };
    let home =
        tempfile::tempdir().map_err(|error| refused(format!("could not be run: {error}")))?;
    let mut command = tokio::process::Command::new(path);
    command
        .args(words)
        .env_clear()
        .env("CHECKPOINT_DISABLE", "1")
        .env("PULUMI_SKIP_UPDATE_CHECK", "true")
        .env("PULUMI_HOME", home.path())
        // With no HOME the engine would look the user up, and read their CLI configuration after all.
        .env("TF_CLI_CONFIG_FILE", "/dev/null")
        .env("PATH", "/usr/bin:/bin")
        .current_dir("/")
        .stdin(Stdio::null())
        .kill_on_drop(true);
    let output = match tokio::time::timeout(VERSION_TIMEOUT, command.output()).await {
        Ok(Ok(output)) => output,
        Ok(Err(error)) => return Err(refused(format!("could not be run: {error}"))),
        Err(_) => return Err(refused(format!("did not end within {VERSION_TIMEOUT:?}"))),
    };
    if let Some(version) = printed_version(&output) {
        return Ok(version);
    }
    let stderr = String::from_utf8_lossy(&output.stderr);
    let first_line = stderr
        .lines()
        .find(|line| !line.trim().is_empty())
        .unwrap_or_default();
    let why = format!("gave no version ({}) {first_line}", output.status);
    Err(refused(why.trim_end().to_owned()))
}

/// Reads the version in an engine's output. OpenTofu uses Terraform's JSON key, and Pulumi prints the bare version.
fn printed_version(output: &Output) -> Option<Version> {
    let printed = String::from_utf8_lossy(&output.stdout);
    let json: Value = serde_json::from_str(&printed).unwrap_or_default();
    let text = json["terraform_version"].as_str().unwrap_or(&printed);
    // Build metadata, as in `1.9.0+ent`, is no part of the version.
    let version = text.trim().split('+').next()?;
    version.parse().ok()
}

/// The SHA-256 of a file. The digest is cached under `root` for as long as the file is unchanged, since a provider can
/// be a gigabyte. Fails if the file cannot be read, or changes while it is being hashed.
pub(super) async fn sha256(root: &Path, path: &Path) -> std::io::Result<String> {
    // The cache entry is named after the file's path. It holds the file's `stamp`, followed by the digest.
    let memo = root
        .join("hashes")
        .join(hex::encode(Sha256::digest(path.as_os_str().as_bytes())));
    let before = stamp(path)?;
    let remembered = fs::read_to_string(&memo).unwrap_or_default();
    if let Some(sha256) = remembered.strip_prefix(&before)
        && sha256.len() == 64
    {
        return Ok(sha256.to_owned());
    }
    let sha256 = files::sha256(path).await?;
    if stamp(path)? != before {
        return Err(std::io::Error::other("it changed while it was being read"));
    }
    // A cache that cannot be written costs only time.
    let record = format!("{before}{sha256}");
    if let Err(error) = replace_file(&memo, record.as_bytes(), files::READABLE) {
        tracing::warn!(%error, "cannot cache the hash of a build");
    }
    Ok(sha256)
}

/// Describes a file's size, inode and times in a line that changes whenever the file does. The change time is included
/// because a build can restore the modification time, but not the change time.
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
