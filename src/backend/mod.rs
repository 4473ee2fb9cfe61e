//! The clouds behind the proxy: the local sandbox, or a real AWS account.

mod account;
mod aws;
mod bucket;
pub mod control;
mod iam;
mod lag;
mod reader;
mod sandbox;
mod sdk;

pub use self::account::Account;
pub use self::aws::sweep::{Sweep, unswept};
pub use self::aws::{
    Aws, DummyKey, Guard, Journal, Permissions, Visit, is_creating, is_removing, state_folder,
};
pub use self::bucket::Bucket;
pub use self::lag::{Lag, Window};
pub use self::reader::Reader;
#[cfg(test)]
pub use self::sandbox::Moto;
pub use self::sandbox::serve::serve_account;
pub use self::sandbox::{EmulatorLease, Endpoint, Sandbox};
