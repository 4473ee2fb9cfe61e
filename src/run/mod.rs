//! Chooses cases, schedules them, runs their steps and settles them.

mod assertion;
mod case;
mod command;
mod describe;
mod harness;
mod observe;
mod options;
mod parallel;
mod placeholders;
mod schedule;
mod select;
mod settle;
mod stack;
mod tools;

pub use harness::{Harness, Workbench};
pub use options::{Options, Partition};
pub use select::{Job, Selection};
