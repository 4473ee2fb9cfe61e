//! What reading a test gives, and what it needs from outside.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::Value;
use stackquake_judge::support::Place;

use crate::go::Gap;

/// What a test can find out about where it runs.
pub trait Surroundings: Sync {
    /// The value of an environment variable. The user's own environment is never consulted.
    fn variable(&self, name: &str) -> Variable;

    /// Whether the provider may be given this value of a variable that the test sets, and that is otherwise unset.
    fn passes_on(&self, name: &str, value: &str) -> bool;

    /// The value of a text constant in a package outside the repository, such as a cloud's SDK.
    fn constant(&self, import_path: &str, name: &str) -> Option<String>;
}

pub enum Variable {
    Unset,
    Known(String),
    /// The variable is set, but its value exists only while the test runs, as a server's address does.
    Hidden,
}

pub struct Test {
    /// The name that `go test` gives it, such as `TestAccRole_basic`, or `TestAccRole_serial/tags` for a subtest.
    pub name: String,
    pub place: Place,
    pub reading: Reading,
}

pub enum Reading {
    Read(Case),
    /// The test declines to run in these surroundings, for this reason.
    Skipped(String),
    Unread(Unread),
}

/// The construct that kept a test or a program from being read.
#[derive(Clone, Debug)]
pub struct Unread {
    pub construct: String,
    pub place: Place,
}

/// A test as the steps of a suite.
#[derive(Default)]
pub struct Case {
    /// The first step's program, as the value of a suite's `terraform` key.
    pub program: Value,
    /// The versions that the test names for providers, for as long as no step names others.
    pub providers: BTreeMap<String, String>,
    pub steps: Vec<Step>,
    /// The environment variables that the test sets for its provider.
    pub environment: BTreeMap<String, String>,
    /// The test skips itself in the usual surroundings, and was read in the request's `fallback`.
    pub needs_fallback: bool,
    /// How many of the test's checks are among the steps.
    pub kept_checks: usize,
    /// The checks that are left out, such as those that are written in Go.
    pub dropped_checks: usize,
}

pub struct Step {
    /// The step as a suite would have it.
    pub written: Value,
    /// The line of the test that it stands for.
    pub place: Place,
}

/// A program that the tests build, under the name of the function that builds it.
pub struct NamedProgram {
    pub name: String,
    pub text: Result<String, Unread>,
    /// The updates of the tests whose first program has this name.
    pub updates: Vec<Update>,
}

/// A step in which a test goes from one program to another, where both must apply and leave an empty plan.
#[derive(Clone, Debug, PartialEq)]
pub struct Update {
    /// The test's name and the step's number, as in `TestAccRole_tags/step-3`.
    pub name: String,
    pub from: String,
    pub to: String,
}

impl From<&Gap> for Unread {
    fn from(gap: &Gap) -> Self {
        Self {
            construct: gap.construct.clone(),
            place: gap.origin.home.place(gap.origin.line),
        }
    }
}

impl fmt::Display for Unread {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} at {}", self.construct, self.place)
    }
}
