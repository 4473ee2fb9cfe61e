//! The clouds behind the proxy: the local sandbox, or a real AWS account.

mod account;
mod aws;
mod bucket;
mod control;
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
    AccountSession, Aws, Effect, Forecast, Journal, KnownActions, Permissions, Policy, Rehearsal,
    Sweep, effect, noun_of, state_folder, tag,
};
pub use self::bucket::Bucket;
pub use self::interface::{AwaitedStatus, Backend, CaseSettings, Seed, random_account_id};
pub use self::lag::{Lag, Window};
pub use self::reader::Reader;
pub use self::sandbox::{EmulatorPool, Endpoint, Sandbox, serve_account};
pub use self::server::{ServerLease, ServerPool, Stream, programs_of, with_servers};

#[cfg(test)]
pub use self::sandbox::Moto;
