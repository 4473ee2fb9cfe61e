//! Reads the cloud directly, to see what became of the objects of a case.

mod consistency;
mod inventory;
#[cfg(test)]
mod tests;
mod tied;

pub use self::inventory::Inventory;
