//! Each test writes a short history and says how it must be judged.

mod blame;
mod builder;
mod commands;
mod consequence;
mod crash;
mod doubt;
mod drifts;
mod evidence;
mod expectation;
mod lag;
mod lifecycle;
mod modelled;
mod ownership;
mod parallel;
mod plans;
mod refresh;
mod residue;
mod signature;
mod trial;
mod unsaved;
mod unseen;
mod verdict;

#[cfg(test)]
pub use self::builder::Case;
pub use self::builder::*;
use super::verdict::Verdict;
use crate::history::ChangeKind::{Create, Delete, Forget, Replace, Update};
use crate::history::{CloudResponse, Event, Exit, Expect, FindingKind, Presence};
use crate::model::Signal;

const NONE: [&str; 0] = [];
const TAKEN: &str = "EntityAlreadyExists";

/// `role.a` has been applied, and owns the role `a`.
pub fn applied() -> Case {
    let mut case = Case::default();
    case.apply().creates("role.a", "role a");
    case
}

/// The answer to the creation of `role.a` was lost, and the retry collided.
pub fn orphaned() -> Case {
    let mut case = Case::default();
    case.apply().loses("role.a", "role a");
    case
}
