//! Chooses cases, schedules them, runs their steps and settles them.

mod assertion;
mod case;
mod choice;
mod command;
mod compare;
mod context;
mod describe;
mod download;
mod dry_run;
mod harness;
mod installation;
mod job;
mod keep;
mod observer;
mod options;
mod placeholders;
mod rehearsal;
mod rerun;
mod schedule;
mod sdk;
mod secrecy;
mod select;
mod settle;
mod shared;
mod stack;
mod step;
mod tools;
mod trace;
mod trust;

pub use self::dry_run::DryRunResult;
pub use self::harness::Harness;
pub use self::installation::Installation;
pub use self::job::{Against, Job, Mode};
pub use self::options::{Cloud, Options};
pub use self::select::{JobKey, Selection, refuse_missing, refuse_unused, takes_candidate};
pub use self::trace::{Trace, TracedCall};
