//! Names a finding in a way that is the same on every run, machine and provider version.
//!
//! A signature's *details* are its words of the form `name=value`. A signature *covers* itself and its milder forms. It
//! is *vague* if it has `error=other`, which unrelated failures can share.

use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use crate::vocabulary::Role;

/// Stands for a part of a signature that a finding does not have.
pub(super) const NOTHING: &str = "-";

/// The value of `error=` for a failure that quotes no call, and whose error is of no known class.
pub(super) const UNCLASSIFIED: &str = "other";

/// The words of the form `name=value`, which tell findings of one kind and one type apart. Older releases wrote none.
#[derive(Clone, Copy, strum::Display, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Detail {
    /// Why a command failed.
    Error,
    /// The write that a finding is about.
    Call,
    /// A parameter to which an out-of-band call gave a new value.
    Changed,
    /// The place of a value that differs, if that is within a block or the value is an odd one.
    At,
}

impl Detail {
    pub fn word(self, value: &str) -> String {
        format!("{self}={value}")
    }

    /// Whether a word of a signature is a detail, of the form `name=value`.
    fn is_one(word: &str) -> bool {
        Self::VARIANTS
            .iter()
            .any(|detail| word.starts_with(&detail.word("")))
    }
}

/// `TYPE/KIND/PHASE/FAULT/CALL`, and then a word for each thing that went wrong. Users store it in baselines.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Signature(pub String);

impl Signature {
    /// Whether `other` is this signature, or a milder form of it: the same first word, and a subset of the other words.
    /// A finding that has gained a word counts as another finding.
    pub fn covers(&self, other: &Self) -> bool {
        let mut own = self.0.split(' ');
        let mut others = other.0.split(' ');
        own.next() == others.next() && others.all(|particular| own.clone().contains(&particular))
    }

    /// Whether this signature covers `other`, and has exactly the same `name=value` words.
    pub fn is_worse_form_of(&self, other: &Self) -> bool {
        self.covers(other) && self.details().eq(other.details())
    }

    pub fn has_details(&self) -> bool {
        self.details().next().is_some()
    }

    /// The signature without its `name=value` words, as releases up to 29776aa gave it.
    pub fn without_details(&self) -> Self {
        Self(
            self.0
                .split(' ')
                .filter(|word| !Detail::is_one(word))
                .join(" "),
        )
    }

    /// Whether failures that have nothing to do with each other can share this signature.
    pub fn is_vague(&self) -> bool {
        self.details()
            .contains(Detail::Error.word(UNCLASSIFIED).as_str())
    }

    fn details(&self) -> impl Iterator<Item = &str> {
        self.0.split(' ').filter(|word| Detail::is_one(word))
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

/// Where a finding came about, and under which fault.
#[derive(Clone, Debug, Default)]
pub struct Setting {
    /// The type of the finding's resource.
    pub type_name: Option<String>,
    pub phase: &'static str,
    /// The fault behind the finding, in words.
    pub fault: Option<&'static str>,
    /// The role of the call that the fault hit.
    pub role: Option<Role>,
}
