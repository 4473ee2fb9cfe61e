//! What the unit tests share: the real Python, models and emulator, installed on first use.

use std::sync::{Arc, LazyLock};

use tokio::runtime::Runtime;

use crate::aws::Models;
use crate::cloud::{Account, Catalog, Endpoint, Lag, Moto};
use crate::history::{CaseInfo, Journal, Secrets};
use crate::process::Reaper;
use crate::proxy::Traffic;
use crate::toolchain::{Python, Toolchain};

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// Runs on a thread of its own, since the caller may be inside a test's runtime.
fn wait<T: Send>(future: impl Future<Output = T> + Send) -> T {
    std::thread::scope(|scope| scope.spawn(|| RUNTIME.block_on(future)).join().unwrap())
}

pub fn python() -> &'static Python {
    static TOOLCHAIN: LazyLock<Toolchain> = LazyLock::new(|| Toolchain::open().unwrap());
    static PYTHON: LazyLock<Python> = LazyLock::new(|| wait(TOOLCHAIN.python()).unwrap());
    &PYTHON
}

pub fn models() -> Arc<Models> {
    static MODELS: LazyLock<Arc<Models>> =
        LazyLock::new(|| Arc::new(Models::open(&python().models).unwrap()));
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
    let journal = Arc::new(Journal::open(CaseInfo::default(), None).unwrap());
    Arc::new(Traffic::new(account, journal, Arc::new(Secrets::new())))
}

pub const TRUST_POLICY: &str = r#"{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"sts:AssumeRole","Principal":{"Service":"ec2.amazonaws.com"}}]}"#;
