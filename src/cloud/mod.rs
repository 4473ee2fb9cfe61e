//! The cloud behind the proxy, and the harness's own view of what is in it.

mod account;
mod canonical;
mod catalog;
mod endpoint;
mod iam;
mod inventory;
mod mend;
mod moto;
mod sandbox;

pub use account::{Account, Reply, is_not_found};
pub use catalog::{Catalog, Creation, Holder, ObjectType, Read, Request};
pub use endpoint::Endpoint;
pub use iam::IamType;
pub use inventory::Inventory;
pub use moto::Moto;
pub use sandbox::{Sandbox, Seat};

#[cfg(test)]
mod tests;
