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

pub use harness::{Harness, Workbench};
pub use options::{Cloud, Options, Partition};
pub use select::{Job, Mode, OVER_BUDGET, Selection, refuse_unused};
pub use trace::{Trace, TracedCall};
