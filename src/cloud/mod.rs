//! The cloud behind the proxy, and the harness's own view of what is in it.

mod account;
mod bucket;
mod canonical;
mod catalog;
mod control;
mod endpoint;
mod holding;
mod iam;
mod inventory;
mod lag;
pub mod live;
mod local;
mod reader;
mod reply;
mod sdk;
mod settling;

pub use account::Account;
pub use bucket::Bucket;
pub use catalog::{
    Catalog, Content, Creation, Fetch, Handlers, Holder, ObjectType, Property, Read, Request, Tagging,
};
pub use endpoint::Endpoint;
pub use iam::IamType;
pub use inventory::Inventory;
pub use lag::{Lag, LagRule, Window};
pub use live::DummyKey;
#[cfg(test)]
pub use local::Moto;
pub use local::serve::serve;
pub use local::{Sandbox, Seat};
pub use reply::{Reply, is_not_found};

#[cfg(test)]
mod tests;
