//! Finds a provider's bugs with no suite written: learn a program's calls, try every fault on each, and hand
//! over a suite for whatever breaks. Also bisects releases.

pub mod bisect;
mod explorer;
mod plan;
mod repro;
mod run;
mod values;

pub use self::explorer::{Explorer, Progress};

#[cfg(test)]
mod tests;
