//! Learns the entries by which the checks read a resource's object, for each resource type that the catalog lacks.
//!
//! Entries are guessed from one resource, and then tested on every resource of the type. A type stays unchecked unless
//! one guess fits them all, since a wrong entry would raise false alarms.

mod draft;
mod guess;
mod key;
mod learner;
mod life;
#[cfg(test)]
mod tests;
mod tied_reads;

pub use self::learner::{entries, ties};
