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
mod local;
mod reader;
mod sdk;

pub use account::{Account, Reply, is_not_found};
pub use bucket::Bucket;
pub use catalog::{Catalog, Creation, Fetch, Handlers, Holder, ObjectType, Property, Read, Request};
pub use endpoint::Endpoint;
pub use iam::IamType;
pub use inventory::Inventory;
pub use lag::{Lag, LagRule, Window};
#[cfg(test)]
pub use local::Moto;
pub use local::{Sandbox, Seat};

#[cfg(test)]
mod tests;
