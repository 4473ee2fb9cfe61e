//! Finds a provider's bugs with no suite written: learn a program's calls, try every fault on each, and hand
//! over a suite for whatever breaks. Also bisects releases.

pub mod bisect;
mod discover;
mod plan;
mod subject;
mod survey;
mod values;

pub use self::subject::Subject;
pub use self::survey::{Progress, Survey};

#[cfg(test)]
mod tests;
