//! Finds services and operations by name, reading each model when it is first needed.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use flate2::read::GzDecoder;
use serde::Deserialize;
use wildmatch::WildMatch;

use super::model::{Metadata, Service};
use super::operation::AwsOperation;
use super::quirks;
use crate::api::error::{CodecError, NameError, did_you_mean};
use crate::support::nearest;

const MODEL: &str = "service-2.json";

/// Every model opens with its metadata, which is far shorter than this.
const METADATA_BYTES: u64 = 4096;

/// The API models in botocore's `data` folder.
pub struct AwsApi {
    services: BTreeMap<String, Entry>,
}

#[derive(Default)]
pub(super) struct Entry {
    pub name: String,
    versions: PathBuf,
    metadata: OnceLock<Option<Metadata>>,
    service: OnceLock<Result<Arc<Service>, String>>,
}

pub(super) fn unalias(service: &str) -> &str {
    quirks::ALIASES
        .iter()
        .find(|(alias, _)| *alias == service)
        .map_or(service, |(_, name)| name)
}

impl AwsApi {
    pub fn open(data: &Path) -> Result<AwsApi, CodecError> {
        let failed = |reason: String| CodecError::Model {
            path: data.to_owned(),
            reason,
        };
        let mut services = BTreeMap::new();
        for versions in subfolders(data).map_err(|error| failed(error.to_string()))? {
            let Some(name) = versions
                .file_name()
                .and_then(OsStr::to_str)
                .map(str::to_owned)
            else {
                continue;
            };
            services.insert(
                name.clone(),
                Entry {
                    name,
                    versions,
                    ..Entry::default()
                },
            );
        }
        if !services.values().any(|entry| entry.metadata().is_some()) {
            return Err(failed("it holds no service's model".into()));
        }
        Ok(AwsApi { services })
    }

    pub(super) fn find(&self, call: &str) -> Result<AwsOperation, NameError> {
        let (service, name) = split(call)?;
        let service = self.service(service, name)?;
        AwsOperation::find(&service, name).ok_or_else(|| NameError {
            message: format!("{} has no operation `{name}`", service.name),
            hint: nearest(name, service.operations.keys())
                .map(|name| did_you_mean(format!("{}:{name}", service.name))),
        })
    }

    pub(super) fn find_all(&self, pattern: &str) -> Result<Vec<AwsOperation>, NameError> {
        let is_glob = |text: &str| text.contains(['*', '?']);
        if !is_glob(pattern) {
            return Ok(vec![self.find(pattern)?]);
        }
        let (service, name) = if pattern == "*" {
            ("*", "*")
        } else {
            split(pattern)?
        };
        if is_glob(service) {
            let glob = WildMatch::new(service);
            if self.services.keys().any(|name| glob.matches(name)) {
                return Ok(Vec::new());
            }
            return Err(NameError {
                message: format!("no AWS service matches `{service}`"),
                hint: None,
            });
        }
        let service = self.service(service, name)?;
        let glob = WildMatch::new(name);
        let names = || service.operations.keys();
        let matching = names().filter(|name| glob.matches(name));
        let found: Vec<_> = matching
            .filter_map(|name| AwsOperation::find(&service, name))
            .collect();
        if found.is_empty() {
            let loose = WildMatch::new_case_insensitive(&name.replace(['-', '_'], ""));
            let meant = names().find(|name| loose.matches(name));
            let hint =
                meant.map(|name| format!("operations are spelled like `{}:{name}`", service.name));
            let message = format!("no operation of {} matches `{name}`", service.name);
            return Err(NameError { message, hint });
        }
        Ok(found)
    }

    fn service(&self, name: &str, operation: &str) -> Result<Arc<Service>, NameError> {
        let Some(entry) = self.entry(unalias(name)) else {
            // People often write IAM's prefix for a service, which is its signing name.
            let has_signing_name =
                |entry: &&Entry| entry.metadata().is_some_and(|it| it.signing_name() == name);
            let meant = self
                .entries()
                .find(has_signing_name)
                .map(|entry| entry.name.clone());
            let meant = meant.or_else(|| nearest(name, self.services.keys()));
            let hint = meant.map(|service| did_you_mean(format!("{service}:{operation}")));
            return Err(NameError {
                message: format!("there is no AWS service `{name}`"),
                hint,
            });
        };
        entry.service().map_err(|message| NameError {
            message: message.to_owned(),
            hint: None,
        })
    }

    pub(super) fn entry(&self, name: &str) -> Option<&Entry> {
        self.services.get(name)
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.services.values()
    }
}

fn split(call: &str) -> Result<(&str, &str), NameError> {
    call.split_once(':').ok_or_else(|| NameError {
        message: format!("`{call}` does not name a service"),
        hint: Some("write `service:Operation`, as in `iam:CreateRole`".into()),
    })
}

impl Entry {
    /// Unpacks only the head of the model, so that all services can be searched.
    pub fn metadata(&self) -> Option<&Metadata> {
        let read = || {
            let head = read(&self.newest().ok()?, MODEL, METADATA_BYTES).ok()?;
            let head = String::from_utf8_lossy(&head);
            let (_, rest) = head.split_once("\"metadata\"")?.1.split_once(':')?;
            Metadata::deserialize(&mut serde_json::Deserializer::from_str(rest)).ok()
        };
        self.metadata.get_or_init(read).as_ref()
    }

    pub fn service(&self) -> Result<Arc<Service>, &str> {
        let load = || -> io::Result<Arc<Service>> {
            let folder = self.newest()?;
            let mut service: Service = serde_json::from_slice(&read(&folder, MODEL, u64::MAX)?)?;
            service.name = self.name.clone();
            service.folder = folder;
            quirks::amend(&mut service);
            Ok(Arc::new(service))
        };
        let failed = |error: io::Error| {
            CodecError::Model {
                path: self.versions.clone(),
                reason: error.to_string(),
            }
            .to_string()
        };
        self.service
            .get_or_init(|| load().map_err(failed))
            .as_ref()
            .cloned()
            .map_err(String::as_str)
    }

    fn newest(&self) -> io::Result<PathBuf> {
        let has_model =
            |dir: &PathBuf| dir.join(format!("{MODEL}.gz")).exists() || dir.join(MODEL).exists();
        subfolders(&self.versions)?
            .filter(has_model)
            .max()
            .ok_or_else(|| io::ErrorKind::NotFound.into())
    }
}

fn subfolders(folder: &Path) -> io::Result<impl Iterator<Item = PathBuf>> {
    Ok(fs::read_dir(folder)?
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| path.is_dir()))
}

/// Up to `limit` bytes of a data file, which botocore ships either gzipped or plain.
pub(super) fn read(folder: &Path, name: &str, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match File::open(folder.join(format!("{name}.gz"))) {
        Ok(file) => GzDecoder::new(file).take(limit).read_to_end(&mut bytes)?,
        Err(_) => File::open(folder.join(name))?
            .take(limit)
            .read_to_end(&mut bytes)?,
    };
    Ok(bytes)
}
