//! Finds a provider's bugs with no suite written: learn each program's calls, try faults and changes on it, and
//! hand over a suite for whatever breaks. Also bisects releases.

mod against;
mod agenda;
mod batch;
mod batch_steps;
pub mod bisect;
mod breaking;
mod budget;
mod convention;
mod digest;
mod dispatch;
mod examples;
mod explorer;
mod fault;
mod fault_free;
mod flatten;
mod gaps;
mod gather;
mod gathered;
mod implied;
mod lifecycle;
mod likeness;
mod narrow;
mod offered;
mod order;
mod part;
mod plan;
mod planned;
mod planner;
mod planning;
mod queue;
mod rank;
mod repro;
mod repro_suite;
mod rest;
mod run;
mod saved_finding;
mod saved_plan;
mod scenario;
mod scope;
mod search;
mod secrecy;
mod split;
mod step_parts;
mod steps;
mod tried;
mod types;
mod updates;
mod values;

pub use self::explorer::{Explorer, Progress};
pub use self::gather::is_one_program;
pub use self::search::Search;
pub use self::types::{Change, TypeGlobs};

#[cfg(test)]
mod tests;
