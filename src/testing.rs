//! What the unit tests share: the real Python, models and emulator, installed on first use.

use std::sync::{Arc, LazyLock};

use serde_json::Value;
use tokio::runtime::Runtime;

use crate::api::aws::ResourceSchemas;
use crate::api::{self, Api, Reply};
use crate::backend::{Backend, CaseSettings, EmulatorPool, Endpoint, Lag, Moto, Sandbox, Seed};
use crate::catalog::Catalog;
use crate::history::CaseInfo;
use crate::learn::{Trace, TracedCall};
use crate::model::{Action, Resource};
use crate::proxy::Traffic;
use crate::record::Recorder;
use crate::support::Reaper;
use crate::toolchain::{Python, Toolchain};

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
static TOOLCHAIN: LazyLock<Arc<Toolchain>> = LazyLock::new(|| Toolchain::open().unwrap().into());

/// Runs on a thread of its own, since the caller may be inside a test's runtime.
fn wait<T: Send>(future: impl Future<Output = T> + Send) -> T {
    std::thread::scope(|scope| scope.spawn(|| RUNTIME.block_on(future)).join().unwrap())
}

pub fn python() -> &'static Python {
    static PYTHON: LazyLock<Python> = LazyLock::new(|| wait(TOOLCHAIN.python()).unwrap());
    &PYTHON
}

pub fn models() -> Arc<dyn Api> {
    static MODELS: LazyLock<Arc<dyn Api>> = LazyLock::new(|| api::open(models_folder()).unwrap());
    MODELS.clone()
}

pub fn resource_schemas() -> Arc<ResourceSchemas> {
    static SCHEMAS: LazyLock<Arc<ResourceSchemas>> =
        LazyLock::new(|| ResourceSchemas::new(wait(TOOLCHAIN.resource_schemas()).unwrap()).into());
    SCHEMAS.clone()
}

/// The executable of the pinned AWS provider.
pub fn aws_provider() -> std::path::PathBuf {
    let address = "aws".parse().unwrap();
    wait(TOOLCHAIN.provider(&address, &crate::model::Source::Default))
        .unwrap()
        .path
}

pub fn reaper() -> &'static Arc<Reaper> {
    static REAPER: LazyLock<Arc<Reaper>> = LazyLock::new(|| Arc::new(Reaper::start().unwrap()));
    &REAPER
}

/// A new account in the emulator, with a history of its own.
pub fn traffic() -> Arc<Traffic> {
    lagging(Lag::default())
}

static MOTO: LazyLock<Moto> =
    LazyLock::new(|| wait(async { Moto::start(python(), reaper()) }).unwrap());

pub fn lagging(lag: Lag) -> Arc<Traffic> {
    traffic_to(&MOTO.endpoint.to_string(), lag)
}

/// A new account that responds as every other with this seed does.
pub fn seeded(seed: &Seed) -> Arc<Traffic> {
    let settings = CaseSettings {
        catalog: catalog(),
        seed: Some(seed.clone()),
        ..CaseSettings::default()
    };
    traffic_with(&MOTO.endpoint.to_string(), settings)
}

pub fn catalog() -> Catalog {
    crate::suite::parse("cases: [{ name: a, terraform: 'locals {}' }]")
        .unwrap()
        .catalog
}

pub fn traffic_to(url: &str, lag: Lag) -> Arc<Traffic> {
    let settings = CaseSettings {
        catalog: catalog(),
        lag: lag.into(),
        ..CaseSettings::default()
    };
    traffic_with(url, settings)
}

fn traffic_with(url: &str, settings: CaseSettings) -> Arc<Traffic> {
    let emulators = EmulatorPool::Given(Endpoint::new(url).unwrap().into());
    let mut sandbox = Sandbox::new(models(), TOOLCHAIN.clone(), emulators);
    sandbox.schemas = resource_schemas().into();
    let account = Arc::new(sandbox).isolate(settings).unwrap();
    Arc::new(Traffic::new(
        account,
        Recorder::new(CaseInfo::default(), Arc::default()).into(),
    ))
}

pub const TRUST_POLICY: &str = r#"{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"sts:AssumeRole","Principal":{"Service":"ec2.amazonaws.com"}}]}"#;

pub async fn reply(traffic: &Traffic, call: &str, params: Value) -> Reply {
    traffic
        .out_of_band(0, &models().operation(call).unwrap(), "us-east-1", &params)
        .await
        .unwrap()
}

pub async fn call(traffic: &Traffic, call: &str, params: Value) -> Value {
    let reply = reply(traffic, call, params).await;
    reply
        .output()
        .unwrap_or_else(|| panic!("{call}: {}", reply.explanation()))
        .clone()
}

/// A fault-free run, written call by call against the emulator.
pub struct TraceBuilder {
    pub traffic: Arc<Traffic>,
    pub trace: Trace,
}

impl TraceBuilder {
    pub fn new(prefix: &str) -> Self {
        let traffic = traffic();
        let account = traffic.account.id.clone();
        Self {
            traffic,
            trace: Trace {
                prefix: prefix.into(),
                account,
                region: "us-east-1".into(),
                ..Default::default()
            },
        }
    }

    /// Makes a call for the resource at `address`, or for none if that is empty. Each action is one step.
    pub async fn call(
        &mut self,
        action: Action,
        address: &str,
        name: &str,
        params: Value,
    ) -> Value {
        let output = call(&self.traffic, name, params).await;
        let step = match self.trace.calls.last() {
            None => 0,
            Some(last) if last.action == action => last.step,
            Some(last) => last.step + 1,
        };
        let seen = self.traffic.seen().last().unwrap().clone();
        let resource = if address.is_empty() {
            None
        } else {
            Some(address.to_owned())
        };
        self.trace.calls.push(TracedCall {
            seen,
            action,
            step,
            is_in_change: resource.is_some() && action != Action::Refresh,
            has_invocation: true,
            resource,
        });
        output
    }

    /// Adds a state of the resource at `address`.
    pub fn save(&mut self, address: &str, attributes: Value) {
        let type_name = address.split('.').next().unwrap().to_owned();
        let resource = Resource {
            address: address.into(),
            type_name,
            managed: true,
            attributes,
            identity: Value::Null,
            dependencies: None,
        };
        self.trace.resources.push(resource);
    }
}

pub fn models_folder() -> &'static std::path::Path {
    static FOLDER: LazyLock<std::path::PathBuf> =
        LazyLock::new(|| wait(TOOLCHAIN.models()).unwrap());
    &FOLDER
}

/// The name of every service that has a model.
pub fn services() -> Vec<String> {
    let folders = std::fs::read_dir(models_folder())
        .unwrap()
        .flatten()
        .filter(|entry| entry.path().is_dir());
    folders
        .map(|folder| folder.file_name().to_string_lossy().into_owned())
        .collect()
}
