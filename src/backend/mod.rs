//! The clouds behind the proxy: the local sandbox, a real AWS account, and the servers of targets.

mod account;
mod aws;
mod bucket;
mod control;
mod custody;
mod iam;
mod interface;
mod json;
mod lag;
mod reader;
mod sandbox;
mod sdk;
mod server;

pub use self::account::{Account, Caller, Forwarded, Upstream};
pub use self::aws::{
    AccountSession, Aws, Effect, Forecast, KnownActions, Policy, Rehearsal, effect, noun_of,
    sweep_of_account, sweep_of_tag, tag,
};
pub use self::bucket::Bucket;
pub use self::custody::{Custody, Journal, Permissions, Sweep, state_folder};
pub use self::interface::{AwaitedStatus, Backend, CaseSettings, Seed, random_account_id};
pub use self::lag::{Lag, Window};
pub use self::reader::Reader;
pub use self::sandbox::{EmulatorPool, Endpoint, Sandbox, serve_account};
pub use self::server::{
    ServerLease, ServerPool, Sightings, Stream, ports_of, programs_of, sweep_of_server,
    with_servers,
};

#[cfg(test)]
pub use self::sandbox::Moto;
