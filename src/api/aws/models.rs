//! Finds services and operations by name, reading each model when it is first needed.
//!
//! An `Entry` is one service's folder, which has a subfolder for each version of its model. The *metadata* is the start
//! of a model, with the service's names and protocols. It can be read without the rest.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use flate2::read::GzDecoder;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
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

/// One service, whose model is read when it is first needed.
#[derive(Default)]
pub(super) struct Entry {
    pub name: String,
    versions: PathBuf,
    metadata: OnceLock<Option<Metadata>>,
    service: OnceLock<Result<Arc<Service>, String>>,
    pub go_packages: OnceLock<Vec<String>>,
    /// The values of the service's enums, each by its Go constant's name without case or punctuation.
    pub constants: OnceLock<HashMap<String, String>>,
}

/// Gives botocore's name for a service that the AWS CLI calls something else.
pub(super) fn unalias(service: &str) -> &str {
    quirks::ALIASES
        .iter()
        .find(|(alias, _)| *alias == service)
        .map_or(service, |(_, name)| name)
}

impl AwsApi {
    /// Lists the services in botocore's `data` folder. Fails if the folder is unreadable or holds no model.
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

    /// The operation that `service:Operation` names. The error suggests a similar name if there is one.
    pub(super) fn find(&self, call: &str) -> Result<AwsOperation, NameError> {
        let (service, name) = split(call)?;
        let service = self.service(service, name)?;
        AwsOperation::find(&service, name).ok_or_else(|| NameError {
            message: format!("{} has no operation `{name}`", service.name),
            hint: nearest(name, service.operations.keys())
                .map(|name| did_you_mean(format!("{}:{name}", service.name))),
        })
    }

    /// The operations that a pattern names. If the service is a glob, this only checks that some service matches, and
    /// returns an empty list. Fails if the pattern matches no service or no operation.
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
            // For the hint, find what a spelling such as `create-role*` would have matched.
            let loose = WildMatch::new_case_insensitive(&name.replace(['-', '_'], ""));
            let meant = names().find(|name| loose.matches(name));
            let hint =
                meant.map(|name| format!("operations are spelled like `{}:{name}`", service.name));
            let message = format!("no operation of {} matches `{name}`", service.name);
            return Err(NameError { message, hint });
        }
        Ok(found)
    }

    /// The model of the service with this name or alias. `operation` is used only in the error's hint.
    fn service(&self, name: &str, operation: &str) -> Result<Arc<Service>, NameError> {
        let Some(entry) = self.entry(unalias(name)) else {
            let meant = self.service_meant_by(name);
            return Err(NameError {
                message: format!("there is no AWS service `{name}`"),
                hint: meant.map(|service| did_you_mean(format!("{service}:{operation}"))),
            });
        };
        entry.service().map_err(|message| NameError {
            message: message.to_owned(),
            hint: None,
        })
    }

    /// The service that an unknown name most likely stands for.
    fn service_meant_by(&self, name: &str) -> Option<String> {
        // People often write IAM's prefix for a service, which is its signing name.
        for entry in self.entries() {
            if entry
                .metadata()
                .is_some_and(|metadata| metadata.signing_name() == name)
            {
                return Some(entry.name.clone());
            }
        }
        nearest(name, self.services.keys())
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
    pub fn metadata(&self) -> Option<&Metadata> {
        self.metadata.get_or_init(|| self.read_metadata()).as_ref()
    }

    /// Reads the metadata by unpacking only the head of the model, so that searching all services is cheap. Returns
    /// `None` if the model is missing or malformed.
    fn read_metadata(&self) -> Option<Metadata> {
        let head = read(&self.newest().ok()?, MODEL, METADATA_BYTES).ok()?;
        let head = String::from_utf8_lossy(&head);
        let (_, after_key) = head.split_once("\"metadata\"")?;
        let (_, value) = after_key.split_once(':')?;
        // The head is cut-off JSON, so only the one value after the key is parsed.
        Metadata::deserialize(&mut serde_json::Deserializer::from_str(value)).ok()
    }

    /// The whole model, or the reason why it cannot be read.
    pub fn service(&self) -> Result<Arc<Service>, &str> {
        let service = self
            .service
            .get_or_init(|| self.read_service().map_err(|error| self.unreadable(&error)));
        match service {
            Ok(service) => Ok(Arc::clone(service)),
            Err(reason) => Err(reason),
        }
    }

    /// Reads as much of the model as `T` has fields for.
    pub fn read_part<T: DeserializeOwned>(&self) -> io::Result<T> {
        Ok(serde_json::from_slice(&read(
            &self.newest()?,
            MODEL,
            u64::MAX,
        )?)?)
    }

    fn read_service(&self) -> io::Result<Arc<Service>> {
        let mut service: Service = self.read_part()?;
        service.name = self.name.clone();
        service.folder = self.newest()?;
        quirks::amend(&mut service);
        Ok(Arc::new(service))
    }

    fn unreadable(&self, error: &io::Error) -> String {
        let error = CodecError::Model {
            path: self.versions.clone(),
            reason: error.to_string(),
        };
        error.to_string()
    }

    /// The folder of the newest version of the model.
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

/// A whole data file, if it is there and holds JSON.
pub(super) fn read_json(folder: &Path, name: &str) -> Option<Value> {
    let bytes = read(folder, name, u64::MAX).ok()?;
    serde_json::from_slice(&bytes).ok()
}

/// Up to `limit` bytes of a data file, which botocore ships either gzipped or plain.
fn read(folder: &Path, name: &str, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match File::open(folder.join(format!("{name}.gz"))) {
        Ok(file) => GzDecoder::new(file).take(limit).read_to_end(&mut bytes)?,
        Err(_) => File::open(folder.join(name))?
            .take(limit)
            .read_to_end(&mut bytes)?,
    };
    Ok(bytes)
}
