//! Reads discovery documents. Each describes one version of one service, and is read on first use.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result};
use indexmap::IndexMap;
use parking_lot::Mutex;
use serde::Deserialize;

use super::method::Method;
use super::shapes::Schemas;
use crate::toolchain::Toolchain;

/// The service that tells the provider who it is. It has no discovery document.
pub(super) const SIGN_IN: &str = "openidconnect";
const SIGN_IN_DOCUMENT: &str =
    r#"{ "methods": { "userinfo": { "httpMethod": "GET", "path": "v1/userinfo" } } }"#;

/// The folder of the documents, which are installed when a suite or a call first needs one.
static FOLDER: LazyLock<Result<PathBuf, String>> = LazyLock::new(|| {
    // The caller may be on a thread of a runtime, which cannot wait for a task.
    let installed = std::thread::spawn(|| {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        anyhow::Ok(runtime.block_on(Toolchain::open()?.discovery_documents())?)
    });
    match installed.join() {
        Ok(folder) => folder.map_err(|error| format!("{error:#}")),
        Err(_panic) => Err("their installation failed".into()),
    }
});

pub struct Document {
    pub service: String,
    pub version: String,
    pub(super) schemas: Schemas,
    pub(super) methods: Vec<Method>,
}

/// A document, or a collection within one.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Written {
    service_path: String,
    schemas: Schemas,
    methods: IndexMap<String, Method>,
    resources: IndexMap<String, Written>,
}

impl Written {
    /// Moves the methods at every depth to `all`. `above` is the start of their names.
    fn take_methods(&mut self, above: &str, service_path: &str, all: &mut Vec<Method>) {
        for (name, mut method) in self.methods.drain(..) {
            method.complete(format!("{above}{name}"), service_path);
            all.push(method);
        }
        for (name, collection) in &mut self.resources {
            collection.take_methods(&format!("{above}{name}."), service_path, all);
        }
    }
}

fn folder() -> Result<&'static PathBuf> {
    let folder = FOLDER
        .as_ref()
        .map_err(|reason| anyhow::anyhow!("{reason}"));
    folder.context("Google's discovery documents cannot be had")
}

/// The `SERVICE.VERSION` of every document.
pub(super) fn names() -> Result<Vec<String>> {
    let mut names = Vec::new();
    for file in std::fs::read_dir(folder()?)? {
        let name = file?.file_name().to_string_lossy().into_owned();
        names.extend(
            name.strip_suffix(".json")
                .filter(|name| name.contains('.'))
                .map(str::to_owned),
        );
    }
    names.sort();
    Ok(names)
}

impl Document {
    /// `None` if Google publishes no document for this version of the service.
    pub(super) fn of(service: &str, version: &str) -> Result<Option<Arc<Self>>> {
        static KNOWN: LazyLock<Mutex<HashMap<String, Arc<Document>>>> =
            LazyLock::new(Mutex::default);
        let name = format!("{service}.{version}");
        let mut known = KNOWN.lock();
        if let Some(document) = known.get(&name) {
            return Ok(Some(document.clone()));
        }
        let file = folder()?.join(format!("{name}.json"));
        let text = match service {
            SIGN_IN => SIGN_IN_DOCUMENT.into(),
            _ if name.contains('/') || !file.is_file() => return Ok(None),
            _ => std::fs::read_to_string(&file)?,
        };
        let mut written: Written = serde_json::from_str(&text)
            .with_context(|| format!("cannot read {}", file.display()))?;
        let mut methods = Vec::new();
        written.take_methods("", &written.service_path.clone(), &mut methods);
        let document = Arc::new(Self {
            service: service.into(),
            version: version.into(),
            schemas: written.schemas,
            methods,
        });
        known.insert(name, document.clone());
        Ok(Some(document))
    }
}
