//! Works out catalog entries from the calls with which a provider made, read and removed its objects.
//!
//! Entries are guessed from one resource, and then held to every resource of the type. A type stays unchecked
//! unless one guess fits them all, since a wrong entry would raise false alarms.

mod cache;
mod entry;

mod key;
mod life;

#[cfg(test)]
mod tests;
mod values;

pub(super) use self::cache::Cache;
pub(super) use self::entry::entries;
