//! What the unit tests share: the real Python, models and emulator, installed on first use.

use std::sync::{Arc, LazyLock};

use crate::api::Reply;
use serde_json::Value;
use tokio::runtime::Runtime;

use crate::api::aws::Models;
use crate::backend::{Account, Endpoint, Lag, Moto};
use crate::catalog::Catalog;
use crate::history::{CaseInfo, Recorder, Secrets};
use crate::proxy::Traffic;
use crate::support::Reaper;
use crate::toolchain::{Python, Toolchain};

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
static TOOLCHAIN: LazyLock<Toolchain> = LazyLock::new(|| Toolchain::open().unwrap());

/// Runs on a thread of its own, since the caller may be inside a test's runtime.
fn wait<T: Send>(future: impl Future<Output = T> + Send) -> T {
    std::thread::scope(|scope| scope.spawn(|| RUNTIME.block_on(future)).join().unwrap())
}

pub fn python() -> &'static Python {
    static PYTHON: LazyLock<Python> = LazyLock::new(|| wait(TOOLCHAIN.python()).unwrap());
    &PYTHON
}

pub fn models() -> Arc<Models> {
    static MODELS: LazyLock<Arc<Models>> =
        LazyLock::new(|| Arc::new(Models::open(&wait(TOOLCHAIN.models()).unwrap()).unwrap()));
    MODELS.clone()
}

pub fn reaper() -> &'static Arc<Reaper> {
    static REAPER: LazyLock<Arc<Reaper>> = LazyLock::new(|| Arc::new(Reaper::start().unwrap()));
    &REAPER
}

/// A new account in the emulator, with a history of its own.
pub fn traffic() -> Arc<Traffic> {
    lagging(Lag::default())
}

pub fn lagging(lag: Lag) -> Arc<Traffic> {
    static MOTO: LazyLock<Moto> = LazyLock::new(|| wait(async { Moto::start(python(), reaper()) }).unwrap());
    traffic_to(&MOTO.endpoint.to_string(), lag)
}

pub fn catalog() -> Catalog {
    crate::suite::parse("cases: [{ name: a, terraform: 'locals {}' }]").unwrap().catalog
}

pub fn traffic_to(url: &str, lag: Lag) -> Arc<Traffic> {
    let account = Arc::new(Account::new(Endpoint::new(url).unwrap(), models(), catalog(), lag));
    let recorder = Arc::new(Recorder::open(CaseInfo::default(), None).unwrap());
    Arc::new(Traffic::new(account, recorder, Arc::new(Secrets::new())))
}

pub const TRUST_POLICY: &str = r#"{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"sts:AssumeRole","Principal":{"Service":"ec2.amazonaws.com"}}]}"#;

pub async fn reply(traffic: &Traffic, call: &str, params: Value) -> Reply {
    traffic.out_of_band(0, &models().operation(call).unwrap(), "us-east-1", &params).await.unwrap()
}

pub async fn call(traffic: &Traffic, call: &str, params: Value) -> Value {
    let reply = reply(traffic, call, params).await;
    reply.output().unwrap_or_else(|| panic!("{call}: {}", reply.explanation())).clone()
}
