//! Finds a provider's bugs with no suite written: learn a program's calls, try every fault on each, and hand
//! over a suite for whatever breaks. Also bisects releases.

pub mod bisect;
mod discover;
mod plan;
mod settings;
mod survey;
mod values;

pub use self::settings::{Progress, Survey};

#[cfg(test)]
mod tests;
