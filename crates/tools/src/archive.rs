//! Downloads a published archive, checks it, and keeps only the tool's executable.
//!
//! An `Install` is an installation in progress: the folder to fill, a scratch folder, a progress bar and a lock.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::Client;
use sha2::{Digest, Sha256};
use tokio::io::AsyncWriteExt;
use url::Url;

use super::cache::Install;
use super::error::{At, Result, ToolError};
use super::files;
use super::https::client_builder;
use super::progress::Progress;
use super::tool::Tool;

const ATTEMPTS: usize = 3;

/// A client that honours the proxy variables, `SSL_CERT_FILE` and the system's certificates.
pub(super) fn client() -> Result<Client> {
    let agent = concat!("stackquake/", env!("CARGO_PKG_VERSION"));
    // The platform's verifier reads `SSL_CERT_FILE` on Linux, but not on macOS.
    let builder = client_builder("SSL_CERT_FILE")?
        .user_agent(agent)
        .read_timeout(Duration::from_secs(180));
    builder
        .build()
        .map_err(|error| ToolError::network("the network", &error))
}

#[derive(Clone, Copy)]
pub(super) enum Format {
    Conda,
    TarBz2,
    Zip,
}

/// One version of a tool, built for this machine.
pub(super) struct Archive {
    pub url: Url,
    pub sha256: String,
    pub format: Format,
}

impl Archive {
    /// Downloads, checks and unpacks the archive, and returns the tool's executable in the install's folder. A network
    /// error is retried, up to `ATTEMPTS` tries in all. A wrong checksum fails at once.
    pub async fn install(
        &self,
        client: &Client,
        tool: &Tool,
        install: &Install,
    ) -> Result<PathBuf> {
        let file = install.scratch.join("archive");
        let mut attempt = 1;
        let actual = loop {
            match self.download(client, &file, &install.progress).await {
                Err(ToolError::Network { .. }) if attempt < ATTEMPTS => attempt += 1,
                result => break result?,
            }
        };
        if !actual.eq_ignore_ascii_case(&self.sha256) {
            return Err(ToolError::Checksum {
                file: self.name(),
                expected: self.sha256.clone(),
                actual,
            });
        }

        install.progress.stage("unpacking");
        let format = self.format;
        let wanted = tool.clone();
        let lock = install.lock.clone();
        let unpacked = install.scratch.join("unpacked");
        let folder = install.folder.clone();
        let kept = files::detached(move || {
            // The thread outlives a cancelled install, and must not write under the next one.
            let _lock = lock;
            unpack(format, &file, &unpacked)?;
            keep_executable(&wanted, &unpacked, &folder)
        });
        kept.await
            .map_err(|error| ToolError::install(self.name(), &error))
    }

    /// Downloads the archive to `path`, and returns the SHA-256 of the file.
    async fn download(&self, client: &Client, path: &Path, progress: &Progress) -> Result<String> {
        let failed = |error: reqwest::Error| ToolError::network(self.name(), &error.without_url());
        let response = client.get(self.url.clone()).send().await;
        let mut response = response
            .and_then(|response| response.error_for_status())
            .map_err(failed)?;
        progress.download(response.content_length());
        let file = tokio::fs::File::create(path).await.at(path)?;
        let mut file = tokio::io::BufWriter::with_capacity(1 << 20, file);
        let mut digest = Sha256::new();
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            digest.update(&chunk);
            file.write_all(&chunk).await.at(path)?;
            progress.advance(chunk.len());
        }
        file.flush().await.at(path)?;
        Ok(hex::encode(digest.finalize()))
    }

    /// The archive's URL for use in errors. The query is left out, since it may hold a signature.
    fn name(&self) -> String {
        format!(
            "{}{}",
            self.url.origin().ascii_serialization(),
            self.url.path()
        )
    }
}

/// Extracts the archive `file` into the folder `into`.
fn unpack(format: Format, file: &Path, into: &Path) -> io::Result<()> {
    use rattler_package_streaming::fs::{extract_conda, extract_tar_bz2};
    match format {
        Format::Conda => {
            extract_conda(file, into).map_err(io::Error::other)?;
        }
        Format::TarBz2 => {
            extract_tar_bz2(file, into).map_err(io::Error::other)?;
        }
        Format::Zip => zip::ZipArchive::new(File::open(file)?)?.extract(into)?,
    }
    Ok(())
}

/// Moves the tool's executable from an unpacked archive to `folder`, and returns its new path. Fails if the archive has
/// no file with the executable's name.
///
/// Packages put the executable in `bin/`, deep in `plugins/`, or at the top, so the largest file of that name is taken.
fn keep_executable(tool: &Tool, unpacked: &Path, folder: &Path) -> io::Result<PathBuf> {
    let entries = walkdir::WalkDir::new(unpacked).into_iter().flatten();
    let candidates = entries.filter(|entry| {
        entry.file_type().is_file() && tool.is_executable(&entry.file_name().to_string_lossy())
    });
    let largest = candidates.max_by_key(|file| file.metadata().map_or(0, |meta| meta.len()));
    let Some(found) = largest else {
        return Err(io::Error::other(format!(
            "it holds no executable of {tool}"
        )));
    };
    let path = folder.join(found.file_name());
    fs::rename(found.path(), &path)?;
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755))?;
    Ok(path)
}
