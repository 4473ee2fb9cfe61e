//! Turns the recorded history of a case into findings, blame and a verdict.
//!
//! This crate reads no file, starts no process and knows no cloud's SDK, so a saved run can always be judged again.
//! It is a part of the `stackquake` command, and its Rust API may change in any release.

pub mod check;
pub mod history;
pub mod model;
pub mod results;
pub mod support;
pub mod testing;
pub mod vocabulary;
