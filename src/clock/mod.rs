//! Virtual time: when a case only waits for a timer, its clock jumps to that timer.
//!
//! `docs/performance.md` describes the method and its limits.

mod case_clock;
mod linux;
mod timekeeper;

pub use self::case_clock::{Clock, Guard};
pub use self::timekeeper::Timekeeper;
