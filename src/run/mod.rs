//! Chooses cases, schedules them, runs their steps and settles them.

mod assertion;
mod case;
mod command;
mod describe;
mod harness;
mod keep;
mod learn;
mod observe;
mod options;
mod parallel;
mod placeholders;
mod schedule;
mod select;
mod settle;
mod stack;
mod tools;
mod trace;

pub use self::harness::{Harness, Installation};
pub use self::options::{Cloud, Options};
pub use self::select::{Job, Mode, Selection, refuse_unused};
pub use self::trace::{Trace, TracedCall};
