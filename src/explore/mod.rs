//! Finds a provider's bugs with no suite written: learn each program's calls, try faults and changes on it, and
//! hand over a suite for whatever breaks. Also bisects releases.

mod against;
mod batch;
pub mod bisect;
mod budget;
mod explorer;
mod flatten;
mod gather;
mod lifecycle;
mod narrow;
mod order;
mod part;
mod plan;
mod planned;
mod repro;
mod run;
mod saved_plan;
mod scope;
mod secrecy;
mod study;
mod values;

pub use self::explorer::{Explorer, Progress};
pub use self::gather::{Search, is_one_program};

#[cfg(test)]
mod tests;
