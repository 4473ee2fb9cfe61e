//! Names a finding in a way that is the same on every run, machine and provider version.

use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::api::Role;

/// Stands for a part of a signature that a finding does not have.
pub(super) const NOTHING: &str = "-";

/// `TYPE/KIND/PHASE/FAULT/CALL`, and then a word for each thing that went wrong. Users store it in baselines.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Signature(pub String);

impl Signature {
    /// Whether `other` is this finding, or a milder form of it. One that got worse is another finding.
    pub fn covers(&self, other: &Self) -> bool {
        let (mut own, mut others) = (self.0.split(' '), other.0.split(' '));
        own.next() == others.next() && others.all(|particular| own.clone().contains(&particular))
    }

    pub fn type_name(&self) -> Option<&str> {
        self.0.split('/').next().filter(|name| *name != NOTHING)
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Where a finding came about, and under what.
#[derive(Clone, Debug, Default)]
pub struct Setting {
    /// The type of its resource.
    pub type_name: Option<String>,
    pub phase: &'static str,
    /// The fault behind it, in words, and the role of the call that it hit.
    pub fault: Option<&'static str>,
    pub role: Option<Role>,
}
