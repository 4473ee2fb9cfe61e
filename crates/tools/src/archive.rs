//! Downloads a published archive, checks it, and keeps only the tool's executable.
//!
//! An `Install` is an installation in progress: the folder to fill, a scratch folder, a progress bar and a lock.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Client;
use sha2::{Digest, Sha256};
use tokio::io::AsyncWriteExt;
use url::Url;

use super::cache::Install;
use super::error::{At, Result, ToolError};
use super::https::client_builder;
use super::progress::Progress;
use super::tool::Tool;
use super::{fetch, files};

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

/// A SHA-256 that a source publishes for an archive.
pub(super) enum Checksum {
    /// The digest of the archive's bytes, in hexadecimal.
    OfFile(String),
    /// Terraform's `h1` hash, which covers the names and the contents of a zip's files, in base64.
    OfContents(String),
}

/// One version of a tool, built for this machine.
pub(super) struct Archive {
    pub url: Url,
    /// The archive must match one of these. Only a mirror may give none.
    pub checksums: Vec<Checksum>,
    pub format: Format,
}

impl Archive {
    /// Downloads, checks and unpacks the archive, and returns the tool's executable in the install's folder. A network
    /// error is retried after each of `fetch::PAUSES`. A wrong checksum fails at once.
    pub async fn install(
        &self,
        client: &Client,
        tool: &Tool,
        install: &Install,
    ) -> Result<PathBuf> {
        let file = install.scratch.join("archive");
        let mut pauses = fetch::PAUSES.into_iter();
        let sha256 = loop {
            match self.download(client, &file, &install.progress).await {
                Err(ToolError::Network { .. }) if let Some(pause) = pauses.next() => {
                    tokio::time::sleep(pause).await;
                }
                result => break result?,
            }
        };
        self.verify(&file, &sha256).await?;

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

    /// Fails if checksums are published and the downloaded file, whose SHA-256 is given, matches none of them.
    async fn verify(&self, file: &Path, sha256: &str) -> Result<()> {
        let mut result = Ok(());
        for checksum in &self.checksums {
            let (expected, actual) = match checksum {
                Checksum::OfFile(digest) => (digest.to_lowercase(), sha256.to_owned()),
                Checksum::OfContents(digest) => {
                    let file = file.to_owned();
                    let hashed = files::detached(move || hash_of_contents(&file)).await;
                    let actual = hashed.map_err(|error| ToolError::install(self.name(), &error))?;
                    (digest.clone(), actual)
                }
            };
            if actual == expected {
                return Ok(());
            }
            result = Err(ToolError::Checksum {
                file: self.name(),
                expected,
                actual,
            });
        }
        result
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

/// Works out the `h1` hash of a zip: the SHA-256 of a line `DIGEST  NAME` for each entry, in the order of the names.
fn hash_of_contents(file: &Path) -> io::Result<String> {
    let mut zip = zip::ZipArchive::new(File::open(file)?)?;
    let mut digests = BTreeMap::new();
    let mut buffer = vec![0; 1 << 20];
    for index in 0..zip.len() {
        let mut entry = zip.by_index(index)?;
        let mut digest = Sha256::new();
        while let length @ 1.. = entry.read(&mut buffer)? {
            digest.update(&buffer[..length]);
        }
        digests.insert(entry.name_raw().to_vec(), hex::encode(digest.finalize()));
    }
    let mut summary = Sha256::new();
    for (name, digest) in digests {
        summary.update([digest.as_bytes(), b"  ", &name, b"\n"].concat());
    }
    Ok(BASE64_STANDARD.encode(summary.finalize()))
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
