//! Each test writes a short history and says how it must be judged.

mod blame;
mod commands;
mod consequence;
mod crash;
mod doubt;
mod drifts;
mod evidence;
mod expectation;
mod grades;
mod lag;
mod lifecycle;

mod ownership;
mod parallel;
mod plans;
mod refresh;
mod refusals;
mod residue;
mod signature;
mod trial;
mod unsaved;
mod unseen;
mod values;
mod verdict;

use super::verdict::Verdict;
use crate::history::ChangeKind::{Create, Delete, Forget, Replace, Update};
use crate::history::{CloudResponse, Event, Exit, Expect, FindingKind, Presence};
use crate::model::Signal;
use crate::testing::*;

const NONE: [&str; 0] = [];
