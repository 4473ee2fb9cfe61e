//! Learns how to undo a program's writes to AWS, from a rehearsal on the local sandbox.
//!
//! An entry is learnt for each call that makes something, since one resource may make several objects, and a sweep has
//! no state to go by.

mod found;
mod kinds;
mod learner;
mod listing;
mod log;
mod pairing;
mod params;
mod probes;
mod read;
mod tags;

pub use self::learner::UndoLearner;
