//! Learns how to undo a program's writes, from a rehearsal on the local sandbox.
//!
//! The checks' entries are learnt for each resource type. These are learnt for each call that makes something, since
//! one resource may make several objects, and a sweep has no state to go by.

mod entry;
mod found;
mod log;
mod params;
mod study;
mod tags;

pub use self::study::Study;
