//! Reads the cloud directly, to see what became of the objects of a case.

mod consistency;
mod inventory;
mod tied;
#[cfg(test)]
mod tests;

pub use self::inventory::Inventory;
